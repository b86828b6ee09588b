"""Building and running users' code."""

import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import leaklab
from leaklab import BuildError, LeaklabError, MissingTool, SubjectCrashed

from support.lab import CALL, SIMULATED, F, cli, rows_of, write

EVERY = [*SIMULATED, "host"]


@pytest.mark.parametrize("target", EVERY)
@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_arguments_of_every_width_reach_registers_and_stack(tmp_path, target, cc):
    source = write(
        tmp_path,
        """#include <string.h>
        int64_t f(uint8_t a, uint64_t b, int8_t c, uint32_t d, uint64_t e, int n, int16_t g,
                  uint64_t h, uint8_t i, uint8_t *out, const uint8_t *in) {
            int64_t all[] = {a, b, c, d, e, n, g, h, i};
            memcpy(out, all, sizeof all);
            out[72] = in[2];
            return (int64_t)(b / d) * c;
        }""",
    )
    call = (
        "f(a: secret u8, b: public u64, c: public i8, d: public u32, e: public u64, -7, "
        "g: public i16, h: public u64, i: public u8, out: out[73], in: public[3]) -> i64"
    )
    values = {
        "a": 200,
        "b": 2**60 + 5,
        "c": -3,
        "d": 2**31 + 1,
        "e": 2**40,
        "g": -300,
        "h": 2**62,
        "i": 9,
    }
    (row,) = leaklab.run(source, call=call, target=target, cc=cc, inputs={**values, "in": "0102ab"})
    expected = [*list(values.values())[:5], -7, *list(values.values())[5:]]
    assert bytes.fromhex(row.outputs["out"]) == struct.pack("<9qB", *expected, 0xAB)
    assert row.returned == values["b"] // values["d"] * -3
    assert row.clobbered == ()


@pytest.mark.parametrize("target", EVERY)
def test_libc_heap_statics_and_a_main_of_its_own(tmp_path, target):
    source = write(
        tmp_path,
        """#include <stdlib.h>
        #include <string.h>
        static volatile uint8_t start = 5, count;
        int main(void) { return 1; }
        uint16_t f(uint8_t *out, const char *text) {
            char *copy = calloc(300, 1);
            memmove(copy, text, 4);
            memset(out, start + count++, 300);
            uint16_t length = strlen(copy);
            free(copy);
            return length;
        }""",
    )
    options = {
        "call": "f(out[300], t: public[4]) -> u16",
        "target": target,
        "inputs": {"t": b"abc\0"},
    }
    (row,) = leaklab.run(source, **options)
    assert (row.returned, row.outputs["arg0"]) == (3, "05" * 300)


@pytest.mark.parametrize("target", EVERY)
@pytest.mark.parametrize("length", ["size_t", "unsigned long long"])
def test_randombytes_costs_nothing_and_follows_its_declaration(tmp_path, target, length):
    text = f"int randombytes(uint8_t *, {length});\n"
    source = write(
        tmp_path,
        text
        + "int f(uint8_t *o, uint8_t n) { return randombytes(o, n) + randombytes(o + n, 1) + 4; }",
    )

    def run(n, random):
        call = "f(o: out[9], n: public u8) -> i16"
        return leaklab.run(source, call=call, target=target, inputs={"n": n, "random": random})[0]

    short, long = run(1, bytes(range(1, 20))), run(8, bytes(range(1, 20)))
    assert (long.outputs["o"], long.returned, long.random_bytes) == (
        bytes(range(1, 10)).hex(),
        4,
        9,
    )
    assert target == "host" or short.cycles == long.cycles
    with pytest.raises(LeaklabError, match="'random' has the wrong length: it has 8 bytes"):
        run(8, bytes(8))


def test_a_long_random_stream_is_extended(tmp_path):
    text = "int randombytes(uint8_t *, size_t);\n"
    source = write(
        tmp_path, text + "void f(uint8_t *o) { for (int i = 0; i < 700; i++) randombytes(o, 100); }"
    )
    rows = leaklab.run(source, call="f(out[100])", target="m4,host")
    assert rows[0].outputs == rows[1].outputs and rows[0].random_bytes == 70_000


