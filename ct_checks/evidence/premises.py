"""Whether the secrets reach the code as the subject's description says. If not, silence is void."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

from ...harness.base.errors import LeaklabError
from ...harness.chips.target import Target, load_target
from ...harness.engine import Flow
from ...harness.inputs.source import InputSource
from ...harness.running.program import Program
from ...harness.running.runs import Inputs
from ...harness.running.simulator import Observe, Simulator
from ...harness.subjects.calls import RANDOM, IntegerType, Signature
from .world import world_doubts

# A use of either mark after preprocessing, and not its declaration.
_HOST_MARK = re.compile(
    rb"leaklab_secret\((?!const volatile void \*p,)|\(VG_USERREQ__MAKE_MEM_UNDEFINED\)"
)


def _call_doubts(program: Program, signature: Signature, given: Collection[str]) -> list[str]:
    """Compare the call with the function's debug record, where it has one."""
    image = program.image
    prototype = image.debug.prototype(
        image.function_address(program.build.linked_name(signature.function))
    )
    if prototype is None:
        return []
    start = f"the call does not match {signature.function}: its parameter"
    for index, value in enumerate(prototype.parameters):
        if value.kind == "float" and image.has_float_arguments:
            return [
                f"{start} {index} (counted from 0) comes in a floating-point register, which a "
                "call cannot fill; judge a wrapper that takes it through a pointer"
            ]

    abi = program.target.isa.abi
    sizes = [abi.passed_size(a.size, by_address=a.is_buffer) for a in signature.arguments]
    passed = {
        (place.in_registers, place.offset): argument
        for place, argument in zip(abi.place(sizes), signature.arguments, strict=True)
    }
    operation = program.operation
    fixed = () if operation.is_sampled else operation.vector
    pinned = {*given, *operation.domains, *fixed}  # whose values the user has chosen
    values = prototype.placeable(image.has_float_arguments)
    places = abi.place([value.size for value in values])
    for index, (value, place) in enumerate(zip(values, places, strict=True)):
        argument = passed.get((place.in_registers, place.offset))
        kind = "a pointer" if value.kind == "pointer" else f"a {8 * value.size}-bit {value.kind}"
        if argument is None and index < len(sizes):
            fault = (
                "and no argument lands where it is read; give each scalar the width of its "
                "parameter (a literal is an int: write a wider one as '32 u64')"
            )
        elif argument is None and value.kind != "pointer":  # the use of a null pointer is a crash
            fault = "and the call has no argument for it"
        elif argument and argument.is_buffer and value.kind != "pointer":
            fault = f"but the call passes the address of '{argument.name}'"
        elif (
            argument
            and argument.scalar
            and argument.size < value.size
            and argument.is_input
            and not (argument.name in pinned or argument.measures)
        ):
            fault = (
                f"but '{argument.name}' is a {argument.scalar}, so larger values were never tried; "
                "declare its full width, and any range under `inputs` in a manifest"
            )
        else:
            continue
        return [f"{start} {index} (counted from 0) is {kind}, {fault}"]
    return []


def has_undeclared_effect(simulator: Simulator, inputs: Inputs) -> bool:
    """Whether it works on the secret where the call does not look: in an input buffer, or in a
    result that the call does not declare."""
    operation = simulator.operation
    prototype = simulator.image.debug.prototype(simulator.entry)
    returns = operation.signature.returns
    if returns is None and (prototype is None or prototype.result):
        returns = IntegerType(simulator.target.isa.abi.int_size, signed=False)
    arguments = tuple(
        replace(a, inout=a.is_input) if a.is_buffer else a for a in operation.signature.arguments
    )
    variables = tuple(replace(each, inout=each.is_input) for each in operation.globals)
    signature = replace(operation.signature, arguments=arguments, returns=returns)
    wider = Simulator(simulator.build, replace(operation, signature=signature, globals=variables))
    (run,) = wider.run([inputs], Observe(secrets=[*operation.secret_names, RANDOM]))
    assert run.observed is not None
    if any(
        run.outputs.get(name, inputs.values[name]) != inputs.values[name]
        for name in operation.secret_names
    ):
        return True
    masks = wider.loaded(()).frame.unpack(run.observed.output_taint)
    others = masks.outputs.keys() - set(operation.secret_names)
    return bool(masks.returned) or any(any(masks.outputs[name]) for name in others)


