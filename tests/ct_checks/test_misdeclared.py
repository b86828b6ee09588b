"""A wrong role, a drafted call or a test vector must not hide a leak."""

import re
import shlex

import pytest

import leaklab

from support.lab import cli, kinds, rows_of, write
from support.manifests import subject_of

CODE = """
const volatile uint8_t box[256] = {99, 124, 119, 123};
void in_place(uint8_t *block, const uint8_t *key)
{ for (int i = 0; i < 16; i++) block[i] = box[block[i]] ^ key[i]; }
void load(uint8_t *held, uint8_t *key) { for (int i = 0; i < 16; i++) held[i] = key[i]; }
void mask(uint8_t *held, uint8_t *m) { for (int i = 0; i < 16; i++) m[i] ^= box[held[i]]; }
void add(uint8_t *sum, const uint8_t *key) { for (int i = 0; i < 16; i++) sum[i] += key[i]; }
void tail(uint8_t *m, size_t m_len, const uint8_t *key) { *m ^= m_len % 16 ? box[*key] : *key; }
size_t scaled(size_t by, const uint8_t *key) { return by + *key; }
"""


def check(folder, call, **options):
    return leaklab.check(write(folder, CODE), call=call, **options)[0]


@pytest.mark.parametrize(
    ("call", "setup", "name"),
    [
        ("in_place(block: out[16], secret[16])", None, "block"),
        ("mask(held, secret inout[16])", "load(held: state[16], key: out[16])", "key"),
    ],
)
def test_an_input_that_is_declared_out_is_inconclusive(tmp_path, call, setup, name):
    row = check(tmp_path, call, setup=setup)
    assert row.verdict == "inconclusive" and f"'{name}' is declared `out`" in row.reasons[0]


def test_an_output_may_be_added_to_or_be_known_to_start_at_zero(tmp_path):
    assert check(tmp_path, "add(out[16], secret[16])").proved
    zeroed = "memset(block: out[16], 0, size(block))"
    assert check(tmp_path, "in_place(block, secret[16])", setup=zeroed).proved


def test_a_draft_that_is_filled_in_by_rote_finds_the_leaks(tmp_path):
    write(tmp_path, CODE)
    (draft,) = leaklab.init(tmp_path)
    assert "scaled(by: ? usize, key: ?[?]) -> u32" in draft.text
    text = re.sub(r"(?m)^# (\[ops|call)", r"\1", draft.text).replace("by: ?", "by: public")
    write(tmp_path, text.replace("[?]", "[16]").replace("?", "secret"), "leaklab.toml")
    leaking = {row.op for row in leaklab.check(tmp_path) if row.verdict == "leak"}
    assert leaking == {"in_place", "mask", "tail"}


GUARDED = """const volatile uint8_t box[256] = {99, 124};
int f(uint8_t *out, const uint8_t *key, const uint8_t *head)
{ *out = *key; if (*head == 90) { %s } return %s; }"""
VALUES = """[ops.f]
call = "f(o: out[1], key: secret[1], head: public[1]) -> i32"
expect = 0
inputs = { key = "01", head = "07" }
"""
VECTOR = VALUES + 'outputs.o = "01"\n'
HELD = "callers pass only the value that was given for head"


@pytest.mark.parametrize("returned", ["0", "*head != 7"])
def test_a_test_vector_hides_no_leak(tmp_path, returned):
    (row,) = leaklab.check(subject_of(tmp_path, GUARDED % ("*out = box[*key];", returned), VECTOR))
    assert kinds(row) == {"address"} and row.returned == 0
    replayed = (cli(*shlex.split(each)[1:], "--json") for each in row.findings[0].witness.replay)
    first, second = (rows_of(done)[0]["visits"] for done in replayed)
    assert first != second


def test_correct_code_with_a_test_vector_is_proved_unless_it_refuses_other_values(tmp_path):
    def judged(returned, manifest):
        return leaklab.check(subject_of(tmp_path, GUARDED % ("*out ^= 1;", returned), manifest))[0]

    assert (row := judged("0", VECTOR)).proved and HELD not in row.assumptions
    for row in judged("*head != 7", VECTOR), judged("0", VALUES):
        assert row.verdict == "clean" and not row.proved and HELD in row.assumptions
    assert judged("0", VALUES + 'outputs.o = "02"').verdict == "inconclusive"


def test_a_given_secret_leaves_the_rest_of_the_vector_a_sample(tmp_path):
    subject = subject_of(tmp_path, GUARDED % ("*out = box[*key];", "0"), VECTOR)
    assert leaklab.check(subject, inputs={"key": "05"})[0].verdict == "leak"
    assert leaklab.check(subject, inputs={"head": "05"})[0].verdict == "clean"


def test_a_vector_does_not_excuse_a_scalar_that_is_too_narrow(tmp_path):
    code = "void f(uint8_t *o, uint8_t key, uint32_t n) { *o = key + n; }"
    manifest = """[ops.f]
    call = "f(o: out[1], key: secret u8, n: public u8)"
    inputs = { key = 1, n = 2 }
    outputs.o = "03"
    """
    (row,) = leaklab.check(subject_of(tmp_path, code, manifest))
    assert row.verdict == "inconclusive" and "larger values were never tried" in row.reasons[0]


def test_a_vector_takes_a_way_that_no_solver_finds(tmp_path):
    code = """const volatile uint8_t box[256] = {99, 124};
    void f(uint8_t *o, uint8_t key, const uint8_t *p) {
        uint32_t h = 1;
        for (int i = 0; i < 64; i++) h = (h ^ p[i % 8]) * 16777619u, h ^= h >> 13;
        *o = key;
        if (h == %#x) { __asm__ volatile(""); *o = box[key]; }
    }"""
    digest = 1
    for i in range(64):
        digest = (digest ^ (0x31 + i % 8)) * 16777619 % 2**32
        digest ^= digest >> 13
    manifest = """[ops.f]
    call = "f(o: out[1], key: secret u8, p: public[8])"
    inputs = { key = 1, p = "3132333435363738" }
    outputs.o = "7c"
    """
    subject = subject_of(tmp_path, code.replace("%#x", hex(digest)), manifest)
    (row,) = leaklab.check(subject, allow="address")
    assert row.passed and kinds(row) == {"address"} and not row.open


@pytest.mark.parametrize(("room", "verdict"), [(16, "inconclusive"), (32, "clean")])
def test_a_secret_inout_that_is_refused_is_no_result(tmp_path, room, verdict):
    code = "int seal(uint8_t *m, int room) { if (room < 32) return -1; *m ^= 1; return 1; }"
    (row,) = leaklab.check(write(tmp_path, code), call=f"seal(secret inout[16], {room}) -> i32")
    assert row.verdict == verdict
