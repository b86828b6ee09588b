"""`leaklab demo`: catch timing and power leaks, run the schemes, and write a report."""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from ..harness.base.errors import MissingTool
from ..harness.base.paths import write_atomically
from ..harness.base.processes import map_with_progress
from ..harness.base.verdicts import Verdict
from ..harness.subjects.catalogue import PathName
from ..jobs import Options, Progress
from ..published import mod3_histogram
from ..results import INCONCLUSIVE, Results, Row
from .bench import bench
from .capture import capture, capture_in_memory
from .check import check
from .compare import compare
from .report import report
from .run import run
from .timing import timing
from .tvla import tvla

DEFAULT_FOLDER = "build/demo"

_DATA = Path(__file__).resolve().parents[1] / "demo_data"
_TRACES, _GADGET_TRACES = 200, 20_000
_ML_KEM_TRACES = 512  # about the fewest that a clean verdict on four fixed keys allows
_STREAM_BYTES = 1 << 14


@dataclass(frozen=True)
class DemoRow(Row):
    command = "demo"

    subject: str
    target: str
    cc: str | None
    opt: str | None
    op: str
    verdict: Verdict
    cycles: int | None
    summary: str
    as_expected: bool | None  # None for a step that lacks a tool
    judged: Literal["time", "power"] = "time"  # what the verdict is about

    @property
    def exit_status(self) -> int:
        return INCONCLUSIVE if self.as_expected is False else 0


@dataclass
class Outcome:
    """A step's lines in the summary, and the results behind them."""

    rows: list[DemoRow] = field(default_factory=list)
    results: list[Results[Row]] = field(default_factory=list)


@dataclass(frozen=True)
class Step:
    subject: str
    target: str
    perform: Callable[[str], Outcome]  # takes the target

    def outcome(self) -> Outcome:
        try:
            return self.perform(self.target)
        except MissingTool as error:
            row = DemoRow(
                subject=self.subject,
                target=self.target,
                cc=None,
                opt=None,
                op="",
                verdict="inconclusive",
                cycles=None,
                summary=f"skipped: {error}",
                as_expected=None,
            )
            return Outcome([row])


def _line(about: Row, verdict: Verdict, expected: Verdict, summary: str) -> DemoRow:
    head = {name: about[name] for name in ("subject", "target", "cc", "opt", "op")}
    return DemoRow(
        **head,
        verdict=verdict,
        cycles=None,
        summary=summary,
        as_expected=verdict == expected,
        judged="time" if about.command == "check" else "power",
    )


def _mod3(
    subject: PathName, expected: Verdict, options: Options, function: str | None = None
) -> Outcome:
    times, verdicts = timing(subject, function=function, **options), check(subject, **options)
    time, verdict = times[0], verdicts[0]
    low, high = min(time.histogram, default=0), max(time.histogram, default=0)
    ok = verdict.verdict == expected and time.constant == (expected == "clean")
    if function:
        paper = mod3_histogram()
        agree = sum(time.histogram.get(cycles) == count for cycles, count in paper.items())
        summary = (
            f"{function} takes {low} to {high} cycles; "
            f"{agree} of {len(paper)} bins equal the paper's Table 1"
        )
        ok &= time.histogram == paper
    elif time.constant:
        summary = f"the same time for all {time.runs:,} inputs"
    else:
        summary = f"{low} to {high} cycles, depending on the secret"
    cycles = low if time.constant else None
    row = DemoRow(
        subject=time.subject,
        target=time.target,
        cc=time.cc,
        opt=time.opt,
        op=time.op,
        verdict=verdict.verdict,
        cycles=cycles,
        summary=summary,
        as_expected=ok,
    )
    return Outcome([row], [times, verdicts])


def _compiled_mod3(opt: str, expected: Verdict, function: str | None, target: str) -> Outcome:
    options = Options(call="mod3(x: secret u16) -> u16", target=target, opt=opt)
    return _mod3(_DATA / "mod3.c", expected, options, function)


def _our_mod3(target: str) -> Outcome:
    return _mod3("sntrup653", "clean", Options(op="mod3", target=target, opt="Os"))


def _kem(scheme: str, ops: Sequence[str], target: str) -> Outcome:
    """Run one known exchange. The steps that are not in `ops` run on the host."""
    known = json.loads((_DATA / "known_answers.json").read_text())[scheme]
    needs = {"keypair": (), "enc": ("pk",), "dec": ("ct", "sk")}
    values: dict[str, bytes] = {}
    wrong = {}
    for op, names in needs.items():
        inputs = {name: values[name] for name in names}
        if coins := bytes.fromhex(known.get(f"{op}_coins", "")):
            stream = hashlib.shake_256(coins).digest(_STREAM_BYTES)
            inputs["random"] = stream if known["coins_seed_shake256"] else coins
        (row,) = run(scheme, op=op, target=target if op in ops else "host", inputs=inputs)
        values |= {name: bytes.fromhex(value) for name, value in row.outputs.items()}
        wrong[op] = [
            n for n in row.outputs if hashlib.sha256(values[n]).hexdigest() != known[f"{n}_sha256"]
        ]

    options = Options(op=ops, target=target)
    costs = bench(scheme, profile=True, **options)
    verdicts = check(scheme, method="taint", **options)
    rows = []
    for cost, verdict in zip(costs, verdicts, strict=True):
        summary = f"WRONG {' and '.join(wrong[cost.op])}" if wrong[cost.op] else "right answer"
        if cost.published_cycles:
            summary += f"; the paper takes {cost.published_cycles:,} cycles"
        if cost.comparable_cycles not in (None, cost.cycles):
            summary += f", and with its wait states ours takes {cost.comparable_cycles:,}"
        ok = verdict.verdict == "clean" and not wrong[cost.op]
        rows.append(
            DemoRow(
                subject=scheme,
                target=target,
                cc=cost.cc,
                opt=cost.opt,
                op=cost.op,
                verdict=verdict.verdict,
                cycles=cost.cycles,
                summary=summary,
                as_expected=ok,
            )
        )
    return Outcome(rows, [costs, verdicts])


