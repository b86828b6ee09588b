"""A t-test fed by a running campaign, which stores nothing."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ...harness.base.errors import LeaklabError
from ...traces.capture.batches import Batch, BatchRecorder
from ...traces.capture.campaign import Campaign
from ...traces.run_lengths import RunLengths
from ...traces.schema import StoredTiming
from ...traces.scopes.scope import Stimuli
from ...traces.scopes.simulated import SimulatedScope
from .excerpt import Excerpt, excerpt
from .explaining import Batches, explain, explaining_steps
from .stripes import StripedTTest
from .ttest import TTest
from .verdict import Judgement, TTestEvidence, decide

STRIPE = 4096  # samples; those of a group of lanes stay in the cache
ROOM = 500 << 20  # for sums and evidence together
_LEAST_ROOM = 150 << 20  # for sums
_ENDLESS = 1 << 40


def _summarise(
    new_test: Callable[[], StripedTTest], recorder: BatchRecorder, work: list[Stimuli]
) -> tuple[StripedTTest, list[Batch]]:
    test = new_test()
    return test, [recorder.feed(test, stimuli) for stimuli in work]


def _passes(campaign: Campaign, order: int) -> list[range]:
    """Where the sums of all samples do not fit, a simulation is run again for each part of them."""
    samples = campaign.survey.samples
    width = samples if samples <= 2 * STRIPE else STRIPE
    sums = TTest(1, order=order, fixed_values=campaign.design.fixed_values).sums
    summed, judged = sums.allocate(exact=sums.can_be_exact).nbytes + 4, 8 * (2 + 3 * order)
    starts = [0]
    while campaign.scope.parallel:
        room = max(ROOM - judged * starts[-1], _LEAST_ROOM)
        stop = starts[-1] + max(room // (summed + judged) // width, 1) * width
        if stop >= samples:
            break
        starts.append(stop)
    return [range(*ends, max(width, 1)) for ends in itertools.pairwise([*starts, _ENDLESS])]


def explainer_of(campaign: Campaign) -> SimulatedScope | None:
    """Its scope, if that can say what switches in each sample."""
    scope = campaign.scope
    return scope if isinstance(scope, SimulatedScope) and not scope.settings.jitter else None


def runs_again(campaign: Campaign, count: int, samples: int, paths_differ: bool = False) -> Batches:
    runs = map(campaign.design.stimuli, explaining_steps(count, samples, paths_differ))
    return ((each, np.asarray(each.rows)) for each in runs)


def t_test_campaign(
    campaign: Campaign, count: int, order: int, progress: Callable[[int], None]
) -> tuple[Judgement, StoredTiming, Excerpt]:
    """The verdict that a stored set would get, its `timing` attribute, and what to plot."""
    if "labels" not in campaign.layout:
        raise LeaklabError("`tvla=True` compares two classes, and this design has none")
    passes, lengths = _passes(campaign, order), RunLengths()

    def fed(test: StripedTTest, new_test: Callable[[], StripedTTest]) -> Iterator[Batch]:
        if not campaign.scheduler:
            yield from campaign.feed(range(count), test)
            return
        summarise = partial(_summarise, new_test)
        for part, batches in campaign.summaries(range(count), test.columns, summarise):
            test.merge(part)
            yield from batches

    def parts() -> Iterator[TTestEvidence]:
        for number, columns in enumerate(passes):
            new_test = partial(
                StripedTTest, columns, order=order, fixed_values=campaign.design.fixed_values
            )
            for batch in fed(test := new_test(), new_test):
                if number == 0:
                    batch.note_lengths(lengths)
                progress((number * count + batch.rows.stop) // len(passes))
            yield from test.evidence(max(lengths.longest or 0, 1))

    first = next(rest := parts())  # and now the lengths are known
    window = range(max(lengths.longest or 0, 1))
    evidence = TTestEvidence.join(itertools.chain([first], rest), window)
    doubts = list(campaign.survey.notes)
    if campaign.scope.settings.jitter:
        doubts.append("jitter spreads a leak thin: store the traces with -o, and use tvla --align")
    judgement = decide(
        evidence,
        lengths,
        sample_map=campaign.survey.site_map,
        simulated=campaign.attributes.source == "simulated",
        doubts=doubts,
        design=campaign.design.name,
    )
    plotted = excerpt(evidence.tests, window, judgement.peaks, campaign.survey.site_map)
    del evidence, first
    if scope := explainer_of(campaign):
        batches = runs_again(campaign, count, len(window), lengths.timing().paths_differ)
        judgement = explain(judgement, scope, batches)
    return judgement, lengths.timing(), plotted
