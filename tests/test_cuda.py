"""The shipped daemon and CUDA worker, on the rehearsal card. No time here is a GPU's."""

import subprocess
import sys

import pytest
from conftest import ROOT, wait_until
from test_xla import DEVICE, MATMUL_KEY, pull, write_results

CONV = "conv --n 2 --c 32 --k 32 --h 14 --w 14 --r 3 --s 3 --pad 1 --dtype f16".split()
MATMUL = "matmul --m 16 --n 128 --k 512 --trans-b --dtype f16".split()
# Only a few hundred candidates run int8, so its sweep is soon whole.
INT8 = "matmul --m 16 --n 128 --k 32 --trans-b --dtype s8".split()
QUICK = ["--effort", "quick"]


@pytest.fixture
def on_card(start, card):
    daemons = []

    def start_daemon(*flags, **options):
        daemons.append(start(*flags, device="cuda", env=card.env, **options))
        return daemons[-1]

    yield start_daemon
    assert not [daemon.log for daemon in daemons if "refuses" in daemon.log]


def test_a_retuning_that_fails_says_so(card, start):
    daemon = start(device="cuda:0", env=card.env)
    daemon.ask("tune", "--effort", "quick", *MATMUL)
    card.set(plants=[{"library": "cublaslt", "id": i, "mischief": "wrong"} for i in range(99)])
    done = daemon.ctl("retune", "--all", "--effort", "quick", "--wait", status=1)
    assert "1 tuning failed" in done.stderr


def test_resnet_and_llama_are_tuned_and_found_again_after_a_restart(on_card, tmp_path):
    files = []
    for name in ("resnet50_conv.csv", "llama3_8b_gemm.csv"):
        command = [sys.executable, ROOT / "scripts/bundle/shapes.py", ROOT / "workloads" / name]
        files.append(tmp_path / name)
        files[-1].write_bytes(subprocess.check_output(command))
    daemon = on_card()
    tuned = daemon.ask("tune", "--dtype", "bf16", "--budget", "0.3", *files)
    assert len(tuned) == 23 + 35
    assert {answer["library"]["name"] for answer in tuned} == {"cudnn", "cublaslt"}
    assert all("not a GPU" in a["device"] and a["first_pick_time_us"] > 0 for a in tuned)
    daemon.stop()

    daemon = on_card()
    found = daemon.ask("tune", "--dtype", "bf16", "--budget", "0.3", *files)
    assert [(a["id"], a["algorithm"]) for a in found] == [(a["id"], a["algorithm"]) for a in tuned]
    assert daemon.tunings == 0


# With less alignment, cuBLASLt suggests more than one id.
@pytest.mark.parametrize(
    "problem", [CONV, [*MATMUL, "--alignment", "8"]], ids=["cudnn", "cublaslt"]
)
@pytest.mark.parametrize(
    ("mischief", "kind"),
    [
        ("wrong", "WRONG_RESULT"),
        ("stray", "OUT_OF_BOUNDS"),
        ("fault", "DEVICE_FAULT"),
        ("hang", "HUNG"),
        ("no_memory", "OUT_OF_MEMORY"),
    ],
)
def test_a_tempting_kernel_that_misbehaves_costs_only_itself(
    on_card, card, problem, mischief, kind
):
    daemon = on_card("--hang-timeout", "1")
    listed = daemon.ask("candidates", *QUICK, *problem)
    ids = [c["algorithm"]["algo_id"] for c in listed if not c["runtime_compiled"]]
    # The rarest, since each of its configs may cost a new worker.
    bad = min(ids, key=ids.count)
    library = "cudnn" if problem is CONV else "cublaslt"
    card.set(
        plants=[{"library": library, "id": int(bad), "mischief": mischief, "time_factor": 0.05}]
    )
    assert daemon.ask_one("tune", *QUICK, *problem)["algorithm"]["algo_id"] != bad
    failures = daemon.ask_one("show", *problem)["result"]["failures"]
    assert failures[0]["kind"] == kind
    assert {f["algorithm"]["algo_id"] for f in failures} == {bad}


