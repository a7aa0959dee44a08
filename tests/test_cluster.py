"""Real daemons that share a real PostgreSQL."""

import os
import pty
import resource
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from clusters import own, sees_a_device, settled
from conftest import (
    BIN,
    BUILD,
    CONV,
    MATMUL,
    ROOT,
    SLOW,
    Daemon,
    assert_same_records,
    ctl,
    json_lines,
    needs_cuda,
    wait_until,
)


def outputs(client):
    return [
        {k: v for k, v in answer.items() if k != "source"}
        for answer in json_lines(client.communicate()[0])
    ]


def test_three_daemons_asked_for_50_problems_tune_each_once(join, matmuls):
    daemons = [join("a"), join("b"), sees_a_device(join("front", "none"))]
    path = matmuls(50)
    clients = [daemon.start_ctl("tune", path) for daemon in daemons]
    first, second, third = map(outputs, clients)
    assert [client.returncode for client in clients] == [0, 0, 0]
    assert len(first) == 50
    assert first == second == third
    assert daemons[0].tunings + daemons[1].tunings == 50
    assert min(daemons[0].tunings, daemons[1].tunings) > 0
    assert len(daemons[2].ask_one("devices")["instances"]) == 2
    wait_until(lambda: sum(int(d["tunings"]) for d in daemons[2].ask_one("stats")["daemons"]) == 50)
    for daemon in daemons:
        daemon.stop()


@pytest.mark.parametrize("revisions", [1, 2])
def test_a_joiner_keeps_what_it_tuned_after_a_pruning_and_no_more(join, start, revisions):
    def tune(daemon, m):
        return daemon.ask_one("tune", "--effort", "quick", "matmul", "--m", m, "--n", 8, "--k", 8)

    def tune_alone(m):
        alone = start(db="joiner.db")
        tune(alone, m)
        if revisions == 2:
            alone.ctl("retune", "--match", f"n={m} ", "--effort", "quick", "--wait")
        answer = tune(alone, m)
        assert int(answer["revision"]) == revisions
        alone.stop()
        return answer

    member = join("member")
    tune_alone(2)
    tune(member, 2), tune(member, 4)
    time.sleep(1)
    member.ctl("prune", "--all")
    newer = tune_alone(4)
    joiner = join("joiner")
    settled(member, joiner)
    assert [line["result"]["id"] for line in json_lines(member.ctl("export").stdout)] == [
        newer["id"]
    ]
    assert "dropping 1 tuned before that, and keeping 1 tuned since" in joiner.log


def test_a_pruned_model_leaves_every_report(join):
    first, second = join("a"), join("b")
    first.ctl("tune", "--effort", "quick", "model", "-", "--name", "net", input="m,n,k\n8,8,8\n")
    settled(first, second)
    assert "Pruned 0 models" in second.ctl("prune", "models", "--older-than", "1h").stdout
    assert "Pruned 1 model" in second.ctl("prune", "models", "--all").stdout
    late = join("c")
    settled(first, second, late)
    assert [list(line)[0] for line in json_lines(late.ctl("export").stdout)] == ["result"]


def test_the_job_of_a_killed_daemon_is_taken_over_and_progress_arrives(join):
    first = join("a")
    front = sees_a_device(join("front", "none"))
    acknowledged = first.ask_one("tune", *MATMUL)
    ours, theirs = pty.openpty()
    client = subprocess.Popen(
        [BIN / "autotunectl", "--server", front.address, "tune", *SLOW],
        stdout=subprocess.DEVNULL,
        stderr=theirs,
    )
    assert b"] 0/1 " in os.read(ours, 4096)
    os.kill(first.workers()[1], signal.SIGSTOP)
    assert front.ask_one("jobs")["runner"].endswith(f"/{first.process.pid} cpu")
    second = join("b")
    first.kill()
    assert client.wait() == 0
    assert second.tunings == 1
    records = settled(join("a"), second, front)
    assert len(records) == 2
    assert acknowledged["id"] in {record["result"]["id"] for record in records}


