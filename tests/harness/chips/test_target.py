"""A target is what its data files say, and a name that the lab does not know is refused."""

import shutil

import pytest

import leaklab
from leaklab.harness.chips import target as targets
from leaklab.harness.chips.target import load_target

ALL = [f"{core}:{chip}" for core in targets.cores() for chip in targets.chips(core)]
SIMULATED = [core for core in targets.cores() if load_target(core).simulated]


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Changes one text, in a copy of the data files of a core and of its default chip."""
    copy = shutil.copytree(targets.TARGETS, tmp_path / "targets")
    monkeypatch.setattr(targets, "TARGETS", copy)

    def change(core, old, new):
        chip = copy / core / "chips" / f"{load_target(core).chip}.toml"
        path = next(path for path in (chip, copy / core / "core.toml") if old in path.read_text())
        path.write_text(path.read_text().replace(old, new, 1))
        targets._load_built_in.cache_clear()

    yield change
    targets._load_built_in.cache_clear()


@pytest.fixture
def run(tmp_path):
    source = tmp_path / "sum.c"
    source.write_text("int sum(int n) { volatile int s = 0; while (n) s += n--; return s; }")
    options = {"call": "sum(9) -> i16", "cflags": "-fno-branch-count-reg"}  # no loop of ARMv8.1-M's
    return lambda target: leaklab.run(source, target=target, **options)[0]


@pytest.mark.parametrize("name", [name for name in ALL if load_target(name).model])
def test_the_engine_takes_every_chip_that_has_a_model(name, run):
    assert run(name).returned == 45


@pytest.mark.parametrize("key", ["model", "timing"])
@pytest.mark.parametrize("core", SIMULATED)
def test_a_misspelt_model_or_timing_is_refused(core, key, edit, run):
    value = getattr(load_target(core), key)
    edit(core, f'{key} = "{value}"', f'{key} = "{value}x"')
    with pytest.raises(leaklab.LeaklabError, match=f"target '{core}': unknown {key} '{value}x'"):
        run(core)


@pytest.mark.parametrize("core", targets.cores())
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"mul"', '"mull"', "'features' cannot hold 'mull'; did you mean 'mul'"),
        ('isa = "', 'isa = "x', "'isa' cannot be 'x"),
        ("description", 'untimed_latency = ["div"]\ndescription', "did you mean 'divide'"),
    ],
)
def test_an_unknown_name_is_refused_with_its_file(core, old, new, message, edit):
    edit(core, old, new)
    with pytest.raises(leaklab.LeaklabError, match=rf"\.toml: .*{message}"):
        load_target(core)


def test_a_setting_that_the_chip_lacks_leads_to_a_chip_file():
    with pytest.raises(leaklab.LeaklabError, match="a chip file can add it"):
        load_target("m4+store_wait=0")


def test_a_chip_that_cannot_be_simulated_is_listed_without_cycles():
    kinds = {row.name: row.cycles_kind for row in leaklab.list_all()}
    assert (kinds["avr"], kinds["avr:atxmega128d4"]) == ("exact", "unmodelled")


@pytest.mark.parametrize("core", targets.cores())
def test_an_unknown_setting_is_refused_in_a_name_and_in_a_file(core, edit):
    for name in ("wait_state", "skim", "mul"):
        with pytest.raises(leaklab.LeaklabError, match=f"has no setting '{name}'"):
            load_target(f"{core}+{name}=1")
    if load_target(core).settings:
        edit(core, "[settings]", "[settings]\nwait_state = 1\n")
    else:
        edit(core, "features", "settings = { wait_state = 1 }\nfeatures")
    with pytest.raises(leaklab.LeaklabError, match=r"\[settings\]: unknown key 'wait_state'"):
        load_target(core)


@pytest.mark.parametrize(
    ("core", "old", "new", "message"),
    [
        ("m0", '"mul"', '"fpu"', "'cortex-m0' has no feature 'fpu'"),
        ("m0", '"mul"', '"thumb2"', "'cortex-m0' has no feature 'thumb2'"),
        ("m4", "rng_cycles", "multiply_cycles", "'cortex-m4' has no setting 'multiply_cycles'"),
        ("m4", 'timing = "cortex-m4"', 'timing = "cortex-m0"', "no rules for the feature 'thumb2'"),
        ("m4", "rng_cycles = 40", 'rng_cycles = "40"', "'rng_cycles' must be an integer"),
    ],
)
def test_what_does_not_suit_the_processor_is_refused(core, old, new, message, edit, run):
    edit(core, old, new)
    with pytest.raises(leaklab.LeaklabError, match=message):
        run(core)


def test_the_cycles_follow_the_timing_and_not_the_model(edit, run):
    before = run("m0").cycles
    edit("m0", 'model = "cortex-m0"', 'model = "cortex-m4"')
    assert run("m0").cycles == before
    edit("m0", "multiply_cycles = 1\nm0plus = 0", "")
    edit("m0", 'timing = "cortex-m0"', 'timing = "cortex-m4"')
    assert run("m0").cycles < before


@pytest.mark.parametrize("core", SIMULATED)
def test_every_setting_can_be_given_in_the_name(core, run):
    given = "".join(f"+{name}={value}" for name, value in load_target(core).settings.items())
    assert run(core + given).cycles == run(core).cycles