CRASHES = {
    "loop": ("for (;;) *(volatile uint8_t *)out = 1;", "no return within"),
    "recursion": (
        "volatile uint8_t a[99]; a[0] = 1; if (a[0]) f(out, secret, pub); out[0] = a[0];",
        "stack overflow",
    ),
    "read": ("out[0] = *(volatile uint8_t *)(uintptr_t)0xf0f0f0f0;", "invalid (read|access)"),
    "write": ("*(volatile uint8_t *)(uintptr_t)0xf0f0f0f0 = 1;", "invalid (write|access)"),
    "overrun": ("out[0] = secret[64];", "offset 64 of the 64-byte argument 'arg1'|invalid access"),
    "illegal": ("__asm__ volatile(ILLEGAL);", "illegal instruction"),
    "abort": ("__builtin_abort();", "called abort"),
}
ILLEGAL = {
    "m0": ".short 0xde00",
    "m4": ".short 0xde00",
    "avr": ".word 0x0001",
    "neon": ".word 0",
    "rv32": ".word 0",
    "rv32:neorv32": ".word 0",
    "host": ".long 0x0b0f",
}


@pytest.mark.parametrize("target", EVERY)
@pytest.mark.parametrize("name", CRASHES)
def test_a_crash_names_its_cause_function_and_line(tmp_path, target, name):
    if (target, name) == ("host", "loop"):
        pytest.skip("the host's limit is a time; the slow tests wait for it")
    body, cause = CRASHES[name]
    source = write(tmp_path, f'#define ILLEGAL "{ILLEGAL[target]}"\n{F} {{ {body} }}')
    budget = 50_000 if name == "loop" else None
    with pytest.raises(SubjectCrashed, match=rf"({cause}).*in f \(.*code.c:4\)") as caught:
        leaklab.run(source, call=CALL, target=target, budget=budget)
    assert caught.value.results[0].outputs == {}


@pytest.mark.slow
@pytest.mark.parametrize("target", EVERY)
def test_the_default_budget_ends_an_endless_loop(tmp_path, target):
    done = cli("run", write(tmp_path, F + " { for (;;); }"), "--call", CALL, "-t", target, env={})
    assert done.returncode == 3 and "no return within" in done.stderr


@pytest.mark.parametrize("target", SIMULATED)
def test_a_call_through_a_null_pointer_crashes(tmp_path, target):
    source = write(tmp_path, "void (*volatile hook)(void);\n" + F + " { hook(); out[0] = 1; }")
    with pytest.raises(SubjectCrashed, match=r"invalid jump|illegal instruction"):
        leaklab.run(source, call=CALL, target=target)


def test_an_unaligned_word_faults_on_the_m0_only(tmp_path):
    source = write(tmp_path, "uint32_t f(uint32_t *p) { return *p; }")
    options = {"call": "f(p: public[4]) -> u32", "inputs": {"p": "01000000"}, "misalign": 1}
    assert leaklab.run(source, target="m4", **options)[0].returned == 1
    with pytest.raises(SubjectCrashed, match="unaligned"):
        leaklab.run(source, target="m0", **options)


def test_assembly_is_counted_and_its_abi_checked(tmp_path):
    text = ".global f\nf: push r28\n ldi r16, 3\n1: dec r16\n brne 1b\n pop r28\n ret"
    (row,) = leaklab.run(write(tmp_path, text, "f.S"), call="f()", target="avr")
    assert (row.cycles, row.instructions, row.stack_bytes, row.clobbered) == (17, 10, 3, ("r16",))


