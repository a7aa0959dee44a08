"""Seeing and steering a store."""

import copy
import fcntl
import json
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios

import pytest
from conftest import BIN, CONV, MATMUL, SLOW, json_lines, wait_until


@pytest.fixture
def tuned(daemon):
    daemon.ask("tune", *CONV, "--name", "layer\x1b[2J" + "x" * 90)
    daemon.ask("tune", *MATMUL, "--name", "linear")
    return daemon


def import_results(daemon, results, *flags, status=0):
    text = "".join(json.dumps({"result": result}) + "\n" for result in results)
    return daemon.ask("import", *flags, "-", input=text, status=status)


def exported(daemon, *flags):
    return [
        line["result"]
        for line in json_lines(daemon.ctl("export", *flags).stdout)
        if "result" in line
    ]


def altered(result, number, version=None, device=None, slower=1.0):
    """The result as another tuning would have made it."""
    result = copy.deepcopy(result) | {"id": f"{number:016x}"}
    if version:
        result["library"]["version"] = version
    if device:
        result["device"]["name"] = device
    for kept in result["kept"]:
        kept["time_us"] *= slower
    return result


def names(daemon, *flags):
    return [entry["name"][:6] for entry in daemon.ask("list", *flags)]


def test_list_filters_sorts_and_pages(tuned):
    for _ in range(3):
        tuned.ask("lookup", *MATMUL)
    assert names(tuned, "--sort", "uses") == ["linear", "layer\x1b"]
    assert names(tuned, "--sort", "name", "--reverse", "--limit", "1", "--page", "2") == [
        "layer\x1b"
    ]
    assert tuned.ask("list", "--sort", "uses")[0]["uses"] == "3"
    for flags, count in {
        "--operation matmul": 1,
        "--operation conv --dtype f32 --device cpu --library onednn": 1,
        "--operation backward-input": 0,
        "--dtype f16": 0,
        "--device h100": 0,
        "--library onednn=0.0.1": 0,
        "--match linear": 1,
        "--match ';--%": 0,
        "--older-than 1h": 0,
        "--newer-than 1h --min-speedup 1": 2,
        "--max-speedup 0.9": 0,
    }.items():
        assert len(names(tuned, *flags.split())) == count, flags
    for wrong in (["--operation", "pool"], ["--older-than", "30"], ["--match", ""]):
        tuned.ctl("list", *wrong, status=2)


def test_every_view_fits_80_columns_and_prints_no_control_character(tuned):
    (entry,) = tuned.ask("list", "--operation", "conv")
    tuned.ask("pin", entry["id"], "--why", "a\x1b[31mb\n" * 20)
    import_results(tuned, [altered(exported(tuned)[0], 1, version="0.0.1", slower=2)])
    for command in (
        ["list"],
        ["show", entry["id"][:8]],
        ["stats"],
        ["jobs"],
        ["rules"],
        ["devices"],
        ["diff", "0.0.1", entry["library"]["version"]],
    ):
        text = tuned.ctl(*command, env=os.environ | {"COLUMNS": "80"}).stdout
        assert text
        assert all(len(line) <= 80 and line.isprintable() for line in text.split("\n")), text
    shown = tuned.ctl("show", *CONV).stdout
    for part in (
        "The pinned algorithm takes",
        "A full search",
        "It was measured by",
        "####",
        "default",
        "Time against workspace",
    ):
        assert part in shown


def test_a_denial_serves_the_runner_up_at_once_and_a_pin_holds(start, tuned):
    winner = tuned.ask_one("lookup", *CONV)
    rule = tuned.ask_one("deny", *CONV, "--why", "it is wrong")
    assert (rule["algorithm"], rule["why"]) == (winner["algorithm"], "it is wrong")
    assert rule["who"]
    runner_up = tuned.ask_one("lookup", *CONV)
    assert runner_up["algorithm"] != winner["algorithm"]
    tuned.ask("pin", *CONV, "--why", "steady")
    knobs = ",".join(f"{k}={v}" for k, v in winner["algorithm"]["tuning_knobs"].items())
    spelled = f"{winner['algorithm']['algo_id']}:{knobs}"
    assert (
        "denied"
        in tuned.ask_one("pin", *CONV, "--algorithm", spelled, "--why", "x", status=1)["error"]
    )
    assert (
        "checked"
        in tuned.ask_one("pin", *CONV, "--algorithm", "999", "--why", "x", status=1)["error"]
    )
    tuned.ask("undeny", *CONV, "--algorithm", spelled)
    assert tuned.tunings == 2
    tuned.stop()

    daemon = start()
    assert daemon.ask_one("lookup", *CONV) == runner_up | {
        "source": "SOURCE_PINNED",
        "default_time_us": winner["default_time_us"],
    }
    daemon.ask("unpin", *CONV)
    assert daemon.ask_one("lookup", *CONV) == winner
    assert "no such rule" in daemon.ask_one("unpin", *CONV, status=1)["error"]
    assert daemon.ask("rules") == []


