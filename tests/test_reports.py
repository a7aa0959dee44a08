"""What operators see and do with other tuners' configs. tests/torch has the tuners themselves."""

import hashlib
import json
import re

import pytest
from clusters import join, server, settled, url  # noqa: F401
from conftest import MATMUL, json_lines


def line(kernel, tuner="triton", device="NVIDIA H100", settings='{"BLOCK":64}', at=1_700_000_000):
    digest = hashlib.sha256(kernel.encode()).hexdigest()
    config = {
        "key": {"tuner": tuner, "device": device, "version": "3.9.0", "digest": digest},
        "kernel": kernel,
        "settings": settings,
        "times_us": [9, 7.5],
        "position": 1,
        "tuning_time_s": 31.3,
        "reported_by": "node7",
        "reported_at_unix_s": at,
    }
    return json.dumps({"foreign_config": config}) + "\n"


LINES = (
    line("scan") + line("norm", "inductor", at=1_700_000_001) + line("scan", device="NVIDIA H200")
)


@pytest.fixture
def daemon(start):
    daemon = start("--metrics", "127.0.0.1:0")
    daemon.ctl("import", "-", input=LINES)
    return daemon


def kernels(daemon, *flags):
    return [report["name"] for report in daemon.ask("list", "reports", *flags)]


def test_list_shows_them_apart_from_the_answers(daemon):
    daemon.ask("tune", *MATMUL, "--effort", "quick")
    answers, reports = " ".join(daemon.ctl("list").stdout.split()).split("page 1 of 1.")[:2]
    assert "1 answer" in answers and "scan" not in answers
    assert "inductor 3.9.0 norm 7.50 us" in reports and "3 reports" in reports
    assert "has not checked" in " ".join(daemon.ctl("list", "reports").stdout.split())
    assert len(daemon.ask("list")) == 1
    for words in (["answers"], ["--dtype", "f32"]):
        assert "report" not in daemon.ctl("list", *words).stdout


def test_the_filters_choose_among_them(daemon):
    assert kernels(daemon) == ["norm", "scan", "scan"]
    assert kernels(daemon, "--limit", 2, "--page", 2) == ["scan"]
    assert kernels(daemon, "--library", "inductor") == kernels(daemon, "--match", "or") == ["norm"]
    assert kernels(daemon, "--device", "h200", "--older-than", "1d") == ["scan"]
    assert (
        kernels(daemon, "--newer-than", "1d") == kernels(daemon, "--library", "triton=3.6.0") == []
    )
    assert "only by device" in daemon.ctl("list", "reports", "--dtype", "f16", status=2).stderr
    assert "is not xla" in daemon.ctl("list", "reports", "--library", "cudnn", status=2).stderr
    assert "norm" in daemon.ctl("list", "--library", "inductor").stdout


def test_show_takes_an_id_or_a_name(daemon):
    (report,) = daemon.ask("show", "norm")
    shown = " ".join(daemon.ctl("show", report["id"][:8]).stdout.split())
    for part in ("BLOCK=64", "7.50 us", "saves 31.3 s", "by node7", "neither timed nor checked"):
        assert part in shown
    assert len(daemon.ask("show", "scan")) == 2
    assert len(daemon.ask("show", "scan", "--device", "h200")) == 1


def test_prune_and_deny_remove_only_what_is_named(daemon):
    assert daemon.ask_one("prune", "reports", "--device", "h200", "--dry-run")["pruned"] == "1"
    daemon.ctl("prune", "reports", "--unused-for", "1d", status=2)
    daemon.ctl("prune", "--all")
    assert len(kernels(daemon)) == 3
    daemon.ctl("prune", "reports", "--device", "h200")
    daemon.ctl("deny", "--report", daemon.ask_one("show", "norm")["id"][:8], "--why", "NaNs")
    denied, kept = daemon.ask("list", "reports")
    assert (denied["denied"], kept["device"]) == ("NaNs", "NVIDIA H100")
    stats = daemon.ctl("stats").stdout
    assert re.findall("From .*", stats) == ["From triton: 1 unchecked report"]
    assert re.findall(r"(?m)^autotuned_reports.*", daemon.metrics()) == [
        'autotuned_reports{tuner="triton"} 1'
    ]


def test_an_export_carries_them_and_their_denials(daemon, start):
    daemon.ctl("deny", "--report", daemon.ask_one("show", "norm")["id"], "--why", "NaNs")
    exported = daemon.ctl("export").stdout
    assert sorted(each["foreign_config"].get("kernel", "") for each in json_lines(exported)) == [
        "",
        "scan",
        "scan",
    ]
    other = start(db="other.db", device="none")
    other.ctl("import", "-", input=exported)
    assert other.ctl("export").stdout == exported


def test_a_bad_line_is_refused_alone_with_the_reason(daemon):
    lines = line("a", settings='{"ir_override":"/tmp/a.ptx"}') + line("b") + line("c", "tvm")
    lines += line("d", settings=json.dumps({"a": [1] * 5000}))
    outcomes = daemon.ask("import", "-", input=lines, status=1)
    assert [each["kind"] for each in outcomes] == ["INVALID", "ADDED", "INVALID", "INVALID"]
    for outcome, reason in zip(outcomes, ("ir_override", "", "tvm", "larger than"), strict=True):
        assert reason in outcome["reason"]


def test_a_cluster_shares_them_and_their_removal(join):  # noqa: F811
    one, two = join("one", "none"), join("two", "none")
    one.ctl("import", "-", input=LINES)
    assert len(settled(one, two)) == 3
    two.ctl("prune", "reports", "--library", "triton")
    settled(one, two)
    assert kernels(one) == ["norm"]
