import shutil
import tomllib

import pytest

import leaklab

from support.lab import write
from support.manifests import CHECK_CASES, STYLES, link_firmware

API = "".join(
    f"#define NS_CRYPTO_{n} {v}\n"
    for n, v in [
        ("PUBLICKEYBYTES", "(2 * 8)"),
        ("SECRETKEYBYTES", 24),
        ("CIPHERTEXTBYTES", 16),
        ("BYTES", 4),
    ]
)
KEM = """#include <string.h>
#include "randombytes.h"
uint8_t mix(uint8_t);
int NS_crypto_kem_keypair(uint8_t *pk, uint8_t *sk) {
    randombytes(sk, 24); memcpy(pk, sk + 8, 16); return 0; }
int NS_crypto_kem_enc(uint8_t *ct, uint8_t *ss, const uint8_t *pk) {
    randombytes(ct, 16); ss[0] = mix(ct[0]); return 0; }
int NS_crypto_kem_dec(uint8_t *ss, const uint8_t *ct, const uint8_t *sk) {
    for (volatile int i = 0; i < sk[8]; i++) {}
    ss[0] = mix(ct[0] ^ sk[0]);
    return 0;
}"""


@pytest.fixture
def folder(tmp_path):
    """A scheme in PQClean's layout, among files that it does not need."""
    scheme = tmp_path / "crypto_kem" / "toy" / "clean"
    write(scheme, API, "api.h")
    write(scheme, KEM, "kem.c")
    write(scheme, "int main(void) { return missing(); }", "test.c")
    write(
        tmp_path / "common",
        "int randombytes(unsigned char *x, unsigned long long n);",
        "randombytes.h",
    )
    write(tmp_path / "common", "#error no entropy here", "randombytes.c")
    write(tmp_path / "common", "uint8_t mix(uint8_t x) { return x * 5; }", "hash.c")
    return scheme


def test_init_writes_a_manifest_that_works(folder):
    (row,) = leaklab.init(folder)
    assert 'sources = ["kem.c", "../../../common/hash.c"]' in row.text and '"sk[8:24]"' in row.text
    assert [each.verdict for each in leaklab.check(folder, target="m0", runs=4)] == ["clean"] * 3


def test_init_overwrites_only_when_forced(folder):
    manifest = write(folder, "# mine", "leaklab.toml")
    with pytest.raises(leaklab.LeaklabError, match="force=True"):
        leaklab.init(folder)
    assert manifest.read_text() == "# mine\n"
    leaklab.init(folder, force=True)
    assert "[kem]" in manifest.read_text()


def test_init_says_when_there_is_no_kem(tmp_path):
    write(tmp_path, "int f(void) { return 0; }")
    with pytest.raises(leaklab.LeaklabError, match="found no crypto_kem_keypair"):
        leaklab.init(tmp_path)
    assert not (tmp_path / "leaklab.toml").exists()


@pytest.mark.parametrize("style", ["sign", "aead"])
def test_init_recognises_signatures_and_aeads(tmp_path, style):
    shutil.copy(STYLES / "toy.h", tmp_path)
    folder = shutil.copytree(STYLES / style, tmp_path / style)
    known = tomllib.loads((folder / "leaklab.toml").read_text())[style]
    known.pop("truncated", None)  # a choice, which the code does not show
    (row,) = leaklab.init(folder, force=True)
    assert tomllib.loads(row.text)[style] == {"prefix": "", **known}
    assert {each.returned for each in leaklab.run(folder)} == {0}


def test_init_drafts_calls_for_other_code(tmp_path):
    write(
        tmp_path,
        """typedef struct { uint8_t sum; } mac;
        int update(mac *c, const uint8_t *data, size_t len, uint8_t mode)
        { while (len--) c->sum += *data++; return mode; }
        void final(const mac *c, uint8_t *tag, int (*rng)(void)) { *tag = c->sum ^ rng(); }""",
    )
    write(tmp_path, "int helper(int x) { return x; } int main(void) { return 0; }", "test.c")
    (row,) = leaklab.init(tmp_path)
    assert [line for line in row.text.splitlines() if "call =" in line] == [
        '# call = "update(c: state[mac], data: ?[?], len(data), mode: ? u8) -> i32"',
        '# call = "final(c: state[mac], tag: ? inout[?], &?)"',
    ]
    chosen = row.text.replace("# [ops.update]\n# ", "[ops.update]\n")
    with pytest.raises(leaklab.LeaklabError, match="it is a draft"):
        leaklab.run(write(tmp_path, chosen, "leaklab.toml"))
    filled = chosen.replace("?[?]", "secret[8]").replace("? u8", "public u8")
    assert leaklab.run(write(tmp_path, filled, "leaklab.toml"), inputs={"mode": 5})[0].returned == 5


def test_init_drafts_calls_for_an_elf_file(tmp_path):
    (row,) = leaklab.init(link_firmware(CHECK_CASES, tmp_path / "firmware.elf"))
    assert 'elf = "firmware.elf"' in row.text and "encrypt(o: ? inout[?], k: ?[?])" in row.text
