"""Try a new ChipWhisperer and its board, step by step, up to the first step that fails."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from .analysis.detection.live import t_test_campaign
from .campaigns import campaign_on
from .harness.base.errors import LeaklabError, MissingTool
from .harness.flashable import Client
from .jobs import plan
from .scopes import ScopeOptions, board_setup, open_scope, scope_name
from .traces.capture.designs import Design
from .traces.scopes.chipwhisperer.package import connect, cw_package
from .traces.scopes.chipwhisperer.reference import Reference, firmware_for
from .traces.scopes.chipwhisperer.scope import BoardScope

_PROGRAM = """#include <stdint.h>
void probe(volatile uint32_t *out, const volatile uint32_t *value)
{
    for (int i = 0; i < 32; i++)
        out[i & 3] = value[i & 3] ^ out[(i + 1) & 3];
}
"""
_CALL = "probe(out: out[16], value: secret[16])"
_GAIN_RUNS, _GAIN_TRIES, _LEAK_TRACES = 6, 8, 100
_FILL = 0.6  # of the ADC's range, which leaves room for code that draws more
_CLIPPED_STEP_DB, _SETTLED_DB, _CYCLE_TOLERANCE = 12.0, 1.0, 0.1

# What to try when each step fails, in the order of the steps.
_ADVICE = {
    "firmware": "install the compiler for this chip: `leaklab doctor` names its package",
    "scope": "plug the scope in with a cable that carries data, and close any notebook that has it",
    "clock": "plug the scope in again, and try the default clock and samples per cycle",
    "programming": "check the board's power, its cable, and that the target names the chip on it",
    "serial": "check that TX goes to TIO1 and RX to TIO2, or swap them, and HS2 to the clock input",
    "trigger": "check that the board's trigger pin goes to TIO4",
    "gain": "check that MEASURE goes to the board's shunt, and not to a supply or a clock",
    "cycles": "check that the board runs from HS2 undivided, and that the target names its chip",
    "leak": "check that MEASURE goes to the low side of the shunt, and that no jumper shorts it",
}


@dataclass(frozen=True)
class StepOutcome:
    step: str
    detail: str
    advice: str | None = None  # only if it failed
    figures: dict[str, float] = field(default_factory=dict)


class _Contact:
    """Each step returns what it found, or raises LeaklabError."""

    def __init__(self, source: Path, target: str, options: ScopeOptions, stack: ExitStack) -> None:
        self._options, self._stack = options, stack
        self._setup, self._device = board_setup(options)
        self._is_virtual = scope_name(options) == "virtual"
        self._source, self._target = source, target
        self.figures: dict[str, float] = {}
        self.steps: dict[str, Callable[[], str]] = {
            "firmware": self._firmware,
            "scope": self._scope,
            "clock": self._clock,
            "programming": self._programming,
            "serial": self._serial,
            "trigger": self._trigger,
            "gain": self._gain,
            "cycles": self._cycles,
            "leak": self._leak,
        }

    def _firmware(self) -> str:
        (self._job,) = plan(
            self._source, {"call": _CALL, "target": self._target, "inputs": {"value": bytes(16)}}
        )
        self._design = Design(self._job.source, "fixed-vs-fixed", versus={"value": b"\xff" * 16})
        firmware = firmware_for(self._job.build, self._job.operation, None)
        return f"a test program of {len(firmware.flash):,} bytes for the {firmware.board.name}"

    def _scope(self) -> str:
        library = f"chipwhisperer {cw_package().__version__}"
        if self._is_virtual:
            return f"a virtual one, so all that follows is simulated; {library}"
        connect(self._device, self._options.get("serial")).dis()
        return f"found, with {library}"

    def _clock(self) -> str:
        options: ScopeOptions = {**self._options, "program": False}
        scope = self._stack.enter_context(open_scope(self._job, options, outputs=True))
        assert isinstance(scope, BoardScope) and isinstance(scope.reference, Reference)
        self._board, self._reference, self._instrument = scope, scope.reference, scope.instrument
        hz, sampling = scope.instrument.clock_hz, scope.instrument.sampling
        self.figures["clock"] = hz
        return (
            f"the {sampling.device.title} gives {hz / 1e6:.3f} MHz, "
            f"and takes {sampling.multiplier} samples per cycle"
        )

    def _programming(self) -> str:
        if not self._setup.program:
            return "left out, as asked"
        self._instrument.program()
        return "the board has the test program"

    def _serial(self) -> str:
        self._board.acquisition.start()
        return "the board answers, and runs from the scope's clock"

    def _trigger(self) -> str:
        stimuli = self._design.stimuli(range(_GAIN_RUNS))
        self._requests = [self._reference.request(stimuli[i : i + 1])[0] for i in stimuli.rows]
        _, self._timed = self._board.acquisition.glimpse(self._requests[0], 1)
        return "it rises, and the board computes the right answer"

    def _fill(self) -> float:
        """The share of the ADC's range that the test program takes; 1 if it clips."""
        sampling, (pulse,) = self._instrument.sampling, self._requests[0].profile.pulses
        count = min(pulse.cycles * sampling.multiplier, sampling.device.samples)
        seen = np.concatenate(
            [self._board.acquisition.glimpse(r, count)[0] for r in self._requests]
        )
        return max(-int(seen.min()), int(seen.max()) + 1) / (1 << sampling.device.bits - 1)

    def _gain(self) -> str:
        instrument, fill = self._instrument, self._fill()
        gain, limits = instrument.sampling.gain, instrument.device.gain_db
        for _ in range(_GAIN_TRIES):
            if gain is None or limits is None:
                break
            change = -_CLIPPED_STEP_DB if fill >= 1 else 20 * math.log10(_FILL / fill)
            wanted = min(max(math.floor(gain + change), limits[0]), limits[1])
            if abs(wanted - gain) < _SETTLED_DB:
                break
            instrument.set_gain(gain := wanted)
            fill = self._fill()
        if fill >= 1:
            raise LeaklabError(
                "the trace clips" + ("" if gain is None else f" even at {gain:g} dB")
            )
        self.figures |= {"fill": fill} | ({} if gain is None else {"gain": gain})
        chosen = "this scope's gain is fixed" if gain is None else f"use a gain of {gain:g} dB"
        return f"{chosen}: the test program then takes {fill:.0%} of the ADC's range"

    def _cycles(self) -> str:
        reference, request = self._reference, self._requests[0]
        counted, modelled = self._timed, request.profile.pulses[0].cycles
        if not reference.exact:
            return f"the trigger lasts {counted} cycles; there is no model of this chip to compare"
        if counted is None:  # the scope cannot time it, so the chip does
            client = Client(reference.firmware, self._instrument)
            counted = client.cycles(self._job.operation, request.inputs) or 0
            modelled = reference.simulator.run([request.inputs])[0].cycles
        self.figures |= {"cycles": counted, "modelled_cycles": modelled}
        found = f"the board takes {counted:,} cycles, and its model {modelled:,}"
        if abs(counted - modelled) > _CYCLE_TOLERANCE * modelled:
            raise LeaklabError(found)
        return found

    def _leak(self) -> str:
        campaign = campaign_on(self._board, self._job, self._design, {}, ())
        judgement, *_ = t_test_campaign(campaign, _LEAK_TRACES, 1, lambda done: None)
        self.figures |= {"max_t": judgement.max_t, "threshold": judgement.threshold}
        found = (
            f"zeros against ones give |t| = {judgement.max_t:,.1f} in {_LEAK_TRACES} traces, "
            f"and the threshold is {judgement.threshold:.1f}"
        )
        if not any(peak.confirmed for peak in judgement.peaks):
            raise LeaklabError(f"a leak that must show does not: {found}")
        return found


def first_contact(folder: Path, target: str, options: ScopeOptions) -> Iterator[StepOutcome]:
    """It replaces the board's firmware. `folder` is for the test program's source."""
    source = folder / "probe.c"
    source.write_text(_PROGRAM)
    with ExitStack() as stack:
        contact = _Contact(source, target, options, stack)
        for name, step in contact.steps.items():
            contact.figures = {}
            try:
                detail = step()
            except MissingTool as error:
                yield StepOutcome(name, str(error), "install that, and run this again")
                return
            except LeaklabError as error:
                yield StepOutcome(name, str(error), _ADVICE[name], contact.figures)
                return
            yield StepOutcome(name, detail, figures=contact.figures)
