"""Stored sets: the same for any workers, and safe against kills, full disks and mistakes."""

import errno
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import zarr

import leaklab
from leaklab import scopes
from leaklab.campaigns import open_campaign, plan_campaigns
from leaklab.traces.capture import campaign as campaigns
from leaklab.traces.capture.store import store_campaign
from leaklab.traces.formats import open_traces

from support.capture.campaigns import MIX, SOURCE, SPIN, assert_same_set, line_of, load

SELDOM = {"call": "seldom(value: secret u8)", "design": "random-vs-random", "jitter": 2}
FIXTURE = Path(__file__).parents[2] / "data" / "formats" / "trace-set-1.zarr"


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(campaigns, "_BATCH_ROWS", 64)


def test_a_set_opens_with_plain_zarr(tmp_path):
    (row,) = leaklab.capture(SOURCE, **MIX, n=100, seed=3, output=tmp_path / "set.zarr")
    attributes, arrays = load(row.output)
    memory = leaklab.capture_in_memory(SOURCE, **MIX, n=100, seed=3)
    assert arrays["traces"].shape == (100, row.samples) and arrays["traces"].dtype == np.int16
    np.testing.assert_array_equal(arrays.pop("traces"), memory.read())
    assert arrays.keys() == memory.arrays.keys()
    for name, values in arrays.items():
        np.testing.assert_array_equal(values, memory.array(name))
    assert attributes == json.loads(json.dumps(memory.attributes))
    assert (attributes["source"], attributes["provenance"]["seed"]) == ("simulated", 3)
    group = zarr.open_group(row.output, mode="r")
    assert line_of("the sum") in {
        group["map"].attrs["sites"][i]["line"] for i in group["map/site"][:]
    }
    assert dict(group["inputs/key"].attrs) == {"role": "secret", "type": "u8"}


def test_format_1_stays_readable_and_we_still_write_all_that_it_had(tmp_path):
    old = open_traces(FIXTURE)
    assert (old.count, old.origin) == (8, "simulated")
    np.testing.assert_array_equal(old.read(), load(FIXTURE)[1]["traces"])
    np.testing.assert_array_equal(old.array("out"), old.array("key") ^ old.array("text"))
    assert old.sample_map.locate(0).function == "mix"

    leaklab.capture(SOURCE, **MIX, n=8, output=tmp_path / "new.zarr")
    (was, old_arrays), (now, arrays) = load(FIXTURE), load(tmp_path / "new.zarr")
    assert was.keys() <= now.keys() and was["campaign"].keys() <= now["campaign"].keys()
    for name, values in old_arrays.items():
        assert arrays[name].dtype == values.dtype
    for name in ("labels", "inputs/key", "inputs/text"):  # a seed keeps its meaning
        np.testing.assert_array_equal(arrays[name], old_arrays[name])


def test_workers_and_chunks_change_nothing_but_the_seed_does(tmp_path, monkeypatch):
    leaklab.capture(SOURCE, **SELDOM, n=700, jobs=1, output=tmp_path / "one")
    monkeypatch.setattr(campaigns, "_BATCH_ROWS", 32)
    leaklab.capture(SOURCE, **SELDOM, n=700, jobs=3, output=tmp_path / "three")
    assert_same_set(tmp_path / "three", tmp_path / "one")
    arrays = load(tmp_path / "one")[1]
    assert arrays["traces"].shape[1] == arrays["lengths"].max() > 10 * arrays["lengths"][:8].max()
    other = leaklab.capture_in_memory(SOURCE, **SELDOM, n=8, seed=1)
    assert (other.read()[:, :20] != arrays["traces"][:8, :20]).mean() > 0.9


def test_resume_extends_a_set(tmp_path, small_chunks):
    for count in (5, 150, 150, 700):
        leaklab.capture(SOURCE, **SELDOM, n=count, output=tmp_path / "grown", resume=True)
    leaklab.capture(SOURCE, **SELDOM, n=700, output=tmp_path / "whole")
    assert_same_set(tmp_path / "grown", tmp_path / "whole")


@pytest.mark.parametrize("writes", [0, 9, 12, 14, 17, 25])
def test_a_full_disk_keeps_the_finished_chunks(tmp_path, monkeypatch, small_chunks, writes):
    path, write, allowed = tmp_path / "set", Path.write_bytes, iter(range(writes))
    leaklab.capture(SOURCE, **SPIN, n=256, output=tmp_path / "whole")
    leaklab.capture(SOURCE, **SPIN, n=70, output=path)

    def fill_up(file, content):
        if path in file.parents and next(allowed, None) is None:
            write(file, bytes(content)[:10])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(file, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        with pytest.raises(leaklab.LeaklabError, match=r"No space left.*kept for `resume=True`"):
            leaklab.capture(SOURCE, **SPIN, n=256, output=path, resume=True)
    attributes, arrays = load(path)
    kept, width = arrays["traces"].shape
    assert 70 <= kept == attributes["complete"] < 256
    expected = load(tmp_path / "whole")[1]["traces"][:kept, :width]
    np.testing.assert_array_equal(arrays["traces"], expected)
    leaklab.capture(SOURCE, **SPIN, n=256, output=path, resume=True)
    assert_same_set(path, tmp_path / "whole")


def test_a_killed_capture_resumes_to_the_same_set(tmp_path):
    path, count = tmp_path / "set", 40_000
    command = [sys.executable, "-m", "leaklab", "capture", SOURCE, "--call", MIX["call"]]
    command += ["-n", str(count), "-o", path]
    with subprocess.Popen(command) as child:
        while not (path.exists() and zarr.open_group(path, mode="r").attrs["complete"]):
            assert child.poll() is None
            time.sleep(0.005)
        child.kill()
    assert 0 < load(path)[0]["complete"] < count
    done = subprocess.run([*command, "--resume", "--json"], capture_output=True, check=True)
    assert json.loads(done.stdout)["results"][0]["traces"] == count
    leaklab.capture(SOURCE, **MIX, n=count, output=tmp_path / "whole")
    assert_same_set(path, tmp_path / "whole")


@pytest.mark.filterwarnings("error")
def test_a_kill_while_a_chunk_is_written_leaves_nothing_that_zarr_warns_of(tmp_path, monkeypatch):
    class Killed(BaseException):
        pass

    def kill(*_):
        raise Killed

    path = tmp_path / "set"
    leaklab.capture(SOURCE, **MIX, n=8, output=path)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Path, "replace", kill)
        patch.setattr(Path, "unlink", lambda *_, **__: None)
        leaklab.capture(SOURCE, **MIX, n=16, output=path, resume=True)
    assert any(path.rglob(".partial"))
    assert load(path)[0]["complete"] == open_traces(path).count == 8


