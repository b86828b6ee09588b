"""What a subject is: code, operations, and statements about its secrets."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, get_args

from ..base.errors import LeaklabError
from ..base.tomlfile import suggest
from .api import Api
from .calls import Argument, IntegerType, Signature
from .world import MappedRegisters, RandomFunction, Stub

DEFAULT_BUDGET = 100_000_000
MAX_DECLASSIFIED_ARGUMENTS = 12  # the most that Valgrind can pass through a wrapper

FindingKind = Literal["branch", "address", "latency"]
FINDING_KINDS: tuple[FindingKind, ...] = get_args(FindingKind)


@dataclass(frozen=True)
class Code:
    """Sources and how to compile them."""

    sources: tuple[Path, ...] = ()
    include: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    cflags: tuple[str, ...] = ()
    ldflags: tuple[str, ...] = ()

    def __add__(self, other: Code) -> Code:
        return Code(
            tuple(dict.fromkeys(self.sources + other.sources)),
            tuple(dict.fromkeys(self.include + other.include)),
            self.defines + other.defines,
            self.cflags + other.cflags,
            self.ldflags + other.ldflags,
        )


@dataclass(frozen=True)
class CompileCommand:
    """How a project's own build compiles one file."""

    source: Path
    spelling: str  # of the source, in the command
    folder: Path  # in which the command runs
    compiler: str
    flags: tuple[str, ...]  # without the source, or any that names an output


@dataclass(frozen=True)
class Slice:
    """Bytes start to end - 1 of an input."""

    name: str
    start: int
    end: int


@dataclass(frozen=True)
class Domain:
    """The values that the elements of an input may take."""

    element: IntegerType
    low: int
    high: int
    weight: int | None = None  # exactly this many are non-zero
    usual: int | None = None  # the value of the first draw, as a length's is its buffer's size
    slices: tuple[tuple[int, int, Domain], ...] = ()  # bytes start to end - 1 have their own

    def parts(self, size: int) -> list[tuple[int, int, Domain]]:
        """An input of `size` bytes, cut into stretches whose domains have no slices."""
        whole, found, done = replace(self, slices=()), [], 0
        for start, end, own in self.slices:
            found += [(done, start, whole), (start, end, own)]
            done = end
        return [part for part in (*found, (done, size, whole)) if part[0] < part[1]]


@dataclass(frozen=True)
class Sharing:
    """A value that the code takes or gives in shares."""

    name: str
    parts: tuple[str, ...]  # the argument that holds them all, or one for each
    count: int
    value: Domain  # its element is also that of a share
    modulus: int | None = None  # the shares add up to the value; None: they XOR to it
    interleaved: bool = False  # element by element, and not one whole share after another

    def __str__(self) -> str:
        kind = (
            f"{self.value.element} shares modulo {self.modulus}"
            if self.modulus
            else "Boolean shares"
        )
        layout = f", interleaved by {self.value.element}" if self.interleaved else ""
        return f"{self.name} in {self.count} {kind}{layout}"

    @property
    def share(self) -> Domain:
        """The values that one share takes."""
        element = self.value.element
        if self.modulus:
            return Domain(element, 0, min(self.modulus - 1, element.most))
        if self.value.low < 0:
            return Domain(element, element.least, element.most)
        return Domain(element, 0, (1 << self.value.high.bit_length()) - 1)


@dataclass(frozen=True)
class ProbedValue:
    """An argument or the result of an inner function, to keep with each trace."""

    name: str
    function: str
    call: int  # counted from 1
    argument: int | None  # its index; None for the result
    size: int
    scalar: IntegerType | None  # None for a buffer
    on_return: bool


