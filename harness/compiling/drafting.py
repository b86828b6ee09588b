"""Draft calls from debug records. A ? stands for what only the user knows."""

from __future__ import annotations

import re

from ..elf.image import Image
from ..elf.prototypes import PassedValue, Prototype
from ..subjects.calls import MAX_ARGUMENTS, RANDOM

_LENGTH = re.compile(r"(len|length|size|bytes)$|^(n|count)$", re.IGNORECASE)


def _integer_type(value: PassedValue, size_t: str = "usize") -> str:
    """The records may be the host's, where a size_t is wider than on the target."""
    return size_t if value.is_size_t else f"{'i' if value.signed else 'u'}{8 * value.size}"


def _argument(value: PassedValue, name: str, buffer: str | None) -> str:
    """`buffer` names the argument before it, if that points to bytes."""
    if value.kind == "integer":
        if buffer and _LENGTH.search(name):
            return f"len({buffer})"
        return f"{name}: ? {_integer_type(value)}"
    if value.callback:
        return "&?"
    if value.pointee.struct:
        return f"{name}: state[{value.pointee.struct}]"
    # A key need not be const, and a block may be encrypted in place: `out` would hide both.
    return f"{name}: {'?' if value.pointee.constant else '? inout'}[?]"


def _call(function: str, prototype: Prototype) -> str:
    arguments, buffer = [], None
    for index, value in enumerate(prototype.parameters):
        name = value.name if value.name not in ("", RANDOM) else f"arg{index}"
        arguments.append(_argument(value, name, buffer))
        buffer = name if arguments[-1].endswith("[?]") else None
    result = prototype.result
    returns = ""
    if result and result.kind == "integer":  # which cannot be a usize
        returns = f" -> {_integer_type(result, 'u16' if result.size == 2 else 'u32')}"
    return f"{function}({', '.join(arguments)}){returns}"


def draft_calls(image: Image) -> dict[str, str]:
    """By function: every exported one that takes something, and only integers and pointers."""
    calls = {}
    for symbol in sorted(image.symbols.all, key=lambda each: each.address):
        exported = symbol.is_global and symbol.is_function and symbol.is_code
        if not exported or not re.fullmatch(
            r"(?!leaklab_|main$)[A-Za-z]\w*", symbol.name, re.ASCII
        ):
            continue
        prototype = image.debug.prototype(symbol.address)
        values = prototype.parameters if prototype else ()
        plain = all(each.kind in ("integer", "pointer") and each.size <= 8 for each in values)
        if prototype and plain and 1 <= len(values) <= MAX_ARGUMENTS:
            calls[symbol.name] = _call(symbol.name, prototype)
    return calls