@pytest.mark.parametrize(("mischief", "kind"), [("fault", "DEVICE_FAULT"), ("hang", "HUNG")])
def test_an_id_that_keeps_faulting_is_dropped_and_remembered(on_card, card, mischief, kind):
    card.set(plants=[{"library": "cublaslt", "id": 21, "mischief": mischief}])
    daemon = on_card("--hang-timeout", "3")
    coverage = daemon.ask_one("tune", *INT8)["coverage"]
    failures = daemon.ask_one("show", *INT8)["result"]["failures"]
    faults = [f for f in failures if f["kind"] != "KNOWN_BAD"]
    assert [(f["algorithm"]["algo_id"], f["kind"]) for f in faults] == [("21", kind)] * 3
    assert any("family 21 kept faulting" in f["reason"] for f in failures)
    assert coverage["measured"] + coverage["failed"] == coverage["found"]

    workers = daemon.workers()
    other = ["matmul", "--m", "32", *INT8[3:]]
    daemon.ask_one("tune", *other)
    assert {f["kind"] for f in daemon.ask_one("show", *other)["result"]["failures"]} == {
        "KNOWN_BAD"
    }
    assert daemon.workers() == workers


def test_a_kernel_whose_launch_waits_for_the_gpu_is_marked(on_card, card):
    ids = [{"id": 1, "tiles": [11]}, {"id": 21, "tiles": [11]}]
    card.set(cublaslt_ids=ids, plants=[{"library": "cublaslt", "id": 21, "mischief": "wait"}])
    daemon = on_card()
    daemon.ask_one("tune", *MATMUL)
    kept = daemon.ask_one("show", *MATMUL)["result"]["kept"]
    marked = {k["candidate"]["algorithm"]["algo_id"] for k in kept if k.get("includes_launch")}
    assert marked == {"21"}


def test_a_winner_at_the_boost_clock_that_loses_under_the_power_cap_is_not_served(on_card, card):
    def winner(extra_power):
        ids = [{"id": 1, "tiles": [11]}, {"id": 2, "tiles": [11], "suggested": False}]
        plants = [
            {"library": "cublaslt", "id": 1, "time_factor": 30},
            {"library": "cublaslt", "id": 2, "time_factor": 26, "extra_power": extra_power},
        ]
        card.set(cublaslt_ids=ids, plants=plants, sag=0, power_cap=1.5)
        return on_card(db=f"{extra_power}.db").ask_one("tune", *MATMUL)["algorithm"]["algo_id"]

    assert winner(0) == "2"
    assert winner(2.5) == "1"


def test_a_whole_sweep_is_not_said_to_be_cut_short(on_card):
    answer = on_card().ask_one("tune", *"matmul --m 8 --n 8 --k 64".split())
    assert answer["coverage"]["measured"] == answer["coverage"]["found"]
    assert not answer["coverage"]["cut_short"]


def test_a_compiler_that_crashes_beside_the_measuring_costs_only_its_engine(on_card, card):
    daemon = on_card()
    listed = daemon.ask("candidates", *QUICK, *CONV)
    ids = [c["algorithm"]["algo_id"] for c in listed if c["runtime_compiled"]]
    bad = min(ids, key=ids.count)
    card.set(plants=[{"library": "cudnn", "id": int(bad), "mischief": "crash_in_build"}])
    assert daemon.ask_one("tune", *QUICK, *CONV)["coverage"]["failed"] == ids.count(bad)
    failures = daemon.ask_one("show", *CONV)["result"]["failures"]
    assert failures[0]["kind"] == "CRASHED"
    assert {f["algorithm"]["algo_id"] for f in failures} == {bad}


def test_a_clock_that_sags_does_not_hand_the_win_to_the_default(on_card, card):
    card.set(sag=0, noise=0)
    steady = on_card(db="steady.db").ask_one("tune", *QUICK, *CONV)
    assert steady["default_time_us"] > 1.03 * steady["time_us"]
    card.set(sag=0.3, sag_after_ms=0.5)
    sagging = on_card(db="sagging.db").ask_one("tune", *QUICK, *CONV)
    gains = [answer["default_time_us"] / answer["time_us"] for answer in (steady, sagging)]
    assert gains[1] == pytest.approx(gains[0], rel=0.02)