def test_a_scope_may_hand_over_a_few_traces_at_a_time(tmp_path, monkeypatch, small_chunks):
    class Unplugged(Exception):
        pass

    class Rig:
        parallel, left = False, 23

        def __getattr__(self, name):
            return getattr(whole.scope, name)

        def record(self, stimuli):
            self.left -= 1
            if self.left == 0:
                raise Unplugged
            return whole.scope.record(stimuli[:3])

    (job,) = plan_campaigns(SOURCE, SPIN)
    with open_campaign(job, SPIN) as whole:
        store_campaign(whole, tmp_path / "whole", 100)
    monkeypatch.setitem(scopes.SCOPES, "sim", lambda *_: nullcontext(Rig()))
    with open_campaign(job, SPIN) as rig:
        with pytest.raises(Unplugged):
            store_campaign(rig, tmp_path / "set", 100)
        assert load(tmp_path / "set")[0]["complete"] == 64
        store_campaign(rig, tmp_path / "set", 100, resume=True)
    assert_same_set(tmp_path / "set", tmp_path / "whole")


def test_a_crash_names_its_trace_and_keeps_those_before(tmp_path, small_chunks):
    options = {"call": "crash_on_77(value: secret u8)", "design": "random"}
    with pytest.raises(leaklab.SubjectCrashed, match=r"trace \d+ crashed: invalid write") as crash:
        leaklab.capture(SOURCE, **options, output=tmp_path / "set")
    number = int(str(crash.value).split()[4])
    assert load(tmp_path / "set")[0]["complete"] == number // 64 * 64


def test_nothing_is_overwritten_by_mistake(tmp_path):
    path = tmp_path / "set"
    leaklab.capture(SOURCE, **MIX, n=10, output=path)
    shutil.copytree(path, tmp_path / "copy")
    for options, message in [
        ({}, "`resume=True` continues it"),
        ({"resume": True, "force": True}, "only one"),
        ({"resume": True, "seed": 1}, "seed was 0 and is now 1"),
        ({"resume": True, "noise": 2}, "scope.noise was 1.0"),
        ({"resume": True, "inputs": {"key": bytes(8)}}, "fixed inputs differ"),
        ({"resume": True, "cflags": "-fno-omit-frame-pointer"}, "the image was"),
        ({"resume": True, "n": 5}, "already has 10 traces"),
        ({"force": True, "window": "mix:9"}, "`window`"),
        ({"force": True, "n": 10**12}, r"need [\d,.]+ TB, and the disk has"),
    ]:
        with pytest.raises(leaklab.LeaklabError, match=message):
            leaklab.capture(SOURCE, **MIX, output=path, **options)
    with pytest.raises(leaklab.LeaklabError, match="not a trace set"):
        leaklab.capture(SOURCE, **MIX, output=tmp_path, force=True)
    assert_same_set(path, tmp_path / "copy")
    leaklab.capture(SOURCE, **MIX, n=4, output=path, force=True)
    assert load(path)[0]["complete"] == 4
    assert sorted(each.name for each in tmp_path.iterdir()) == ["copy", "set"]


def test_a_set_too_big_for_the_disk_is_never_begun(tmp_path):
    with pytest.raises(leaklab.LeaklabError, match="TB"):
        leaklab.capture(SOURCE, **MIX, n=10**12, output=tmp_path / "set")
    assert not any(tmp_path.iterdir())


def test_two_captures_cannot_write_one_set(tmp_path):
    refusals = []

    def meanwhile(done, total, title):
        if done:
            with pytest.raises(leaklab.LeaklabError, match="another capture") as refusal:
                leaklab.capture(SOURCE, **MIX, n=9, output=tmp_path / "set", force=True)
            refusals.append(refusal)

    leaklab.capture(SOURCE, **MIX, n=9, output=tmp_path / "set", progress=meanwhile)
    assert refusals


def test_several_campaigns_go_into_a_folder(tmp_path):
    rows = leaklab.capture(SOURCE, **MIX, n=4, target="m0,avr", output=tmp_path)
    assert [load(row.output)[0]["campaign"]["target"] for row in rows] == ["m0", "avr"]


@pytest.mark.parametrize("chunk", ["traces/c/0/0", "labels/c/0"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_bytes(b"ab")])
def test_resume_does_not_fill_a_lost_chunk_with_zeros(tmp_path, chunk, damage):
    leaklab.capture(SOURCE, **MIX, n=5, output=tmp_path / "set")
    damage(tmp_path / "set" / chunk)
    with pytest.raises(leaklab.LeaklabError, match="damaged"):
        leaklab.capture(SOURCE, **MIX, n=9, output=tmp_path / "set", resume=True)