def test_a_late_result_from_an_expired_lease_replaces_nothing(join):
    slow = join("a")
    client = slow.start_ctl("tune", *SLOW)
    wait_until(lambda: slow.tunings == 1)
    slow.process.send_signal(signal.SIGSTOP)
    other = join("b")
    answer = other.ask_one("tune", *SLOW)
    slow.process.send_signal(signal.SIGCONT)
    assert outputs(client)[0]["id"] == answer["id"]
    assert "came first" in slow.log
    assert [r["result"]["revision"] for r in settled(slow, other)] == ["1"]


def test_postgresql_stopping_in_mid_run_loses_nothing(server, join, matmuls):
    daemons = [join("a"), join("b")]
    clients = [daemon.start_ctl("tune", matmuls(40)) for daemon in daemons]
    confirmed = json_lines(clients[0].stdout.readline())[0]
    server.stop()
    rest = json_lines(clients[0].stdout.read()) + outputs(clients[1])
    assert [client.wait() for client in clients] == [0, 0]
    assert not confirmed.get("provisional")
    assert rest[-1]["provisional"]
    assert daemons[0].ask_one("lookup", "--build", "during", matmuls(1))["provisional"]
    alone = daemons[0].ask_one("tune", *CONV)
    daemons[1].ask("deny", "--algorithm", "999", "--why", "said during the outage")
    daemons[0].kill()
    daemons[0] = join("a")
    assert own(daemons[0])["cluster"] == "DISCONNECTED"
    assert daemons[0].ask_one("lookup", *CONV)["provisional"]

    server.start()
    records = settled(*daemons)
    ids = {record["result"]["id"] for record in records if "result" in record}
    assert (len(ids), len(records)) == (41, 42)
    assert {alone["id"], *(a["id"] for a in [confirmed, *rest] if not a.get("provisional"))} <= ids
    assert not any(a.get("provisional") for a in daemons[0].ask("lookup", matmuls(40)))


def test_a_hit_does_not_wait_for_a_frozen_postgresql(server, join):
    daemon = join("a")
    daemon.ask("tune", *MATMUL)
    frozen = server.processes()
    try:
        for pid in frozen:
            os.kill(pid, signal.SIGSTOP)
        daemon.ask("lookup", *MATMUL)
        assert "without the cluster" not in daemon.log
        assert daemon.ask_one("tune", *CONV)["provisional"]
    finally:
        for pid in frozen:
            os.kill(pid, signal.SIGCONT)
    assert len(settled(daemon)) == 2


def test_a_joining_store_contributes_and_the_first_answer_stands(start, join):
    member = join("a")
    first = member.ask_one("tune", *MATMUL)
    alone = start(db="b.db")
    lost, brought = alone.ask_one("tune", *MATMUL), alone.ask_one("tune", *CONV)
    alone.stop()
    joined = join("b", "none")
    assert {r["result"]["id"] for r in settled(member, joined)} == {first["id"], brought["id"]}
    assert [h["id"] for h in joined.ask_one("show", *MATMUL)["history"]] == [lost["id"]]


def test_steering_reaches_every_daemon_also_one_that_was_offline(join, matmuls):
    tuner, offline = join("a"), join("b", "none")
    front = sees_a_device(join("front", "none"))
    front.ask("tune", matmuls(2))
    winner = front.ask_one("tune", *CONV)
    settled(tuner, offline)
    offline.stop()
    front.ask("deny", *CONV, "--why", "wrong")
    front.ask("pin", *CONV, "--why", "steady")
    front.ask("prune", "--match", "p1")
    front.ask("retune", "--match", "p2")
    wait_until(lambda: front.ask_one("lookup", matmuls(1, 2))["revision"] == "2")
    daemons = [tuner, front, join("b", "none"), join("new", "none")]
    settled(*daemons)
    for daemon in daemons:
        served = daemon.ask_one("lookup", *CONV)
        assert (served["source"], served["algorithm"] != winner["algorithm"]) == (
            "SOURCE_PINNED",
            True,
        )
        assert [a.get("revision") for a in daemon.ask("lookup", matmuls(2), status=1)] == [
            None,
            "2",
        ]
    assert tuner.ask_one("tune", matmuls(1))["revision"] == "2"


