"""Secrets that the set-up hands on in ways that taint cannot follow.

A set-up is not judged, so it may branch on a secret, store at a secret address or, where memcheck
loses the taint, look a secret up in a table. What it leaves in its buffers is therefore compared
from secret to secret, and every bit that varies is secret to the judged calls.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...harness.engine import records
from ...harness.inputs.source import InputSource
from ...harness.running.host import HostProgram
from ...harness.running.program import Program, open_program
from ...harness.running.runs import Inputs, Run
from ...harness.running.simulator import Observe, Simulator
from ...harness.subjects.calls import RANDOM, Argument, Signature
from ...harness.subjects.subject import Operation, Slice
from ..search.cases import secret_cases

_INSTRUCTION_ALLOWANCE = 4_000_000
_MIN_SECRETS, _MAX_SECRETS = 4, 1024
_HOST_SECRETS = 64
_HOST_WORD = 8
_ALLOCATORS = ("malloc", "calloc", "realloc")

Bits = dict[str, NDArray[np.uint8]]  # a mask for each buffer and result


def _first_run(simulator: Simulator, source: InputSource) -> Run:
    observe = Observe(secrets=[*simulator.operation.secret_names, RANDOM])
    return simulator.run(source.draws([0]), observe)[0]


def steered_in_setup(simulator: Simulator, source: InputSource) -> list[str]:
    """The functions in which a secret steers a branch or a store of the first draw's set-up."""
    if not simulator.operation.setup:
        return []
    result = _first_run(simulator, source).observed
    assert result is not None
    return sorted({simulator.image.frames(site)[-1].function for site in result.setup_branches})


def _reported(argument: Argument) -> Argument:
    fields = tuple(replace(each, value=_reported(each.value)) for each in argument.fields)
    return replace(argument, fields=fields, inout=argument.is_buffer)


def _set_up_alone(operation: Operation) -> Operation:
    """It reports every buffer and result."""

    def reporting(call: Signature) -> Signature:
        return replace(call, arguments=tuple(map(_reported, call.arguments)))

    *others, last = map(reporting, operation.setup)
    returns = last.result.scalar if last.result else None
    return replace(
        operation,
        setup=(),
        leading=tuple(others),
        signature=replace(last, returns=returns, result=None),
        published=(),
        flips=(),
        globals=tuple(replace(each, inout=True) for each in operation.globals),
    )


def _left(
    operation: Operation,
    outputs: Mapping[str, bytes],
    results: Mapping[str, int],
    returned: int | None,
) -> Bits:
    """The values, or their taint, that a run of _set_up_alone() gave."""
    found = {each.name: outputs[each.name] for each in operation.set_up if each.is_buffer}
    for call in operation.setup:
        if call.result and call.result.scalar:
            value = results.get(call.result.name, returned or 0)
            found[call.result.name] = call.result.scalar.encode(value)
    return {name: np.frombuffer(data, np.uint8) for name, data in found.items()}


def _varying(operation: Operation, runs: Sequence[Run]) -> Bits:
    left = [_left(operation, run.outputs, run.results, run.returned) for run in runs]
    return {
        name: np.bitwise_or.reduce([each[name] ^ first for each in left])
        for name, first in left[0].items()
    }


def left_by_set_up(simulator: Simulator, source: InputSource) -> Mapping[str, bytes]:
    """What its buffers hold as the first draw's set-up ends. Nothing, if that crashes."""
    alone = simulator.redeclared(_set_up_alone(simulator.operation))
    (run,) = alone.run(source.draws([0]))
    return {} if run.crash else run.outputs


def _secrets(source: InputSource, base: Inputs, first: Run, count: int) -> list[Inputs]:
    return [base, *itertools.islice(secret_cases(source, base, first.random_used), count - 1)]


def _unseen_in_simulator(simulator: Simulator, source: InputSource) -> Bits:
    operation, (base,) = simulator.operation, source.draws([0])
    alone = Simulator(simulator.build, _set_up_alone(operation))
    first = _first_run(alone, source)
    if first.crash or first.observed is None:
        return {}
    seen = first.observed
    count = _INSTRUCTION_ALLOWANCE // max(seen.instructions, 1)
    runs = alone.run(_secrets(source, base, first, min(max(count, _MIN_SECRETS), _MAX_SECRETS)))
    alike = [
        run
        for run in runs
        if not run.crash and run.observed and run.observed.declassified == seen.declassified
    ]
    masks = alone.loaded(()).frame.unpack(seen.output_taint)
    taint = _left(operation, masks.outputs, masks.results, masks.returned)
    varying = _varying(operation, [first, *alike])
    return {name: bits & ~taint[name] for name, bits in varying.items()}


