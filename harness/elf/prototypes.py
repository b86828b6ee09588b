"""A function's parameters and result, and a type's members, as debug records declare them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Literal

_POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
_SIGNED_ENCODINGS = (5, 6)  # DW_ATE_signed and DW_ATE_signed_char
_FLOAT_ENCODINGS = (3, 4)  # DW_ATE_complex_float and DW_ATE_float


@dataclass(frozen=True)
class Pointee:
    constant: bool
    struct: str | None  # the name of its type, if it is one
    integer_bytes: int = 1  # if it is an integer


@dataclass(frozen=True)
class PassedValue:
    kind: Literal["integer", "pointer", "float", "aggregate"]
    size: int
    entry: Any = field(default=None, compare=False, repr=False)  # the record of the type
    name: str = field(default="", compare=False)  # of a parameter
    signed: bool = field(default=False, compare=False)
    is_size_t: bool = field(default=False, compare=False)  # so as wide as the target's pointers

    @property
    def pointee(self) -> Pointee:
        """Of a pointer."""
        target, constant, names = _type_of(self.entry) if self.entry else None, False, []
        while target:
            constant |= target.tag == "DW_TAG_const_type"
            names.append(_name_of(target))
            if target.tag in ("DW_TAG_structure_type", "DW_TAG_union_type"):
                return Pointee(constant, next(filter(None, names), None))
            if target.tag == "DW_TAG_base_type":
                return Pointee(constant, None, _number(target, "DW_AT_byte_size") or 1)
            target = None if target.tag in _POINTERS else _type_of(target)
        return Pointee(constant, None)

    @property
    def alignment(self) -> int:
        """The most that the type to which it points may ask of an address."""
        is_typed = self.kind == "pointer" and self.entry is not None
        return _alignment(_type_of(self.entry), self.size) if is_typed else 1

    @property
    def callback(self) -> Prototype | None:
        """That of the function to which it points."""
        if self.kind != "pointer" or self.entry is None:
            return None
        target = _type_of(self.entry)
        while target and target.tag != "DW_TAG_subroutine_type" and target.tag not in _POINTERS:
            target = _type_of(target)
        if target is None or target.tag in _POINTERS:
            return None
        return read_prototype(target, self.size)


@dataclass(frozen=True)
class Prototype:
    parameters: tuple[PassedValue, ...]
    result: PassedValue | None

    def placeable(self, float_registers: bool) -> tuple[PassedValue, ...]:
        """The leading parameters that are certain to be passed as integers of their size are."""
        if self.result and self.result.kind == "aggregate":  # its address may come first
            return ()
        for index, value in enumerate(self.parameters):
            in_float_register = value.kind == "float" and float_registers
            if value.kind == "aggregate" or value.size > 8 or in_float_register:
                return self.parameters[:index]
        return self.parameters


def _type_of(entry: Any) -> Any:
    return entry.get_DIE_from_attribute("DW_AT_type") if "DW_AT_type" in entry.attributes else None


def _name_of(entry: Any) -> str:
    return str(getattr(entry.attributes.get("DW_AT_name"), "value", b"").decode(errors="replace"))


def _number(entry: Any, attribute: str) -> int | None:
    value = getattr(entry.attributes.get(attribute), "value", None)
    return value if isinstance(value, int) else None


def _alignment(entry: Any, pointer_size: int) -> int:
    if entry is None:
        return 1
    if stated := _number(entry, "DW_AT_alignment"):
        return stated
    if entry.tag in _POINTERS:
        return pointer_size
    if entry.tag in ("DW_TAG_base_type", "DW_TAG_enumeration_type"):
        return _number(entry, "DW_AT_byte_size") or 1
    if entry.tag in ("DW_TAG_structure_type", "DW_TAG_union_type", "DW_TAG_class_type"):
        members = (each for each in entry.iter_children() if each.tag == "DW_TAG_member")
        return max((_alignment(each, pointer_size) for each in members), default=pointer_size)
    return _alignment(_type_of(entry), pointer_size)


def _array_bytes(entry: Any, pointer_size: int) -> int:
    size = read_type(_type_of(entry), pointer_size).size
    for dimension in entry.iter_children():
        last = _number(dimension, "DW_AT_upper_bound")
        size *= _number(dimension, "DW_AT_count") or (0 if last is None else last + 1)
    return size


def read_type(entry: Any, pointer_size: int) -> PassedValue:
    """A type, or that of a parameter, a member or a function's result. KeyError if it is opaque."""
    is_size_t = False
    while "DW_AT_byte_size" not in entry.attributes and entry.tag not in _POINTERS:
        name = getattr(entry.attributes.get("DW_AT_name"), "value", b"")
        is_size_t |= entry.tag == "DW_TAG_typedef" and name == b"size_t"
        if entry.tag == "DW_TAG_typedef" and name.endswith(b"intptr_t"):
            return PassedValue("pointer", pointer_size)
        if entry.tag == "DW_TAG_array_type":
            return PassedValue("aggregate", _array_bytes(entry, pointer_size))
        origin = "DW_AT_type" if "DW_AT_type" in entry.attributes else "DW_AT_abstract_origin"
        entry = entry.get_DIE_from_attribute(origin)
    size = int(getattr(entry.attributes.get("DW_AT_byte_size"), "value", pointer_size))
    if entry.tag in _POINTERS:
        return PassedValue("pointer", size, entry)
    if entry.tag not in ("DW_TAG_base_type", "DW_TAG_enumeration_type"):
        return PassedValue("aggregate", size, entry)
    encoding = getattr(entry.attributes.get("DW_AT_encoding"), "value", None)
    kind: Literal["float", "integer"] = "float" if encoding in _FLOAT_ENCODINGS else "integer"
    return PassedValue(kind, size, signed=encoding in _SIGNED_ENCODINGS, is_size_t=is_size_t)


