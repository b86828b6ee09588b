"""A project's compile_commands.json: its files keep their compilers and flags."""

import json
import shlex
import shutil
import subprocess

import pytest

import leaklab

from support.lab import ROOT, cli, write

M0 = "arm-none-eabi-gcc -mcpu=cortex-m0 -mthumb"
HARD = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16"
CLANG = (
    "clang-19 --target=thumbv7em-none-eabi -mcpu=cortex-m4 -ffreestanding -Werror -Wa,--noexecstack"
)
FILES = {
    "f.c": '#include "n.h"\nint g(void); int f(void) { return N + D + g(); }',
    "g.c": "#ifdef __OPTIMIZE__\nint g(void) { return D; }\n#endif",
    "include/n.h": "#define N 100",
    "test.c": "int f(void); int main(void) { return f(); }",
    "tool.c": "int main(void) { return 0; }",
}


def project(folder, *commands, more=""):
    """Each command ends with its source. They run in build/."""
    for name, text in FILES.items():
        write(folder, text, name)
    entries = [
        {"directory": str(folder / "build"), "command": command, "file": command.split()[-1]}
        for command in commands
    ]
    write(folder, json.dumps(entries), "build/compile_commands.json")
    manifest = f'compile_commands = "build/compile_commands.json"\n{more}\n'
    return write(folder, manifest + '[ops.f]\ncall = "f() -> u8"', "leaklab.toml")


def library(cc):
    return [
        f"{cc} -I../include '-DD=(10 + 10)' -MD -MF f.d -o f.o -c ../f.c",
        f"ccache {cc} -O2 -DD=3 -o lib/g.o -c ../g.c",
    ]


@pytest.mark.parametrize(
    ("cc", "target"),
    [
        (M0, "m0"),
        (HARD, "m4"),
        (CLANG, "m4"),
        ("avr-gcc -mmcu=atmega328p", "avr:atmega328p"),
        ("aarch64-linux-gnu-gcc", "neon"),
        ("cc", "host"),
    ],
)
def test_each_file_keeps_its_flags_and_the_target_follows(tmp_path, cc, target):
    programs = [f"{cc} -c ../test.c", f"{cc} -c ../tool.c"]
    (row,) = leaklab.run(project(tmp_path, *library(cc), *programs))
    assert (row.returned, row.target, row.cc, row.opt) == (123, target, None, None)
    assert ("clang" in row.provenance.compiler) == (cc == CLANG)
    assert "-std=gnu11" not in row.provenance.flags
    assert [each.name for each in (tmp_path / "build").iterdir()] == ["compile_commands.json"]


@pytest.mark.parametrize(
    "start", ["env", "/usr/bin/env -i -u CC LANG=C CCACHE_DIR=/a/b ccache", "LC_ALL=C"]
)
def test_a_compiler_may_be_started_by_env(tmp_path, start):
    assert leaklab.run(project(tmp_path, *library(f"{start} {M0}")))[0].returned == 123


def test_a_path_that_env_sets_chooses_the_compiler(tmp_path):
    script = write(tmp_path, f'#!/bin/sh\nexec {M0} "$@"', "tools/own-gcc")
    script.chmod(0o755)
    (row,) = leaklab.run(project(tmp_path, *library("env PATH=../tools own-gcc")))
    assert (row.returned, row.target) == (123, "m0")


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ("env CPATH=../include", "sets CPATH"),
        ("env -C ..", "'-C' before the compiler"),
        ("env PATH=.", "in the PATH that its command sets"),
    ],
)
def test_an_environment_that_the_lab_cannot_give_is_refused(tmp_path, start, message):
    with pytest.raises(leaklab.LeaklabError, match=message):
        leaklab.run(project(tmp_path, *library(f"{start} {M0}")))


def test_arguments_response_files_and_added_sources(tmp_path):
    manifest = project(tmp_path, more='sources = ["g.c"]\ndefines = ["D=4"]')
    entry = {"directory": ".", "file": "../f.c", "arguments": [*HARD.split(), "@f.rsp"]}
    write(tmp_path, json.dumps([entry]), "build/compile_commands.json")
    write(tmp_path, "-I ../include -c ../f.c -o f.o", "build/f.rsp")
    assert leaklab.run(manifest)[0].returned == 108
    write(tmp_path, "#define N 50", "include/n.h")
    assert leaklab.run(manifest)[0].returned == 58


def test_only_the_outputs_are_dropped_from_a_list_for_the_preprocessor(tmp_path):
    commands = [
        f"{M0} -I../include -Wp,-MMD,f.d,-MP,-DD=20 -c ../f.c",
        f"{M0} -O2 -Wp,-MD,g.d -Wp,-DD=3 -c ../g.c",
    ]
    assert leaklab.run(project(tmp_path, *commands))[0].returned == 123
    assert [each.name for each in (tmp_path / "build").iterdir()] == ["compile_commands.json"]


