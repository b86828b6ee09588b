"""leaklab fit: known weights come back, and traces that follow no model say so."""

import dataclasses
import json

import numpy as np
import pytest
from typer.testing import CliRunner

import leaklab
from leaklab.analysis.model_fit.terms import fit_terms
from leaklab.cli import fit as fit_command
from leaklab.cli.app import app
from leaklab.harness.engine import ALL_TERMS
from leaklab.scopes import model_of
from leaklab.traces.sets import MemoryTable

from support.capture.boards import CALLS, SOURCE, no_waiting as no_waiting, record
from support.lab import ROOT

WEIGHTS = {"weight": 0.25, "overwrite": 1.0, "operand": 0.0, "load": 0.5, "store": 0.75}


def fitted(traces, name, **given):
    return leaklab.fit(traces, SOURCE, call=CALLS[name], **given)[0]


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("masked", {"target": "m4:stm32f303"}),
        ("rounds", {"offset": 4001, "samples": 3000}),
        ("masked", {"scope": "sim", "target": "avr"}),
    ],
)
def test_it_finds_the_weights_and_the_noise(name, given):
    row = fitted(record(name, 60, design="random", terms=WEIGHTS, noise=2, **given), name)
    assert row.significant and not row.inverted and row.lag == (0, 0)
    for term, weight in WEIGHTS.items():
        assert abs(row.weights[term] - weight) < 4 * row.weight_errors[term] < 0.4
    assert row.response.keys() <= WEIGHTS.keys() and row.lag_changes == 0
    assert row.gathering == pytest.approx(1, abs=0.05)
    assert row.noise == pytest.approx(2, rel=0.15)
    assert 0.2 < row.correlation < row.fitted_correlation < 1


def test_traces_of_other_inputs_are_inconclusive():
    traces = record("masked", 60, design="random", scope="sim")
    shuffled = MemoryTable(np.roll(traces.read(), 2, axis=0))
    row = fitted(dataclasses.replace(traces, traces=shuffled), "masked")
    assert not row.significant and row.exit_status == 3 and row.correlation < 0.05


def drifting(seed, lag, noise=3):
    """An inverted probe, a pulse with a tail, and a chip that drops and adds cycles."""
    rng = np.random.default_rng(seed)
    terms = np.zeros((40, 900, len(ALL_TERMS)), np.int16)
    terms[:, :, :4] = rng.binomial(32, 0.5, (40, 900, 4))
    terms[:, 300:400], terms[:, :, 4] = 3, 7
    changes = np.zeros(900, int)
    changes[rng.choice(range(450, 850), 6, replace=False)] = -1
    changes[[100, 200]] = 9, 1
    peaks = lag + 4 * (np.arange(900) + changes.cumsum())
    traces = rng.normal(0, noise, (40, 9000)) + rng.normal(0, 90, 9000)
    for late, height in enumerate([1, 0.8, 0.6, 0.5, 0.25]):
        inside = peaks >= 0
        pulses = height * terms[:, inside, :4] @ [-2, -1, 0, -0.5]
        np.add.at(traces, (slice(None), peaks[inside] + late), pulses)
    return traces, terms, peaks


