"""Judge an operation in the simulator, by taint, by the differential method, or by both."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ...harness.inputs.source import InputSource
from ...harness.running.marks import random_addresses
from ...harness.running.simulator import Simulator
from ..evidence.explain import against_the_clock, explain
from ..evidence.faults import refused_accesses, secret_faults
from ..evidence.findings import NO_SECRET, PUBLIC_ONLY, Evidence, merge_findings, refusal
from ..evidence.generators import simulated_random_doubts
from ..evidence.known_bits import OneWayBranches
from ..evidence.premises import has_undeclared_effect, marks_secrets, rule_doubts
from ..evidence.searched import Accepts, look_further, searched
from ..evidence.set_up import idle_secret_doubts
from ..evidence.witness import solve_for_witnesses, with_witnesses
from ..search.closing import Search
from ..search.coverage import may_hide_code, unreached
from ..search.further import Further
from ..search.trials import Trials
from .differential import differential
from .taint import taint

_STOPPED_EARLY = (
    "It may have stopped early, for want of some set-up; if it is meant to ignore the secret, set "
    "public_only = true in the manifest"
)


def _doubts(trials: Trials) -> list[str]:
    simulator = trials.simulator
    doubts: dict[int, str] = {}
    for trial in trials.crashed:
        assert trial.run.crash is not None
        doubts.setdefault(trial.result.fault_site, f"a run crashed: {trial.run.crash}")
    for address in {address for trial in trials.all for address in trial.result.without_rule}:
        place = simulator.image.frames(address)[-1]
        doubts[address] = f"the lab has no rule for `{simulator.disassemble(address)}`, in {place}"
    executed = {site for trial in trials.all for site in trial.site_digests}
    return [
        *doubts.values(),
        *refusal(simulator.build, simulator.operation, trials.all[0].run),
        *simulated_random_doubts(simulator, executed),
        *rule_doubts(simulator, executed),
        *idle_secret_doubts(simulator, trials.source),
    ]


def _has_secret_input(trials: Trials) -> bool:
    declared = any(argument.role == "secret" for argument in trials.source.operation.inputs)
    return declared or any(trial.run.random_used for trial in trials.all)


def _only_refuses(trials: Trials) -> bool:
    """Every run returns one error code and writes no output, so a `secret inout` stays secret."""
    (first, *_), simulator = trials.all, trials.simulator
    for trial in trials.all:
        run, result = trial.run, trial.result
        if not run.returned or run.returned != first.run.returned:
            return False
        if result.left_secret or result.declassified:
            return False
        given = trial.inputs.values
        if any(data != given.get(name, bytes(len(data))) for name, data in run.outputs.items()):
            return False
        if trial.tainted:
            masks = simulator.loaded(()).frame.unpack(result.output_taint)
            others = (mask for name, mask in masks.outputs.items() if name not in given)
            if masks.returned or any(map(any, (*others, *masks.states.values()))):
                return False
    return True


def _does_work_on_secret(trials: Trials) -> bool:
    """Whether a secret reaches an output, a variable or a declassified value, or is overwritten."""
    if _only_refuses(trials):
        return has_undeclared_effect(trials.simulator, trials.all[0].inputs)
    for trial in trials.all:
        if any(trial.result.output_taint) or trial.result.left_secret or trial.result.declassified:
            return True
    for first, *others in trials.groups():
        results = first.run.outputs, first.run.returned
        if any((other.run.outputs, other.run.returned) != results for other in others):
            return True
    return has_undeclared_effect(trials.simulator, trials.all[0].inputs)


def question_the_call(trials: Trials, evidence: Evidence) -> None:
    """A secret that reaches nothing means that the code which handles it did not run."""
    if trials.crashed or trials.simulator.operation.public_only or not _has_secret_input(trials):
        return
    name = trials.simulator.operation.signature.function
    exported = trials.simulator.image.symbol(name).is_global
    warning = f"{name} is not exported, so the compiler was free to change its arguments"
    if not exported:
        evidence.assumptions.append(f"the call matches the machine code: {warning}")
    if not evidence.findings and not trials.leaks and not _does_work_on_secret(trials):
        first = trials.all[0].run
        returned = "" if first.returned is None else f", and returned {first.returned}"
        evidence.doubts.append(
            f"no output depends on the secret: {name} took {first.cycles:,} cycles{returned}. "
            + (_STOPPED_EARLY if exported else warning)
        )


def _may_meet_secret(trials: Trials) -> bool:
    simulator = trials.simulator
    draws = random_addresses(simulator.image, simulator.build.subject)
    return _has_secret_input(trials) or marks_secrets(simulator) or bool(draws)


def search_inputs(
    simulator: Simulator, source: InputSource, *, with_taint: bool, effort: int
) -> tuple[Trials, Search | None, OneWayBranches]:
    """Run the usual inputs, then any others that lead somewhere new."""
    trials = Trials(simulator, source, taint=with_taint)
    one_way = OneWayBranches(trials)
    if one_way:  # what they skip is no longer tainted
        trials = Trials(simulator, source, taint=with_taint)
    first = trials.first_probe
    if first is None or first.branches or first.jumps or first.accesses or first.leaks:
        executed = {site for trial in trials.all for site in trial.site_digests}
        trials.explore(
            widely=may_hide_code(simulator, executed) or bool(unreached(simulator, executed))
        )
    if first is None or trials.crashed or not _may_meet_secret(trials):
        return trials, None, one_way
    search = Search(trials, effort)
    search.run(first)
    return trials, search, one_way


def _by_taint(
    trials: Trials, search: Search | None, further: Further | None, one_way: OneWayBranches
) -> Evidence:
    def standing() -> Evidence:
        evidence = taint(trials)
        evidence.findings = [f for f in evidence.findings if f.address not in ruled_out]
        return evidence

    ruled_out = one_way.ruled_out(search.probes) if search and one_way else set()
    evidence, before = standing(), set(trials.leaks)
    if search and evidence.findings:
        solve_for_witnesses(trials, search, merge_findings(evidence.findings))
        if further and (accepted := further.search.prober.loosening.accepted):
            behind = [each for each in evidence.findings if each.address not in accepted]
            solve_for_witnesses(trials, further.search, merge_findings(behind))
        if trials.leaks != before:  # a rare secret led to more
            evidence = standing()
    for address in sorted(ruled_out):
        place = trials.simulator.image.frames(address)[-1]
        evidence.covered.append(f"known bits: no secret can turn the branch in {place}")
    return evidence


def _assumptions(trials: Trials, methods: Collection[str]) -> Iterator[str]:
    target = trials.simulator.target
    aside = f", {' and '.join(target.variable_latency)} aside" if target.variable_latency else ""
    yield f"on the {target.description}, no instruction's time depends on its operands{aside}"
    yield from trials.simulator.branch_rules.idle
    if "taint" not in methods:
        yield "other secrets and public inputs behave like those that were run"
    if any(trial.result.declassified for trial in trials.all):
        yield "the values that were declassified are public"


def check_simulated(
    simulator: Simulator,
    source: InputSource,
    methods: Collection[str],
    runs: int | None,
    effort: int,
    accepts: Accepts,
) -> Evidence:
    trials, search, one_way = search_inputs(
        simulator, source, with_taint="taint" in methods, effort=effort
    )
    further = look_further(trials, search, effort, accepts) if search else None
    first = trials.all[0].run
    evidence = Evidence() if first.crash else Evidence(cycles=first.cycles, returned=first.returned)
    variable = _has_secret_input(trials)
    # Taint alone needs more secrets only for witnesses.
    if variable and ("differential" in methods or trials.leaks or refused_accesses(trials)):
        trials.vary_secrets(runs)

    marked = any(trial.result.secret_entered for trial in trials.all)
    if "taint" in methods and marked:
        evidence.add(_by_taint(trials, search, further, one_way))
    if "differential" in methods and variable:
        evidence.add(differential(trials, beside_taint="taint" in methods and marked))
    evidence.add(Evidence(findings=list(secret_faults(trials))))
    if not evidence.covered and not trials.crashed:
        if simulator.operation.public_only:
            evidence.covered.append(PUBLIC_ONLY)
        else:
            evidence.doubts.append(NO_SECRET)
    if search:
        evidence.add(searched(simulator, search, further))
        steered = any(trial.result.setup_branches for trial in trials.all)  # see set_up.py
        complete = search.is_proof and (further is None or further.search.is_proof)
        evidence.proved = complete and not (evidence.open or source.fixed_public or steered)
    question_the_call(trials, evidence)
    evidence.doubts = _doubts(trials) + evidence.doubts

    explained = [explain(f, simulator) for f in with_witnesses(trials, evidence.findings)]
    evidence.findings = against_the_clock(explained, trials)
    judged = [trial for trial in trials.all if trial.tainted or "taint" not in methods]
    executed = {site for trial in judged for site in trial.site_digests}
    executed.update(search.executed if search else (), further.search.executed if further else ())
    evidence.unreached = unreached(simulator, executed)
    evidence.runs = len(trials.all)
    evidence.assumptions += _assumptions(trials, methods)
    return evidence
