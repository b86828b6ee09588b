"""Targets: `CORE[:CHIP][+SETTING=N...]`, read from the data files under targets/.

In place of `CORE:CHIP` may stand a user's own chip file, as docs/targets.md describes.
"""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..base.errors import LeaklabError
from ..base.paths import TARGETS
from ..base.tomlfile import Table, suggest
from ..engine import LATENCY_CLASSES, Bank, Processor
from .isa import Isa, SimulatedIsa
from .isas import ISAS
from .memory import RamBank, Span
from .thumb_cores import target_of_processor

MAX_MEMORY_BYTES = 1 << 26
CHIP_FORMAT = 1
STEADY_DIVIDER = "steady_divider"
_WAITING_END = 0x1000_0000  # as Flash::contains in the engine
UNMODELLED = "unmodelled"  # as `cycles`: the core's code runs, but its time is not known

_SHARED_KEYS = (
    "description model timing cycles features flags variable_latency untimed_latency settings "
    "not_run"
)
_CORE_KEYS = (
    f"{_SHARED_KEYS} isa default_chip gcc packages clang_target debug_flags link_flags "
    "linker_script runtime gcc_flags borrows"
)
_MEMORY_KEYS = "flash ram bank peripheral address_port caches_data"
_BLOCK_KEYS = "name base size"
_CHIP_KEYS = f"{_SHARED_KEYS} {_MEMORY_KEYS} assembler_flags board generic"
_OWN_CHIP_KEYS = (
    f"format core chip description features flags assembler_flags variable_latency {_MEMORY_KEYS} "
    "settings"
)
_OWN_CHIP = re.compile(r"(.*\.toml)((?:\+[^+/]*)*)", re.IGNORECASE)


@dataclass(frozen=True)
class Target:
    name: str  # as the user wrote it
    core: str
    chip: str
    description: str
    isa: Isa
    model: str  # the simulator's name for the processor; empty if it can only be built for
    timing: str  # the name of the engine's cycle model
    cycles: str  # what its cycle counts are: exact, modelled, measured or unmodelled
    gcc: str
    packages: tuple[str, ...]
    clang_target: str | None
    flags: tuple[str, ...]
    gcc_flags: tuple[str, ...]  # those that clang must not see
    assembler_flags: tuple[str, ...]
    debug_flags: tuple[str, ...]
    link_flags: tuple[str, ...]
    linker_script: Path | None
    runtime: tuple[Path, ...]
    features: frozenset[str]
    flash: Span | None
    ram: Span | None
    peripherals: tuple[Span, ...]
    address_ports: tuple[Span, ...]  # registers whose content is an address, such as the EEPROM's
    variable_latency: tuple[str, ...]
    untimed_latency: tuple[str, ...]  # those of them to which the cycle model gives a fixed time
    settings: Mapping[str, int] = field(hash=False)
    borrows: tuple[str, ...]  # cores whose kernels are right, and constant-time, on this one too
    banks: tuple[RamBank, ...]
    fast_ram: Span | None  # the part of `ram` for the stack and the arguments
    always_caches: bool  # whatever the settings say
    generic: bool  # it stands for any chip with this core, so nothing is known of its memory
    not_run: str = ""  # what the real chip may have, and the engine calls illegal
    given_settings: frozenset[str] = frozenset()  # by the user, in the name or in a chip file
    inferred: bool = False  # nobody named the chip: it is the default one of the code's core
    other_reading: str | None = None  # if so, what else that code may be for

    @property
    def counts_cycles(self) -> bool:
        return self.cycles != UNMODELLED

    def require_cycles(self, purpose: str) -> None:
        if not self.counts_cycles:
            raise LeaklabError(
                f"{purpose} needs a cycle model, and the lab has none for {self.name}; to run the "
                "same code on a core that has one, give `target`"
            )

    @property
    def simulated(self) -> bool:
        return isinstance(self.isa, SimulatedIsa)

    @property
    def simulated_isa(self) -> SimulatedIsa:
        """`isa`, for code that has no meaning on the host."""
        if not isinstance(self.isa, SimulatedIsa):
            raise LeaklabError(f"the target '{self.name}' is not simulated")
        return self.isa

    @property
    def processor(self) -> Processor:
        return Processor(
            model=self.model,
            timing=self.timing,
            features=sorted(self.features),
            settings=dict(self.settings),
            banks=[Bank(b.span.base, b.span.size, b.wake_cycles) for b in self.banks],
        )

    @contextlib.contextmanager
    def opening_engine(self) -> Iterator[None]:
        """Names this target if the engine refuses its processor, or a setting out of range."""
        try:
            yield
        except ValueError as error:
            raise LeaklabError(f"target '{self.name}': {error}") from error

    @property
    def names(self) -> tuple[str, str]:
        """The two ways in which a manifest can refer to this target."""
        return self.core, f"{self.core}:{self.chip}"

    @property
    def caches_data(self) -> bool:
        """Whether the time of a load can depend on its address. Flash caches need wait states."""
        if self.always_caches:
            return True
        cached = bool(self.settings.get("data_cache"))
        return cached and (self.flash is None or bool(self.settings.get("wait_states")))

    @property
    def caches_any_address(self) -> bool:
        """Whether any address can change the time. No cycle model follows such a cache."""
        return self.always_caches or (self.caches_data and self.flash is None)

    @property
    def buffers_flash(self) -> bool:
        """Whether a read of flash leaves more than its word in a cache or a buffer."""
        return bool(self.settings.get("data_cache")) or self.settings.get("flash_line_bytes", 0) > 4

    @property
    def promises_no_wait_states(self) -> bool:
        """The default of 0 is no promise: the real number follows from the product's clock."""
        return "wait_states" in self.given_settings and not self.settings["wait_states"]