@pytest.mark.parametrize(("seed", "lag"), [(1, 21), (2, 4 * 1119 + 2), (3, -4 * 150)])
def test_it_finds_a_far_lag_and_follows_it_cycle_by_cycle(seed, lag):
    traces, terms, peaks = drifting(seed, lag)
    found = fit_terms(traces, terms, 4)
    assert found.inverted and found.correlations.significant and not found.mismatch
    assert (found.samples != peaks)[max(-lag // 4, 0) :].sum() <= 3
    weights = found.weights
    assert (np.abs(weights.values[:4] - [2.5, 1.25, 0, 0.625]) < 4 * weights.errors[:4]).all()
    assert np.isnan(weights.values[4:]).all() and weights.errors[:4].max() < 0.1
    assert found.correlations.gathering == pytest.approx(1.25 / np.hypot(1, 0.25), rel=0.03)
    assert found.own_noise == pytest.approx(3, rel=0.1)
    assert found.ceiling == pytest.approx(found.correlations.response, abs=0.02)


def test_another_build_of_the_same_steps_is_a_mismatch():
    rng, cycles = np.random.default_rng(5), np.arange(0, 600, 6)
    terms, traces = np.zeros((60, 600, len(ALL_TERMS)), np.int16), rng.normal(0, 1, (60, 610))
    terms[:, cycles, 0] = rng.binomial(32, 0.5, (60, 100))
    traces[:, cycles + rng.integers(3, size=100)] += terms[:, cycles, 0]
    found = fit_terms(traces, terms, 1)
    assert found.correlations.significant and "this very build" in found.mismatch


def test_the_ceiling_shows_what_the_terms_miss_and_twins_are_named():
    traces, terms, _ = drifting(4, 0)
    terms[:, :, 0] = 0
    terms[:, :, 6] = terms[:, :, 3]
    found = fit_terms(traces, terms, 4)
    assert found.correlations.response < 0.5 < 0.85 < found.ceiling
    assert found.weights.inseparable == [(3, 6)] and found.weights.values[6] == 0


@pytest.mark.parametrize(("right", "noise"), [(1, 1), (1, 20), (0.75, 1), (0.5, 1)])
def test_consistency_is_the_share_of_cycles_that_are_right_whatever_the_noise(right, noise):
    rng = np.random.default_rng(6)
    terms = np.zeros((60, 800, len(ALL_TERMS)), np.int16)
    terms[:, :, 0], other = rng.binomial(32, 0.5, (2, 60, 800))
    traces = np.where(np.arange(800) % 4 < 4 * right, terms[:, :, 0], other)
    found = fit_terms(traces + rng.normal(0, noise, traces.shape), terms, 1)
    assert found.correlations.consistency == pytest.approx(right, abs=0.06)
    assert (found.caution is None) == (right == 1)
    assert ("many cycles do not follow" in (found.mismatch or "")) == (right == 0.5)


def test_no_parameter_sees_the_odd_traces():
    traces, terms, *_ = drifting(0, 0)
    others = traces.copy()
    others[1::2] = np.random.default_rng(9).normal(0, 9, others[1::2].shape)
    found, blind = fit_terms(traces, terms, 4), fit_terms(others, terms, 4)
    np.testing.assert_array_equal(found.weights.values, blind.weights.values)
    np.testing.assert_array_equal(found.samples, blind.samples)
    assert found.correlations.significant and not blind.correlations.significant


@pytest.mark.parametrize("terms", ["stored", "stm32f303"])
def test_a_simulation_comes_back_where_other_terms_and_cycles_count_the_same(terms):
    """The round stores into cleared memory, and loads again what it stored."""
    subject, model = ROOT / "examples" / "aes-round", model_of({"terms": terms})
    traces = leaklab.capture_in_memory(subject, target="m0", design="random", n=200, terms=terms)
    (row,) = leaklab.fit(traces, subject)
    assert (row.lag, row.lag_changes) == ((0, 0), 0) and ("cell", "stored") in row.inseparable
    expected = {term: model.weights.get(term, 0) for term in ALL_TERMS}
    assert {term: w or 0 for term, w in row.weights.items()} == pytest.approx(expected, abs=0.05)
    assert row.simulated_noise == pytest.approx(model.noise, rel=0.05)


def test_a_hidden_term_enters_only_where_it_leaks():
    """`rounds` overwrites its own results, so `cell` differs from `stored` with any compiler."""
    traces = record("rounds", 60, design="random", scope="sim", terms="weight,cell=0.5,word=0.5")
    row = fitted(traces, "rounds", cycles=1000)
    assert row.response.keys() - WEIGHTS.keys() == {"cell", "word"}
    assert row.weight_intervals["word"][0] < 0.5 < row.weight_intervals["word"][1]


def test_a_store_has_its_own_delay_behind_a_load_and_from_the_write_buffer():
    """The first part copies words, so its loudest pulses all come a cycle late."""
    rng = np.random.default_rng(8)
    terms, traces = np.zeros((40, 900, len(ALL_TERMS)), np.int16), rng.normal(0, 2, (40, 910))

    def act(cycles, names, delay, height, bits=None):
        bits = rng.binomial(32, 0.5, (40, len(cycles))) if bits is None else bits
        for name in names:
            terms[:, cycles, ALL_TERMS.index(name)] += bits
        traces[:, cycles + delay] += height * bits
        return bits

    copies, rest = np.arange(3, 300, 6), np.arange(303, 900, 6)
    act(copies, ["weight", "stored"], 1, 2, act(copies, ["weight", "loaded"], 0, 0.5))
    act(rest, ["weight", "loaded"], 0, 0.5)
    act(rest + 1, ["operand"], 0, 2)
    act(rest + 2, ["weight", "stored"], 2, 2)
    found = fit_terms(traces, terms, 1)
    assert (found.samples == np.arange(900)).all()
    assert found.correlations.response > 0.97 * np.sqrt(1 - 4 / traces.var(axis=0, ddof=1).mean())
    assert found.by_kind[1:] == pytest.approx([0.5, 2], abs=0.15)


def test_the_weights_of_loaded_and_stored_values_come_back():
    traces = record("masked", 60, design="random", scope="sim", terms="weight=0.4,stored=0.6")
    row = fitted(traces, "masked")
    assert row.response.keys() - WEIGHTS.keys() == {"stored"}
    kinds = {kind: w / row.weights["stored"] * 0.6 for kind, w in row.weight_by_kind.items()}
    assert kinds == pytest.approx({"computed": 0.4, "loaded": 0.4, "stored": 1}, abs=0.1)


def test_what_has_no_twin_is_refused():
    traces = record("masked", 10, scope="sim")
    for call, message in [
        (lambda: leaklab.fit(np.zeros((9, 9))), "no simulated twin"),
        (lambda: leaklab.fit(traces), "name the sources"),
        (lambda: fitted(traces, "masked", cflags="-fno-inline -funroll-loops"), "not the code"),
        (lambda: fitted(traces, "masked", n=4), "needs 8 runs"),
        (lambda: fitted(traces, "masked", start=10**6), "`start` must be"),
        (lambda: fitted(record("ignores", 10, scope="sim"), "ignores"), "the same for every run"),
    ]:
        with pytest.raises(leaklab.LeaklabError, match=message):
            call()
    traces.attributes["campaign"]["cc"] = "./compiler"
    with pytest.raises(leaklab.LeaklabError, match="name that compiler"):
        fitted(traces, "masked")


@pytest.mark.parametrize(("most", "word"), [(0.05, "not needed"), (48.0, "undetermined")])
def test_a_term_is_not_needed_only_if_it_is_known_to_be_small(most, word):
    row = fitted(record("masked", 20, scope="sim", design="random", terms=WEIGHTS), "masked")
    row = dataclasses.replace(row, weights={"bus": 0.0}, weight_intervals={"bus": (0.0, most)})
    assert f"bus       {word}" in "\n".join(fit_command._lines(row))


@pytest.mark.slow
def test_from_the_command_line(tmp_path):
    def run(text):
        result = CliRunner().invoke(app, text.split())
        assert result.exit_code == 0, result.output
        return result.stdout

    path = tmp_path / "set.zarr"
    shown = run(
        f"capture newhope1024 -t m0:stm32f071 --op add --scope virtual -n 12 -o {path} "
        "--device lite --samples-per-cycle 1 --samples 900 --faults trigger=0.3"
    )
    assert "12 simulated traces of 900 samples" in shown and "timeout" in shown
    assert "--terms weight=" in run(f"fit {path}")
    assert json.loads(run(f"fit {path} --json"))["results"][0]["correlation"] > 0.9
