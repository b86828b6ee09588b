"""The one place where code is judged for constant time. Every command's verdict comes from here."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from ..harness.base.errors import LeaklabError, SubjectCrashed
from ..harness.base.tomlfile import suggest
from ..harness.chips.target import Target
from ..harness.inputs.source import InputSource
from ..harness.running.program import Program, open_program
from ..harness.running.simulator import Simulator
from .evidence.findings import Evidence, Finding
from .evidence.premises import core_assumptions, premise_doubts
from .evidence.ruling import Ruling
from .evidence.set_up import with_derived_secrets
from .evidence.unprepared import unprepared_memory
from .evidence.world import world_assumptions
from .gate.waivers import accept, accept_all, accept_way, check_allowances
from .methods.in_simulator import check_simulated
from .methods.on_host import check_on_host
from .methods.timing import Plan, Timing, plan_timing, time_function, untimed_doubt

SIMULATOR_METHODS = ("taint", "differential")
HOST_METHODS = ("ctgrind", "dudect")


@dataclass(frozen=True)
class Procedure:
    """How to judge. docs/methods.md says what each method proves."""

    methods: Sequence[str] = ()  # those that a target cannot run are left out; none: its default
    runs: int | None = None  # secrets for each public input
    measurements: int | None = None  # for dudect
    allow: Collection[str] = ()
    effort: int = 1  # multiplies the limits of the search for inputs
    has_baseline: bool = False  # which may accept any finding afterwards

    def __post_init__(self) -> None:
        known = SIMULATOR_METHODS + HOST_METHODS
        for name in self.methods:
            if name not in known:
                raise LeaklabError(f"unknown method '{name}'{suggest(name, known)}")
        check_allowances(self.allow)

    @property
    def needs_host(self) -> bool:
        return bool(self.methods) and set(self.methods) <= set(HOST_METHODS)

    def methods_on(self, target: Target) -> tuple[str, ...]:
        usable = SIMULATOR_METHODS if target.simulated else HOST_METHODS
        if not self.methods:
            return usable if target.simulated else ("ctgrind",)
        if chosen := tuple(method for method in usable if method in self.methods):
            return chosen
        raise LeaklabError(
            f"{' and '.join(self.methods)} cannot run on {target.name}; "
            f"there, use {' or '.join(usable)}"
        )

    def require_use(self, targets: Collection[Target]) -> None:
        """Refuse a method that none of the targets would run."""
        used = {method for target in targets for method in self.methods_on(target)}
        for name in self.methods:
            if name not in used:
                needed = "`target='host'`" if name in HOST_METHODS else "a simulated target"
                raise LeaklabError(f"{name} needs {needed}")


def _gather(program: Program, source: InputSource, procedure: Procedure) -> Evidence:
    def accepts(finding: Finding, is_reached: bool) -> bool:
        if is_reached and procedure.has_baseline:
            return True
        scope = program.operation.name, program.target
        return bool(accept(finding, program.build.waivers, procedure.allow, *scope).accepted)

    methods, effort = procedure.methods_on(program.target), procedure.effort
    if isinstance(program, Simulator):
        return check_simulated(program, source, methods, procedure.runs, effort, accepts)
    return check_on_host(program, source, methods, procedure.measurements, effort, accepts)


def _beyond_the_vector(
    program: Program, source: InputSource, procedure: Procedure, known: Evidence
) -> tuple[Evidence, InputSource]:
    """A test vector is one input of many, so its public values must not narrow the check.

    Code may need them all the same, as with a valid signature. Then only leaks count.
    """
    operation = program.operation
    sampled = [name for name in source.fixed_public if name in operation.vector]
    if not operation.is_sampled or not sampled:
        return known, source
    unknown = replace(operation, known_outputs={}, vector={})
    free = source.without(*sampled)
    free.examples["the test vector"] = source.draws([0])[0]
    try:
        wider = _gather(open_program(program.build, unknown), free, procedure)
    except SubjectCrashed:
        return known, source
    if wider.doubts:
        known.add(Evidence(findings=wider.findings, runs=wider.runs))
        return known, source
    wider.add(Evidence(findings=known.findings, doubts=known.doubts, runs=known.runs))
    return replace(wider, cycles=known.cycles, returned=known.returned), free


def _uneven_time(program: Program, cycles: Collection[int]) -> Finding:
    return replace(
        Finding.at("latency", tuple(program.image.frames(program.entry)[:1]), "timing"),
        changes_time=True,
        effect=f"runs that differ only in secrets took {min(cycles):,} to {max(cycles):,} cycles",
    )


def judge(
    program: Program, source: InputSource, procedure: Procedure, *, timed: Collection[int] = ()
) -> Ruling:
    """Whether secrets steer a branch, an address or a variable-time instruction.

    `timed` are the cycles of runs that the caller has made, which differ only in their secrets.
    """
    methods, build = procedure.methods_on(program.target), program.build
    op, tried = program.operation.name, source
    try:
        judged = with_derived_secrets(program, source)
        evidence = _gather(judged, source, procedure)
        evidence, tried = _beyond_the_vector(judged, source, procedure, evidence)
        for each in unprepared_memory(program, tried):
            evidence.add(each)
    except SubjectCrashed as crash:
        evidence = Evidence(doubts=[str(crash)])
    if not evidence.findings and len(set(timed)) > 1:
        evidence.findings.append(_uneven_time(program, timed))
    return Ruling(
        methods=methods,
        findings=accept_all(evidence.findings, build.waivers, procedure.allow, op, build.target),
        doubts=(*premise_doubts(program, tried, methods), *evidence.doubts),
        covered=tuple(evidence.covered),
        premises=(
            *evidence.assumptions,
            *world_assumptions(program, tried),
            *core_assumptions(program),
        ),
        unreached=tuple(evidence.unreached),
        runs=evidence.runs,
        statistics=evidence.statistics,
        cycles=evidence.cycles if program.target.counts_cycles else None,
        returned=evidence.returned,
        open=tuple(
            accept_way(way, build.subject.dead_ends, procedure.allow, op, build.target)
            for way in evidence.open
        ),
        every_path=evidence.proved,
    )


def judge_timing(
    simulator: Simulator,
    source: InputSource,
    function: str | None,
    samples: int | None,
    measure: Callable[[Simulator, Plan, str | None], Timing] = time_function,
) -> Timing:
    """The cycle histogram of `function`, with any doubt that makes a constant time worthless."""
    if not simulator.target.counts_cycles:
        missing = f"the lab has no cycle model of the {simulator.target.description}"
        return Timing(exhaustive=False, doubt=f"{missing}; `check` needs none")
    try:
        plan = plan_timing(simulator, source, samples)
        timing = measure(simulator, plan, function)
        timing.doubt = timing.doubt or untimed_doubt(simulator, plan, function)
    except SubjectCrashed as crash:
        timing = Timing(exhaustive=False, doubt=f"a run crashed: {crash}")
    return replace(timing, doubt=next(iter(premise_doubts(simulator, source)), timing.doubt))
