"""`leaklab capture`: record power traces, to a stored set, into a t-test, or in memory."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from ..analysis.detection.excerpt import plotted_functions
from ..analysis.detection.live import t_test_campaign
from ..analysis.detection.ttest import TTest
from ..campaigns import DEFAULT_TRACES, CampaignOptions, open_campaign, plan_campaigns, trace_count
from ..capture_row import CaptureRow
from ..harness.base.errors import LeaklabError
from ..harness.subjects.catalogue import PathName
from ..jobs import Job, SubjectName, require_positive
from ..power_baseline import PowerBaseline
from ..results import Results
from ..traces.capture.store import check_destination, disk_bytes, store_campaign
from ..traces.sets import TraceSet

__all__ = ["CaptureRow", "capture", "capture_in_memory"]

MAX_TRACES = 1 << 40


def _destinations(jobs: Sequence[Job], output: Path) -> list[Path]:
    """Several campaigns go into a folder."""
    if len(jobs) == 1:
        return [output]
    parts = [
        (j.operation.name, j.build.target.name, j.build.cc, j.build.opt, j.build.backend)
        for j in jobs
    ]
    return [output / (re.sub(r"[^\w.-]", "_", "-".join(each)) + ".zarr") for each in parts]


def capture(
    subject: SubjectName,
    *,
    output: PathName | None = None,
    n: int = DEFAULT_TRACES,
    resume: bool = False,
    force: bool = False,
    tvla: bool = False,
    order: int | None = None,
    gate: bool = False,
    baseline: PathName | None = None,
    update_baseline: bool = False,
    **options: Unpack[CampaignOptions],
) -> Results[CaptureRow]:
    """Record power traces into a stored set; or test them as they come, and store nothing.

    Simulated traces show what a model leaks. They are no statement about a chip.

    Args:
        subject: A built-in name, a manifest or its folder, source files, or an ELF file.
        output: The Zarr set to write, or a folder for several campaigns.
        n: The number of traces.
        resume: Finish an interrupted `output`.
        force: Replace an existing `output`.
        tvla: Run a t-test, whose result is the row's `tvla`, in place of writing `output`.
        order: The highest order of that test, up to 4.
        gate: A leak gives the results an exit status of 1.
        baseline: A file of instructions that are left out of the test. It implies `gate`.
        update_baseline: Record in it those that leak.
        **options: Those of `Options`, and of the campaign and its scope, such as `design`, `vary`,
            `window`, `scope`, `noise` and `terms`. docs/capture.md explains them.

    Example:
        >>> (row,) = leaklab.capture("examples/masked-and", op="textbook", tvla=True)
        >>> row.tvla.verdict
        'leak'
    """
    require_positive("n", n, MAX_TRACES)
    if tvla == (output is not None):
        raise LeaklabError(
            "give either `output`, to store the traces, or `tvla=True`, to test them as they come"
        )
    if (tvla and (resume or force)) or (order is not None and not tvla):
        raise LeaklabError(
            "`resume=True` and `force=True` go with `output`, and `order` goes with `tvla=True`"
        )
    if not tvla and (gate or baseline or update_baseline):
        raise LeaklabError("`gate=True` and `baseline` go with `tvla=True`")
    if tvla and options.get("probe"):
        raise LeaklabError("`probe` stores values with the traces, so it goes with `output`")
    order = TTest(1, order=1 if order is None else order).order
    known = PowerBaseline(
        None if baseline is None else Path(baseline), update=update_baseline, order=order
    )
    jobs = plan_campaigns(subject, options)
    paths = [] if output is None else _destinations(jobs, Path(output))
    for path in paths:
        check_destination(path, resume=resume, force=force)

    def report(job: Job, count: int, done: int) -> None:
        if progress := options.get("progress"):
            progress(done, count, f"traces of {job.title}")

    def work(job: Job, path: Path | None) -> CaptureRow:
        report(job, n, 0)
        with open_campaign(job, options, outputs=path is not None) as campaign:
            count = trace_count(campaign, n)
            progress, judgement, passed = functools.partial(report, job, count), None, None
            plotted, sites = None, None if path else campaign.survey.site_map
            if path:
                stored = store_campaign(
                    campaign, path, count, resume=resume, force=force, progress=progress
                )
                timing, retries = stored.timing, stored.retries
            else:
                known.leave_out_known(job, campaign, count)
                judgement, timing, plotted = t_test_campaign(campaign, count, order, progress)
                passed = known.accept(job, campaign, judgement) or judgement.verdict == "clean"
                retries = campaign.retries
            board = campaign.attributes.bench
            return CaptureRow(
                **job.head(campaign.scope.image),
                output=str(path) if path else None,
                bytes=disk_bytes(path) if path else None,
                source=campaign.attributes.source,
                design=campaign.design.name,
                vary=campaign.design.vary,
                window=options.get("window"),
                traces=count,
                samples=timing.max_samples,
                min_samples=timing.min_samples,
                paths_differ=timing.paths_differ,
                timing_leak=(timing.leak[0], timing.leak[1]) if timing.leak else None,
                notes=(*campaign.survey.notes, *campaign.cautions),
                tvla=judgement,
                bench=board.to_dict() if board else None,
                retries=dict(retries),
                shares=tuple(campaign.attributes.campaign.shares),
                masks=job.source.masked,
                random_bytes=campaign.survey.random_bytes,
                passed=passed,
                gate=gate or baseline is not None,
                excerpt=plotted,
                functions=plotted_functions(range(timing.max_samples), sites),
            )

    return Results(work(job, paths[i] if paths else None) for i, job in enumerate(jobs))


def capture_in_memory(
    subject: SubjectName, *, n: int = DEFAULT_TRACES, **options: Unpack[CampaignOptions]
) -> TraceSet:
    """The traces that capture() would store, as a set that tvla(), snr() and cpa() take.

    Args:
        subject: A built-in name, a manifest or its folder, source files, or an ELF file.
        n: The number of traces, all of which must fit in memory.
        **options: Those of `Options`, and of the campaign and its scope, such as `design`, `vary`,
            `window`, `scope`, `noise` and `terms`. docs/capture.md explains them.

    Example:
        >>> leaklab.capture_in_memory("examples/aes-round", n=100).count
        100
    """
    require_positive("n", n, MAX_TRACES)
    job, *others = plan_campaigns(subject, options)
    if others:
        raise LeaklabError("a set in memory is for one operation, target, compiler and level")
    with open_campaign(job, options) as campaign:
        return campaign.collect(trace_count(campaign, n))