def test_a_result_beside_a_neighbour_is_noisy_until_the_card_is_quiet(on_card, card):
    card.set(neighbour=True)
    daemon = on_card(heeds_load=True)
    assert daemon.ask_one("tune", *QUICK, "--budget", "1", *MATMUL)["coverage"]["noisy"]
    assert "The times are noisy" in daemon.ctl("lookup", *MATMUL).stdout
    daemon.stop()
    assert daemon.tunings == 1

    card.set()
    daemon = on_card(heeds_load=True)
    wait_until(lambda: not daemon.ask_one("lookup", *MATMUL)["coverage"]["noisy"])


def test_a_matmul_for_xla_is_not_swept(on_card):
    daemon = on_card()
    answer = daemon.ask_one("tune", "--xla-list", *MATMUL)
    assert answer["coverage"]["found"] == len(daemon.ask("candidates", *QUICK, *MATMUL))
    assert daemon.ask_one("tune", "--xla-list", *MATMUL)["source"] == "SOURCE_STORED"


def test_a_quick_tuning_does_not_stand_in_for_a_longer_sweep(on_card):
    daemon = on_card()
    short = daemon.ask_one("tune", "--budget", "1", *MATMUL)
    assert short["coverage"]["cut_short"]
    assert daemon.ask_one("tune", *QUICK, *MATMUL)["coverage"]["budget_s"] == 1
    assert daemon.ask_one("tune", *QUICK, *MATMUL)["source"] == "SOURCE_STORED"
    assert daemon.ask_one("tune", "--budget", "1.5", *MATMUL)["source"] == "SOURCE_MEASURED"


def test_a_search_that_is_cut_short_leaves_its_workers_for_the_next(on_card):
    daemon = on_card()
    daemon.ask_one("tune", *QUICK, *CONV)
    workers = daemon.workers()
    assert daemon.ask_one("tune", "--budget", "1", *MATMUL)["coverage"]["cut_short"]
    assert daemon.workers() == workers


def test_only_alignments_that_change_the_candidates_are_swept_apart(on_card):
    daemon = on_card()
    tune = ["tune", "--budget", "3", *MATMUL, "--alignment"]
    first, second = daemon.ask_one(*tune, "256"), daemon.ask_one(*tune, "16")
    assert second["key"] != first["key"]
    assert second["coverage"]["found"] == first["coverage"]["found"]
    assert daemon.log.count("another alignment") == 1
    assert daemon.ask_one(*tune, "2")["algorithm"] != first["algorithm"]
    assert daemon.log.count("another alignment") == 1


def test_a_reported_position_is_held_to_its_algorithms_denial(on_card, tmp_path):
    daemon = on_card()
    (device,) = daemon.ask("devices")
    versions = {library["name"]: library["version"] for library in device["device"]["libraries"]}
    stated = ["--library", f"cublaslt={versions['cublaslt']}"]
    path, out = tmp_path / "measured.txt", tmp_path / "out.txt"

    def report(position):
        write_results(
            path,
            {MATMUL_KEY: f"gemm {{ algorithm: {position} autotune_workspace_size: 33554432 }}"},
        )
        path.write_text(
            path.read_text().replace(DEVICE, DEVICE.replace("9.10.2", versions["cudnn"]))
        )

    report(0)
    listed = daemon.ask("candidates", *QUICK, path)
    exact = next(c for c in listed if "xla_position" in c and not c["reduced_precision"])
    report(exact["xla_position"]["index"])
    daemon.ask("xla", "push", path, *stated)
    assert pull(daemon, path, out, *stated)[0][0]["source"] == "SOURCE_REPORTED"
    daemon.ctl("deny", path, "--algorithm", exact["algorithm"]["algo_id"], "--why", "a test")
    assert "constraints" in pull(daemon, path, out, *stated, status=1)[0][0]["error"]