def cores() -> list[str]:
    return sorted(path.parent.name for path in TARGETS.glob("*/core.toml"))


def chips(core: str) -> list[str]:
    return sorted(path.stem for path in (TARGETS / core / "chips").glob("*.toml"))


def _span(table: Table) -> Span:
    span = Span(table.number("base", 0, (1 << 32) - 1), table.number("size", 1, MAX_MEMORY_BYTES))
    if span.end > 1 << 32:
        raise table.error("it ends beyond the 32-bit address space")
    return span


def _banks(chip: Table) -> tuple[RamBank, ...]:
    banks: list[RamBank] = []
    for table in chip.table_list("bank", "name base size wake_cycles"):
        bank = RamBank(
            table.require("name", str), _span(table), table.number("wake_cycles", 0, 15, 0)
        )
        for other in banks:
            if other.span.overlaps(bank.span):
                raise table.error(f"{bank.name} overlaps {other.name}")
        banks.append(bank)
    return tuple(banks)


def _fast_ram(ram: Span | None, banks: tuple[RamBank, ...]) -> Span | None:
    """The largest of the fastest banks within `ram`."""
    inside = [b for b in banks if ram and b.span.base in ram and b.span.end <= ram.end]
    return min(inside, key=lambda b: (b.wake_cycles, -b.span.size)).span if inside else ram


def _names(tables: tuple[Table, ...], key: str, known: Collection[str]) -> tuple[str, ...]:
    """What the tables list under `key`, together."""
    names = []
    for table in tables:
        for name in table.strings(key):
            if name not in known:
                raise table.error(f"'{key}' cannot hold '{name}'{suggest(name, known)}")
            names.append(name)
    return tuple(dict.fromkeys(names))


def _settings(table: Table, isa: Isa) -> dict[str, int]:
    settings = table.table("settings", " ".join(isa.settings))
    return {name: settings.require(name, int) for name in settings.values}


def _core_table(core_name: str) -> Table:
    return Table.load(TARGETS / core_name / "core.toml", _CORE_KEYS)


def _chip_table(core_name: str, chip_name: str) -> Table:
    if chip_name not in chips(core_name):
        raise LeaklabError(
            f"unknown {core_name} chip '{chip_name}'{suggest(chip_name, chips(core_name))}"
        )
    return Table.load(TARGETS / core_name / "chips" / f"{chip_name}.toml", _CHIP_KEYS)


