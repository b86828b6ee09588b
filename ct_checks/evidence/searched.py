"""What a search of the inputs adds to the evidence: what it covered, assumed and left open."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from ...harness.running.simulator import Simulator
from ..search.arrangements import contexts
from ..search.closing import Doubt, Search
from ..search.further import Further, is_short_skip, search_further
from ..search.open_ways import OpenWay, remedy_for
from ..search.probes import LeakSite, Probe
from ..search.trials import Trials
from .findings import KIND_TITLES, LEAK_KINDS, Evidence, Finding

Accepts = Callable[[Finding, bool], bool]  # the flag says that a real run has reached it

_LIMIT = "The search reached its limit before it got there, which a larger --effort raises"


def _open_way(simulator: Simulator, doubt: Doubt) -> OpenWay:
    shown = doubt.forced or doubt.probe
    leak, behind = None, "No input was found that leads elsewhere, and none was ruled out"
    if doubt.leaks:
        first = doubt.leaks[0]
        stack = simulator.stack(shown.result, shown.leaks[first], first.address)
        leak, title = stack[-1], KIND_TITLES[LEAK_KINDS[first.kind]]
        behind = f"Behind it lies a {title} in {leak}" if doubt.site else f"That would be a {title}"
    elif doubt.forced and doubt.forced.run.crash:
        behind = f"Forced the other way, it crashed: {doubt.forced.run.crash.cause}"
    elif doubt.forced:
        behind = "Behind it lies an instruction for which the lab has no rule"
    elif not doubt.tried:
        behind = _LIMIT
    if doubt.kind == "accepted":
        leak, behind = None, _LIMIT
    if doubt.site:
        stack = simulator.stack(
            doubt.probe.result, doubt.probe.context_of(doubt.site), doubt.site.address
        )
    depends_on, place = tuple(sorted(doubt.depends_on)), stack[-1]
    return OpenWay(
        kind=doubt.kind,
        function=place.function,
        file=place.file,
        line=place.line,
        address=place.address,
        stack=stack,
        depends_on=depends_on,
        behind=behind,
        leak=leak,
        remedy=remedy_for(depends_on),
    )


def _assumptions(simulator: Simulator, search: Search) -> Iterator[str]:
    if probe := search.faults.get("offsets"):
        yield f"callers align the buffers: at other addresses it faults, with {probe.run.crash}"
    if probe := search.faults.get("calls"):
        yield f"it is not called again and again: a later call ends with {probe.run.crash}"
    if search.skipped_offsets:
        yield (
            "buffers at other alignments would do as those that were tried, which were not all "
            "that their types allow: raise --effort, or give the operation an `alignment`"
        )
    if len(judged := simulator.operation.judged) > 1 and contexts(simulator.operation):
        yield (
            f"the calls come in the order {', '.join(call.function for call in judged)}: to judge "
            "one of them many times in a row, make it an operation of its own"
        )
    if not search.complete:
        stores = {edge.site.address for probe in search.probes for edge in probe.accesses}
        functions = sorted({simulator.image.symbols.function_name(each) for each in stores})
        if functions:
            yield (
                "where a public value picks a cell of writable memory, other cells would do as "
                f"those that were tried (in {', '.join(functions)})"
            )


def look_further(trials: Trials, search: Search, effort: int, accepts: Accepts) -> Further | None:
    simulator = trials.simulator

    def is_accepted(probe: Probe, leak: LeakSite) -> bool:
        stack = simulator.stack(probe.result, probe.leaks[leak], leak.address)
        finding = Finding.at(LEAK_KINDS[leak.kind], stack, "taint")
        if is_short_skip(simulator, leak):
            finding = replace(finding, changes_time=False)
        return accepts(finding, leak in trials.leaks)

    return search_further(trials, search, effort, is_accepted)


def searched(simulator: Simulator, search: Search, further: Further | None) -> Evidence:
    ways: dict[object, OpenWay] = {}
    for doubt in search.open_doubts + (further.open_doubts if further else []):
        way = _open_way(simulator, doubt)
        ways.setdefault((way.kind, way.stack), way)
    if search.complete:
        count = len({probe.result.path for probe in search.probes})
        text = "nothing public steers it" if count == 1 else f"all {count} paths"
    else:
        forks = {edge.site for probe in search.probes for edge in (*probe.branches, *probe.jumps)}
        some = max(len(forks) - len(ways), 0) if ways else "each"
        text = f"{some} of the {len(forks)} places where public values steer it"
        if not forks:
            text = "no public value steers a branch"
    parts = [text]
    if search.offsets_tried:
        parts.append("buffers at other alignments")
    if search.most_calls:
        parts.append(f"{search.most_calls} calls in a row")
    if further and further.search.prober.loosening.carried:
        parts.append("other values of what calls change in the context")
    if further and further.search.prober.loosening.accepted:
        parts.append("both ways of the accepted branches")
    return Evidence(
        covered=[f"search: {', '.join(parts)}"],
        assumptions=list(_assumptions(simulator, search)),
        open=list(ways.values()),
        statistics={"search_runs": search.prober.runs, "solver_queries": search.reacher.queries},
    )