@dataclass(frozen=True)
class Operation:
    name: str
    signature: Signature  # of the last call
    budget: int = DEFAULT_BUDGET
    public: tuple[Slice, ...] = ()
    hold: tuple[Slice, ...] = ()
    globals: tuple[Argument, ...] = ()
    domains: Mapping[str, Domain] = field(default_factory=dict, hash=False)
    alignment: int | None = None  # that its callers give every buffer; None: as their types ask
    public_only: bool = False  # it is meant to handle no secret
    setup: tuple[Signature, ...] = ()  # they carry taint, and are not counted, traced or judged
    leading: tuple[Signature, ...] = ()  # judged calls before the last
    published: tuple[Slice, ...] = ()  # of what set-up wrote: public once it is done
    # Of the same: bits, in each byte of a slice, that vary with a secret where taint sees no cause.
    derived: tuple[tuple[Slice, int], ...] = ()
    flips: tuple[Argument, ...] = ()  # inputs that then flip bits of that; usually all zeros
    # A test vector: the inputs, as users write them, and the outputs that they must give.
    vector: Mapping[str, str | int] = field(default_factory=dict, hash=False)
    known_outputs: Mapping[str, bytes] = field(default_factory=dict, hash=False)
    is_sampled: bool = False  # the manifest gave outputs, so `vector` is no constraint on callers
    limits: str = ""  # the lengths that an API family chose, in words
    shared_inputs: tuple[Sharing, ...] = ()
    shared_outputs: tuple[Sharing, ...] = ()
    mask_inputs: tuple[str, ...] = ()  # they hold nothing but fresh randomness for the masking
    coins: int = 0  # the first so many random bytes are the scheme's, and the rest are masks
    masks_itself: bool = False  # it draws masks, though nothing above may say so
    probes: tuple[ProbedValue, ...] = ()
    resolved: bool = False  # compiling/resolving.py has filled in what depends on the image

    @property
    def judged(self) -> tuple[Signature, ...]:
        return (*self.leading, self.signature)

    @property
    def calls(self) -> tuple[Signature, ...]:
        return self.setup + self.judged

    @property
    def mentioned(self) -> list[Argument]:
        """Every argument, field and result of every call, repetitions and constants included."""
        return [each for call in self.calls for each in call.mentioned]

    @property
    def is_plain(self) -> bool:
        """Whether it is one call, and each of its arguments has one place."""
        return len(self.calls) == 1 and not any(a.again or a.fields for a in self.mentioned)

    @functools.cached_property
    def declared(self) -> tuple[Argument, ...]:
        """All that has a name and bytes of its own."""
        return (*(a for a in self.mentioned if a.is_declared), *self.flips, *self.globals)

    @property
    def set_up(self) -> list[Argument]:
        """Those of `declared` that belong to the set-up."""
        return [*(a for call in self.setup for a in call.mentioned if a.is_declared), *self.flips]

    @property
    def symbols(self) -> list[str]:
        """What an image needs for it, the last call's function first."""
        names = [call.function for call in (self.signature, *self.calls)]
        names += [a.name for a in self.mentioned if a.role == "symbol"]
        return list(dict.fromkeys([*names, *(variable.name for variable in self.globals)]))

    @property
    def inputs(self) -> tuple[Argument, ...]:
        return tuple(argument for argument in self.declared if argument.is_input)

    @property
    def secret_names(self) -> list[str]:
        return [argument.name for argument in self.inputs if argument.role == "secret"]

    def domain(self, argument: Argument) -> Domain:
        """The declared one, or else every value of the argument's type."""
        element = argument.scalar or IntegerType(1, signed=False)
        return self.domains.get(argument.name) or Domain(element, element.least, element.most)

    @functools.cached_property
    def values(self) -> tuple[Argument, ...]:
        """The inputs as a user thinks of them: one value in the place of its shares."""
        found = {argument.name: argument for argument in self.inputs}
        for sharing in self.shared_inputs:
            size, first = self.size_of(sharing), found[sharing.parts[0]]
            found = {name: each for name, each in found.items() if name not in sharing.parts}
            found[sharing.name] = Argument(sharing.name, first.role, size, first.scalar)
        return tuple(found.values())

    @property
    def is_masked(self) -> bool:
        """Whatever such code draws at random, after its `coins`, is masks."""
        return bool(self.shared_inputs or self.mask_inputs or self.coins or self.masks_itself)

    def value_domain(self, value: Argument) -> Domain:
        own = (sharing.value for sharing in self.shared_inputs if sharing.name == value.name)
        return next(own, None) or self.domain(value)

    def size_of(self, sharing: Sharing) -> int:
        """Of the value, in bytes."""
        sizes = [each.size for each in self.declared if each.name in sharing.parts]
        if len(set(sizes)) > 1:
            raise LeaklabError(f"the shares of '{sharing.name}' differ in size")
        if sum(sizes) % (sharing.count * sharing.value.element.size):
            raise LeaklabError(
                f"the {sum(sizes):,} bytes of '{sharing.name}' are not {sharing.count} shares of "
                f"whole {sharing.value.element} elements"
            )
        return sum(sizes) // sharing.count

    @property
    def buffers(self) -> list[Argument]:
        return [a for a in self.declared if a.is_buffer and a not in self.globals]

    def secret_mask(self, name: str, size: int, *, varying: bool = False) -> bytes:
        """0xff for each secret byte of a secret input; with `varying`, only those not held."""
        mask = bytearray(b"\xff" * size)
        for part in self.public + (self.hold if varying else ()):
            if part.name == name:
                mask[part.start : part.end] = bytes(len(mask[part.start : part.end]))
        return bytes(mask)


