"""What a row says when the search closes every way, and when one stays open."""

import json
from xml.etree import ElementTree

import pytest

import leaklab

from support.lab import CALL, F, cli, write
from support.manifests import subject_of

TABLE = "const uint8_t t[256] = {1, 2};\n"
# Behind a branch with any compiler. A load in an IT block counts as picking a cell even where it
# is skipped, so its row is clean but not proved.
LOOKUP = TABLE + '#define lookup(i) ({ __asm__ volatile(""); t[i]; })\n'
LEGACY = f"""{TABLE}uint8_t legacy;
{F} {{
    out[0] = secret[0];
    if (legacy)
        out[1] = t[secret[1]];
}}"""
OP = f'[ops.f]\ncall = "{CALL}"\n'


def check(folder, code, manifest="", **options):
    return leaklab.check(subject_of(folder, code, OP + manifest), **options)[0]


def test_code_that_nothing_steers_is_proved(tmp_path):
    row = check(tmp_path, f"{F} {{ for (int i = 0; i < 64; i++) out[i] = secret[i] ^ pub[i]; }}")
    assert row.proved and not row.open and row.to_dict()["proved"] is True
    assert not check(tmp_path, LEGACY).proved


def test_a_small_function_is_proved_when_each_path_has_run(tmp_path):
    code = (
        f"volatile int v; {F} {{ if (pub[0] == 7) v = 1; if (pub[1] > 9) v = 2; *out = *secret; }}"
    )
    assert check(tmp_path, code, target="m0").proved


def test_a_given_input_or_the_differential_method_proves_nothing(tmp_path):
    code = f"{F} {{ out[0] = secret[0] & pub[0]; }}"
    assert not check(tmp_path, code, inputs={"arg2": bytes(64)}).proved
    assert not check(tmp_path, code, method="differential").proved


def test_a_row_names_the_given_input_that_hides_a_leak(tmp_path):
    code = f"{TABLE}{F} {{ out[0] = pub[0] == 90 ? t[secret[0]] : secret[0]; }}"
    held = check(tmp_path, code, inputs={"arg2": bytes(64)})
    assert held.verdict == "clean" and "of the 0 places" not in str(held.covered)
    assert "callers pass only the value that was given for arg2" in held.assumptions
    free = check(tmp_path, code, inputs={"arg1": bytes(64)})
    assert free.verdict == "leak" and "was given" not in str(free.assumptions)


def test_a_leak_that_no_input_reaches_is_no_finding(tmp_path):
    guard = "volatile uint8_t a = pub[0]; if (a > 200 && a < {})"
    body = f"{TABLE}{F} {{{{ out[0] = secret[0]; {guard} out[1] = t[secret[1]]; }}}}"
    body = body.replace("{1, 2}", "{{1, 2}}")
    assert check(tmp_path, body.format(100), target="m0").proved
    assert check(tmp_path, body.format(202), target="m0").verdict == "leak"


def test_a_dead_error_path_is_not_open(tmp_path):
    code = f"""{LOOKUP}{F} {{
        volatile unsigned size = 64;
        out[0] = size > 64 ? lookup(secret[0]) : secret[0];
    }}"""
    assert check(tmp_path, code).proved
    assert check(tmp_path, code.replace("lookup(secret[0])", "t[secret[0]]")).verdict == "clean"


def test_a_variable_that_nothing_set_leaves_a_way_open(tmp_path):
    row = check(tmp_path, LEGACY)
    (way,) = row.open
    assert (row.verdict, row.exit_status) == ("inconclusive", 3)
    assert (way.kind, way.function, way.line, way.leak.line) == ("branch", "f", 7, 8)
    assert "'legacy'" in row.reasons[0] and "`setup`" in row.reasons[0]
    assert check(tmp_path, LEGACY, 'globals = ["legacy: public[1]"]').verdict == "leak"


def test_a_manifest_can_call_a_way_unreachable(tmp_path):
    entry = '[[unreachable]]\nfunction = "f"\nreason = "nothing sets it"\nsource = "{}"'
    row = check(tmp_path, LEGACY, entry.format("if (legacy)"))
    assert (row.verdict, row.passed, row.proved) == ("clean", True, False)
    assert any("nothing sets it" in each for each in row.assumptions)
    assert not check(tmp_path, LEGACY, entry.format("if (modern)")).passed
    with pytest.raises(leaklab.LeaklabError, match="reason"):
        check(tmp_path, LEGACY, '[[unreachable]]\nfunction = "f"')


def test_neither_way_of_accepting_covers_a_leak_that_a_run_reached(tmp_path):
    code = LEGACY.replace("(legacy)", "(pub[0] == 9 && pub[1] == 8 && pub[2] == 7)")
    row = check(tmp_path, code, '[[unreachable]]\nfunction = "f"\nreason = "r"', allow="unreached")
    assert row.exit_status == 1


@pytest.mark.parametrize("allowed", [False, True])
def test_an_open_way_is_in_every_output(tmp_path, allowed):
    sarif, junit = tmp_path / "a.sarif", tmp_path / "a.xml"
    options = ["--sarif", sarif, "--junit", junit, *(["--allow", "unreached"] * allowed)]
    done = cli("check", write(tmp_path, LEGACY), "--call", CALL, *options)
    assert done.returncode == (0 if allowed else 3)
    assert ("accepted" if allowed else "went only one way") in done.stdout
    (run,) = json.loads(sarif.read_text())["runs"]
    (result,) = run["properties"]["accepted"] if allowed else run["results"]
    assert result["ruleId"] == "unreached"
    assert result["locations"][0]["physicalLocation"]["region"]["startLine"] == 7
    shown = ElementTree.parse(junit).find(".//system-out" if allowed else ".//error")
    assert "went only one way" in shown.text


def test_a_manifest_can_fix_the_alignment(tmp_path):
    code = f"{LOOKUP}{F} {{ out[0] = (uintptr_t)secret & 3 ? lookup(secret[0]) : secret[0]; }}"
    assert check(tmp_path, code).findings[0].witness.misalign["arg1"] % 4
    assert check(tmp_path, code, "alignment = 4").proved
    with pytest.raises(leaklab.LeaklabError, match="'alignment' must be"):
        check(tmp_path, code, "alignment = 3")


def test_a_buffer_keeps_the_alignment_of_its_type(tmp_path):
    code = f"""{LOOKUP}void f(uint8_t *out, const uint32_t *secret, const uint8_t *pub) {{
        uintptr_t address = (uintptr_t)secret;
        __asm__ volatile("" : "+r"(address));
        out[0] = address & 3 ? lookup(secret[0] & 255) : secret[0];
    }}"""
    assert check(tmp_path, code).proved


def test_code_that_only_faults_at_an_odd_address_gets_an_assumption(tmp_path):
    row = check(tmp_path, f"{F} {{ *(uint32_t *)out = *(const uint32_t *)secret; }}", target="m0")
    assert row.verdict == "clean" and any("callers align" in each for each in row.assumptions)


def test_a_run_in_which_no_output_depends_on_the_secret_is_inconclusive(tmp_path):
    source = write(tmp_path, "int f(uint8_t *out, const uint8_t *key) { return -5; }")
    (row,) = leaklab.check(source, call="f(out[4], secret[4]) -> i32")
    assert (row.verdict, row.returned) == ("inconclusive", -5)
    assert "no output depends on the secret" in row.reasons[0]
