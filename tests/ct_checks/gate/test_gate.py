"""Baselines, the CI formats and the pytest helper."""

import json
import shutil
from xml.etree import ElementTree

import pytest

import leaklab
from leaklab.reporting.ci_formats import to_junit, to_sarif

from support.lab import CALL, CASES, ROOT, F, cli, write

DIVIDE = "out[0] = secret[0] * 77u / 3329;\n"


def gate(folder, body, before="", **options):
    source = write(folder, f"{before}{F} {{\n{body}}}")
    options = {"target": "m0", "baseline": folder / "baseline.json", "runs": 4, **options}
    return leaklab.check(source, call=CALL, **options)[0]


def test_a_baseline_survives_moved_code_and_catches_new_leaks(tmp_path):
    assert gate(tmp_path, DIVIDE, update_baseline=True).passed
    moved = gate(
        tmp_path, "  /* why */ " + DIVIDE, before="int other(int x) { return x * 7; }\n\n\n"
    )
    assert moved.passed and moved.findings[0].accepted == "in the baseline"
    # The same instructions of libgcc, reached from another line; and the same line twice.
    for body in (DIVIDE.replace("[0]", "[1]"), DIVIDE + DIVIDE):
        assert gate(tmp_path, body, tolerance=1000).exit_status == 1


def test_cycles_may_grow_only_within_the_tolerance(tmp_path):
    def loop(count, **options):
        return gate(
            tmp_path, f"for (volatile int i = 0; i < {count}; i++) out[0] = secret[0];", **options
        )

    base = loop(100, update_baseline=True)
    assert loop(101).passed and loop(50).passed and loop(110, tolerance=15).passed
    slower = loop(110)
    assert (slower.exit_status, slower.verdict, slower.baseline_cycles) == (1, "clean", base.cycles)


def test_updating_keeps_other_rows_and_a_missing_row_is_inconclusive(tmp_path):
    body = "out[0] = secret[0];"
    gate(tmp_path, body, update_baseline=True)
    assert gate(tmp_path, body, target="m4").exit_status == 3
    gate(tmp_path, body, target="m4", update_baseline=True)
    assert (
        gate(tmp_path, body, target="m0:stm32f051").passed
        and gate(tmp_path, body, target="m4").passed
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "not valid JSON"),
        ("[]", "not a leaklab baseline"),
        ('{"leaklab_baseline": 3}', "upgrade"),
        ('{"leaklab_baseline": 1, "entries": [{}]}', "missing"),
    ],
)
def test_a_bad_baseline_is_refused_and_left_alone(tmp_path, content, cause):
    (tmp_path / "baseline.json").write_text(content)
    with pytest.raises(leaklab.LeaklabError, match=cause):
        gate(tmp_path, DIVIDE, update_baseline=True)
    assert (tmp_path / "baseline.json").read_text() == content


def test_format_1_still_opens(tmp_path):
    baseline = shutil.copy(ROOT / "tests/data/formats/baseline-1.json", tmp_path)
    (row,) = leaklab.check(CASES / "table_lookup.c", call=CALL, target="avr", baseline=baseline)
    assert row.passed and row.findings and row.baseline_cycles == 28  # the file's


def test_sarif_and_junit_tell_all_three_verdicts_apart(tmp_path):
    source = write(tmp_path, F + " { out[0] = secret[0] / (pub[0] | 1); /* <&\x01 */ }", "a b.c")
    rows = [
        *leaklab.check(source, call=CALL, target="m0", runs=4),
        *leaklab.check(CASES / "shift8_ct.c", call=CALL, runs=4),
        *leaklab.check(CASES / "shift8_ct.c", call=CALL, runs=1),
        *leaklab.check(CASES / "table_lookup.c", call=CALL, runs=4, allow="address"),
    ]
    sarif = json.loads(to_sarif(rows))
    results = sarif["runs"][0]["results"]
    place = results[0]["locations"][0]["physicalLocation"]
    assert sarif["version"] == "2.1.0" and place["artifactLocation"]["uri"].endswith("a%20b.c")
    assert place["region"]["startLine"] == 3
    assert {(r["ruleId"], r["level"]) for r in results} == {
        ("branch", "error"),
        ("inconclusive", "error"),
    }
    assert {r["ruleId"] for r in sarif["runs"][0]["properties"]["accepted"]} == {"address"}
    suite = ElementTree.fromstring(to_junit(rows))[0]
    assert [[child.tag for child in case] for case in suite] == [
        ["failure"],
        [],
        ["error"],
        ["system-out"],
    ]


def test_the_command_shows_a_grid_and_writes_the_files(tmp_path):
    arguments = [
        "--call",
        CALL,
        "--opt",
        "O2,Os",
        "--cc",
        "gcc,clang",
        "--sarif",
        "a/s.sarif",
        "--junit",
        "j.xml",
    ]
    done = cli("check", CASES / "div_round1.c", *arguments, cwd=tmp_path)
    assert done.returncode == 1
    assert ["gcc", "f", "clean", "(proved)", "leak", "(1)"] in [
        line.split() for line in done.stdout.splitlines()
    ]
    assert json.loads((tmp_path / "a/s.sarif").read_text())["runs"][0]["results"]
    assert ElementTree.parse(tmp_path / "j.xml").getroot().get("tests") == "4"


def test_assert_constant_time():
    assert leaklab.assert_constant_time(CASES / "early_exit_ct.c", call=CALL)[0].verdict == "clean"
    with pytest.raises(AssertionError, match=r"secret-dependent branch in f \(.*early_exit.c:7\)"):
        leaklab.assert_constant_time(CASES / "early_exit.c", call=CALL)
    with pytest.raises(AssertionError, match="inconclusive"):
        leaklab.assert_constant_time(CASES / "early_exit_ct.c", call=CALL, runs=1)


@pytest.mark.parametrize("option", ["--sarif", "--junit"])
def test_a_report_never_replaces_a_source(tmp_path, option):
    first, second = write(tmp_path, "int x;", "a.c"), write(tmp_path, F + " {}", "b.c")
    done = cli("check", option, first, second, "--call", CALL)
    assert done.returncode == 2 and "is an input" in done.stderr
    assert first.read_text().endswith("int x;\n")
