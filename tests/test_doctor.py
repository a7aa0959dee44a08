"""autotunectl doctor, on the rehearsal card."""

import json
import os

import pytest
from conftest import ctl, json_lines


def examine(card, *flags, budget="0.5", status=0, **env):
    words = ["--json", "doctor", "--budget", budget, *flags]
    done = ctl(*words, status=status, env=os.environ | card.env | env)
    assert "refuses" not in done.stderr
    return {finding["check"]: finding for finding in json_lines(done.stdout)}


def test_a_healthy_card_passes_and_the_report_has_the_recordings(card, tmp_path):
    findings = examine(card, "--report", tmp_path / "report.json", budget="3")
    checks = ["driver", "libraries", "other processes", "clock", "timer"]
    assert list(findings) == [*checks, "convolution", "compiler", "matmul"]
    assert {findings[check]["verdict"] for check in checks} == {"PASS"}
    assert "the best is correct" in findings["convolution"]["detail"]
    assert "the best is correct" in findings["matmul"]["detail"]
    assert "not a GPU" in findings["driver"]["detail"]

    conv, matmul = json.loads((tmp_path / "report.json").read_text())["tunings"]
    assert any(entry.get("samples_us") for entry in conv["recording"]["entries"])
    assert json.loads(conv["library_facts"])["multiProcessorCount"] == 132
    assert 66 in [caps["id"] for caps in json.loads(matmul["library_facts"])]


@pytest.mark.parametrize(
    ("settings", "check", "fix"),
    [
        ({"gpus": 0}, "driver", "nvidia-smi lists"),
        ({"driver_version": 11040}, "driver", "new enough"),
        ({"exclusive_mode": True}, "other processes", "--compute-mode=DEFAULT"),
        ({"others_mib": 4090}, "other processes", "Free some"),
    ],
)
def test_a_card_that_cannot_tune_fails_with_what_to_fix(card, tmp_path, settings, check, fix):
    card.set(**settings)
    finding = examine(card, "--report", tmp_path / "report.json", status=1)[check]
    assert finding["verdict"] == "FAIL"
    assert fix in finding["fix"]
    assert fix in (tmp_path / "report.json").read_text()


@pytest.mark.parametrize(
    ("settings", "check", "detail"),
    [
        ({"neighbour": True}, "other processes", "another process is running"),
        ({"memory_mib": 16384, "others_mib": 12000}, "other processes", "only 4."),
        ({"clock_share": 0.5}, "clock", "990 MHz"),
        ({"event_step_us": 5}, "timer", "5.00 us"),
        (
            {"plants": [{"library": "cublaslt", "id": 66, "mischief": "wrong"}]},
            "matmul",
            "misbehaved",
        ),
    ],
)
def test_a_card_that_is_not_at_its_best_passes_with_a_warning(card, settings, check, detail):
    card.set(**settings)
    finding = examine(card)[check]
    assert finding["verdict"] == "WARN"
    assert detail in finding["detail"]


def test_without_a_gpu_it_says_so_in_plain_text():
    env = os.environ | {"CUDA_VISIBLE_DEVICES": "-1"}
    lines = ctl("doctor", status=1, env=env).stdout.splitlines()
    assert lines[0].startswith("fail  ")
    assert lines[-1].startswith("Failed")


@pytest.mark.parametrize(
    "flags",
    [["--budget", "31"], ["--report", "/nonexistent/report"], ["--libraries", "/nonexistent"]],
)
def test_a_wrong_flag_is_refused_before_any_work(flags):
    assert ctl("doctor", *flags, status=2).stdout == ""