@pytest.mark.parametrize(
    ("text", "options", "error", "cause"),
    [
        ("void f(void) { oops }", {}, BuildError, "code.c:3.*error"),
        ("void ff(void) {}", {}, BuildError, "no global symbol 'f'; did you mean 'ff'"),
        ("static void f(void) {}\nvoid *p = f;", {}, BuildError, "static"),
        ("void g(void);\nvoid f(void) { g(); }", {}, BuildError, "undefined reference to `g'"),
        ("int f;", {}, LeaklabError, "data, not a function"),
        (
            "const char t[70000] = {1};\nint f(int i) { return t[i]; }",
            {"target": "m0"},
            BuildError,
            "too big .* flash",
        ),
        (
            "char t[9000];\nint f(int i) { return t[i]++; }",
            {"target": "m0"},
            BuildError,
            "too big .* RAM",
        ),
        (
            "char t[300];\nint f(int i) { return t[i]++; }",
            {"target": "avr:attiny45"},
            BuildError,
            "too big",
        ),
        (
            'void f(void) { __asm__(".space 5000"); }',
            {"target": "avr:attiny45"},
            BuildError,
            "too big",
        ),
        (
            "void f(void) {}",
            {"inputs": {"arg1": "00"}},
            LeaklabError,
            "wrong length: 1 bytes, not 64",
        ),
        ("void f(void) {}", {"inputs": {"arg1": "xyz"}}, LeaklabError, "hex"),
        ("void f(void) {}", {"inputs": {"key": "00"}}, LeaklabError, "no input 'key'"),
        ("void f(void) {}", {"cc": "clang-99"}, MissingTool, "apt-get install clang-99"),
        ("void f(void) {}", {"target": "attiny45"}, LeaklabError, "avr:attiny45"),
        ("void f(void) {}", {"target": "m0+wait=1"}, LeaklabError, "no setting 'wait'"),
        ("void f(void) {}", {"opt": "O7"}, LeaklabError, "unknown level"),
    ],
)
def test_bad_input_names_the_cause(tmp_path, text, options, error, cause):
    with pytest.raises(error, match=cause):
        leaklab.run(write(tmp_path, text), call=CALL, **options)


def test_the_cache_sees_every_change(tmp_path):
    source = write(tmp_path, "#include <n.h>\nint f(void) { return N + D; }")
    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir()

    def value(define):
        options = {"include": [first, second], "defines": [f"D={define}"]}
        return leaklab.run(source, call="f() -> u8", **options)[0].returned

    write(second, "#define N 1", "n.h")
    assert (value(0), value(10)) == (1, 11)
    write(second, "#define N 2", "n.h")
    assert value(0) == 2
    write(first, "#define N 3", "n.h")  # a new header hides the old one
    assert value(0) == 3

    assembly = write(tmp_path, '.global f\nf: .include "body.inc"\n ret', "f.s")
    for number in (4, 5):
        write(tmp_path, f"ldi r24, {number}", "body.inc")
        assert leaklab.run(assembly, call="f() -> u8", target="avr")[0].returned == number


def test_processes_share_a_cold_cache(tmp_path):
    source = write(tmp_path, "int f(void) { return 7; }")
    environment = {"LEAKLAB_CACHE": str(tmp_path / "cache")}
    with ThreadPoolExecutor(3) as pool:
        runs = [
            pool.submit(cli, "run", source, "--call", "f() -> u8", "--json", env=environment)
            for _ in range(3)
        ]
    assert [rows_of(run.result())[0]["returned"] for run in runs] == [7, 7, 7]


PICOLIBC = ["riscv64-unknown-elf-gcc", "-mabi=ilp32", "--specs=picolibc.specs"]
PREBUILT = {
    "m0": ["arm-none-eabi-gcc", "-mcpu=cortex-m0", "-mthumb", "--specs=nosys.specs"],
    "m4": ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb", "--specs=nosys.specs"],
    "avr": ["avr-gcc", "-mmcu=atmega1284p"],
    "neon": ["aarch64-linux-gnu-gcc"],
    "rv32": [*PICOLIBC, "-Wl,-u,f", "-march=rv32imc"],
    "rv32:any": [*PICOLIBC, "-Wl,-u,f", "-march=rv32imac"],
    "rv32:neorv32": [*PICOLIBC, "-Wl,-u,f", "-march=rv32i"],
}


