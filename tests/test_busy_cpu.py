"""A CPU that other processes are using."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import wait_until


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="the kernel keeps no account")
def test_a_result_beside_a_busy_core_is_noisy_until_the_core_is_quiet(start):
    def on_one_core():
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    daemon = start(heeds_load=True, preexec_fn=on_one_core)
    hog = subprocess.Popen([sys.executable, "-c", "while True: pass"], preexec_fn=on_one_core)
    try:
        answer = daemon.ask_one(
            "tune", "--budget", "3", "matmul", "--m", "64", "--n", "256", "--k", "256"
        )
    finally:
        hog.kill()
        hog.wait()
    assert answer["coverage"]["noisy"]
    assert answer["time_us"] == answer["default_time_us"]
    lookup = ["lookup", "matmul", "--m", "64", "--n", "256", "--k", "256"]
    wait_until(lambda: not daemon.ask_one(*lookup)["coverage"]["noisy"], seconds=120)