@dataclass(frozen=True)
class Declassification:
    """An argument or the result of a function is public."""

    function: str
    argument: int | None  # counted from 0; None for the result
    bytes: int | None  # how many it points to; None with `length` None for the value itself
    length: int | None  # the argument that says how many
    on_return: bool
    reason: str


@dataclass(frozen=True)
class RuleScope:
    """The operations and targets for which a rule holds. An empty field means all."""

    ops: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()

    def includes(self, op: str, target_names: tuple[str, ...]) -> bool:
        if self.ops and op not in self.ops:
            return False
        return not self.targets or any(name in self.targets for name in target_names)


@dataclass(frozen=True)
class PublicBranch:
    """The outcome of the branch on one line is public; the values that it compares are not."""

    function: str
    source: str  # the text of the line
    sites: int  # the most branch instructions that the line may have
    reason: str
    scope: RuleScope = RuleScope()

    def __str__(self) -> str:
        return f"the [[declassify]] rule for '{self.source}' in {self.function}"


@dataclass(frozen=True)
class Waiver:
    """An accepted finding. Empty fields match anything."""

    kind: str
    function: str  # the innermost, inlined or not
    reason: str
    caller: str = ""
    source: str = ""  # the text of the line
    sites: int | None = None  # the most instructions that it may cover
    scope: RuleScope = RuleScope()


@dataclass(frozen=True)
class DeadEnd:
    """An [[unreachable]] entry: no caller takes the ways that the search leaves open here."""

    function: str  # the innermost, inlined or not
    reason: str
    source: str = ""  # the text of the line
    scope: RuleScope = RuleScope()


@dataclass(frozen=True)
class Omission:
    """A [[leave_out]] entry: code that leaks by design, which a t-test does not judge."""

    reason: str
    function: str = ""  # its own instructions, with those inlined into it
    source: str = ""  # the text of one line of that function
    line: tuple[str, int] | None = None  # or else the end of a file's path, and a line number
    scope: RuleScope = RuleScope()

    def __str__(self) -> str:
        place = "{}:{}".format(*self.line) if self.line else self.function
        return place + (f", at `{self.source}`" if self.source else "") + f" ({self.reason})"


@dataclass(frozen=True)
class Kernel:
    """An alternative to part of a subject's C code."""

    op: str
    variant: str
    code: Code
    cores: tuple[str, ...]
    default: bool
    requires: tuple[str, ...]
    needs: tuple[str, ...]
    waivers: tuple[Waiver, ...]


@dataclass(frozen=True)
class SerialProtocol:
    """How to talk to a whole firmware, whose operations are SimpleSerial commands."""

    version: str
    baud: int | None = None  # None for the rate that it sets in the emulated chip, or the usual


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    operations: Mapping[str, Operation]
    description: str = ""
    caution: str | None = None  # goes with every result
    code: Code = Code()
    elf: Path | None = None
    commands: tuple[CompileCommand, ...] = ()  # of compile_commands.json; `code` adds to them
    per_target: Mapping[str, Code] = field(default_factory=dict)
    kernels: tuple[Kernel, ...] = ()
    opt: str | None = None
    target: str | None = None
    api: Api | None = None
    random: RandomFunction = field(default_factory=RandomFunction)
    declassifications: tuple[Declassification, ...] = ()
    public_branches: tuple[PublicBranch, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    dead_ends: tuple[DeadEnd, ...] = ()
    omissions: tuple[Omission, ...] = ()
    stubs: tuple[Stub, ...] = ()
    devices: tuple[MappedRegisters, ...] = ()
    boot: str | None = None  # first run the firmware from reset up to this function
    serial: SerialProtocol | None = None  # `elf` is then that firmware, and may be Intel HEX

    @property
    def replaced(self) -> tuple[str, ...]:
        """The functions that the lab stands in for."""
        return (*self.random.names, *(stub.function for stub in self.stubs))

    def operation(self, name: str) -> Operation:
        if name not in self.operations:
            raise LeaklabError(
                f"{self.name} has no operation '{name}'{suggest(name, self.operations)}"
            )
        return self.operations[name]
