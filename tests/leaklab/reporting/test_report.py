"""The HTML report and the demo, as a browser sees them."""

import base64
import hashlib
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

import leaklab

from support.lab import CALL, ROOT, F, cli, rows_of, write


def rendered(page, profile):
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not installed")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync" + " --no-sandbox" * (os.geteuid() == 0)
    command = [chromium, *flags.split(), f"--user-data-dir={profile}", "--dump-dom", page.as_uri()]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def links(page):
    return re.findall(r'(?:src|href)="([^"]*)', page)


def dead_anchors(page):
    return [link for link in links(page) if link[0] == "#" and f'id="{link[1:]}"' not in page]


def page_of(results, folder):
    leaklab.report(results, output=folder / "report.html")
    return (folder / "report.html").read_text()


def opening(page):
    return page[page.index('id="attention"') : page.index("<nav")]


def test_names_and_source_stay_text(tmp_path):
    source = write(
        tmp_path, F + " { out[0] = pub[secret[0] & 63]; /* <script>x</script> */ }", "<img src=x>.c"
    )
    results = [
        command(source, call=CALL)
        for command in (leaklab.check, leaklab.bench, leaklab.run, leaklab.build)
    ]
    leaklab.report(results, output=tmp_path / "report.html", title="<b>title")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;x" in page and "&lt;img src=x&gt;.c" in page and "&lt;b&gt;title" in page
    assert "<script" not in page and "<img src=x" not in page and "<b>" not in page
    assert (
        page.index("Constant-time verdicts")
        < page.index("Findings")
        < page.index("Cycles and memory")
    )


def test_schema_1_still_opens(tmp_path):
    done = cli(
        "report", ROOT / "tests/data/formats/results-1.json", "-o", tmp_path / "r.html", "--json"
    )
    assert rows_of(done)[0]["rows"] == dict.fromkeys(
        ["check", "timing", "bench", "run", "build"], 1
    )
    assert "Secret-dependent branch in f" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not valid JSON"),
        ('{"results": 1}', "not the output"),
        ('{"schema": 2, "results": []}', "schema 2"),
        ('{"schema": 1, "results": [{"findings": []}]}', "damaged field"),
        ('{"schema": 1, "results": [{"command": "list", "outputs": {}}]}', "cannot show"),
        ('{"schema": 1, "results": [{"command": ["run"]}]}', "cannot show"),
    ],
)
def test_bad_results_are_refused(tmp_path, content, cause):
    with pytest.raises(leaklab.LeaklabError, match=cause):
        leaklab.report([write(tmp_path, content, "saved.json")], output=tmp_path / "r.html")


@pytest.mark.slow  # CI runs `make demo`
def test_the_demo(tmp_path):
    rows = leaklab.demo(output=tmp_path)
    assert all(row.as_expected for row in rows)
    assert [row.verdict for row in rows[:5]] == ["leak", "leak", "clean", "clean", "clean"]
    assert {row.judged for row in rows if "t-test" in row.summary} == {"power"}
    assert {row.judged for row in rows if "t-test" not in row.summary} == {"time"}
    ml_kem = {row.subject: row.verdict for row in rows if row.subject.startswith("ml-kem")}
    assert ml_kem == {"ml-kem-768": "leak", "ml-kem-768-masked": "clean"}
    page = rendered(tmp_path / "index.html", tmp_path / "profile")
    assert "15 of 15 bins" in page and "200 cycles: 14,121 calls" in page
    assert all(link.startswith(("data:", "#")) for link in links(page))
    assert "only behind a valid tag" in page and "two shares meet on " in page
    assert not dead_anchors(page)