def _read(name: str, core_name: str, chip_name: str, chip: Table) -> Target:
    folder, core = TARGETS / core_name, _core_table(core_name)
    isa = ISAS[core.choice("isa", ISAS)]
    ram, banks = _span(chip.table("ram", "base size")) if "ram" in chip else None, _banks(chip)
    script = core.optional("linker_script", str)
    return Target(
        name=name,
        core=core_name,
        chip=chip_name,
        description=chip.require("description", str),
        isa=isa,
        model=chip.get("model", core.get("model", "")),
        timing=chip.get("timing", core.get("timing", "")),
        cycles=chip.get("cycles", core.require("cycles", str)),
        gcc=core.require("gcc", str),
        packages=core.strings("packages"),
        clang_target=core.optional("clang_target", str),
        flags=core.strings("flags") + chip.strings("flags"),
        gcc_flags=core.strings("gcc_flags"),
        assembler_flags=chip.strings("assembler_flags"),
        debug_flags=core.strings("debug_flags"),
        link_flags=core.strings("link_flags"),
        linker_script=(folder / script).resolve() if script else None,
        runtime=tuple(folder / file for file in core.strings("runtime")),
        features=frozenset(_names((core, chip), "features", isa.features)),
        flash=_span(chip.table("flash", "base size")) if "flash" in chip else None,
        ram=ram,
        address_ports=tuple(map(_span, chip.table_list("address_port", _BLOCK_KEYS))),
        peripherals=tuple(map(_span, chip.table_list("peripheral", _BLOCK_KEYS))),
        variable_latency=_names((core, chip), "variable_latency", LATENCY_CLASSES),
        untimed_latency=_names((core, chip), "untimed_latency", LATENCY_CLASSES),
        settings=_settings(core, isa) | _settings(chip, isa),
        borrows=core.strings("borrows"),
        banks=banks,
        fast_ram=_fast_ram(ram, banks),
        always_caches=chip.get("caches_data", False),
        generic=chip.get("generic", False),
        not_run=chip.get("not_run", core.get("not_run", "")),
    )


def _over_known_chip(own: Table, core_name: str) -> Table:
    """A user's chip file, with what it leaves out taken from the chip that it names."""
    if "chip" not in own:
        return own
    known = _chip_table(core_name, own.choice("chip", chips(core_name)))
    values = {**known.values, "generic": False, "description": own.file.stem, **own.values}
    if "ram" in own and "bank" not in own:
        values.pop("bank", None)
    for key in ("features", "flags", "assembler_flags", "variable_latency"):
        values[key] = [*known.strings(key), *own.strings(key)]
    for key in ("peripheral", "address_port"):
        tables = (*known.table_list(key, _BLOCK_KEYS), *own.table_list(key, _BLOCK_KEYS))
        values[key] = [table.values for table in tables]
    values["settings"] = {**known.table("settings").values, **own.table("settings").values}
    return Table(values, own.file)


def _with_own_latency(target: Target, usual: Target, own: Table) -> Target:
    """What a user's file says to vary does so for every operand, whatever the cycle model says."""
    listed, settings = {*own.strings("variable_latency")}, dict(target.settings)
    if "multiply-32" in listed:  # a long product goes through the same multiplier
        listed |= {"multiply-long"} & {*target.isa.latency_classes()}
    added = listed - {*usual.variable_latency}
    if "divide" in listed and STEADY_DIVIDER in settings:
        settings[STEADY_DIVIDER] = own.table("settings").get(STEADY_DIVIDER, 0)
    return replace(
        target,
        settings=settings,
        variable_latency=tuple(dict.fromkeys((*target.variable_latency, *sorted(added)))),
        untimed_latency=(*target.untimed_latency, *sorted(added)),
    )


def _read_own_chip(name: str, path: Path) -> Target:
    own = Table.load(path, _OWN_CHIP_KEYS)
    if (version := own.get("format", CHIP_FORMAT)) != CHIP_FORMAT:
        raise own.error(f"it has format {version}, and this leaklab reads format {CHIP_FORMAT}")
    core_name = own.choice("core", [core for core in cores() if load_target(core).simulated])
    chip = _over_known_chip(own, core_name)
    usual = load_target(f"{core_name}:{own.get('chip', '')}")
    for kind in own.strings("variable_latency"):
        own_kinds = usual.isa.latency_classes()
        if kind not in own_kinds:
            raise own.error(
                f"on {core_name}, the time of '{kind}' cannot vary{suggest(kind, own_kinds)}"
            )
    chip = Table({"description": path.stem, **chip.values}, path)
    target = _read(name, core_name, path.name, chip)
    if not target.model or not target.timing:
        raise own.error(f"'chip' is missing: on {core_name}, start from one that can be simulated")
    if not target.ram or (usual.flash and not target.flash):
        raise own.error(f"'{'flash' if target.ram else 'ram'}' is missing, and no 'chip' gives it")
    if target.flash and not target.isa.abi.data_base and target.flash.overlaps(target.ram):
        raise own.error("'flash' and 'ram' overlap")
    banked = sum(target.ram.shared_bytes(bank.span) for bank in target.banks)
    if 0 < banked < target.ram.size:
        raise own.error(
            f"the banks hold {banked:,} of the {target.ram.size:,} bytes of 'ram': list them all"
        )
    # Of a cache that comes with no wait states, all that is known is that it exists.
    settings = own.table("settings")
    bare_cache = settings.get("data_cache", 0) and "wait_states" not in settings
    return replace(
        _with_own_latency(target, usual, own),
        given_settings=frozenset(settings.values),
        always_caches=target.always_caches or bool(bare_cache),
    )


