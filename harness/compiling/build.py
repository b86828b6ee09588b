"""A subject, a target and a compiler give one image per set of operations."""

from __future__ import annotations

import functools
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..base.errors import BuildError, LeaklabError
from ..base.paths import FIRMWARE
from ..base.processes import map_parallel
from ..base.tomlfile import suggest
from ..chips.flags import expand_response_files, without_overridden
from ..chips.target import Target
from ..chips.toolchain import Compiler, find_compiler, normalise_opt, require_same_device
from ..elf.hex_file import HexImage
from ..elf.image import Image
from ..subjects.catalogue import OBJECT_SUFFIXES, is_elf
from ..subjects.subject import Code, CompileCommand, Kernel, Operation, Subject, Waiver
from . import prebuilt, project
from .compilation import ObjectFile, compile_source, link
from .host_support import runtime_sources
from .reports import is_overflow

DEFAULT_FLAGS = ("-std=gnu11", "-ffreestanding")
DEFAULT_OPT = "O2"

# Flags that choose among the target's libraries, or bring in a run-time, matter to the linker too.
_LINK_TOO = re.compile(r"-m(?!llvm|f?16)|-fsanitize=|-flto|--?specs=|-Wl,|-l|-L")


@dataclass(eq=False)
class Build:
    """One way to compile a subject. Its sources are compiled once, when first needed."""

    subject: Subject
    target: Target
    cc: str = "gcc"
    level: str | None = None  # as requested; `opt` is the one in force
    backend: str = "tuned"
    kernels: tuple[Kernel, ...] = ()
    extra: Code = field(default_factory=Code)  # from the command line

    def __post_init__(self) -> None:
        self._lock = threading.Lock()
        self._objects: list[ObjectFile] | None = None
        code = self.subject.code
        for name in self.target.names:
            code += self.subject.per_target.get(name, Code())
        for kernel in self.kernels:
            code += kernel.code
        code += self.extra
        self.code = replace(
            code,
            cflags=expand_response_files(code.cflags),
            ldflags=expand_response_files(code.ldflags),
        )
        # The flags that the user gave go to every file; `code` gains those that the files impose.
        self._own_flags = self.code.cflags
        commands = self.subject.commands
        self._typical = project.typical_command(commands) if commands else None
        imposed = [flag for path in self.prebuilt for flag in prebuilt.abi_flags(path, self.target)]
        if self._typical:
            project.require_runnable(commands, self.target)
            imposed += project.shared_flags(self._typical)
        self.code = replace(self.code, cflags=(*imposed, *self.code.cflags))
        require_same_device(self.code.cflags, self.target)
        given = [flag if flag != "-O" else "-O1" for flag in self.code.cflags if flag[:2] == "-O"]
        self.opt = normalise_opt(
            self.level or (given[-1] if given else self.subject.opt or DEFAULT_OPT)
        )

    @property
    def waivers(self) -> tuple[Waiver, ...]:
        return self.subject.waivers + tuple(w for kernel in self.kernels for w in kernel.waivers)

    @property
    def prebuilt(self) -> list[Path]:
        """The object files and archives among the sources."""
        return [path for path in self.code.sources if path.suffix in OBJECT_SUFFIXES]

    @property
    def is_fixed(self) -> bool:
        """Whether others chose the compiler and the level, so that `cc` and `opt` say nothing."""
        if self.subject.elf or self.subject.commands:
            return True
        return bool(self.prebuilt) and len(self.prebuilt) == len(self.code.sources)

    @functools.cached_property
    def given_firmware(self) -> Image:
        """Of a subject that is a whole SimpleSerial firmware. It needs no symbols."""
        assert self.subject.elf is not None
        if not is_elf(self.subject.elf):
            return HexImage(self.subject.elf, self.target)
        image = Image(self.subject.elf, linked=False)
        image.require_isa(self.target)
        return image

    @functools.cached_property
    def producer(self) -> str:
        """Every compiler that had a part in the subject's code."""
        if self.subject.serial:
            return self.given_firmware.producer
        if self.subject.elf:
            return Image(self.subject.elf).producer
        commands = {each.compiler: each for each in self.subject.commands}.values()
        names = [project.project_compiler(each, self.target).version for each in commands]
        if len(self.prebuilt) < len(self.code.sources):
            names.append(self.compiler.version)
        names += [f"{path.name}: {prebuilt.producer(path, self.target)}" for path in self.prebuilt]
        return "; ".join(dict.fromkeys(names))

    @property
    def recorded_flags(self) -> tuple[str, ...]:
        """Those that a result states. For a project, they are those of a typical file."""
        if self._typical:
            return without_overridden(self._typical.flags + self._additions(self._own_flags))
        return () if self.is_fixed else without_overridden(self.compiler.flags + self.flags)

    @property
    def compiler(self) -> Compiler:
        if self._typical:
            return project.project_compiler(self._typical, self.target)
        return find_compiler(self.cc, self.target)

    @property
    def linker(self) -> Compiler:
        """The target's gcc knows where its libgcc and libc are; another gcc brings its own."""
        return find_compiler("gcc", self.target) if self.compiler.is_clang else self.compiler

    @property
    def flags(self) -> tuple[str, ...]:
        """Everything that the subject's sources are compiled with, besides the target's flags."""
        levelless = [flag for flag in self.code.cflags if not flag.startswith("-O")]
        return (*DEFAULT_FLAGS, *self._additions(levelless, f"-{self.opt}"))

    def _additions(self, cflags: Sequence[str], level: str | None = None) -> tuple[str, ...]:
        """What the lab and the manifest add, even to a project's own flags."""
        debug = self.target.debug_flags if self.target.simulated else ("-gdwarf-4",)  # for Valgrind
        lab = [f"-I{FIRMWARE / 'include'}", "-DLEAKLAB"]
        lab += [f"-I{FIRMWARE / 'simulated'}" if self.target.simulated else "-DLEAKLAB_HOST"]
        return (
            "-g",
            *debug,
            *([level] if level else []),
            *lab,
            *(f"-I{folder}" for folder in self.code.include),
            *(f"-D{define}" for define in self.code.defines),
            *cflags,
        )

    def image(self, operations: Sequence[Operation]) -> Image:
        """Only what these operations reach is linked. A prebuilt ELF file is taken as it is."""
        image = Image(self.subject.elf) if self.subject.elf else self._link(operations)
        image.require_isa(self.target)
        for call in (call for operation in operations for call in operation.calls):
            image.function_address(self.linked_name(call.function))
        flash = self.target.flash
        if flash and image.flash_bytes > flash.size:
            larger = "; for a larger one, add +flash=BYTES to the target"
            raise BuildError(
                f"the image is too big for the {self.target.description}: it needs "
                f"{image.flash_bytes:,} bytes of flash, and the chip has {flash.size:,}"
                + (larger if self.target.isa.resizable else "")
            )
        return image

    def linked_name(self, name: str) -> str:
        """On the host, a function that the lab stands in for has its stand-in's name."""
        wrapped = not self.target.simulated and name in self.subject.replaced
        return f"__wrap_{name}" if wrapped else name

    def random_length_is_wide(self) -> bool:
        """Whether randombytes takes its length as a 64-bit integer, as NIST's rng.h declares it."""
        random = self.subject.random
        if random.wide_length is not None:
            return random.wide_length
        if self.subject.elf:
            image = Image(self.subject.elf)
            defined = (symbol for name in random.names for symbol in image.symbols.named(name))
            return any(image.debug.parameter_sizes(each.address)[1:] == [8] for each in defined)
        return any(
            name in random.names and re.search(r"long\s+(unsigned\s+)?long|int64_t|\bu64\b", listed)
            for compiled in self.objects()
            for name, listed in compiled.prototypes
        )

    def compile(self, source: Path | CompileCommand) -> ObjectFile:
        if isinstance(source, CompileCommand):
            return project.compile_command(source, self.target, self._additions(self._own_flags))
        extra = () if source.suffix == ".c" else self.target.assembler_flags
        if self.compiler.maps_macro_prefixes:  # or __FILE__ would put the checkout's path in flash
            folders = sorted({source.parent, *self.code.include})
            extra += tuple(f"-fmacro-prefix-map={f}/=" for f in folders if "=" not in str(f))
        return compile_source(self.compiler, extra + self.flags, source)

    def objects(self) -> list[ObjectFile]:
        """The subject's own, without the lab's run-time support."""
        with self._lock:
            if self._objects is None:
                listed = {each.source for each in self.subject.commands}
                sources: list[Path | CompileCommand] = [*self.subject.commands]
                sources += [path for path in self.code.sources if path not in listed]
                if not sources:
                    raise LeaklabError(f"{self.subject.name} has no sources for {self.target.name}")
                compiled = map_parallel(self.compile, sources)
                self._objects = sorted(compiled, key=lambda each: each.path.suffix == ".a")
            return self._objects

    @functools.cached_property
    def _runtime(self) -> list[ObjectFile]:
        flags = ["-std=gnu11", "-O2", "-g", "-ffunction-sections", *self.target.debug_flags]
        if self.target.ram:
            flags += ["-ffreestanding", f"-DLEAKLAB_RAM_BASE={self.target.ram.base:#x}"]
            flags += [f"-DLEAKLAB_RAM_SIZE={self.target.ram.size}"]
            flags += [f"-DLEAKLAB_RANDOM_NAMES={','.join(self.subject.replaced)}"]
            sources = [FIRMWARE / "random_stub.S", *self.target.runtime]
        else:
            flags += [f"-I{FIRMWARE / 'host'}"]
            sources = runtime_sources(self.subject)
        flags += self.target.isa.abi_flags(self.code.cflags)
        return [compile_source(find_compiler("gcc", self.target), flags, each) for each in sources]

    def link_flags(self, roots: Sequence[str], script: Path | None = None) -> list[str]:
        """The first root is the entry point. `script` replaces the target's linker script."""
        target = self.target
        flags = [*target.link_flags, "-Wl,--gc-sections", *(f"-Wl,-u,{root}" for root in roots)]
        flags += [flag for flag in self.code.cflags if _LINK_TOO.match(flag)]
        flags += target.isa.library_flags(self.code.cflags)
        # _link() refuses the duplicates that matter; after -flto it could not tell which do.
        given = [flag for command in self.subject.commands for flag in command.flags]
        if self.subject.commands and not any(
            flag.startswith("-flto") for flag in (*given, *self.code.cflags)
        ):
            flags.append("-Wl,--allow-multiple-definition")
        if not target.simulated:
            wrapped = ["main", *self.subject.replaced]  # the subject may define these as well
            flags += [f"-Wl,--wrap={name}" for name in wrapped]
        else:
            flags += [f"-Wl,--entry={roots[0]}"]
        if target.linker_script and target.flash and target.ram:
            # A vector table would come first, and the simulator cannot run code at address 0.
            flags += [f"-Wl,--defsym=leaklab_flash_base={target.flash.base or 0x100:#x}"]
            flags += [f"-Wl,--defsym=leaklab_ram_base={target.ram.base:#x}"]
            flags += ["-T", str(script or target.linker_script)]
        return [*flags, *self.code.ldflags, "-lm"]

    def _link(self, operations: Sequence[Operation]) -> Image:
        roots = [self.linked_name(name) for each in operations for name in each.symbols]
        if self.compiler.is_clang and any(flag.startswith("-flto") for flag in self.code.cflags):
            raise BuildError(
                "the lab links with gcc, which cannot read what clang writes for -flto: drop the "
                "flag, or link the program yourself and give its ELF file"
            )
        objects = self.objects()
        try:
            path = link(self.linker, objects + self._runtime, self.link_flags(roots))
        except BuildError as error:
            if is_overflow(str(error)):
                raise BuildError(
                    f"the image is too big for the {self.target.description}; {error}"
                ) from None
            if self.subject.commands and "multiple definition" in str(error):
                raise BuildError(f"{error}\nUnder -flto, {project.ADVICE}.") from None
            if missing := re.search(r"undefined reference to [`'](\w+)'", str(error)):
                raise BuildError(
                    f"{error}\nAdd the file that defines {missing[1]}. If it is a generator, or "
                    "belongs to the board, declare it under [random] or [[stub]] instead. If only "
                    "unused functions need it, add -ffunction-sections to `cflags`."
                ) from None
            raise
        linked = Image(path, linked=False)  # which may have no symbol at all
        for root in roots:
            if not linked.symbols.named(root):
                raise self._missing(root, objects)
        if self.subject.commands:
            project.require_one_definition(linked, objects, self.target)
        linked.require_linked()
        return linked

    def _missing(self, name: str, objects: Sequence[ObjectFile]) -> BuildError:
        defined = {
            symbol.name: symbol
            for compiled in objects
            if compiled.path.suffix == ".o"
            for symbol in Image(compiled.path, linked=False).symbols.all
        }
        if name in defined and defined[name].is_global:
            return BuildError(
                f"the linker dropped the symbol '{name}'; do the flags strip symbols?"
            )
        if name in defined:
            return BuildError(f"the symbol '{name}' is static; only a global one can be used")
        visible = [other for other, symbol in defined.items() if symbol.is_global]
        return BuildError(
            f"{self.subject.name} defines no global symbol '{name}'"
            f"{suggest(name, visible, list_all=False)}"
        )
