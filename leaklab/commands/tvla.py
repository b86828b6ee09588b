"""`leaklab tvla`: do two classes of traces differ, and at which source line?"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from ..analysed import Analysis, AnalysisOptions, SetRow, open_for_analysis
from ..analysis.align import Aligned
from ..analysis.damage.equal_rows import Scan
from ..analysis.damage.screening import screen_during
from ..analysis.detection.excerpt import PARTS, Excerpt, excerpt, plotted_functions
from ..analysis.detection.tvla import MIN_PIECE, tvla as run_tvla
from ..analysis.detection.verdict import Judgement, TTestEvidence, TValues
from ..harness.base.errors import LeaklabError
from ..omissions import parse_omissions, require_met
from ..results import FOUND, INCONCLUSIVE
from ..traces.sets import Source, TraceSet
from ..twin import with_causes

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_LEAVE_TRACES_ALONE = {"window", "jobs", "scheduler", "progress"}


@dataclass(frozen=True)
class TvlaRow(Judgement, SetRow):
    command = "tvla"

    bivariate: bool
    outline: tuple[float, ...]  # the largest |t| in each of up to 400 equal parts of the window
    functions: tuple[tuple[str, int, int], ...]  # name, start, stop; those that such a part shows
    excerpt: Excerpt | None = None  # the samples that the report plots

    @property
    def exit_status(self) -> int:
        return {"clean": 0, "leak": FOUND}.get(self.verdict, INCONCLUSIVE)


def _outline(test: TValues, window: range) -> tuple[float, ...]:
    points = min(PARTS, len(window))
    parts = (test.samples - window.start) * points // len(window)
    largest = np.maximum.reduceat(np.abs(test.t[0]), np.searchsorted(parts, np.arange(points)))
    return tuple(largest.round(2).tolist())


def tvla(
    traces: Source | TraceSet,
    *,
    groups: Source | None = None,
    order: int = 1,
    bivariate: bool = False,
    leave_out: Mapping[str, str] | None = None,
    **options: Unpack[AnalysisOptions],
) -> Analysis[TvlaRow]:
    """Test whether two classes of traces differ at any sample, and name the source lines.

    At each sample, Welch's t = (mean0 - mean1) / sqrt(var0 / n0 + var1 / n1). A leak must pass the
    threshold, and show in both halves of the set. `clean` is evidence about these traces at this
    order; it is no proof. The result also has `curves()` and `plot()`.

    Args:
        traces: A stored set, a trace file, an array, or what `capture_in_memory` returned.
        groups: The class of each trace, 0 or 1, if the set has no labels.
        order: 2 to 4 also compare higher moments.
        bivariate: Compare the centred product of every pair of samples.
        leave_out: By FUNCTION or FILE:LINE, the reason not to judge some code.
        **options: `window`, `align`, `samples_per_cycle`, `jobs` and the others that
            docs/analysis.md explains.

    Example:
        >>> (row,) = leaklab.tvla(leaklab.capture_in_memory("examples/masked-and", op="textbook"))
        >>> row.verdict, row.peaks[0].function
        ('leak', 'textbook')
    """
    # Traces that are read as they were recorded are screened in the same pass.
    at_once = {name for name, value in options.items() if value is not None} <= _LEAVE_TRACES_ALONE
    if at_once:
        options["keep_all"] = True
    opened = open_for_analysis(traces, {"labels": groups}, options)
    found, window = opened.traces, opened.window
    if "labels" not in found.arrays:
        raise LeaklabError(
            found.refused.get("labels")
            or f"{found.name} has no class labels: give `groups`, a file of 0s and 1s, or capture "
            "with the design fixed-vs-random"
        )
    workers = opened.workers
    if leave_out:
        sites = require_met(leave_out, found.sample_map).leaving_out(parse_omissions(leave_out))
        is_averaged = opened.unaveraged is not found
        found = replace(found, sample_map=sites)
        opened = replace(
            opened, traces=found, unaveraged=opened.unaveraged if is_averaged else found
        )

    def run(each: TraceSet, scan: Scan | None) -> tuple[Judgement, TTestEvidence]:
        return run_tvla(each, window, order=order, bivariate=bivariate, workers=workers, scan=scan)

    if at_once:
        found, (judgement, evidence) = screen_during(run, found, window[:MIN_PIECE], workers)
        opened = replace(opened, traces=found, unaveraged=found)
    else:
        judgement, evidence = run(found, None)
    if judgement.verdict == "clean" and opened.unaveraged is not found:
        # A mean can cancel a difference, and hides what makes recorded samples doubtful.
        recorded, _ = run_tvla(
            opened.unaveraged,
            opened.unaveraged_window,
            order=order,
            bivariate=False,
            workers=opened.workers,
        )
        if recorded.verdict != "clean":
            judgement = judgement.doubted(f"before averaging, {recorded.reason}")
    if opened.unaveraged is found and not isinstance(found.traces, Aligned):
        judgement = with_causes(judgement, found)
    test = evidence.tests[-1]
    row = TvlaRow(
        **(opened.head() | vars(judgement)),
        bivariate=bivariate,
        outline=_outline(test, window),
        functions=plotted_functions(window, opened.traces.sample_map),
        excerpt=excerpt(evidence.tests, window, judgement.peaks, found.sample_map),
    )

    def curves() -> pd.DataFrame:
        import pandas as pd

        index: pd.Index[Any] = pd.Index(test.samples, name="sample")
        if test.partners is not None:
            index = pd.MultiIndex.from_arrays([index, test.partners], names=["sample", "partner"])
        return pd.DataFrame(test.t.T, index, ["t", "t_half_1", "t_half_2"])

    def figure(frame: pd.DataFrame) -> Figure:
        from ..analysis.plots import t_figure

        title = f"{row.title}, order {row.order}: {row.verdict}"
        return t_figure(frame, row.threshold, row.functions, title)

    return Analysis([row], curves, figure)
