"""Processes that are killed, and daemons that must not start."""

import os
import shutil
import signal
import time
from pathlib import Path

import grpc
import pytest
from conftest import BIN, CONV, MATMUL, SLOW, alive, json_lines, plain_build, refusal, wait_until


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def busy_runner(daemon):
    """The worker that measures, once it is well into a search."""
    runner = wait_until(lambda: daemon.workers()[1:])[0]
    wait_until(lambda: cpu_seconds(runner) > 0.5)
    return runner


def test_a_worker_killed_in_mid_search_costs_one_candidate(start):
    # On a slow, busy host the reference implementation would count as hung.
    daemon = start("--hang-timeout", "300")
    client = daemon.start_ctl("tune", *SLOW)
    os.kill(busy_runner(daemon), signal.SIGKILL)
    coverage = json_lines(client.communicate()[0])[0]["coverage"]
    assert client.returncode == 0
    assert (coverage["failed"], coverage["measured"]) == (1, coverage["found"] - 1)
    assert "CRASHED: the worker was ended by signal 9" in daemon.log


def test_a_worker_that_comes_back_as_another_device_stores_nothing(start, tmp_path):
    shutil.copy(BIN / "autotuned", tmp_path)
    worker = tmp_path / "autotuned-cpu-worker"
    script = f"#!/bin/sh\nOMP_NUM_THREADS=%d exec {BIN / 'autotuned-cpu-worker'}\n"
    worker.write_text(script % 1)
    worker.chmod(0o755)
    daemon = start("--hang-timeout", "300", programs=tmp_path)
    client = daemon.start_ctl("tune", *SLOW)
    runner = busy_runner(daemon)
    worker.write_text(script % 3)
    os.kill(runner, signal.SIGKILL)
    assert "have changed" in json_lines(client.communicate()[0])[0]["error"]
    assert daemon.ask("list") == []


def test_kill_9_loses_no_acknowledged_answer_and_leaves_no_worker(start, matmuls):
    daemon = start()
    client = daemon.start_ctl("tune", matmuls(200))
    acknowledged = json_lines("".join(client.stdout.readline() for _ in range(5)))
    workers = daemon.workers()
    daemon.kill()
    acknowledged += json_lines(client.stdout.read())
    assert client.wait() == 3
    assert len(workers) == 2
    wait_until(lambda: not any(map(alive, workers)), seconds=10)

    stored = start(device="none").ask("lookup", matmuls(len(acknowledged)))
    assert [a["algorithm"] for a in stored] == [a["algorithm"] for a in acknowledged]


def test_sigterm_ends_a_search_cleanly(daemon):
    client = daemon.start_ctl("tune", *SLOW)
    runner = busy_runner(daemon)
    daemon.stop()
    assert client.wait() == 3
    assert not alive(runner)


def test_a_lookup_does_not_wait_for_a_stuck_device(daemon):
    daemon.ask("tune", *MATMUL)
    runner = daemon.workers()[1]
    os.kill(runner, signal.SIGSTOP)
    client = daemon.start_ctl("tune", *CONV)
    wait_until(lambda: daemon.tunings == 2)
    assert daemon.ask_one("lookup", *MATMUL)["source"] == "SOURCE_STORED"
    assert daemon.ask_one("lookup", "--heuristic", *CONV)["source"] == "SOURCE_HEURISTIC"
    assert client.poll() is None
    os.kill(runner, signal.SIGCONT)
    (answer,) = json_lines(client.communicate()[0])
    assert (answer["source"], answer["coverage"]["failed"]) == ("SOURCE_MEASURED", 0)


def test_a_worker_that_does_not_start_fails_only_those_who_need_it(start, tmp_path):
    for program in ("autotuned", "autotuned-cpu-worker"):
        shutil.copy(BIN / program, tmp_path)
    daemon = start(programs=tmp_path)
    daemon.ask("tune", *MATMUL)
    (tmp_path / "autotuned-cpu-worker").unlink()
    assert "cannot start" in daemon.ask_one("lookup", "--heuristic", *CONV, status=1)["error"]
    assert daemon.ask_one("tune", *CONV)["source"] == "SOURCE_MEASURED"


