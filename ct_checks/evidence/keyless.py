"""A context that the set-up prepares, but without its key, as when only `init` is called.

The key's place then holds public zeros. Counts and positions start at zero too, and may rightly
pick a cell, but they fill only a word or two. So it takes a whole key's worth of words.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...harness.engine import records
from ...harness.inputs.source import InputSource
from ...harness.running.simulator import Observe, Simulator
from ...harness.subjects.calls import RANDOM, Signature
from ...harness.subjects.subject import Slice
from .findings import LEAK_KINDS
from .set_up import left_by_set_up

_WORD, _KEY_WORDS = 4, 4


def _declared(calls: Sequence[Signature]) -> list[str]:
    """The buffers that they may prepare. With memset, the user says that zeros are meant."""
    named = (each for call in calls if call.function != "memset" for each in call.mentioned)
    return [each.name for each in named if each.role in ("state", "out") and each.is_declared]


def _blank_words(name: str, before: bytes, after: bytes) -> list[Slice]:
    """Those in stretches of zeros that could hold a key, and that the calls leave alone."""
    words = (
        Slice(name, max(start, zeros.start()), min(start + _WORD, zeros.end()))
        for zeros in re.finditer(b"\0{%d,}" % (_WORD * _KEY_WORDS), before)
        for start in range(zeros.start() // _WORD * _WORD, zeros.end(), _WORD)
    )
    return [word for word in words if not any(after[word.start : word.end])]


def _indexed(simulator: Simulator, source: InputSource, words: Sequence[Slice]) -> set[int]:
    """The accesses at secret addresses, if these words are secret too."""
    operation = simulator.operation
    if words:
        derived = (*operation.derived, *((word, 0xFF) for word in words))
        simulator = simulator.redeclared(replace(operation, derived=derived))
    (run,) = simulator.run(source.draws([0]), Observe(secrets=[*operation.secret_names, RANDOM]))
    sites = records.leak_sites(run.observed) if run.observed else ()
    return {address for address, kind in sites if LEAK_KINDS[kind] == "address"}


def keyless_doubts(simulator: Simulator, source: InputSource) -> Iterator[str]:
    operation = simulator.operation
    if operation.public_only:
        return
    if names := _declared(operation.setup):
        yield from _doubts(simulator, source, names)
    first = operation.leading[:1]  # which may be an `init` that is judged too
    if names := _declared(first):
        earlier = replace(operation, setup=operation.setup + first, leading=operation.leading[1:])
        yield from _doubts(simulator.redeclared(earlier), source, names)


def _doubts(simulator: Simulator, source: InputSource, names: Sequence[str]) -> Iterator[str]:
    left = left_by_set_up(simulator, source)
    (whole,) = simulator.run(source.draws([0]))
    if whole.crash or whole.observed is None:
        return
    unpacked = simulator.loaded(()).frame.unpack(whole.observed.outputs)
    after = unpacked.outputs | unpacked.states
    for name in names:
        words = _blank_words(name, left.get(name, b""), after.get(name, b""))
        if not words or not (sites := _indexed(simulator, source, words)):
            continue
        sites -= _indexed(simulator, source, ())
        quarters = (
            [word for word in words if word.start // _WORD % _KEY_WORDS == quarter]
            for quarter in range(_KEY_WORDS)
        )
        if sites and all(sites & _indexed(simulator, source, each) for each in quarters):
            yield (
                f"the set-up leaves zeros in '{name}', and a key there would leak in "
                f"{simulator.image.frames(min(sites))[-1]}. Add the call that sets the key to "
                "`setup`. If the zeros are meant, start the set-up with a memset of the context"
            )
