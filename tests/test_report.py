"""Models, and what `autotunectl report` says of them."""

import json
import re
import shutil
import subprocess

import pytest

NAME = '<img src=x onerror="document.title=1">'
CALLS = f"""name,m,n,k,count,model
rare,8,64,32,1,net
"{NAME.replace('"', '""')}",16,64,64,1000,net
rare,8,64,32,2,net
"""
# Runs in the browser, on the page in a frame that is as narrow as a phone.
PROBE = """<iframe src="report.html" width="380" onload="
  const page = this.contentDocument;
  const widths = [...page.querySelectorAll('.bar')].map(bar => bar.getBoundingClientRect().width);
  const lines = figure => Math.round(figure.offsetHeight / 22.5);
  document.body.textContent = JSON.stringify({
    figure_lines: [...page.querySelectorAll('.row > b')].map(lines),
    widths, title: page.title, text: page.body.innerText, images: page.images.length,
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    loads: this.contentWindow.performance.getEntriesByType('resource').length})"></iframe>"""


@pytest.fixture
def net(daemon):
    """One of its three problems is not tuned."""
    daemon.ctl("tune", "-", input=CALLS)
    model = json.loads(daemon.ctl("export").stdout.splitlines()[-1])["model"]
    untuned = {"matmul": {"m": 128, "n": 128, "k": 128}, "name": "later"}
    lines = [*model["calls"], untuned, {"not_covered": ["fused attention"]}]
    daemon.ctl("tune", "model", "-", "--name", "net", input="\n".join(map(json.dumps, lines)))
    daemon.ctl("prune", "--match", "later")
    return daemon


def test_the_times_are_weighted_by_count_and_what_is_missing_is_named(net):
    answers = {each["name"]: each for each in net.ask("lookup", "-", input=CALLS)}
    report = net.ask_one("report")
    for field in ("time_us", "default_time_us"):
        assert report[field] == pytest.approx(
            3 * answers["rare"][field] + 1000 * answers[NAME][field]
        )
    saved = [int(c["count"]) * (c["default_time_us"] - c["time_us"]) for c in report["calls"][:2]]
    assert saved == sorted(saved, reverse=True)
    assert (report["calls"][2]["note"], report["not_covered"]) == ("not tuned", ["fused attention"])
    table = " ".join(net.ctl("report", "net").stdout.split())
    for part in ("1 of its 3 problems", "Not covered: fused attention", "not end-to-end times"):
        assert part in table
    assert "knows no model" in net.ctl("report", "other", status=1).stderr


def test_a_model_survives_a_restart_and_an_export(net, start):
    report, exported = net.ask("report"), net.ctl("export").stdout
    net.stop()
    assert start().ask("report") == report
    other = start(db="other.db", device="none")
    other.ctl("import", "-", input=exported)
    assert other.ask("report") == report


needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="it needs chromium")


def seen_in_a_browser(tmp_path):
    (tmp_path / "probe.html").write_text(PROBE)
    flags = "--headless --no-sandbox --allow-file-access-from-files --dump-dom".split()
    # No name resolves, so the browser reaches nothing but its files.
    flags += [
        f"--user-data-dir={tmp_path}/profile",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--no-proxy-server",
    ]
    dom = subprocess.check_output(
        ["chromium", *flags, tmp_path / "probe.html"], text=True, timeout=120
    )
    return json.loads(re.search("<body>(.*)</body>", dom, re.DOTALL)[1])


@needs_chromium
def test_the_page_has_coverage_distinct_labels_and_figures_on_one_line(daemon, tmp_path):
    shapes = [
        {"row_major_matmul": {"m": 16, "n": 64, "k": 64, "transpose_b": b}} for b in (False, True)
    ]
    calls = daemon.ask("problems", "-", input="\n".join(map(json.dumps, shapes)))
    served = [
        {"index": 0, "count": 1, "default_time_us": 1933, "time_us": 1},
        {"index": 1, "count": 1},
    ]
    run = {"device": "H100", "library": {"name": "cublaslt", "version": "13.1.0"}, "calls": served}
    model = {"name": "net", "calls": [call | {"count": 1} for call in calls], "served": [run]}
    daemon.ctl("import", "-", input=json.dumps({"model": model | {"at_unix_us": 1}}))
    text = daemon.ctl("report", "--html", tmp_path / "report.html", env={"COLUMNS": "200"}).stdout
    assert len(set(re.findall(r"matmul f32 16x64x64 \(a=f32:col:[nt]:", text))) == 2
    seen = seen_in_a_browser(tmp_path)
    assert "50.0% of its calls' FLOPs are tuned" in seen["text"]
    assert "16x64x64 (a=f32:col:n" in seen["text"]
    assert (seen["figure_lines"], seen["overflows"]) == ([1, 1], False)


@needs_chromium
def test_a_browser_draws_the_page_to_scale(net, tmp_path):
    report = net.ask_one("report", "--html", tmp_path / "report.html")
    seen = seen_in_a_browser(tmp_path)
    assert (seen["title"], seen["images"], seen["loads"], seen["overflows"]) == (
        "What tuning gains",
        0,
        0,
        False,
    )
    assert "onerror" in seen["text"]
    assert "not end-to-end" in seen["text"]
    times = [
        int(c["count"]) * c[f] for c in report["calls"][:2] for f in ("default_time_us", "time_us")
    ]
    bars = seen["widths"][2:]
    assert max(bars) > 50
    assert [w / max(bars) for w in bars] == pytest.approx([t / max(times) for t in times], abs=0.01)