def read_prototype(function: Any, pointer_size: int) -> Prototype:
    """`function` is a DW_TAG_subprogram."""
    for _ in range(2):  # a copy's own record may drop or reorder parameters
        if "DW_AT_abstract_origin" in function.attributes:
            function = function.get_DIE_from_attribute("DW_AT_abstract_origin")
    listed = (each for each in function.iter_children() if each.tag == "DW_TAG_formal_parameter")
    parameters = tuple(
        replace(read_type(each, pointer_size), name=_name_of(each)) for each in listed
    )
    if "DW_AT_specification" in function.attributes:
        function = function.get_DIE_from_attribute("DW_AT_specification")
    returns = "DW_AT_type" in function.attributes
    if returns and function.get_DIE_from_attribute("DW_AT_type").tag == "DW_TAG_unspecified_type":
        returns = False  # an assembler's record
    return Prototype(parameters, read_type(function, pointer_size) if returns else None)


def read_members(struct: PassedValue, pointer_size: int) -> dict[str, tuple[int, PassedValue]]:
    """The offset and type of each, by name. Bit fields are left out."""
    members: dict[str, tuple[int, PassedValue]] = {}
    for entry in struct.entry.iter_children() if struct.entry else ():
        if entry.tag != "DW_TAG_member" or "DW_AT_bit_size" in entry.attributes:
            continue
        place = getattr(entry.attributes.get("DW_AT_data_member_location"), "value", 0)
        if not isinstance(place, int):  # DWARF 2 has DW_OP_plus_uconst, then LEB128
            place = sum((byte & 0x7F) << 7 * i for i, byte in enumerate(place[1:]))
        kind = read_type(entry, pointer_size)
        if "DW_AT_name" in entry.attributes:
            members[_name_of(entry)] = place, kind
        else:  # an anonymous struct or union
            inner = read_members(kind, pointer_size)
            members |= {name: (place + at, each) for name, (at, each) in inner.items()}
    return members