def test_trace_results_get_a_plot_with_function_names(tmp_path):
    subject, stored = ROOT / "examples" / "leaking-line", tmp_path / "set.zarr"
    results = [leaklab.capture(subject, window="remask", n=300, output=stored, jobs=1)]
    results += [leaklab.capture(subject, window="remask", n=300, tvla=True, jobs=1)]
    results += [leaklab.tvla(stored), leaklab.snr(stored, by="key")]
    results += [leaklab.cpa(stored, model="aes-sbox", data="key")]
    results += [leaklab.fit(stored, subject)]
    (row,) = leaklab.report(results, output=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert row.rows == {"capture": 2, "tvla": 1, "snr": 16, "cpa": 1, "fit": 1}
    assert ">remask</text>" in page and "remask.c:15" in page and "300 simulated traces" in page
    assert opening(page).count('"verdict leak"') == 2 and not dead_anchors(page)


def test_the_page_opens_with_what_failed(tmp_path):
    leaking, clean = leaklab.check(ROOT / "examples/ci-gate", target="m0", op="dividing,compress")
    page = page_of([leaklab.Results([clean, leaking])], tmp_path)
    assert "compress_dividing (compress.c:6)" in opening(page) and not dead_anchors(page)
    assert "compress compress" not in opening(page) and "No result" not in opening(page)
    assert "No result" in opening(page_of([leaklab.Results([clean])], tmp_path))
    doubted = replace(clean, verdict="inconclusive", passed=False, reasons=("a run crashed",))
    assert "a run crashed" in opening(page_of([leaklab.Results([doubted])], tmp_path))


@pytest.fixture(scope="module")
def t_test():
    gadget = ROOT / "examples/masked-and"
    return leaklab.tvla(leaklab.capture_in_memory(gadget, op="textbook", n=2000, jobs=1))


def test_each_sample_of_a_plot_names_its_instruction(t_test, tmp_path):
    assert re.search(
        r"sample 7: \|t\| = [\d.]+; ldr r5, \[r1, #4\] in textbook \(and.S:14\)",
        page_of([t_test], tmp_path),
    )
    older = leaklab.Results([replace(t_test[0], excerpt=None)])
    assert page_of([older], tmp_path).count('class="stem"') == t_test[0].samples


def test_a_t_test_that_stores_nothing_gets_the_same_plot(tmp_path):
    subject, options = ROOT / "examples" / "masked-and", {"op": "textbook", "n": 2000}
    live = leaklab.capture(subject, tvla=True, **options)
    stored = leaklab.tvla(leaklab.capture_in_memory(subject, **options))
    plots = [
        re.findall(r'<(?:line class="stem"|g class="band).*', page_of([each], tmp_path))
        for each in (live, stored)
    ]
    assert plots[0] == plots[1] and len(plots[0]) > live[0].samples
    assert "<script>" in page_of([live], tmp_path)


def test_a_plot_at_order_2_shows_a_leak_of_order_1(tmp_path):
    source = write(tmp_path, "uint8_t flip(uint8_t x) { return ~x; }")
    classes = {"design": "fixed-vs-fixed", "inputs": {"x": 0}, "versus": {"x": 255}}
    (row,) = leaklab.capture(source, call="flip(x: secret u8) -> u8", tvla=True, order=2, **classes)
    assert {peak.order for peak in row.tvla.peaks} == {1}
    assert max(row.excerpt.heights) == round(abs(row.tvla.peaks[0].t), 2)


def test_a_notebook_gets_tables_and_plots(t_test):
    table = leaklab.Results([replace(t_test[0], reason="<b>")])._repr_html_()
    assert "<td>leak</td>" in table and "&lt;b&gt;" in table and "outline" not in table
    assert t_test.plot()._repr_png_().startswith(b"\x89PNG")


@pytest.mark.slow
def test_a_browser_zooms_to_a_peak(t_test, tmp_path):
    page = page_of([t_test], tmp_path)
    buttons = ['[data-peak="7"]', '[data-scale="0.25"]']
    click = f"for (const each of {buttons}) document.querySelector(each).click()"
    digest = base64.b64encode(hashlib.sha256(click.encode()).digest()).decode()
    page = page.replace("script-src", f"script-src 'sha256-{digest}'")
    clicked = write(tmp_path, page.replace("</body>", f"<script>{click}</script>"), "clicked.html")
    shown = rendered(clicked, tmp_path / "profile")
    assert re.search(r'class="readout">sample 7: [^<]*ldr r5', shown)
    assert shown.count('class="stem away"') == t_test[0].samples - 8