def marks_secrets(program: Program) -> bool:
    """Whether the code itself calls some bytes secret."""
    if program.target.simulated:
        return any(".secret." in mark.name for mark in program.image.symbols.marks)
    return any(_HOST_MARK.search(each.text) for each in program.build.objects())


def _mark_doubts(program: Program, methods: Collection[str]) -> list[str]:
    """Only taint and ctgrind follow a mark. The other methods can vary nothing but inputs."""
    if {"taint", "ctgrind"} & set(methods) or not marks_secrets(program):
        return []
    return ["the code marks bytes as secret, which only check's taint and ctgrind can follow"]


def _other_target(program: Program) -> Target | None:
    """That of the image, if it was built for another core than the one that runs it."""
    try:
        meant = load_target(program.image.natural_target)
    except LeaklabError:  # the file does not say
        return None
    return meant if program.target.simulated and meant.core != program.target.core else None


def _unjudged(meant: Target, target: Target) -> list[str]:
    return [kind for kind in meant.variable_latency if kind not in target.variable_latency]


def _chip_doubts(program: Program) -> list[str]:
    target = program.target
    if target.generic:
        return [
            f"the lab has no model of the {target.description}, and knows nothing of this "
            "chip's memory or slow instructions: give `target`, as CORE:CHIP or as a file that "
            "describes the chip"
        ]
    # The first object file chose the target, and a later one may disagree.
    meant = _other_target(program) if target.inferred else None
    if meant and (meant.generic or _unjudged(meant, target)):
        return [f"the code was built for {meant.core}, but ran on {target.core}: give `target`"]
    return []


def premise_doubts(
    program: Program, source: InputSource, methods: Collection[str] = ()
) -> list[str]:
    """What voids a silent result of `methods`, whatever their runs show."""
    return [
        *_chip_doubts(program),
        *(
            doubt
            for call in program.operation.calls
            for doubt in _call_doubts(program, call, source.given)
        ),
        *world_doubts(program),
        *_mark_doubts(program, methods),
        *(program.branch_rules.flaws if isinstance(program, Simulator) else ()),
    ]


def _other_core(program: Program) -> list[str]:
    target = program.target
    start = f"the code runs on the {target.description}"
    if target.other_reading:
        return [f"{start}, though it fits {target.other_reading} too: `target` says which"]
    if not (meant := _other_target(program)):
        return []
    unjudged = _unjudged(meant, target)
    return [
        f"{start}, though it was built for {meant.core}"
        + "".join(f"; there the time of {kind} varies, which was not judged" for kind in unjudged)
    ]


def core_assumptions(program: Program) -> list[str]:
    """Where the code was built for another core than the one that ran it."""
    with program.image.reading() as elf:
        return [*_other_core(program), *program.target.isa.assumptions(elf)]


def rule_doubts(simulator: Simulator, executed: Collection[int]) -> list[str]:
    """A rule acts at its function's first instruction, so a loop there applies it to new values."""
    symbols = simulator.image.symbols
    entries = {
        symbol.address: rule.function
        for rule in simulator.build.subject.declassifications
        for symbol in symbols.named(rule.function)
        if not rule.on_return  # which acts once for each call
    }
    looped = {
        entries[each.target]
        for each in map(simulator.machine.describe, executed if entries else ())
        if each.flow in (Flow.BRANCH, Flow.JUMP) and each.target in entries
        if symbols.function_at(each.address) == symbols.function_at(each.target)
    }
    return [
        f"{name} loops back to its first instruction, where its [[declassify]] rule would make "
        'later values public too: use when = "return", or LEAKLAB_DECLASSIFY'
        for name in sorted(looped)
    ]