def test_a_guess_gives_up_on_a_stuck_worker_and_the_next_gets_a_new_one(daemon):
    daemon.ask("lookup", "--heuristic", *MATMUL)
    stuck = daemon.workers()[-1]
    os.kill(stuck, signal.SIGSTOP)
    assert (
        "did not come in 10s" in daemon.ask_one("lookup", "--heuristic", *CONV, status=1)["error"]
    )
    assert not alive(stuck)
    assert daemon.ask_one("lookup", "--heuristic", *CONV)["source"] == "SOURCE_HEURISTIC"


@plain_build
def test_setting_the_date_ends_no_deadline(start, tmp_path):
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    offset = tmp_path / "offset"
    offset.write_text("+0")
    fake = {
        "LD_PRELOAD": str(library),
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    daemon = start(env=fake)
    daemon.ask("tune", *MATMUL)
    runner = daemon.workers()[1]
    os.kill(runner, signal.SIGSTOP)
    client = daemon.start_ctl("tune", *CONV)
    wait_until(lambda: daemon.tunings == 2)
    time.sleep(0.5)
    offset.write_text("+1d")
    # Abseil reads the date again every two seconds.
    time.sleep(3)
    assert alive(runner)
    os.kill(runner, signal.SIGCONT)
    assert client.wait() == 0
    assert int(daemon.ask_one("show", *CONV)["result"]["tuned_at_unix_s"]) > time.time() + 3600


def test_an_idle_worker_gives_its_device_back(start):
    daemon = start("--idle-timeout", "0")
    daemon.ask("tune", *MATMUL)
    wait_until(lambda: not daemon.workers())
    daemon.ask("tune", *CONV)


def test_a_second_daemon_gets_neither_the_store_nor_the_port(daemon, tmp_path):
    assert "another daemon" in refusal(tmp_path, "--device", "none", db="store.db")
    assert "cannot listen" in refusal(tmp_path, "--device", "none", listen=daemon.address)


@pytest.mark.parametrize(("device", "cause"), [("cuda", "CUDA"), ("gpu", "is not auto, cuda")])
def test_a_device_that_cannot_be_had_is_refused_with_the_reason(tmp_path, device, cause):
    assert cause in refusal(tmp_path, "--device", device)


def test_auto_falls_back_to_the_cpu_and_says_why(start):
    daemon = start(device="auto", env={"CUDA_VISIBLE_DEVICES": ""})
    assert "using the CPU, since no GPU works" in daemon.log
    assert daemon.ask_one("devices")["instances"] == ["cpu"]


def test_a_worker_that_dies_at_every_start_backs_off_and_shows_as_unhealthy(start, tmp_path):
    for program in ("autotuned", "autotuned-cpu-worker"):
        shutil.copy(BIN / program, tmp_path)
    daemon = start("--idle-timeout", "0", programs=tmp_path)
    daemon.ask("tune", *MATMUL)
    wait_until(lambda: not daemon.workers())
    worker, starts = tmp_path / "autotuned-cpu-worker", tmp_path / "starts"
    worker.rename(tmp_path / "good")
    worker.write_text(f"#!/bin/sh\ndate +%s.%N >> {starts}\nexit 7\n")
    worker.chmod(0o755)

    def healthy():
        with grpc.insecure_channel(daemon.address, [("grpc.enable_http_proxy", 0)]) as channel:
            return (
                channel.unary_unary("/grpc.health.v1.Health/Check")(b"\x0a\x07devices")
                == b"\x08\x01"
            )

    for _ in range(20):
        assert "exited with status 7" in daemon.ask_one("tune", *CONV, status=1)["error"]
    assert "unhealthy" in daemon.ask_one("devices")["faults"][0]
    assert "unhealthy" in daemon.ctl("stats").stdout
    wait_until(lambda: not healthy())
    daemon.ask("lookup", *MATMUL)
    times = wait_until(
        lambda: len(lines := starts.read_text().split()) >= 3 and list(map(float, lines))
    )
    assert (times[1] - times[0] >= 1, times[2] - times[1] >= 2) == (True, True)
    (tmp_path / "good").rename(worker)
    wait_until(healthy)
    daemon.ask("tune", *CONV)
