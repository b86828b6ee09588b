"""Shared by the tests of the harness, the checks and the command line."""

import ast
import functools
import json
import os
import subprocess
import sys
import tempfile
import warnings
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest import mock

import pytest

from leaklab.cli.main import main

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests" / "data" / "ct-cases"
CALL = "f(out[64], secret[64], public[64])"
SIMULATED = ["m0", "m4", "avr", "neon", "rv32", "rv32:neorv32"]
PRELUDE = "#include <stdint.h>\n#include <stddef.h>\n"  # so that a test's code starts at line 3
F = "void f(uint8_t *out, const uint8_t *secret, const uint8_t *pub)"


def write(folder, text, name="code.c"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text((PRELUDE if name.endswith(".c") else "") + text + "\n")
    return path


def command(*arguments):
    return [sys.executable, "-m", "leaklab", *map(str, arguments)]


@contextmanager
def _captured(name, descriptor, into):
    """What Python, the engine and child processes write to that stream."""
    saved = os.dup(descriptor)
    with tempfile.TemporaryFile("w+", buffering=1, encoding="utf-8") as file:
        os.dup2(file.fileno(), descriptor)
        try:
            with mock.patch.object(sys, name, file):
                yield
        finally:
            os.dup2(saved, descriptor)
            os.close(saved)
        file.seek(0)
        into[name] = file.read()


def _in_this_process(arguments):
    printed = {}
    with (
        _captured("stdout", 1, printed),
        _captured("stderr", 2, printed),
        warnings.catch_warnings(record=True) as warned,
        pytest.raises(SystemExit) as stopped,
    ):
        main([*map(str, arguments)])
    printed["stderr"] += "".join(f"{each.message}\n" for each in warned)
    return subprocess.CompletedProcess(arguments, stopped.value.code, **printed)


def cli(*arguments, cwd=None, env=None):
    """A process takes a second to start, so only a command with its own `env` gets one."""
    if env is None:
        with chdir(cwd or "."):
            done = _in_this_process(arguments)
    else:
        environment = {k: v for k, v in os.environ.items() if k != "LEAKLAB_DEBUG"} | env
        done = subprocess.run(
            command(*arguments),
            capture_output=True,
            text=True,
            cwd=cwd,
            env=environment,
            timeout=300,
        )
    assert "Traceback" not in done.stderr and "internal error" not in done.stderr, done.stderr
    return done


def rows_of(done):
    document = json.loads(done.stdout)
    assert document["schema"] == 1
    return document["results"]


def kinds(row):
    return {finding.kind for finding in row.findings}


@functools.cache
def sources():
    """The syntax tree of each of the package's modules and stubs, by its path in the checkout."""
    folders = (ROOT / name for name in ("analysis", "ct_checks", "harness", "leaklab", "traces"))
    paths = (path for each in folders for path in each.rglob("*") if path.suffix in (".py", ".pyi"))
    return {path.relative_to(ROOT): ast.parse(path.read_text()) for path in paths}
