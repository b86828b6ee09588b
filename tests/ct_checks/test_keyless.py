"""A set-up that prepares a context but forgets its key leaves no secret for a table to leak."""

import pytest

import leaklab

from support.lab import kinds, write

CODE = """
#include <string.h>
const volatile uint8_t table[256] = {1, 2, 4, 8};
typedef struct { uint8_t rounds; uint8_t key[16]; uint32_t used, taken; uint8_t held[32]; } context;
void init(context *c) { memset(c, 0, sizeof *c); c->rounds = 10; }
void set_key(context *c, const uint8_t *k) { memcpy(c->key, k, 16); }
void stream(context *c, uint8_t *m) { for (int i = 0; i < 16; i++) m[i] ^= table[c->key[i]]; }
void add(context *c, uint8_t *m) { for (int i = 0; i < 16; i++) m[i] += c->key[i]; }
void queue(context *c, uint8_t *m) { c->held[c->used & 31] = *m; *m = c->held[c->taken & 31]; }
typedef struct { uint8_t key[16]; uint64_t head, tail; uint8_t held[32]; } ring;
void open_ring(ring *r, const uint8_t *k) { memset(r, 0, sizeof *r); memcpy(r->key, k, 16); }
void turn(ring *r, uint8_t *m) { r->held[r->head++] = *m ^ r->key[0]; *m = r->held[r->tail++]; }
"""
INIT = "init(c: state[context])"


@pytest.fixture
def check(tmp_path):
    def check(function, *setup, **options):
        call = f"{function}(c, secret inout[16])"
        return leaklab.check(write(tmp_path, CODE), call=call, setup=setup, **options)[0]

    return check


@pytest.mark.parametrize("target", ["m4", "avr"])
def test_a_table_that_the_forgotten_key_would_index_is_inconclusive(check, target):
    row = check("stream", INIT, target=target)
    assert row.verdict == "inconclusive" and not row.proved
    assert "leaves zeros in 'c'" in row.reasons[0] and "in stream" in row.reasons[0]


def test_the_advice_finds_the_leak_or_accepts_the_zeros(check):
    row = check("stream", INIT, "set_key(c, secret[16])")
    assert kinds(row) == {"address"} and not row.reasons
    assert check("stream", "memset(c: state[context], 0, size(c))", "init(c)").verdict == "clean"


@pytest.mark.parametrize("function", ["add", "queue"])
def test_zeros_that_index_nothing_or_are_only_positions_raise_no_doubt(check, function):
    assert check(function, INIT).verdict == "clean"


def test_two_wide_positions_are_no_key(check):
    row = check("turn", "open_ring(c: state[ring], secret[16])", target="neon")
    assert not any("leaves zeros" in reason for reason in row.reasons)


@pytest.mark.parametrize(
    ("setup", "call"),
    [
        (None, f"{INIT}; stream(c, secret inout[16])"),
        ("init(c: out[context])", "stream(c, secret inout[16])"),
    ],
)
def test_other_ways_to_prepare_a_context(tmp_path, setup, call):
    (row,) = leaklab.check(write(tmp_path, CODE), call=call, setup=setup)
    assert row.verdict == "inconclusive" and "leaves zeros in 'c'" in row.reasons[0]