def _varying_on_host(program: HostProgram, source: InputSource) -> Bits:
    operation, (base,) = program.operation, source.draws([0])
    alone = HostProgram(program.build, _set_up_alone(operation))
    repeated = alone.outcomes([base] * _HOST_SECRETS)
    # The outcome of a declassified branch is not recorded here, so its runs cannot be told apart.
    if repeated[-1].run.crash or program.build.subject.public_branches:
        return {}
    outcomes = alone.outcomes(_secrets(source, base, repeated[0].run, _HOST_SECRETS))
    alike = [
        each.run
        for each in outcomes
        if not each.run.crash and each.declassified == repeated[0].declassified
    ]
    varying = _varying(operation, alike or [repeated[0].run])
    # The heap is not put back between runs, so a pointer into it varies whatever the secret is.
    for name, bits in _varying(operation, [each.run for each in repeated]).items():
        for index in np.flatnonzero(bits).tolist():
            varying[name][index - index % _HOST_WORD :][:_HOST_WORD] = 0
    return varying


def _overwritten_globals(program: Program, source: InputSource) -> Bits:
    """A variable stays as secret as it was declared, even if the set-up loads a key into it."""
    operation, (base,) = program.operation, source.draws([0])
    secrets = [each for each in operation.globals if each.role == "secret"]
    if not secrets:
        return {}
    (run,) = open_program(program.build, _set_up_alone(operation)).run([base])
    return {
        each.name: np.frombuffer(operation.secret_mask(each.name, each.size), np.uint8)
        for each in secrets
        if not run.crash and run.outputs[each.name] != base.values[each.name]
    }


def idle_secret_doubts(simulator: Simulator, source: InputSource) -> list[str]:
    """A secret that the set-up was given, and that got nowhere. The heap cannot be inspected."""
    operation = simulator.operation
    names = [each.name for each in operation.set_up if each.role == "secret"]

    def is_idle(program: Simulator, name: str) -> bool:
        (run,) = program.run(source.draws([0]), Observe(secrets=[name], sites=True))
        seen = run.observed
        assert seen is not None
        allocators = {s.address for each in _ALLOCATORS for s in program.image.symbols.named(each)}
        if allocators & set(records.sites(seen)["address"].tolist()):
            return False
        if run.crash or not seen.secret_entered or seen.left_secret or seen.setup_branches:
            return False
        if program is simulator:
            return not any(seen.output_taint) and not len(records.tainted(seen))
        masks = program.loaded(()).frame.unpack(seen.output_taint)
        left = _left(operation, masks.outputs, masks.results, masks.returned)
        return not seen.declassified and not any(left[each].any() for each in left.keys() - {name})

    return [
        f"nothing depends on '{name}', so the set-up may have failed: say what each of its calls "
        "returns, as in -> i32 == 0"
        for name in names
        if is_idle(simulator, name)
        and is_idle(Simulator(simulator.build, _set_up_alone(operation)), name)
    ]


def _slices(name: str, mask: NDArray[np.uint8]) -> Iterator[tuple[Slice, int]]:
    start = 0
    for bits, equal in itertools.groupby(mask.tolist()):
        end = start + len(list(equal))
        if bits:
            yield Slice(name, start, end), bits
        start = end


def with_derived_secrets(program: Program, source: InputSource) -> Program:
    """The same program, with those bits made secret as the set-up ends."""
    if not program.operation.setup:
        return program
    if isinstance(program, HostProgram):
        unseen = _varying_on_host(program, source)
    else:
        unseen = _unseen_in_simulator(program, source) if steered_in_setup(program, source) else {}
    unseen |= _overwritten_globals(program, source)
    derived = tuple(each for name, mask in unseen.items() for each in _slices(name, mask))
    if not derived:
        return program
    return open_program(program.build, replace(program.operation, derived=derived))
