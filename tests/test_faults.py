"""Processes that are killed, and daemons that must not start."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import BIN, CONV, MATMUL, alive, json_lines, wait_until

# Its reference implementation alone runs for a second or so.
SLOW = [
    "conv",
    "--n",
    "2",
    "--c",
    "64",
    "--k",
    "64",
    "--h",
    "56",
    "--w",
    "56",
    "--r",
    "3",
    "--s",
    "3",
]


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def busy_runner(daemon):
    """The worker that measures, once it is well into a search."""
    runner = wait_until(lambda: daemon.workers()[1:])[0]
    wait_until(lambda: cpu_seconds(runner) > 0.5)
    return runner


def test_a_worker_killed_in_mid_search_costs_one_candidate(daemon):
    client = daemon.start_ctl("tune", *SLOW)
    os.kill(busy_runner(daemon), signal.SIGKILL)
    coverage = json_lines(client.communicate()[0])[0]["coverage"]
    assert client.returncode == 0
    assert (coverage["failed"], coverage["measured"]) == (1, coverage["found"] - 1)
    assert "CRASHED: the worker was ended by signal 9" in daemon.log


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
    os.kill(runner, signal.SIGCONT)
    assert client.wait() == 0


def test_an_idle_worker_gives_its_device_back(start):
    daemon = start("--idle-timeout", "0")
    daemon.ask("tune", *MATMUL)
    wait_until(lambda: not daemon.workers())
    daemon.ask("tune", *CONV)


def refusal(tmp_path, *flags, db="other.db", listen="127.0.0.1:0"):
    done = subprocess.run(
        [BIN / "autotuned", "--db", tmp_path / db, "--listen", listen, *flags],
        capture_output=True,
        text=True,
        timeout=60,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
    )
    assert done.returncode in (1, 2)
    return done.stderr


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