def _adjusted(target: Target, override: str) -> Target:
    """Apply `NAME=NUMBER`. Where the instruction set allows, `ram` and `flash` resize the chip."""
    match = re.fullmatch(r"(\w+)=([0-9]{1,10})", override)
    if not match:
        raise LeaklabError(f"target '{target.name}': write a setting as +NAME=NUMBER")
    name, value = match[1], int(match[2])
    spans = {"ram": target.ram, "flash": target.flash} if target.isa.resizable else {}
    if span := spans.get(name):
        if not 256 <= value <= MAX_MEMORY_BYTES:
            raise LeaklabError(
                f"{name} must be from 256 to {MAX_MEMORY_BYTES:,} bytes, not {value}"
            )
        resized = Span(span.base, value)
        if name == "flash":
            return replace(target, flash=resized)
        return replace(target, ram=resized, fast_ram=resized)
    adjustable = target.settings.keys() | {key for key in spans if spans[key]}
    if name in target.isa.settings and name not in adjustable:
        raise LeaklabError(
            f"{target.name} has no setting '{name}' to change; a chip file can add it, "
            "as docs/targets.md shows"
        )
    if name not in adjustable:
        raise LeaklabError(f"{target.core} has no setting '{name}'{suggest(name, adjustable)}")
    settings = {**target.settings, name: value}
    return replace(target, settings=settings, given_settings=target.given_settings | {name})


@functools.cache
def _load_built_in(name: str) -> Target:
    device, *overrides = name.split("+")
    core, _, chip = device.partition(":")
    if core not in cores() or name == "m0+":
        processor = name.removeprefix("cortex-").replace("m0+", "m0plus")
        if meant := target_of_processor(f"cortex-{processor}"):
            raise LeaklabError(f"unknown target '{name}'; did you mean '{meant}'?")
        known = [*cores(), *(f"{other}:{core}" for other in cores() if core in chips(other))]
        raise LeaklabError(f"unknown target '{core}'{suggest(core, known)}")
    chip = chip or _core_table(core).require("default_chip", str)
    return functools.reduce(_adjusted, overrides, _read(name, core, chip, _chip_table(core, chip)))


def _with_unsteady_divider(target: Target) -> Target:
    """Any operand then counts, though the cycle model goes on giving them one time."""
    return replace(
        target,
        settings={**target.settings, STEADY_DIVIDER: 0},
        untimed_latency=(*target.untimed_latency, "divide"),
    )


def load_target(name: str) -> Target:
    name = name.strip()
    if own := _OWN_CHIP.fullmatch(name):
        overrides = own[2].lower().split("+")[1:]
        target = functools.reduce(_adjusted, overrides, _read_own_chip(name, Path(own[1])))
    else:
        target = _load_built_in(name.lower())
    if target.settings.get(STEADY_DIVIDER) == 0:
        target = _with_unsteady_divider(target)
    flash, ram = target.flash, target.ram
    waits = target.settings.get("wait_states")
    if waits and flash and ram and not flash.end <= _WAITING_END <= ram.base:
        raise LeaklabError(
            f"target '{name}': wait states are modelled only for flash below {_WAITING_END:#x}, "
            "with the RAM above that; leave them out, and in a chip's file set caches_data = true"
        )
    return target


def inferred_target(name: str, other_reading: str | None = None) -> Target:
    """The target for code whose file or flags name a core, where the user has named none.

    A steady divider is a trait of one design, which a list of extensions does not imply.
    """
    target = replace(load_target(name), inferred=True, other_reading=other_reading)
    return _with_unsteady_divider(target) if target.settings.get(STEADY_DIVIDER) else target


def anchored(name: str, folder: Path) -> str:
    """A target's name as a file in `folder` gives it: the path of a chip file starts there."""
    return str(folder / name.strip()) if _OWN_CHIP.fullmatch(name.strip()) else name


def modelled_cores() -> list[str]:
    return [core for core in cores() if load_target(core).counts_cycles]
