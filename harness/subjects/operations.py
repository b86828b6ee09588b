"""Read an operation: an `[ops.NAME]` table of a manifest, or calls from the command line."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..base.errors import LeaklabError
from ..base.tomlfile import Table, suggest
from .api import Recipe
from .calls import MAX_BUFFER_BYTES, RANDOM, USIZE, Argument, IntegerType
from .extension import origin
from .grammar import CallReader, parse_calls, require_returnable, split_calls
from .shares import SHARE_KEYS, read_shares, with_masks
from .subject import DEFAULT_BUDGET, Domain, Operation, Slice

_MAX_COINS = 4096

OPERATION_KEYS = "setup call expect budget public hold globals inputs outputs public_only alignment"

_SLICE = re.compile(r"\s*([\w.]+)\s*(?:\[\s*([0-9]{0,9})\s*:\s*([0-9]{0,9})\s*\])?\s*")


def operation_of(name: str, setup: Sequence[str], judged: Sequence[str]) -> Operation:
    """Without a `name`, it has that of its last function."""
    before = split_calls(setup)
    *others, last = parse_calls([*before, *split_calls(judged)])
    return Operation(
        name or last.function,
        last,
        setup=tuple(others[: len(before)]),
        leading=tuple(others[len(before) :]),
    )


def _slice(table: Table, key: str, text: str, sizes: Mapping[str, int], what: str) -> Slice:
    match = _SLICE.fullmatch(text)
    if not match:
        raise table.error(f"'{key}': write '{text}' as NAME or NAME[START:END]")
    name = match[1]
    if name not in sizes:
        raise table.error(f"'{key}': there is no {what} '{name}'{suggest(name, sizes)}")
    part = Slice(name, int(match[2] or 0), int(match[3] or sizes[name]))
    if not part.start < part.end <= sizes[name]:
        raise table.error(f"'{key}': '{text}' is empty or exceeds the {sizes[name]} bytes")
    return part


def read_integer_range(table: Table, default_type: str) -> Domain:
    """The keys `type`, `min` and `max`."""
    name = table.get("type", default_type)
    try:
        element = IntegerType.parse(name)
    except LeaklabError as error:
        raise origin(table, "type").error(str(error)) from error
    low = table.number("min", element.least, element.most, element.least)
    return Domain(element, low, table.number("max", low, element.most, element.most))


def _domain(table: Table, argument: Argument, size: int) -> Domain:
    whole = read_integer_range(table, str(argument.scalar or "u8"))
    element, low, high = whole.element, whole.low, whole.high
    if size % element.size:
        raise table.error(f"{size} bytes are not a whole number of {element}")
    weight = table.number("weight", 0, size // element.size) if "weight" in table else None
    if weight is not None and (low == high or not low <= 0 <= high):
        raise table.error("'weight' needs a range that holds zero and other values")
    return Domain(element, low, high, weight)


def _with_slice(table: Table, whole: Domain, part: Slice, own: Domain) -> Domain:
    slices = sorted([*whole.slices, (part.start, part.end, own)], key=lambda each: each[:2])
    if any(first[1] > second[0] for first, second in itertools.pairwise(slices)):
        raise table.error(f"two slices of '{part.name}' overlap")
    if whole.weight is not None or part.start % whole.element.size or part.end % whole.element.size:
        raise table.error(
            f"a slice must hold whole elements of '{part.name}', which can have no 'weight'"
        )
    return replace(whole, slices=tuple(slices))


def _with_inputs(operation: Operation, table: Table) -> Operation:
    """Each key names an input or a slice of one, and gives a range or the value."""
    shared = [k for k, v in table.values.items() if isinstance(v, dict) and "shares" in v]
    for key in shared:
        operation = read_shares(operation, key, table.table(key, SHARE_KEYS), output=False)
    inputs = {argument.name: argument for argument in operation.inputs}
    sizes = {name: argument.size for name, argument in inputs.items()}
    domains = dict(operation.domains)
    vector: dict[str, str | int] = {}
    for key in sorted((k for k in table.values if k not in shared), key=lambda key: "[" in key):
        value = table.values[key]
        if type(value) in (str, int):
            if key not in (*inputs, RANDOM):
                raise origin(table, key).error(f"there is no input '{key}'{suggest(key, inputs)}")
            if isinstance(value, str) and value.startswith("@"):
                value = f"@{origin(table, key).file.parent.resolve() / value[1:]}"
            vector[key] = value
            continue
        if key == RANDOM:
            entry = table.table(key, "coins masks")
            if entry.get("masks", False):
                operation = with_masks(operation, key)
            if "coins" in entry.values or "masks" not in entry.values:
                operation = replace(operation, coins=entry.number("coins", 1, _MAX_COINS))
            continue
        entry = table.table(key, "type min max weight masks")
        part = _slice(entry, "inputs", key, sizes, "input")
        argument = inputs[part.name]
        if any(part.name in sharing.parts for sharing in operation.shared_inputs):
            raise entry.error(f"'{part.name}' holds shares, so give the range of their value")
        try:
            operation = with_masks(operation, key) if entry.get("masks", False) else operation
        except LeaklabError as error:
            raise entry.error(str(error)) from None
        own = _domain(entry, argument, part.end - part.start)
        if "[" in key and not argument.is_buffer:
            raise entry.error(f"'{part.name}' is not a buffer, so it has no slices")
        if "[" in key:
            own = _with_slice(entry, domains.get(part.name, operation.domain(argument)), part, own)
        domains[part.name] = own
    return replace(operation, domains=domains, vector=vector)


def _with_outputs(operation: Operation, table: Table) -> Operation:
    outputs = [argument.name for argument in operation.declared if argument.is_output]
    known = {}
    for key, value in table.values.items():
        if isinstance(value, dict):
            operation = read_shares(operation, key, table.table(key, SHARE_KEYS), output=True)
            continue
        if key not in outputs:
            raise origin(table, key).error(f"there is no output '{key}'{suggest(key, outputs)}")
        try:
            known[key] = bytes.fromhex(table.require(key, str))
        except ValueError:
            raise origin(table, key).error(f"'{key}' must be pairs of hex digits") from None
    drawn = [a.name for a in operation.inputs if not a.flips and not a.measures]
    loose = [name for name in drawn if name not in operation.vector]
    if known and loose:
        raise table.error(f"known outputs need a value for every input, and '{loose[0]}' has none")
    return replace(operation, known_outputs=known, is_sampled=bool(known))


def _with_public(operation: Operation, table: Table, default: Sequence[str]) -> Operation:
    """`public` names bytes of secret inputs, and of what set-up writes."""
    secrets = {a.name: a.size for a in operation.inputs if a.role == "secret"}
    secrets[RANDOM] = MAX_BUFFER_BYTES
    written = {a.name: a for a in operation.set_up if a.inout or not a.is_input}
    sizes = secrets | {name: argument.size for name, argument in written.items()}
    what = "secret input or output of the set-up" if operation.setup else "secret input"
    texts = dict.fromkeys([*default, *table.strings("public")])
    public = [_slice(origin(table, "public"), "public", text, sizes, what) for text in texts]
    hold = [
        _slice(origin(table, "hold"), "hold", text, secrets, "secret input")
        for text in table.strings("hold")
    ]
    published = [part for part in public if part.name in written]
    flips = [
        Argument(
            f"{part.name}_flips{part.start or ''}",
            "public",
            part.end - part.start,
            flips=(part.name, part.start),
        )
        for part in published
        if written[part.name].is_output
    ]
    return replace(
        operation,
        public=tuple(part for part in public if part.name not in written),
        hold=tuple(hold),
        published=tuple(published),
        flips=tuple(flips),
    )


def _with_calls(name: str, table: Table, recipe: Recipe | None) -> Operation:
    setup, judged = table.strings("setup"), table.strings("call")
    if recipe and "call" not in table:
        setup, judged = setup + recipe.setup, (recipe.call,)
    if not judged:
        raise table.error("'call' is missing")
    expect = table.optional("expect", int)
    try:
        operation = operation_of(name, setup, judged)
    except LeaklabError as error:
        raise origin(table, "call").error(str(error)) from error
    if expect is None:
        return operation
    try:
        require_returnable(expect, operation.signature.returns)
    except LeaklabError as error:
        raise origin(table, "expect").error(f"'expect': {error}") from error
    return replace(operation, signature=replace(operation.signature, expect=expect))


def _globals(table: Table) -> tuple[Argument, ...]:
    listed = table.strings("globals")
    try:
        variables = tuple(CallReader().argument(text, "") for text in listed)
    except LeaklabError as error:
        raise origin(table, "globals").error(str(error)) from error
    if any(not each.name or not each.is_declared for each in variables):
        raise table.error("each of 'globals' needs a name of its own, as in 'key: secret[32]'")
    if any(each.fields or each.sized_by not in ("", USIZE) for each in variables):
        raise table.error("each of 'globals' needs a size in bytes, as in 'key: secret[32]'")
    return variables


def _alignment(table: Table) -> int | None:
    alignment = table.optional("alignment", int)
    if alignment not in (None, 1, 2, 4, 8, 16):
        raise table.error("'alignment' must be 1, 2, 4, 8 or 16")
    return alignment


def read_operation(name: str, table: Table, recipe: Recipe | None) -> Operation:
    """`recipe` is what an API family says of it. A `call` in the table takes its place."""
    own = recipe if recipe and "call" not in table else Recipe("")
    operation = replace(
        _with_calls(name, table, recipe),
        budget=table.number("budget", 1, 1 << 62, DEFAULT_BUDGET),
        globals=_globals(table),
        public_only=table.get("public_only", own.public_only),
        alignment=_alignment(table),
        limits=own.limits,
    )
    operation = _with_public(operation, table, own.public)
    names = [argument.name for argument in operation.declared]
    if repeated := [each for each in names if names.count(each) > 1]:
        raise table.error(
            f"'{repeated[0]}' is named twice: each argument and each of 'globals' needs a name of "
            "its own, as in 'key: secret[32]'"
        )
    return _with_outputs(_with_inputs(operation, table.table("inputs")), table.table("outputs"))
