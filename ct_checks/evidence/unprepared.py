"""Contexts and variables that no set-up call prepares, and inputs that were declared `out`.

They are all zeros, and those are public. If a key belongs there, no run ever met it, and even a
table that the key indexes would pass. So the zeros are tainted once, to see what they steer.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...harness.engine import records
from ...harness.inputs.source import InputSource
from ...harness.running.program import Program
from ...harness.running.runs import Inputs, Run
from ...harness.running.simulator import Observe, Simulator
from ...harness.subjects.calls import RANDOM, Argument, Signature
from ...harness.subjects.subject import FindingKind, Operation, Slice
from .findings import LEAK_KINDS, Evidence
from .keyless import keyless_doubts

_DRAWS = 4  # so that a position in a block is seen to move
_WORD = 4
_SMALLEST_KEY = 16  # bytes; a smaller variable is a flag or a count, which the search covers
_SMALLEST_BLOCK = 8  # bytes; a smaller output is a length or a position, which may start at zero


def _contexts(operation: Operation) -> list[Argument]:
    return [
        each
        for call in operation.judged
        for each in call.mentioned
        if each.role == "state" and each.is_declared and not each.fields
    ]


def _variables(simulator: Simulator) -> dict[str, list[Argument]]:
    """The symbols of each, by its name: clang may split an array into one for each element."""
    image = simulator.image
    taken = {RANDOM, *(each.name for each in simulator.operation.declared)}
    symbols = {(each.address, each.size): each.name for each in image.symbols.all}
    found = defaultdict(list)
    for name, span in simulator.unset_variables:
        symbol = symbols.get((span.base, span.size))
        is_usable = symbol and symbol not in taken and len(image.symbols.named(symbol)) == 1
        if symbol and is_usable and not any(image.read(span.base, span.size)):
            found[name].append(Argument(symbol, "secret", span.size, inout=True))
    return {
        name: parts
        for name, parts in found.items()
        if sum(each.size for each in parts) >= _SMALLEST_KEY
    }


def _as_secret_inputs(operation: Operation, names: Collection[str]) -> Operation:
    def argument(old: Argument) -> Argument:
        if old.name in names and old.role in ("state", "out"):
            return replace(old, role="secret", inout=True)
        return replace(old, fields=tuple(replace(f, value=argument(f.value)) for f in old.fields))

    def call(old: Signature) -> Signature:
        return replace(old, arguments=tuple(map(argument, old.arguments)))

    setup, leading = tuple(map(call, operation.setup)), tuple(map(call, operation.leading))
    return replace(operation, setup=setup, leading=leading, signature=call(operation.signature))


def _with_zeros(batch: Sequence[Inputs], blank: Sequence[Argument]) -> list[Inputs]:
    zeros = {each.name: bytes(each.size) for each in blank}
    return [replace(each, values={**each.values, **zeros}) for each in batch]


def _steered(
    simulator: Simulator, batch: Sequence[Inputs], names: list[str]
) -> list[tuple[int, FindingKind]]:
    """The instructions that these inputs steer, and that no mark in the code steers as well."""

    def sites(secrets: list[str]) -> set[tuple[int, FindingKind]]:
        seen = (run.observed for run in simulator.run(batch, Observe(secrets=secrets)))
        tainted = (site for each in seen if each for site in records.leak_sites(each))
        return {(address, LEAK_KINDS[kind]) for address, kind in tainted}

    found = sites(names)
    return sorted(found - sites([])) if found else []


def _changed_words(name: str, runs: Sequence[Run]) -> Iterator[Slice]:
    """What the calls keep for themselves, such as a count, may well start at zero."""
    left = [np.frombuffer(run.outputs[name], np.uint8) for run in runs if not run.crash]
    for word in np.unique(np.flatnonzero(np.any(left, axis=0)) // _WORD).tolist():
        yield Slice(name, _WORD * word, _WORD * (word + 1))


def _assumed(name: str) -> Evidence:
    text = f"no secret belongs in '{name}', which is all zeros as no set-up call prepares it"
    return Evidence(assumptions=[text])


def _doubted(name: str, simulator: Simulator, address: int, remedy: str) -> Evidence:
    text = (
        f"'{name}' is all zeros as no set-up call prepares it, and a key in it would leak in "
        f"{simulator.image.frames(address)[-1]}. Give the calls that prepare it as `setup`{remedy}"
    )
    return Evidence(doubts=[text])


def _of_context(simulator: Simulator, source: InputSource, context: Argument) -> Evidence:
    name, batch = context.name, _with_zeros(source.draws(range(_DRAWS)), [context])
    operation = _as_secret_inputs(simulator.operation, [name])
    whole = simulator.redeclared(operation)
    if not _steered(whole, batch, [name]):
        return Evidence()
    public = (*operation.public, *_changed_words(name, whole.run(batch)))
    unchanged = simulator.redeclared(replace(operation, public=public))
    if sites := _steered(unchanged, batch, [name]):
        remedy = ", and pass it on by its name. If zeros are its true start, that call is memset"
        return _doubted(name, unchanged, sites[0][0], remedy)
    return _assumed(name)


def _of_variables(simulator: Simulator, source: InputSource) -> Iterator[Evidence]:
    """Zeros that only steer branches are as likely to be settings, which the search turns."""
    if not (variables := _variables(simulator)):
        return
    blank = [each for parts in variables.values() for each in parts]
    operation, batch = simulator.operation, _with_zeros(source.draws([0]), blank)
    wider = Simulator(simulator.build, replace(operation, globals=(*operation.globals, *blank)))
    (run,) = wider.run(batch)
    unchanged = {
        name: [each.name for each in parts]
        for name, parts in variables.items()
        if not run.crash and not any(any(run.outputs[each.name]) for each in parts)
    }
    if not unchanged or not _steered(wider, batch, [*itertools.chain(*unchanged.values())]):
        return
    for name, symbols in unchanged.items():
        sites = _steered(wider, batch, symbols)
        if indexed := [address for address, kind in sites if kind == "address"]:
            yield _doubted(name, wider, indexed[0], ", or list it in the operation's globals")
        elif sites:
            yield _assumed(name)


def _of_outputs(simulator: Simulator, source: InputSource) -> Iterator[Evidence]:
    """The roles in an API family's operations are the lab's own, and need no such test."""
    operation, api = simulator.operation, simulator.build.subject.api
    blank = [
        each
        for each in operation.declared
        if each.role == "out" and each.size >= _SMALLEST_BLOCK and not each.fields
    ]
    if not blank or operation.public_only or (api and operation.name in api.operations):
        return
    names, batch = [each.name for each in blank], _with_zeros(source.draws([0]), blank)
    read = simulator.redeclared(_as_secret_inputs(operation, names))
    for name in names if _steered(read, batch, names) else ():
        if sites := _steered(read, batch, [name]):
            text = (
                f"'{name}' is declared `out`, but is read before it is written, and a secret in it "
                f"would leak in {read.image.frames(sites[0][0])[-1]}. Declare it `secret inout` or "
                "`public inout`. If zeros are its true start, give it a memset as its `setup`"
            )
            yield Evidence(doubts=[text])


def unprepared_memory(program: Program, source: InputSource) -> Iterator[Evidence]:
    """A doubt where zeros that stay so steer the code; an assumption where the lab cannot tell."""
    contexts = _contexts(program.operation)
    if isinstance(program, Simulator):
        yield from (_of_context(program, source, each) for each in contexts)
        yield from _of_variables(program, source)
        yield from _of_outputs(program, source)
        yield Evidence(doubts=list(keyless_doubts(program, source)))
    else:
        yield from (_assumed(each.name) for each in contexts)