def test_a_name_that_two_entries_define_is_never_guessed(tmp_path):
    again = f"{M0} -O2 -DD=4 -o other/g.o -c ../g.c"
    with pytest.raises(leaklab.LeaklabError, match=r"g\.c in two ways.*'g'"):
        leaklab.run(project(tmp_path, *library(M0), again))
    for excluded, expected in (("other", 123), ("lib", 124)):
        (tmp_path / "build" / excluded).mkdir()
        manifest = project(tmp_path, *library(M0), again, more=f'exclude = ["build/{excluded}"]')
        assert leaklab.run(manifest)[0].returned == expected
    write(tmp_path, "int g(void) { return 9; }", "mock.c")
    with pytest.raises(leaklab.LeaklabError, match=r"g\.c and .*mock\.c define 'g'"):
        leaklab.run(project(tmp_path, *library(M0), f"{M0} -c ../mock.c"))


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("cc -c ../tool.c", {}, r"for m0 and .*tool\.c for host"),
        (f"{M0} -c ../gone.c", {}, r"entry 3: there is no .*gone\.c"),
        ("/no/gcc -c ../tool.c", {}, r"/no/gcc, which builds tool\.c, is not installed"),
        (f"{M0} -Dmain=1 -c ../tool.c", {}, r"does not need .*tool\.c, list it under 'exclude'"),
        (f"{M0} -c ../tool.c", {"opt": "O3"}, "`cc` and `opt` do not apply"),
        (f"{M0} -c ../tool.c", {"target": "avr"}, "builds for m0, whose code avr cannot run"),
        (f"{M0} -c ../tool.c", {"target": "host"}, "builds for m0, whose code host cannot run"),
    ],
)
def test_what_cannot_be_built_says_why(tmp_path, command, options, message):
    with pytest.raises(leaklab.LeaklabError, match=message):
        leaklab.run(project(tmp_path, *library(M0), command), **options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[{", "not valid JSON"),
        ("{}", "must hold a list"),
        ("[]", "has no entry"),
        ("[1]", "entry 1: it must be an object"),
        ('[{"directory": ".", "file": "../f.c"}]', "needs 'command'"),
        ('[{"directory": ".", "file": "../f.c", "arguments": [1]}]', "list of strings"),
        ('[{"directory": ".", "file": "../f.c", "command": "cc ../g.c"}]', "does not name"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    manifest = project(tmp_path)
    write(tmp_path, text, "build/compile_commands.json")
    with pytest.raises(leaklab.LeaklabError, match=rf"compile_commands\.json.*{message}"):
        leaklab.run(manifest)


def test_the_example_follows_its_cmake_options(tmp_path):
    example = ROOT / "examples" / "cmake-project"
    folder = shutil.copytree(example, tmp_path / "a project", ignore=lambda *_: ["build"])

    def check(early_exit):
        options = ["-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", f"-DEARLY_EXIT={early_exit}"]
        subprocess.run(["cmake", "-B", "build", *options], cwd=folder, check=True)
        return leaklab.check(folder)[0]

    assert check("OFF").verdict == "clean"
    leaky = check("ON")
    assert leaky.verdict == "leak" and "-mfloat-abi=hard" in leaky.provenance.flags
    finding = next(each for each in leaky.findings if each.witness)
    assert finding.stack[-1].file == str(folder / "tags.c")
    assert cli(*shlex.split(finding.witness.replay[0])[1:]).returncode == 0


def test_init_drafts_a_projects_calls(tmp_path):
    project(tmp_path, *library(HARD), f"{HARD} -c ../tool.c", f"{HARD} -c ../h.c").unlink()
    write(tmp_path, "int h(uint8_t *to, size_t length) { return to[length]; }", "h.c")
    (row,) = leaklab.init(tmp_path, sources=[tmp_path / "build" / "compile_commands.json"])
    assert row.text.startswith('compile_commands = "build/compile_commands.json"')
    assert '"h(to: ? inout[?], len(to)) -> i32"' in row.text


def test_init_finds_a_librarys_include_folder(tmp_path):
    write(tmp_path, "int h(int x);", "include/library/h.h")
    write(tmp_path, "#include <library/h.h>\nint h(int x) { return x; }", "source/h.c")
    for folder in (tmp_path, tmp_path / "source"):
        assert '"h(x: ? i32) -> i32"' in leaklab.init(folder)[0].text


@pytest.mark.parametrize(("attribute", "flag"), [("weak", ""), ("nothrow", "-flto")])
def test_weak_and_link_time_duplicates_are_never_guessed(tmp_path, attribute, flag):
    commands = [f"{M0} {flag} -O2 -I../include -DD=1 -c ../{name}.c" for name in ("f", "a", "b")]
    for name in "ab":
        write(tmp_path, f"__attribute__(({attribute})) int g(void) {{ return 1; }}", f"{name}.c")
    assert leaklab.run(project(tmp_path, *commands[:2]))[0].returned == 102
    with pytest.raises(leaklab.LeaklabError, match="under 'exclude'"):
        leaklab.run(project(tmp_path, *commands))
