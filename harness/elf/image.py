"""An ELF file: its sections, symbols and size."""

from __future__ import annotations

import functools
import hashlib
import io
import json
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from ..base.errors import LeaklabError
from ..base.tomlfile import suggest
from ..chips.isa import SimulatedIsa
from ..chips.isas import isa_of_elf
from ..chips.target import Target
from .debuginfo import DebugInfo, Frame
from .symbols import Symbol, SymbolTable

MAX_IMAGE_BYTES = 1 << 28

_PARSING = threading.RLock()  # a parser takes long to make, and has one position in its file


@dataclass(frozen=True)
class Section:
    name: str
    address: int
    size: int
    data: bytes  # empty if it starts zeroed
    writable: bool
    executable: bool

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def is_reservation(self) -> bool:
        """Firmware often sets aside its stack and heap as a section."""
        return not self.data and ("stack" in self.name or "heap" in self.name)


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (ELFError, ConstructError, struct.error, ValueError, OverflowError) as error:
        raise LeaklabError(f"{path} is a damaged or truncated ELF file: {error}") from None


@contextmanager
def reading_elf(content: bytes, path: Path) -> Iterator[ELFFile]:
    with _naming_damage(path):
        yield ELFFile(io.BytesIO(content))


class Image:
    def __init__(self, path: Path, *, linked: bool = True) -> None:
        self.path = path
        try:
            self.content = path.read_bytes()
        except OSError as error:
            raise LeaklabError(f"cannot read {path}: {error.strerror}") from error
        with self.reading() as elf:
            self._is_program = elf["e_type"] in ("ET_EXEC", "ET_DYN")
            self.machine: str = str(elf["e_machine"])
            self.isa = isa_of_elf(self.machine, little_endian=elf.little_endian)
            self._flaws: dict[int, str] = {}  # why the functions at these addresses cannot run
            self.sections = list(self._sections(elf))
            self.symbols = SymbolTable(list(self._symbols(elf)))
        if linked:
            self.require_linked()

    def require_linked(self) -> None:
        if not self._is_program:
            raise LeaklabError(f"{self.path} is not a linked program; name an object file *.o")
        if not self.symbols.all:
            raise LeaklabError(f"{self.path} has no symbols; use a copy that is not stripped")

    @functools.cached_property
    def _parser(self) -> ELFFile:
        return ELFFile(io.BytesIO(self.content))

    @contextmanager
    def reading(self) -> Iterator[ELFFile]:
        with _PARSING, _naming_damage(self.path):
            yield self._parser

    def _sections(self, elf: ELFFile) -> Iterator[Section]:
        total = 0
        for section in elf.iter_sections():
            flags, address, size = section["sh_flags"], section["sh_addr"], section["sh_size"]
            if not flags & SH_FLAGS.SHF_ALLOC or not size:
                continue
            if flags & SH_FLAGS.SHF_TLS and not self._is_used_in_place(section["sh_type"]):
                continue
            if not self.isa.is_memory(address):
                continue
            if (total := total + size) > MAX_IMAGE_BYTES:
                raise LeaklabError(f"{self.path} is too big: over {MAX_IMAGE_BYTES >> 20} MiB")
            zeroed = section["sh_type"] == "SHT_NOBITS"
            data = b"" if zeroed else self.content[section["sh_offset"] :][:size]
            if not zeroed and len(data) != size:
                raise ValueError(f"section {section.name} is cut short")
            writable, code = flags & SH_FLAGS.SHF_WRITE, flags & SH_FLAGS.SHF_EXECINSTR
            yield Section(
                name=section.name,
                address=address,
                size=size,
                data=data,
                writable=bool(writable),
                executable=bool(code),
            )

    def _is_used_in_place(self, section_type: str) -> bool:
        """Of a thread's variables. A bare chip has one thread, and zeroed ones lie in .bss."""
        is_bare = isinstance(self.isa, SimulatedIsa) and self.isa.process is None
        return is_bare and section_type != "SHT_NOBITS"

    def _symbols(self, elf: ELFFile) -> Iterator[Symbol]:
        table = elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym")
        if not isinstance(table, SymbolTableSection):
            return
        code = {
            index
            for index, section in enumerate(elf.iter_sections())
            if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR
        }
        for section in self.sections:
            if section.name in (".plt", ".iplt"):  # the linker's stubs have no names of their own
                yield Symbol(
                    name=section.name,
                    address=section.address,
                    size=section.size,
                    is_code=True,
                    is_function=True,
                    is_global=False,
                )
        for symbol in table.iter_symbols():
            kind, index = symbol["st_info"]["type"], symbol["st_shndx"]
            if not symbol.name or not isinstance(index, int) or kind in ("STT_FILE", "STT_SECTION"):
                continue
            is_code = index in code and kind != "STT_OBJECT"
            value = symbol["st_value"]
            address = self.isa.code_address(value) if is_code else value
            if is_code and kind == "STT_FUNC" and (flaw := self.isa.function_flaw(value)):
                self._flaws[address] = flaw
            yield Symbol(
                name=symbol.name,
                address=address,
                size=symbol["st_size"],
                is_code=is_code,
                is_function=kind == "STT_FUNC",
                is_global=symbol["st_info"]["bind"] != "STB_LOCAL",
            )

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @functools.cached_property
    def code_sha256(self) -> str:
        """Of all that a run depends on: what is loaded where, and the symbols. Debug records, and
        with them the paths of the sources, are left out."""
        sections = [s for s in self.sections if s.name != ".note.gnu.build-id"]  # hashes them too
        places = [(s.address, s.size, len(s.data), s.writable, s.executable) for s in sections]
        symbols = sorted((s.address, s.size, s.name) for s in self.symbols.all)
        layout = json.dumps([self.machine, places, symbols]).encode()
        return hashlib.sha256(b"".join([layout, *(s.data for s in sections)])).hexdigest()

    @property
    def flash_bytes(self) -> int:
        """Code, constants and the initial values of variables."""
        return sum(len(section.data) for section in self.sections)

    @property
    def static_bytes(self) -> int:
        return sum(s.size for s in self.sections if s.writable and not s.is_reservation)

    @property
    def producer(self) -> str:
        """What the file says it was compiled with."""
        with self.reading() as elf:
            comment = elf.get_section_by_name(".comment")
            text = comment.data().decode(errors="replace") if comment else ""
        return "; ".join(dict.fromkeys(filter(None, text.split("\0")))) or "unknown"

    @property
    def natural_target(self) -> str:
        """The core that this file was built for."""
        with self.reading() as elf:
            return self.isa.natural_target(elf)

    @property
    def other_reading(self) -> str | None:
        """A processor besides that of `natural_target` which this file fits just as well."""
        with self.reading() as elf:
            return self.isa.other_reading(elf)

    @property
    def has_float_arguments(self) -> bool:
        """Whether its functions take floating-point arguments in registers of their own."""
        with self.reading() as elf:
            return self.isa.has_float_arguments(elf)

    def require_isa(self, target: Target) -> None:
        if target.simulated and self.isa != target.isa:
            raise LeaklabError(
                f"{self.path} holds code for {self.machine.removeprefix('EM_')}, "
                f"which {target.name} cannot run"
            )
        with self.reading() as elf:
            if target.simulated and (flaw := self.isa.file_flaw(elf)):
                raise LeaklabError(f"{self.path} {flaw}")

    def symbol(self, name: str) -> Symbol:
        found = self.symbols.named(name)
        if not found:
            names = [self.symbols.display_name(symbol) for symbol in self.symbols.all]
            raise LeaklabError(
                f"there is no symbol '{name}' in the image (it may have been inlined, or never be "
                f"called){suggest(name, names, list_all=False)}"
            )
        if len({symbol.address for symbol in found}) > 1:
            raise LeaklabError(f"{len(found)} different symbols are named '{name}'")
        return found[0]

    def function_address(self, name: str) -> int:
        symbol = self.symbol(name)
        if not symbol.is_code:
            raise LeaklabError(f"the symbol '{name}' is data, not a function")
        if symbol.address in self._flaws:
            raise LeaklabError(f"'{name}' {self._flaws[symbol.address]}")
        if symbol.address == 0 and not self.isa.runs_at_zero:
            raise LeaklabError(f"'{name}' lies at address 0, where the lab cannot run code")
        return symbol.address

    def read(self, address: int, size: int) -> bytes:
        for section in self.sections:
            if section.address <= address < section.end:
                return section.data[address - section.address :][:size]
        return b""

    @functools.cached_property
    def debug(self) -> DebugInfo:
        return DebugInfo(self.content, self.path, self.isa.stabs_reader)

    def frames(self, address: int) -> list[Frame]:
        """Where an instruction is in the source: its function, then those inlined into it."""
        return self.debug.frames(address, self.symbols.function_name(address))
