"""The `fit` command."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import leaklab

from .declaring import Option, Values, command, panel
from .options import (
    CALL,
    CC,
    CFLAGS,
    DEFINES,
    FORCE,
    INCLUDE,
    INPUTS,
    JSON,
    OUTPUT,
    SETUP,
    SIMPLESERIAL,
    SUBJECT,
    TRACE_COUNT,
    pairs,
)
from .output import perform
from .tables import say, status

if TYPE_CHECKING:
    from .. import FitRow


def _data(texts: list[str]) -> str | dict[str, str]:
    is_named = all(re.match(r"[\w.]+=", text) for text in texts)
    return (
        pairs("data", "FILE, or as NAME=FILE for each", texts)
        if is_named or texts[1:]
        else texts[0]
    )


def _lines(row: FitRow) -> Iterator[str]:
    yield "correlation of held-out traces with their twin, at the best sample of the cycle:"
    yield f"  {row.correlation:.3f} with the default terms"
    yield f"  {row.fitted_correlation:.3f} with the weights below"
    yield (
        f"  {row.response_correlation:.3f} ± {row.response_error:.3f} with their pulse responses, "
        f"and {row.all_samples_correlation:.3f} over all samples"
    )
    if row.ceiling is not None:
        yield f"  {row.ceiling:.3f} is about the most that the set's own noise allows"
    yield f"consistency from cycle to cycle: {row.consistency:.2f}"
    if row.caution:
        yield f"caution: {row.caution}"
    yield "weights, with 95% intervals:"
    for term, weight in row.weights.items():
        interval = row.weight_intervals[term]
        if interval is None:
            yield f"  {term:<10}constant"
        elif term in row.response:
            yield f"  {term:<10}{weight:6.2f}  ({interval[0]:.2f} to {interval[1]:.2f})"
        elif interval[1] >= 1:  # the largest weight
            yield f"  {term:<10}undetermined (anything up to {interval[1]:.2f})"
        else:
            yield f"  {term:<10}not needed (to within {interval[1]:.2f})"
    kinds = (f"{w:.2f} if {kind}" for kind, w in row.weight_by_kind.items() if w is not None)
    yield f"the weight of a value: {', '.join(kinds) or 'constant'}"
    if row.inseparable:
        yield "these traces hardly separate " + "; ".join(map(" from ".join, row.inseparable))
    inverted = "; more activity gives lower samples" if row.inverted else ""
    lag = "lag: {:,} samples at the start, {:,} at the end".format(*row.lag)
    changes = f", after {row.lag_changes:,} change{'s' * (row.lag_changes > 1)}"
    yield lag + (changes if row.lag_changes else "") + inverted
    terms = row.saved or f"{row.terms} --noise {row.simulated_noise:.2f}"
    yield f"to simulate this board: --terms {terms}"
    if row.output:
        yield f"stored with its map to instructions in {row.output}"


def _show(rows: Sequence[FitRow]) -> None:
    for row in rows:
        say(row.title, "bold")
        say("  {:,} traces, cycles {:,} to {:,}".format(row.fitted_traces, *row.cycles))
        if not row.significant:
            advice = "check the inputs and the firmware, or use more traces, with -n"
            reason = row.mismatch or f"the traces do not follow the model; {advice}"
            say(status("inconclusive", f": {reason}"))
            continue
        for line in _lines(row):
            say(f"  {line}")


@command(
    "fit",
    Option(
        "traces", "SET", "From leaklab capture, or any trace file.", positional=True, required=True
    ),
    replace(
        SUBJECT,
        metavar="[SUBJECT]",
        help="Your own sources, or the firmware of an imported set.",
        required=False,
    ),
    *panel(
        "Which samples",
        TRACE_COUNT.described("The first N traces; 200 by default."),
        Option("start", "N", "From this cycle of the traces.", kind=int),
        Option("cycles", "N", "So many cycles; 16,384 by default.", kind=int),
    ),
    *panel(
        "For your own code, as capture had them",
        CALL,
        SETUP,
        replace(CC, kind=str, metavar="PATH", help="The compiler, if it had a path."),
        INCLUDE,
        DEFINES,
        CFLAGS,
    ),
    *panel(
        "For an imported set",
        Option("target", "CHIP", "As in m4:stm32f303.", flags=("--target", "-t")),
        SIMPLESERIAL,
        Option("op", "NAME", "If the manifest has several."),
        Option(
            "data",
            "FILE",
            "The public input of each trace; NAME=FILE for any other.",
            kind=list[str],
            convert=_data,
        ),
        INPUTS.described("An input that is the same in every trace."),
        Option("samples_per_cycle", "N", "The scope must have shared the chip's clock.", kind=int),
    ),
    *panel(
        "What to keep",
        Option("save", "FILE.toml", "The weights and the noise, for --terms.", kind=Path),
        OUTPUT.described("A copy of the set with its map to instructions, as SET.zarr."),
        FORCE,
    ),
    JSON,
    examples=[
        "fit traces.npy aes.hex -t m4:stm32f303 --simpleserial 1.1 --data textins.npy --in key=HEX "
        "--samples-per-cycle 4",
        "fit board.zarr",
        "fit board.zarr mul.c --call 'mul(out[64], secret[64])'",
    ],
)
def fit(values: Values) -> None:
    """Correlate a set with its simulated twin, and fit the leakage terms' weights."""
    perform(leaklab.fit, values, _show, progress=False)
