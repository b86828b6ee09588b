"""The contract of the command line: JSON, exit statuses, and interruption."""

import signal
import subprocess
import sys
import time

import pytest

import leaklab

from support.lab import CALL, CASES, F, cli, command, rows_of, write

SHARED = {"subject", "target", "cc", "opt", "op"}


@pytest.mark.parametrize(
    ("name", "status", "fields"),
    [
        ("build", 0, "flash_bytes elf"),
        ("run", 0, "outputs returned cycles instructions stack_bytes"),
        ("bench", 0, "cycles instructions stack_bytes ram_bytes flash_bytes"),
        ("timing", 1, "histogram exhaustive"),
        ("check", 1, "verdict findings"),
    ],
)
def test_rows_as_json_and_as_a_table(name, status, fields):
    arguments = [
        name,
        CASES / "gf_double.c",
        "-t",
        "m0,avr",
        "--opt",
        "Os",
        "--call",
        "f(out[1], secret[1], 0)",
    ]
    done = cli(*arguments, "--json", env={})
    rows = rows_of(done)
    assert done.returncode == status and [row["target"] for row in rows] == ["m0", "avr"]
    assert rows[0].keys() >= SHARED | set(fields.split())
    assert rows[0]["provenance"].keys() >= {"compiler", "flags", "image_sha256", "seed", "leaklab"}
    table = cli(*arguments)
    assert table.returncode == status and "avr" in table.stdout


def test_rows_become_a_frame():
    frame = leaklab.bench(CASES / "shift8.c", call=CALL, opt="O0,O2").to_frame()
    assert list(frame["opt"]) == ["O0", "O2"] and frame["cycles"][0] > frame["cycles"][1]


def test_a_crash_gives_status_3_and_keeps_the_other_rows(tmp_path):
    source = write(tmp_path, F + " {\n#ifdef __AVR__\n__builtin_abort();\n#endif\nout[0] = 1; }")
    done = cli("run", source, "--call", CALL, "-t", "m4,avr", "--json")
    good, bad = rows_of(done)
    assert done.returncode == 3 and "called abort, in f" in done.stderr
    assert good["outputs"]["arg0"].startswith("01") and bad["cycles"] is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "newhope"], "did you mean 'newhope1024'"),
        (["run", "newhope1024", "--op", "encaps"], "no operation 'encaps'"),
        (["run", "newhope1024", "--in", "pk"], "NAME=HEX"),
        (["run", "newhope1024", "--in", "pk=@nowhere"], "cannot read the input 'pk'"),
        (["check", CASES / "shift8.c"], "--call"),
        (["check", "newhope1024", "--allow", "adress"], "did you mean 'address'"),
    ],
)
def test_bad_input_gives_status_2(arguments, cause):
    done = cli(*arguments, "--json")
    assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr


def test_list_and_help_need_no_heavy_imports():
    assert {"newhope1024", "sntrup857", "avr:attiny45"} <= {
        r["name"] for r in rows_of(cli("list", "--json"))
    }
    for argument in ("list", "--help"):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "leaklab", argument],
            capture_output=True,
            text=True,
            check=True,
        )
        assert "numpy" not in done.stderr and "elftools" not in done.stderr


def test_doctor_says_what_to_install_and_the_rest_still_works(tmp_path):
    for tool in ("gcc", "as", "ld"):
        (tmp_path / tool).symlink_to(f"/usr/bin/{tool}")
    rows = {
        row["name"]: row for row in rows_of(cli("doctor", "--json", env={"PATH": str(tmp_path)}))
    }
    assert rows["host"]["ok"] and not rows["avr"]["ok"]
    assert "apt-get install gcc-avr" in rows["avr"]["detail"]


@pytest.mark.parametrize("targets", ["m4", "avr,neon", "host"])
def test_ctrl_c_stops_an_endless_run(tmp_path, targets):
    source = write(tmp_path, F + " { for (;;); }")
    arguments = ["run", source, "--call", CALL, "-t", targets, "--budget", 10**14]
    leaklab.build(source, call=CALL, target=targets)
    with subprocess.Popen(
        command(*arguments),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        try:
            time.sleep(2.5)
            child.send_signal(signal.SIGINT)
            _, errors = child.communicate(timeout=30)
        finally:
            child.kill()
    assert child.returncode == 130 and "Traceback" not in errors


def test_the_product_form_is_called_experimental_wherever_it_appears(tmp_path):
    done = cli("run", "sntrup653-pf", "--op", "mod3", "-t", "host", "--json")
    saved = write(tmp_path, done.stdout, "run.json")
    leaklab.report([saved], output=tmp_path / "r.html")
    for text in (done.stdout, done.stderr, (tmp_path / "r.html").read_text()):
        assert "experimental: its security is unanalysed" in text