def test_a_use_counts_on_every_daemon_and_keeps_its_answer(server, join, matmuls):
    tuner, front = join("tuner"), join("front", "none")
    tuner.ask("tune", "--effort", "quick", "--alone", matmuls(2))
    settled(tuner, front)
    time.sleep(4)
    for daemon in (front, front, tuner):
        daemon.ask("lookup", matmuls(1))
    for daemon in (tuner, front, join("late", "none")):
        wait_until(lambda d=daemon: [each.get("uses", "0") for each in d.ask("list")] == ["3", "0"])
    front.ask("lookup", matmuls(1))
    front.stop()
    assert "Pruned 1 answer" in tuner.ctl("prune", "--unused-for", "4s").stdout
    assert tuner.ask_one("list")["uses"] == "4"
    server.stop()
    assert "uses are not known" in tuner.ctl("prune", "--unused-for", "0s", status=1).stderr
    assert "cannot be reached" in tuner.ctl("prune", "--all", status=1).stderr


def test_a_build_id_holds_across_daemons(join):
    first, second = join("a"), join("b")
    guess = first.ask_one("lookup", "--heuristic", "--build", "job", *CONV)
    second.ask("tune", *CONV)
    assert second.ask_one("lookup", "--build", "job", *CONV) == guess


def test_a_fleet_of_none_queues_its_jobs_and_tunes_them_when_a_node_comes(join, matmuls):
    join("a").stop()
    front = join("front", "none")
    assert front.ask_one("lookup", "--queue", matmuls(1), status=1)["queued"]
    told = front.ask_one("tune", *CONV, status=1)
    assert (told["queued"], "no live device" in told["error"]) == (True, True)
    unknown = front.ask_one("lookup", "--queue", "--library", "onednn=99.0.0", *CONV, status=1)
    assert not unknown["queued"]
    wait_until(lambda: len(front.ask("jobs")) == 2)
    front.stop()

    node = join("b")
    wait_until(lambda: len(node.ask("list")) == 2)


def test_the_backlog_of_each_model_is_a_metric_that_falls_to_zero(join, matmuls):
    join("a").stop()
    front = join("front", "none", "--metrics", "127.0.0.1:0")
    model = front.ask_one("devices")["model"]

    def backlog():
        start = f'autotuned_cluster_backlog_jobs{{model="{model}",library="onednn",'
        (line,) = [line for line in front.metrics().splitlines() if line.startswith(start)]
        return int(line.split()[-1])

    assert backlog() == 0
    front.ask("lookup", "--queue", matmuls(3), status=1)
    wait_until(lambda: backlog() == 3)
    join("b")
    wait_until(lambda: backlog() == 0)


@needs_cuda
def test_a_job_may_wait_for_a_gpu_that_is_only_described(start, url, join):
    start("--cluster", url, "--target", "h100", db="described.db", device=None).stop()
    front = join("front", "none")
    assert front.ask_one("lookup", "--queue", "--device", "h100", *MATMUL, status=1)["queued"]
    (job,) = wait_until(lambda: front.ask("jobs"))
    assert "H100" in job["job"]["device"]["name"]


def test_with_no_matching_device_alive_the_caller_is_told(join):
    tuner = join("a")
    front = sees_a_device(join("front", "none"))
    front.ask("tune", *MATMUL)
    client = front.start_ctl("tune", *SLOW)
    wait_until(lambda: tuner.tunings == 2)
    tuner.kill()
    assert "no live device" in outputs(client)[0]["error"]
    assert "no live device" in front.ask_one("tune", *CONV, status=1)["error"]


