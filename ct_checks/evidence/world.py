"""What a verdict takes on trust about the set-up, and about the world around the code."""

from __future__ import annotations

from collections.abc import Iterator

from ...harness.compiling.prebuilt import producer
from ...harness.elf.linkage import CONSTRUCTOR_SECTION, linkages
from ...harness.inputs.source import InputSource
from ...harness.running.program import Program
from ...harness.running.simulator import Simulator
from .generators import generator_assumptions, unknown_generator_doubts
from .set_up import steered_in_setup

_NARROWEST_STATUS = 2  # bytes: an int on AVR, so that one call can describe every target


def _constructor_doubts(program: Program) -> Iterator[str]:
    """Start-up code runs only on the host, and what it would set up may steer the rest."""
    build = program.build
    if build.subject.elf or not build.target.simulated:
        return
    linked = {symbol.name for symbol in program.image.symbols.all if symbol.is_global}
    set_up = {call.function for call in program.operation.setup}
    sources = {each.path: each.source for each in build.objects()}
    for each in linkages(sources, CONSTRUCTOR_SECTION):
        source = sources[each.path]
        if source.suffix == ".a":  # only the members that are needed get linked
            matters = bool(each.exported & linked)
        else:  # a project has other programs too
            matters = source in build.code.sources or bool((each.exported | each.used) & linked)
        if matters and not (each.constructors and each.constructors <= set_up):
            yield (
                f"{source.name} has a constructor, which did not run: export it and make it a "
                "`setup` call, or judge the linked firmware with `boot`"
            )


def _result_doubts(program: Program) -> Iterator[str]:
    """A result that is expected, or passed on, must be all that the function returns."""
    image, operation = program.image, program.operation
    passed_on = {argument.name for argument in operation.mentioned if argument.again}
    for call in operation.calls:
        is_passed_on = call.result is not None and call.result.name in passed_on
        kind = call.result.scalar if call.result else call.returns
        if kind is None or not (is_passed_on or call.expect is not None):
            continue
        address = image.function_address(program.build.linked_name(call.function))
        prototype = image.debug.prototype(address)
        size = prototype.result.size if prototype and prototype.result else 0
        if kind.size < (size if is_passed_on else min(size, _NARROWEST_STATUS)):
            yield (
                f"the call does not match {call.function}: it returns {8 * size} bits, and the "
                f"call keeps {8 * kind.size}; give the type, as in -> u{8 * size}"
            )


def _field_doubts(program: Program) -> Iterator[str]:
    """Beyond a buffer that is too short the code would crash. In an array it finds zeros."""
    for struct in program.operation.declared:
        for field in struct.fields:
            value = field.value
            if field.spare and value.role == "secret":
                size = field.size + field.spare
                yield (
                    f"the field '{field.path}' of '{struct.name}' has {size} bytes, and only "
                    f"{field.size} are secret: give it secret[{size}]. If the rest must be zero, "
                    f'add inputs."{value.name}[{field.size}:{size}]" = {{ max = 0 }}'
                )


def world_doubts(program: Program) -> list[str]:
    return [
        *_constructor_doubts(program),
        *_result_doubts(program),
        *_field_doubts(program),
        *unknown_generator_doubts(program),
    ]


def world_assumptions(program: Program, source: InputSource) -> Iterator[str]:
    build, operation = program.build, program.operation
    subject = build.subject
    unseen = (
        "what the set-up decides by a secret branch or address is secret only in the bits of its "
        "buffers that were seen to vary"
    )
    if not isinstance(program, Simulator):
        if operation.setup:
            yield unseen
    elif steered := steered_in_setup(program, source):
        yield f"{unseen}; it does so in {', '.join(steered)}"
    if fixed := source.fixed_public:
        yield f"callers pass only the value that was given for {', '.join(fixed)}"
    if operation.limits:
        yield f"other lengths take no other code: {operation.limits}"
    yield from generator_assumptions(program)
    if not build.is_fixed:
        for path in build.prebuilt:
            yield f"{path.name} is judged as it was compiled, by {producer(path, build.target)}"
    stubs = [stub.function for stub in subject.stubs]
    if used := [name for name in stubs if program.image.symbols.named(build.linked_name(name))]:
        yield (
            "nothing leaks in the stubs, and they would hand back nothing secret; they did not "
            f"run: {', '.join(used)}"
        )
    if subject.devices:
        yield (
            "the peripherals behave as [[mmio]] says: they leak nothing that is written to them, "
            'and give secrets back only where reads = "random"'
        )
    if subject.boot:
        yield f"no secret is in memory when the firmware gets to {subject.boot}"
