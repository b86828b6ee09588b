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
from ...harness.subjects.calls import RANDOM
from ...harness.subjects.subject import Operation, Slice
from .findings import LEAK_KINDS
from .set_up import left_by_set_up

_WORD, _KEY_WORDS = 4, 4


def _prepared(operation: Operation) -> list[str]:
    """With memset, the user says that zeros are meant."""
    calls = [call for call in operation.setup if call.function != "memset"]
    named = (each for call in calls for each in call.mentioned)
    return [each.name for each in named if each.role == "state" and each.is_declared]


def _blank_words(name: str, content: bytes) -> list[Slice]:
    """Those in stretches of zeros that could hold a key."""
    return [
        Slice(name, start, start + _WORD)
        for zeros in re.finditer(b"\0{%d,}" % (_WORD * _KEY_WORDS), content)
        for start in range(zeros.start(), zeros.end() - _WORD + 1, _WORD)
    ]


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
    names = _prepared(simulator.operation)
    if not names or simulator.operation.public_only:
        return
    left = left_by_set_up(simulator, source)
    for name in names:
        words = _blank_words(name, left.get(name, b""))
        if not words or not (sites := _indexed(simulator, source, words)):
            continue
        sites -= _indexed(simulator, source, ())
        quarters = (words[first::_KEY_WORDS] for first in range(_KEY_WORDS))
        if sites and all(sites & _indexed(simulator, source, each) for each in quarters):
            yield (
                f"the set-up leaves zeros in '{name}', and a key there would leak in "
                f"{simulator.image.frames(min(sites))[-1]}. Add the call that sets the key to "
                "`setup`. If the zeros are meant, start the set-up with a memset of the context"
            )
