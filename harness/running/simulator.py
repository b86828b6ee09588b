"""Run one operation of an image in the engine."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..base.errors import LeaklabError
from ..base.processes import poll
from ..chips.memory import Span
from ..chips.target import load_target
from ..compiling.build import Build
from ..compiling.resolving import resolve
from ..elf.debuginfo import Frame
from ..elf.disassembly import disassemble
from ..elf.image import Image
from ..engine import Approach, Force, Recording, Request, Result, Script, Status, Survey, Tracing
from ..subjects.calls import RANDOM
from ..subjects.subject import Operation, Slice
from .booting import boot
from .crashes import call_sites
from .loading import LoadedImage, extents
from .public_branches import resolve_branches
from .runs import Crash, Inputs, Offsets, Run, arranged_alike
from .variables import unset_variables

_FIRST_RANDOM_BYTES = 1 << 14
_MAX_MACHINES = 4


@dataclass(frozen=True)
class Surveying:
    """Follow free bits beside the secret ones, as engine/survey.hpp describes."""

    free: Mapping[str, bytes]  # a mask for each input that has any
    everything: bool  # they include every secret; so do the random bytes and unset variables
    script: bytes = b""
    forces: tuple[Force, ...] = ()
    steps: int = 0
    stepped: Span | None = None
    carried: tuple[Slice, ...] = ()  # of buffers: free once the set-up is over
    public_branches: tuple[int, ...] = ()  # besides the manifest's


@dataclass(frozen=True)
class Observe:
    """What the engine watches besides cycles and stack."""

    secrets: Collection[str] | None = None  # track taint from the inputs of these names
    compare: bool = False  # digests of the path, addresses and latencies
    sites: bool = False  # counts per instruction
    watch: tuple[int, ...] = ()  # the cycles of each call of these functions
    recording: Recording | None = None
    tracing: Tracing | None = None  # the leakage model
    survey: Surveying | None = None  # needs `secrets`
    budget: int | None = None  # in place of the operation's


class Simulator:
    """Use one from one thread at a time."""

    def __init__(
        self,
        build: Build,
        operation: Operation,
        *,
        misalign: int = 0,
        skim: bool = False,
        image: Image | None = None,
    ) -> None:
        """With `skim`, a run that traces a window leaves the rest uncounted and unchecked.

        `image` is that of an operation with the same symbols.
        """
        self._skim = skim
        self.build = build
        self.target = build.target
        if not self.target.model:
            core = self.target.core
            raise LeaklabError(
                f"the {self.target.description} cannot be simulated, only built for, with "
                f"`firmware=True`; {core}:{load_target(core).chip} is the nearest chip that can"
            )
        self._isa = self.target.simulated_isa
        self._isa.engine.load()  # before the build, which takes longer to fail
        self.operation = operation = resolve(build, operation)
        self.image = image or build.image([operation])
        until = build.subject.boot
        self._booted = boot(build, operation, self.image, until) if until else None
        self.entry = self.image.function_address(operation.signature.function)
        self._misalign = misalign
        self._loaded: dict[Offsets, LoadedImage] = {}
        usual = self.loaded(())
        self.layout, self.machine = usual.layout, usual.machine
        self.branch_rules = resolve_branches(build, self.image, operation, self.machine)
        self.public_branches: Sequence[int] = self.branch_rules.addresses  # in every run
        self.approaches: Sequence[Approach] = ()  # see engine/survey.hpp
        self._random_bytes = _FIRST_RANDOM_BYTES

    def redeclared(self, operation: Operation) -> Simulator:
        """For the same calls, with other roles or secrets."""
        return Simulator(self.build, operation, image=self.image)

    def loaded(self, offsets: Offsets) -> LoadedImage:
        """The image in a machine whose buffers lie so. Only the usual one is kept for long."""
        if offsets not in self._loaded:
            if len(self._loaded) >= _MAX_MACHINES:
                del self._loaded[next(each for each in self._loaded if each)]
            placed = {each.name: self._misalign for each in self.operation.buffers} | dict(offsets)
            self._loaded[offsets] = LoadedImage(
                self.build, self.operation, self.image, placed, skim=self._skim, booted=self._booted
            )
        return self._loaded[offsets]

    @functools.cached_property
    def unset_variables(self) -> list[tuple[str, Span]]:
        found, booted = unset_variables(self.image, self.build), self._booted
        return [each for each in found if not (booted and booted.has_set(self.image, each[1]))]

    def _survey(self, loaded: LoadedImage, asked: Surveying) -> Survey:
        survey = Survey()
        survey.follows, survey.random = True, asked.everything
        survey.inputs = loaded.frame.free_bits(asked.free)
        if asked.everything:
            survey.unset = extents(span for _, span in self.unset_variables)
            survey.carried = extents(map(loaded.span, asked.carried))
        survey.script, survey.forces, survey.steps = asked.script, list(asked.forces), asked.steps
        if asked.stepped:
            (survey.stepped,) = extents([asked.stepped])
        return survey

    def _request(self, loaded: LoadedImage, observe: Observe) -> Request:
        frame, budget = loaded.frame, observe.budget or self.operation.budget
        request = Request(self.entry, budget, frame.input_slots, frame.output_slots)
        request.setup, request.sequence = frame.setup, frame.sequence
        request.setup_inputs, request.probed_bytes = frame.setup_inputs, frame.probed_bytes
        request.compare, request.sites = observe.compare, observe.sites
        request.watch = list(observe.watch)
        request.public_branches = list(self.public_branches)
        request.approaches = list(self.approaches)
        if observe.recording:
            request.recording = observe.recording
        if observe.tracing:
            request.tracing = observe.tracing
        if observe.secrets is not None:
            request.taint = True
            request.secret = frame.taint(observe.secrets)
        if observe.survey:
            request.survey = self._survey(loaded, observe.survey)
            request.public_branches += observe.survey.public_branches
        return request

    def _execute(
        self, batch: Sequence[Inputs], observe: Observe, random_bytes: int
    ) -> list[Result]:
        """The inputs share their offsets and their number of calls."""
        loaded = self.loaded(batch[0].offsets)
        request = self._request(loaded, observe)
        request.calls = batch[0].calls
        if observe.secrets is not None:
            request.random_secret = (
                self.operation.secret_mask(RANDOM, random_bytes)
                if RANDOM in observe.secrets
                else bytes(random_bytes)
            )
        rows = [loaded.frame.pack(inputs.values) for inputs in batch]
        return loaded.machine.run(request, rows, [i.random.take(random_bytes) for i in batch], poll)

    def run(self, batch: Sequence[Inputs], observe: Observe | None = None) -> list[Run]:
        """One Run per input, in order, up to the first that exhausts the budget."""
        observe = observe or Observe()
        runs = []
        for alike in arranged_alike(batch):
            results = self._execute(alike, observe, self._random_bytes)
            for inputs, result in zip(alike, results, strict=False):
                while result.status is Status.RANDOM_EXHAUSTED and (
                    more := inputs.random.enough_for(result.random_used)
                ):
                    (result,) = self._execute([inputs], observe, more)
                runs.append(self._run_of(self.loaded(inputs.offsets), result))
            if len(results) < len(alike):
                break
        if runs and not any(run.crash for run in runs):
            least = self._random_bytes if observe.survey else 0  # a forced run may end early
            self._random_bytes = max(least, *(2 * run.random_used for run in runs))
        return runs

    def lead(self, inputs: Inputs, observe: Observe) -> Script:
        """One run, written down for others to follow in lock step. It has no taint."""
        loaded, offered = self.loaded(()), self._random_bytes
        request, packed = self._request(loaded, observe), loaded.frame.pack(inputs.values)
        while True:
            script = loaded.machine.lead(request, packed, inputs.random.take(offered), poll)
            starved = script.result.status is Status.RANDOM_EXHAUSTED
            if not starved or not (more := inputs.random.enough_for(script.result.random_used)):
                return script
            offered = more

    def _run_of(self, loaded: LoadedImage, result: Result) -> Run:
        unpacked = loaded.frame.unpack(result.outputs)
        crash = None
        if result.status is not Status.RETURNED:
            stack = self.stack(result, result.fault_context, result.fault_site)
            crash = Crash(loaded.scene.cause(result), stack)
        return Run(
            outputs=unpacked.outputs,
            returned=unpacked.returned,
            cycles=result.cycles,
            instructions=result.instructions,
            stack_bytes=result.stack_bytes,
            random_used=result.random_used,
            crash=crash,
            clobbered=() if crash else unpacked.clobbered,
            observed=result,
            results=unpacked.results,
        )

    def call_sites(self, result: Result, context: int) -> tuple[int, ...]:
        """The addresses of the calls that lead to `context`, outermost first."""
        return call_sites(self.image, result, context)

    def stack(self, result: Result, context: int, address: int) -> tuple[Frame, ...]:
        """The source-level call stack of an instruction, outermost first."""
        sites = (*self.call_sites(result, context), address)
        return tuple(frame for site in sites for frame in self.image.frames(site))

    def disassemble(self, address: int) -> str:
        return disassemble(self.image, self.machine.describe(address))