def _behind_a_tag(target: str) -> Outcome:
    """No random ciphertext has a valid tag, so the manifest seals one first."""
    results = check(_DATA / "sealed-box", target=target)
    row = results[0]
    summary = "the code behind a valid tag shows no leak"
    if row.findings:
        summary = f"only behind a valid tag: {row.findings[0].source}"
    return Outcome([_line(row, row.verdict, "leak", summary)], [results])


def _gadget(op: str, expected: Verdict, target: str) -> Outcome:
    traces = capture_in_memory(_DATA / "refresh", op=op, target=target, n=_GADGET_TRACES, seed=1)
    results = tvla(traces)
    test = results[0]
    summary = f"t-test on {test.traces:,} simulated power traces of masked code"
    if test.causes:
        summary += f": two shares meet on {test.causes[0].resource}, at line {test.causes[0].line}"
    return Outcome([_line(test, test.verdict, expected, summary)], [results])


def _campaign(target: str) -> Outcome:
    """Constant time is not constant power: the same dec that `check` passed fails a t-test."""
    traces = capture_in_memory("newhope1024", op="dec", target=target, n=_TRACES, seed=1)
    results = tvla(traces)
    test = results[0]
    summary = f"t-test on {test.traces} simulated power traces of this unmasked code"
    if test.peaks:
        summary += f": |t| = {test.max_t:.0f} in {test.peaks[0].function}"
    return Outcome([_line(test, test.verdict, "leak", summary)], [results])


def _ml_kem(scheme: str, expected: Verdict, target: str) -> Outcome:
    """The same decapsulation and the same t-test, with masking and without."""
    options = Options(op="dec", target=target, jobs=1)
    costs = bench(scheme, **options)
    results = capture(scheme, n=_ML_KEM_TRACES, tvla=True, terms="worst-case", **options)
    test = results[0].tvla
    assert test
    summary = (
        f"first-order t-test on only {test.traces} simulated power traces: "
        f"|t| = {test.max_t:,.1f}, against a threshold of {test.threshold:.1f}"
    )
    row = replace(_line(results[0], test.verdict, expected, summary), cycles=costs[0].cycles)
    return Outcome([row], [costs, results])


def _reductions(target: str) -> Outcome:
    """A small study. Without a divide instruction, `%` alone should fail to be constant time."""
    names = "remainder,barrett28,montgomery18,montgomery-signed,k-red,plantard,fraction-asm"
    study = compare(target=target, modulus=12289, op="product", strategy=names, repeats=3, n=300)
    leaking = [row.strategy for row in study if row.verdict != "clean"]
    front = ", ".join(row.strategy for row in study if row.pareto)
    summary = f"not constant time: {', '.join(leaking)}; best in cycles and leakage: {front}"
    first = study[0]
    verdict: Verdict = "leak" if leaking else "clean"
    ok = leaking == ["remainder"]
    row = DemoRow(
        subject=first.subject,
        target=target,
        cc=first.cc,
        opt=first.opt,
        op=first.op,
        verdict=verdict,
        cycles=None,
        summary=summary,
        as_expected=ok,
    )
    return Outcome([row], [study])


def _steps() -> list[Step]:
    bind = functools.partial
    newhope = bind(_kem, "newhope1024", ("keypair", "enc", "dec"))
    return [
        Step("mod3.c", "avr:attiny45", bind(_compiled_mod3, "O2", "leak", "__udivmodhi4")),
        Step("mod3.c", "avr", bind(_compiled_mod3, "Os", "leak", None)),
        Step("mod3.c", "avr", bind(_compiled_mod3, "O2", "clean", None)),
        *(Step("sntrup653", target, _our_mod3) for target in ("avr:attiny45", "avr")),
        Step("sntrup653", "avr", bind(_kem, "sntrup653", ("enc", "dec"))),
        Step("ml-kem-768", "m4", bind(_ml_kem, "ml-kem-768", "leak")),
        Step("ml-kem-768-masked", "m4", bind(_ml_kem, "ml-kem-768-masked", "clean")),
        *(Step("newhope1024", target, newhope) for target in ("m0", "m4", "neon")),
        Step("newhope1024", "m4", _campaign),
        Step("sealed-box", "m4", _behind_a_tag),
        Step("refresh", "m4", bind(_gadget, "plain", "leak")),
        Step("refresh", "m4", bind(_gadget, "mended", "clean")),
        Step("mod12289", "m0", _reductions),
    ]


def demo(
    *, output: PathName = DEFAULT_FOLDER, progress: Progress | None = None
) -> Results[DemoRow]:
    """Tour the lab, and write `output`/index.html, and results.json with every row behind it.

    A target whose tools are missing is skipped, with a row that says what to install.

    Args:
        output: The folder to write.
        progress: As in `Options`.

    Example:
        >>> all(row.as_expected for row in leaklab.demo())  # doctest: +SKIP
        True
    """
    outcomes = map_with_progress(
        Step.outcome,
        _steps(),
        None,
        progress=progress,
        title=lambda step: f"{step.subject} on {step.target}",
    )
    summary = Results(row for outcome in outcomes for row in outcome.rows)
    details = [row for outcome in outcomes for results in outcome.results for row in results]
    everything = Results([*summary, *details])
    write_atomically(Path(output, "results.json"), everything.to_json().encode())
    report([everything], output=Path(output, "index.html"), title="leaklab demo")
    return summary