def test_jobs_take_turns_outlive_their_daemon_and_can_be_cancelled(join, matmuls):
    tuner = join("a")
    front = sees_a_device(join("front", "none"))
    tuner.ask("tune", *MATMUL)
    runner = tuner.workers()[1]
    os.kill(runner, signal.SIGSTOP)
    stuck = front.start_ctl("tune", *CONV)
    wait_until(lambda: tuner.tunings == 2)
    front.ask("lookup", "--queue", matmuls(1, 99), status=1)
    many = front.start_ctl("tune", matmuls(20))
    wait_until(lambda: len(tuner.ask("jobs")) == 22)
    one = tuner.start_ctl("tune", matmuls(1, 50))
    jobs = wait_until(lambda: (jobs := front.ask("jobs")) and len(jobs) == 23 and jobs)
    order = [job["job"]["problem"]["name"] for job in jobs]
    assert (order[1:4], order[-1]) == (["p1", "p50", "p2"], "p99")

    many.kill()
    wait_until(lambda: len(tuner.ask("jobs")) == 3)
    tuner.ask("cancel", jobs[0]["id"])
    assert "cancelled" in outputs(stuck)[0]["error"]
    front.kill()
    wait_until(lambda: own(tuner)["running"][0]["id"] == jobs[0]["id"])
    os.kill(runner, signal.SIGCONT)
    assert one.wait() == 0
    wait_until(lambda: tuner.ask("list", "--match", "p99"))


@pytest.mark.parametrize("program", ["server_test", "storage_test"])
def test_the_unit_tests_pass_on_postgresql(url, program):
    command = [BUILD / "tests/bin" / program, "--gtest_filter=*PostgreSQL*"]
    done = subprocess.run(
        command, env=os.environ | {"AUTOTUNE_TEST_POSTGRES": url}, capture_output=True, text=True
    )
    assert (done.returncode, "SKIPPED" in done.stdout) == (0, False), done.stdout
    assert " OK ]" in done.stdout


def test_a_client_fails_over_also_in_mid_call(join, matmuls):
    first, second = join("a", "none"), join("b")
    sees_a_device(first)
    addresses = f"{first.address},{second.address}"
    client = subprocess.Popen(
        [BIN / "autotunectl", "--server", addresses, "--json", "tune", matmuls(30)],
        stdout=subprocess.PIPE,
        text=True,
    )
    text = client.stdout.readline()
    first.kill()
    assert [a["name"] for a in json_lines(text + client.stdout.read())] == [
        f"p{m}" for m in range(1, 31)
    ]
    assert client.wait() == 0
    ctl("--server", addresses, "lookup", matmuls(30))


def test_a_restored_database_gets_everything_again(server, url, join, matmuls):
    first, second = join("a"), join("b")
    first.ask("tune", matmuls(2))
    settled(first, second)
    first.stop()
    second.ask("tune", *MATMUL)
    settled(second)
    second.stop()
    server.query("TRUNCATE autotuned_records RESTART IDENTITY", url)
    # The log grows past the second daemon's place in it before that one is back.
    first = join("a")
    first.ask("tune", matmuls(3, 10))
    assert len(settled(first, join("b"))) == 6


