"""Enough of a t-curve to plot it, zoom into its peaks and name their instructions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePath

import numpy as np

from ...harness.base.record import Record
from ...traces.sets import SampleMap
from ...traces.site_map import SiteMap
from .verdict import Peak, TValues

PARTS = 400  # of the window, of each of which the highest sample is kept
NEAR = 20  # samples on each side of a peak, all of which are kept


@dataclass(frozen=True)
class Excerpt(Record):
    samples: tuple[int, ...]  # rising
    heights: tuple[float, ...]  # |t|; in a bivariate test, the largest with any later partner
    code: tuple[str, ...]  # what ran in each, in words; empty where that is not known


def _code(sample: int, sample_map: SampleMap | None) -> str:
    site = sample_map.site(sample) if isinstance(sample_map, SiteMap) else None
    if site is None:
        return ""
    where = f"{PurePath(site.file).name}:{site.line}" if site.file else f"{site.address:#x}"
    return f"{site.instruction} in {site.function} ({where})"


def plotted_functions(
    window: range, sample_map: SampleMap | None
) -> tuple[tuple[str, int, int], ...]:
    """The name, start and stop of each stretch in one function that fills a part of the window."""
    return tuple(
        (name, start, stop)
        for name, start, stop in (sample_map.functions() if sample_map else ())
        if min(stop, window.stop) - max(start, window.start) >= len(window) / PARTS
    )


def excerpt(
    tests: Sequence[TValues], window: range, peaks: Sequence[Peak], sample_map: SampleMap | None
) -> Excerpt:
    """The highest sample in each part of the window, and all that are near a peak.

    A sample is as high as its largest |t| at any order. A bivariate test stands alone.
    """
    test = tests[-1]
    edges = {window.start + len(window) * part // PARTS for part in range(PARTS + 1)}
    for peak in peaks:
        edges.update(range(peak.sample - NEAR, peak.sample + NEAR + 2))
    starts = np.unique(np.searchsorted(test.samples, sorted(edges)))
    t = np.abs(test.t[0])
    for lower in tests[:-1] if test.partners is None else ():
        np.maximum(t, np.abs(lower.t[0]), out=t)
    kept = [start + t[start:stop].argmax() for start, stop in pairwise(starts)]
    samples = test.samples[kept].tolist()
    return Excerpt(
        samples=tuple(samples),
        heights=tuple(t[kept].round(2).tolist()),
        code=tuple(_code(sample, sample_map) for sample in samples),
    )
