"""A row of `leaklab capture`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .analysis.detection.excerpt import Excerpt
from .analysis.detection.verdict import Judgement
from .results import FOUND, INCONCLUSIVE, SubjectRow
from .traces.schema import TraceSource


@dataclass(frozen=True)
class CaptureRow(SubjectRow):
    command = "capture"

    output: str | None  # None if nothing was stored
    bytes: int | None
    source: TraceSource
    design: str
    vary: tuple[str, ...]
    window: str | None
    traces: int
    samples: int  # of the longest trace
    min_samples: int
    paths_differ: bool
    timing_leak: tuple[int, int] | None  # two traces that should be equally long, and are not
    notes: tuple[str, ...]
    tvla: Judgement | None
    bench: dict[str, Any] | None  # how a board's traces were recorded; None without a board
    retries: dict[str, int]  # attempts that were thrown away, by cause
    shares: tuple[str, ...] = ()  # the inputs that are in shares, in words
    masks: bool = True  # False if every mask was zero
    random_bytes: int = 0  # that the first run drew
    passed: bool | None = None  # the t-test was clean, or went into the baseline; None without one
    gate: bool = False  # a leak sets the exit status
    excerpt: Excerpt | None = None  # of the t-test: the samples that the report plots
    functions: tuple[tuple[str, int, int], ...] = ()  # in that plot: name, start, stop

    @property
    def exit_status(self) -> int:
        if self.gate and self.tvla and self.tvla.verdict == "leak" and not self.passed:
            return FOUND
        return INCONCLUSIVE if self.tvla and self.tvla.verdict == "inconclusive" else 0