@pytest.mark.parametrize("target", PREBUILT)
def test_a_prebuilt_elf_runs_as_it_is(tmp_path, target):
    text = (
        "volatile uint8_t t[2] = {3, 4}, *volatile p = t;\nint f(const uint8_t *s) {\n"
        "return p[s[0] & 1];\n}\nint main(void) { return 0; }"
    )
    elf = tmp_path / "firmware.bin"
    subprocess.run([*PREBUILT[target], "-O2", "-g", write(tmp_path, text), "-o", elf], check=True)
    call = "f(s: secret[1]) -> u8"
    (row,) = leaklab.run(elf, call=call, inputs={"s": "01"})
    assert (row.target, row.returned, row.cc) == (target, 4, None)
    (finding,) = leaklab.check(elf, call=call)[0].findings
    assert (finding.kind, finding.function, finding.line) == ("address", "f", 5)
    with pytest.raises(LeaklabError, match="cannot run"):
        leaklab.run(elf, call=call, target="m4" if target == "avr" else "avr")
    elf.write_bytes(elf.read_bytes()[:900])
    with pytest.raises(LeaklabError, match="damaged or truncated"):
        leaklab.run(elf, call=call)


def test_the_profile_adds_up(tmp_path):
    source = write(
        tmp_path,
        """#define KEEP __attribute__((noinline))
        KEEP void leaf(volatile uint8_t *p) { for (int i = 0; i < 50; i++) *p = i; }
        KEEP void tail(uint8_t *p) { p[1] = 0; leaf(p); }
        void f(uint8_t *p) { tail(p); tail(p); leaf(p); p[2] = 1; }""",
    )
    for row in leaklab.bench(source, call="f(out[8])", target=SIMULATED, profile=True):
        costs = {cost.function: cost for cost in row.profile}
        assert {name: cost.calls for name, cost in costs.items()} == {"f": 1, "tail": 2, "leaf": 3}
        assert sum(cost.cycles for cost in row.profile) == row.cycles == costs["f"].total_cycles
        assert costs["tail"].total_cycles > costs["leaf"].cycles / 2
        assert row.ram_bytes == row.stack_bytes + 8


@pytest.mark.parametrize("target", ["m0", "avr"])
def test_a_frame_larger_than_the_ram_is_a_stack_overflow(tmp_path, target):
    source = write(tmp_path, "void f(void) { volatile uint8_t big[20000]; big[0] = 1; }")
    with pytest.raises(SubjectCrashed, match="stack overflow"):
        leaklab.run(source, call="f()", target=target)
    assert leaklab.run(source, call="f()", target="m0+ram=32768")[0].stack_bytes >= 20000


@pytest.mark.parametrize("length", ["size_t", "unsigned long long"])
def test_the_randombytes_of_a_prebuilt_elf_is_replaced(tmp_path, length):
    text = f"__attribute__((noipa)) void randombytes(uint8_t *p, {length} n) {{ for (;;) {{}} }}\n"
    text += "void f(uint8_t *o) { randombytes(o, 2); }\nint main(void) { return 0; }"
    elf = tmp_path / "a.elf"
    subprocess.run([*PREBUILT["m4"], "-O2", "-g", write(tmp_path, text), "-o", elf], check=True)
    (row,) = leaklab.run(elf, call="f(o: out[3])", inputs={"random": "aabbcc"})
    assert row.outputs["o"] == "aabb00"


def test_a_local_label_is_not_taken_for_libcs_exit(tmp_path):
    source = write(tmp_path, ".global f\nf: ldi r24, 1\nexit: ret", "f.S")
    assert leaklab.run(source, call="f() -> u8", target="avr")[0].returned == 1


def test_a_static_function_whose_arguments_were_rewritten_is_not_called_clean(tmp_path):
    text = "static __attribute__((noinline)) int f(const uint8_t *s) { return *s * 3; }\n"
    text += "int main(int n, char **v) { return f((uint8_t *)v[n]); }"
    built = leaklab.build(write(tmp_path, text), call="main()", cc="clang", opt="O3")[0]
    (row,) = leaklab.check(built.elf, call="f(secret[1]) -> u8")  # clang passes *s by value
    assert row.verdict == "inconclusive" and "not exported" in row.reasons[0]


def test_variables_that_the_linker_overlaps_are_refused(tmp_path):
    text = (
        'volatile char a __attribute__((section(".mine"))) = 1, b;\nint f(void) { return a + b; }'
    )
    with pytest.raises(BuildError, match="over"):
        leaklab.run(write(tmp_path, text), call="f() -> u8", target="avr")