def test_a_denial_of_every_problem_covers_heuristic_picks(daemon):
    pick = daemon.ask_one("lookup", "--heuristic", *MATMUL)["algorithm"]["algo_id"]
    daemon.ask("deny", "--library", "onednn", "--algorithm", pick, "--why", "it hangs")
    assert daemon.ask_one("lookup", "--heuristic", *MATMUL)["algorithm"]["algo_id"] != pick


def test_retune_serves_the_old_answer_until_the_new_one_exists(tuned):
    old = tuned.ask_one("lookup", *MATMUL)
    runner = tuned.workers()[1]
    os.kill(runner, signal.SIGSTOP)
    tuned.ctl("retune", status=2)
    assert tuned.ask_one("retune", "--operation", "matmul")["queued"] == "1"
    assert tuned.ask_one("lookup", *MATMUL) == old
    os.kill(runner, signal.SIGCONT)
    wait_until(lambda: tuned.ask_one("lookup", *MATMUL)["revision"] == "2")
    assert [h["id"] for h in tuned.ask_one("show", *MATMUL)["history"]] == [old["id"]]


def test_retune_warms_a_new_version_with_the_most_used_first(start, daemon, matmuls):
    daemon.ask("tune", matmuls(3))
    upgraded = start(db="upgraded.db")
    import_results(
        upgraded, [altered(r, i, version="0.0.1") for i, r in enumerate(exported(daemon))]
    )
    for first in (2, 2, 3):
        upgraded.ask("lookup", "--library", "onednn=0.0.1", matmuls(1, first))
    assert upgraded.ask_one("retune", "--library", "onednn=0.0.1", "--dry-run")["queued"] == "3"
    assert upgraded.ask("jobs") == []
    upgraded.ask("retune", "--library", "onednn=0.0.1")
    wait_until(lambda: not upgraded.ask("jobs"))
    assert re.findall(r"tuning matmul m=8 n=(\d)", upgraded.log) == ["2", "3", "1"]
    assert upgraded.ask_one("retune", "--library", "onednn=0.0.1")["already_tuned"] == "3"


def test_diff_shows_what_an_upgrade_or_another_device_gains_and_loses(daemon, matmuls):
    version = daemon.ask("tune", matmuls(3))[0]["library"]["version"]
    results = exported(daemon)
    import_results(
        daemon,
        [
            altered(results[0], 1, version="9.9.9", slower=0.5),
            altered(results[1], 2, version="9.9.9", slower=4),
        ],
    )
    diff = daemon.ask_one("diff", version, "9.9.9")
    assert [diff[field] for field in ("shared", "only_from", "faster", "slower")] == [
        "2",
        "1",
        "1",
        "1",
    ]
    assert [(c["problem"]["name"], c["speedup"]) for c in diff["changes"]] == [
        ("p1", 2),
        ("p2", 0.25),
    ]
    assert diff["geometric_mean_speedup"] == pytest.approx(0.5**0.5)
    import_results(daemon, [altered(results[2], 3, device="Abacus", slower=8)])
    diff = daemon.ask_one("diff", "abacus", results[0]["device"]["name"])
    assert (diff["shared"], diff["geometric_mean_speedup"]) == ("1", pytest.approx(8))
    assert "no answer is stored" in daemon.ctl("diff", version, "1.1.1", status=1).stderr


def test_import_shows_both_times_and_can_keep_the_faster(tuned):
    (result,) = exported(tuned, "--operation", "matmul")

    def rival(number, slower, algorithm=None, noisy=False):
        made = altered(result, number, slower=slower)
        made["kept"] = made["kept"][:1]
        made["kept"][0]["time_us"] = 100 * slower
        made["kept"][0]["candidate"]["algorithm"]["algo_id"] = algorithm or "70"
        made["coverage"]["noisy"] = noisy
        return made

    def offer(*rivals):
        return [import_results(tuned, [each], "--keep-faster")[0]["kind"] for each in rivals]

    import_results(tuned, [rival(1, 1)], "--replace")
    (conflict,) = import_results(tuned, [rival(2, 0.5, "71")], status=1)
    assert re.search(r"with 100 us \(70\b.* this one's 50.0 us \(71\b", conflict["reason"])
    no_better = [rival(3, 2, "71"), rival(4, 0.99, "71"), rival(5, 0.5), rival(6, 0.5, "71", True)]
    assert offer(*no_better) == ["NOT_FASTER"] * 4
    assert offer(rival(7, 0.5, "71"), rival(7, 0.5, "71")) == ["ADDED", "UNCHANGED"]
    assert tuned.ask_one("lookup", *MATMUL)["time_us"] == 50