def test_a_frozen_daemons_lock_is_taken_from_it(server, url, join):
    daemon = join("a")
    psql = subprocess.Popen(
        [server.programs / "psql", "-XAtq", url], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    psql.stdin.write(b"BEGIN; SELECT pg_advisory_xact_lock(1096045902, 2);\n")
    psql.stdin.flush()
    psql.stdout.readline()
    assert daemon.ask_one("tune", *MATMUL)["provisional"]
    assert len(settled(daemon)) == 1
    psql.kill()


def test_a_daemon_with_a_full_disk_strands_no_caller(join):
    tuner = join("a")
    front = sees_a_device(join("front", "none"))
    front.ask("tune", *MATMUL)
    settled(tuner, front)
    # A frame of the store's log is larger than this.
    resource.prlimit(tuner.process.pid, resource.RLIMIT_FSIZE, (4096, 4096))
    front.ask("deny", "--algorithm", "999", "--why", "it cannot be copied")
    wait_until(lambda: own(tuner)["cluster"] == "DISCONNECTED")
    assert "no live device" in front.ask_one("tune", *CONV, status=1)["error"]
    tuner.ask("lookup", *MATMUL)


def test_a_refused_statement_is_named_and_is_no_outage(server, url, join):
    daemon = join("a", "none")
    server.query(
        "CREATE FUNCTION refuse() RETURNS trigger AS $$ BEGIN RAISE 'not today'; END $$ LANGUAGE plpgsql;"
        "CREATE TRIGGER t BEFORE UPDATE ON autotuned_jobs EXECUTE FUNCTION refuse()",
        url,
    )
    assert "refused a statement" in daemon.ctl("cancel", "--background", status=1).stderr
    assert own(daemon)["cluster"] == "CONNECTED"
    assert daemon.ask("jobs") == []
    assert "without the cluster" not in daemon.log


def test_a_newer_format_is_refused(server, url, join):
    join("a", "none").stop()
    server.query("UPDATE autotuned_meta SET format = 99", url)
    with pytest.raises(RuntimeError, match="format 99 is newer"):
        join("a", "none")


@pytest.mark.parametrize(
    "fixture", sorted(ROOT.glob("tests/data/stores/*.sql")), ids=lambda path: path.stem
)
def test_a_cluster_of_every_format_opens_whole(server, url, join, fixture):
    server.query(fixture.read_text(), url)
    daemon = join("a", "none")
    assert_same_records(settled(daemon), fixture.with_suffix(".jsonl"))
    assert daemon.ask_one("lookup", "--build", "early", *MATMUL)["revision"] == "1"
    assert len(daemon.ask("jobs")) == 1


def test_a_cluster_opens_whole_after_its_migration_was_killed(server, url, join, tmp_path):
    fixture = ROOT / "tests/data/stores/cluster-1.sql"
    server.query(fixture.read_text(), url)
    # The migration has changed three tables when it comes to wait for this one.
    hold = "BEGIN; LOCK TABLE autotuned_build_replies; SELECT pg_sleep(60)"
    locks = "SELECT pid FROM pg_locks WHERE relation = 'autotuned_build_replies'::regclass AND "
    with ThreadPoolExecutor() as pool:
        pool.submit(server.query, hold, url)
        holder = wait_until(lambda: server.query(locks + "granted", url))
        flags = ["--db", tmp_path / "killed.db", "--device", "none", "--cluster", url]
        killed = Daemon(tmp_path / "killed.log", flags, {})
        migration = wait_until(lambda: server.query(locks + "NOT granted", url))
        killed.kill()
        server.query(
            f"SELECT pg_terminate_backend({migration}, 10000), pg_terminate_backend({holder})"
        )
    assert server.query("SELECT format FROM autotuned_meta", url) == "1"
    assert_same_records(settled(join("a", "none")), fixture.with_suffix(".jsonl"))


def test_secrets_reach_no_log_reply_command_line_or_worker(start, url):
    secret = "hunter2hunter2"
    with_password = url.replace("tuner@", f"tuner:{secret}@")
    daemon = start(
        "--cluster",
        with_password,
        env={"PGPASSWORD": secret, "AUTOTUNED_CLUSTER": with_password, "OTHER": secret},
    )
    daemon.ask("tune", *MATMUL)
    assert own(daemon)["cluster"] == "CONNECTED"
    seen = [
        daemon.log,
        daemon.ctl("--json", "stats").stdout,
        Path(f"/proc/{daemon.process.pid}/cmdline").read_text(),
    ]
    seen += [Path(f"/proc/{pid}/environ").read_text() for pid in daemon.workers()]
    assert len(seen) == 5
    assert not any(secret in text for text in seen)
    for broken in (url.replace("tuner@", f"tuner:p@{secret}@"), f"{with_password}?x%"):
        with pytest.raises(RuntimeError, match="percent-encoded") as refusal:
            start("--cluster", broken, db="other.db")
        assert secret not in str(refusal.value)