def test_a_report_shows_what_got_slower_with_a_new_version(daemon):
    rows = "name,m,n,k,model\nworse,8,64,32,net\nbetter,16,64,32,net\n"
    daemon.ctl("tune", "-", input=rows)
    ours = {result["problem"]["name"]: result for result in exported(daemon)}
    earlier = [("worse", "1.0.0", 4), ("worse", "1.10.0", 0.5), ("better", "1.10.0", 2)]
    import_results(
        daemon,
        [
            altered(ours[name], number, version, slower=slower)
            for number, (name, version, slower) in enumerate(earlier, 1)
        ],
    )
    library = f"onednn={ours['worse']['library']['version']}"
    (slowdown,) = daemon.ask_one("report", "--library", library)["slowdowns"]
    assert (slowdown["call"], slowdown["earlier_library"]["version"]) == ("worse", "1.10.0")
    assert slowdown["time_us"] == 2 * slowdown["earlier_time_us"]
    assert "Slower: worse takes" in daemon.ctl("report").stdout


def test_an_export_imports_to_the_same_text_and_conflicts_are_reported(start, tuned, tmp_path):
    tuned.ask("pin", *CONV, "--why", "steady")
    tuned.ctl("export", tmp_path / "all.jsonl")
    other = start(db="other.db", device="none")
    assert {o["kind"] for o in other.ask("import", tmp_path / "all.jsonl")} == {"ADDED"}
    assert {o["kind"] for o in other.ask("import", tmp_path / "all.jsonl")} == {"UNCHANGED"}
    assert other.ctl("export").stdout == (tmp_path / "all.jsonl").read_text()
    assert other.ask_one("lookup", *CONV) == tuned.ask_one("lookup", *CONV)

    (result,) = exported(tuned, "--operation", "matmul")
    rival = altered(result, 1, slower=2)
    wrong_key = altered(result, 2) | {"problem": result["problem"] | {"key": "matmul m=1"}}
    outcomes = import_results(
        other, [rival, wrong_key, altered(result, 3, slower=-1), {"x": 1}], status=1
    )
    assert [(o["where"], o["kind"]) for o in outcomes] == [
        ("stdin:1", "CONFLICT"),
        *((f"stdin:{n}", "INVALID") for n in (2, 3, 4)),
    ]
    before = other.ask_one("lookup", *MATMUL)
    assert before["id"] == result["id"]
    assert [import_results(other, [rival], "--replace")[0]["kind"] for _ in range(2)] == [
        "ADDED",
        "UNCHANGED",
    ]
    after = other.ask_one("lookup", *MATMUL)
    assert (after["revision"], after["default_time_us"]) == ("2", 2 * before["default_time_us"])


def test_a_backup_taken_during_writes_is_a_sound_store(start, daemon, matmuls, tmp_path):
    client = daemon.start_ctl("tune", matmuls(100))
    client.stdout.readline()
    daemon.ask("backup", tmp_path / "copy.db")
    client.kill()
    assert "in use" in daemon.ctl("backup", tmp_path / "store.db", status=2).stderr
    restored = start(db="copy.db", device="none")
    assert restored.ask("lookup", matmuls(1)) == daemon.ask("lookup", matmuls(1))
    assert restored.ask_one("check")["faults"] == []


def test_prune_has_a_dry_run_and_spares_pins(tuned):
    tuned.ask("pin", *CONV, "--why", "steady")
    tuned.ask("lookup", "--build", "job", *MATMUL)
    tuned.ctl("prune", status=2)
    assert tuned.ask_one("prune", "--unused-for", "1h")["pruned"] == "0"
    assert tuned.ask_one("prune", "--all", "--dry-run") == {"pruned": "1", "pinned": "1"}
    assert len(names(tuned)) == 2
    tuned.ask("prune", "--all")
    tuned.ask("lookup", *MATMUL, status=1)
    tuned.ask("lookup", "--build", "job", *MATMUL)
    assert tuned.ask_one("prune", "builds", "--all")["pruned"] == "1"
    tuned.ask("lookup", "--build", "job", *MATMUL, status=1)
    assert tuned.ask_one("check")["faults"] == []


def test_cancel_ends_a_running_job_and_a_queued_one(daemon):
    client = daemon.start_ctl("tune", *SLOW)
    wait_until(lambda: daemon.tunings == 1)
    daemon.ask("lookup", "--queue", *MATMUL, status=1)
    running, queued = daemon.ask("jobs")
    assert (running["runner"], queued["runner"], queued["background"]) == ("cpu", "", True)
    assert daemon.ask_one("cancel", "--background")["cancelled"] == "1"
    daemon.ask("cancel", running["id"])
    assert "cancelled" in json_lines(client.communicate()[0])[0]["error"]
    wait_until(lambda: not daemon.ask("jobs"))
    assert daemon.ask("list") == []
    daemon.ask("cancel", running["id"], status=1)


def test_the_queue_is_bounded_and_survives_a_crash(start, matmuls):
    daemon = start("--max-jobs", "10")
    daemon.ask("lookup", "--queue", "--budget", "2", *SLOW, status=1)
    answers = daemon.ask("lookup", "--queue", matmuls(9), status=1)
    assert [a["queued"] for a in answers] == [True] * 8 + [False]
    assert "queue is full" in answers[-1]["error"]
    daemon.kill()
    daemon = start()
    wait_until(lambda: len(daemon.ask("list")) == 9)
    daemon.stop()
    assert start(device="none").ask("jobs") == []


def test_metrics_and_json_logs(start):
    daemon = start("--metrics", "127.0.0.1:0", "--log-format", "json")
    daemon.ask("tune", *MATMUL)
    for _ in range(3):
        daemon.ask("lookup", *MATMUL)
    text = daemon.metrics()
    values = dict(
        line.rsplit(" ", 1) for line in text.splitlines() if line.startswith("autotuned_")
    )
    assert (
        values['autotuned_problems_total{outcome="hit"}']
        == values["autotuned_lookup_seconds_count"]
        == "3"
    )
    assert (
        values['autotuned_tunings_total{outcome="answered"}'] == values["autotuned_answers"] == "1"
    )
    assert daemon.ask_one("stats")["hit_rate"] == 0.75
    assert all(set(line) == {"time", "level", "message"} for line in json_lines(daemon.log))


def test_top_survives_a_resize_and_a_restart(start, daemon):
    ours, theirs = pty.openpty()

    def resize(rows, columns):
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def expect(text):
        seen = b""
        while text not in seen:
            assert select.select([ours], [], [], 30)[0], seen
            seen += os.read(ours, 65536)

    resize(24, 80)
    env = {
        name: value for name, value in os.environ.items() if name not in ("LINES", "COLUMNS")
    } | {"TERM": "vt100"}
    top = subprocess.Popen(
        [BIN / "autotunectl", "--server", daemon.address, "top", "--interval", "0.1"],
        stdin=theirs,
        stdout=theirs,
        env=env,
    )
    try:
        expect(b"idle")
        daemon.ask("tune", *MATMUL, "--name", "zzzz")
        expect(b"zzzz")
        for size in ((2, 5), (40, 120)):
            resize(*size)
            top.send_signal(signal.SIGWINCH)
        expect(b"Queue:")
        daemon.stop()
        expect(b"Trying")
        start(listen=daemon.address)
        expect(b"idle")
        os.write(ours, b"q")
        assert top.wait(timeout=30) == 0
    finally:
        top.kill()
    assert "stats" in daemon.ctl("top", status=2).stderr


def test_a_file_of_more_problems_than_a_batch_is_denied_and_pinned_row_by_row(daemon, matmuls):
    tuned, more = matmuls(3, first=999), matmuls(1001)
    winners = [each["algorithm"] for each in daemon.ask("tune", tuned)]
    lines = daemon.ask("deny", more, "--why", "a test", status=1)
    assert [line.get("error") for line in lines].count("it is not tuned") == 998
    assert [line["algorithm"] for line in lines if "error" not in line] == winners
    pinned = daemon.ask("pin", tuned, "--why", "a test")
    served = daemon.ask("lookup", tuned)
    assert (
        [each["algorithm"] for each in served] == [each["algorithm"] for each in pinned] != winners
    )
    assert {each["source"] for each in served} == {"SOURCE_PINNED"}
    assert len(daemon.ask("rules")) == 6
    assert len(daemon.ask("show", tuned)[0]["rules"]) == 2


def test_thousands_of_answers_are_exported_imported_and_pruned_whole(start, tmp_path):
    subprocess.run([BIN / "serving_bench", "fill", tmp_path / "full.db", "2500"], check=True)
    export = start(db="full.db", device="none").ctl("export").stdout
    other = start(db="other.db", device="none")
    assert "2500 added" in other.ctl("import", "-", input=export).stdout
    assert other.ctl("export").stdout == export
    pinned = json_lines(export)[999]["result"]["id"]
    other.ctl("pin", pinned, "--why", "it ends a page")
    assert other.ask_one("prune", "--all") == {"pruned": "2499", "pinned": "1"}
    assert [each["result"]["id"] for each in other.ask("export") if "result" in each] == [pinned]
