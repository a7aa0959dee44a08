"""What another user of the host can do to a daemon, and what commands do to files."""

import fcntl
import os
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest
from conftest import BIN, MATMUL, ROOT, plain_build, refusal

NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


@pytest.fixture
def other():
    """Runs autotunectl as another user, who may not be able to reach the build."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        program = shutil.copy(BIN / "autotunectl", folder)
        shutil.copy(ROOT / "tests/data/results/accepted.textproto", f"{folder}/results.textproto")

        def ctl(daemon, *words, given=""):
            return subprocess.run(
                [program, "--server", daemon.address, *map(str, words)],
                user=NOBODY,
                cwd=folder,
                input=given,
                capture_output=True,
                text=True,
            )

        yield ctl


def access(path):
    return stat.S_IMODE(path.stat().st_mode), path.stat().st_uid


@as_root
@plain_build
def test_another_user_may_look_up_and_tune_and_no_more(start, other):
    daemon = start()
    for words in (["tune", "--effort", "quick", *MATMUL], ["lookup", *MATMUL], ["list"]):
        assert other(daemon, *words).returncode == 0
    records = daemon.ctl("export").stdout
    for words in (
        ["prune", "--all"],
        ["pin", "--why", "mine", *MATMUL],
        ["import", "-"],
        ["retune", "--all"],
        ["xla", "push", "results.textproto"],
    ):
        done = other(daemon, *words, given=records)
        assert (done.returncode, "own user and root" in done.stderr) == (1, True), done.stderr
    assert daemon.ctl("export").stdout == records
    assert other(start("--insecure", db="open.db"), "prune", "--all").returncode == 0


def test_whoever_changes_the_store_is_logged(daemon, tmp_path):
    daemon.ctl("tune", "--effort", "quick", *MATMUL)
    records = daemon.ctl("export").stdout
    daemon.ctl("prune", "--all", "--dry-run")
    daemon.ctl("prune", "--match", "matmul")
    daemon.ctl("import", "--replace", "-", input=records)
    daemon.ctl("backup", tmp_path / "backup.db")
    daemon.ctl("tune", "--effort", "quick", "model", "-", "--name", "net", input="m,n,k\n8,8,8\n")
    who = f"info user {os.geteuid()} "
    assert [line.partition(who)[2] for line in daemon.log.splitlines() if who in line] == [
        'pruned 1, asking for PruneRequest { answers { text: "matmul" } }',
        "imported 1 record, replacing those in conflict",
        "takes a backup",
        'stored 1 call as the model "net", in place of any earlier one',
    ]


@pytest.mark.parametrize("words", [["export"], ["backup"], ["report", "--html"]])
def test_a_replaced_file_keeps_its_mode_and_owner(daemon, tmp_path, words):
    daemon.ctl("tune", "--effort", "quick", "model", "-", input="m,n,k\n8,8,8\n")
    path = tmp_path / "private"
    path.touch(0o640)
    os.chown(path, NOBODY if os.geteuid() == 0 else -1, -1)
    before = access(path)
    daemon.ctl(*words, path)
    assert (access(path), path.stat().st_size > 0) == (before, True)


def test_a_store_is_private_unless_its_owner_says_otherwise(start, tmp_path):
    start(device="none").stop()
    assert {access(path)[0] for path in tmp_path.glob("store.db*")} == {0o600}
    old = ROOT / "tests/data/stores/store-1.sqlite"
    Path(shutil.copy(old, tmp_path / "old.db")).chmod(0o640)
    start(db="old.db", device="none")
    assert access(tmp_path / "old.db")[0] == 0o640


def test_one_who_can_read_the_store_cannot_keep_the_daemon_out(start, tmp_path):
    start(device="none").stop()
    (tmp_path / "store.db-lock").chmod(0o644)
    with (tmp_path / "store.db").open() as reader:
        fcntl.flock(reader, fcntl.LOCK_EX)
        start(device="none")
    assert access(tmp_path / "store.db-lock")[0] == 0o600


def test_a_store_in_use_is_refused_under_any_name(daemon, tmp_path):
    (tmp_path / "other.db").hardlink_to(tmp_path / "store.db")
    assert "another daemon" in refusal(tmp_path)


def test_no_command_writes_over_a_store_in_use(daemon, tmp_path):
    daemon.ctl("tune", "--effort", "quick", *MATMUL)
    (tmp_path / "link").symlink_to("store.db")
    for words in (["export"], ["backup"], ["report", "--html"]):
        for name in ("store.db", "store.db-wal", "link"):
            assert "a store in use" in daemon.ctl(*words, tmp_path / name, status=2).stderr
    daemon.ctl("check")


def test_a_pull_does_not_empty_its_own_input(daemon, tmp_path):
    log = Path(shutil.copy(ROOT / "tests/data/logs/misses.log", tmp_path))
    before = log.read_bytes()
    assert "also the input" in daemon.ctl("xla", "pull", log, "--out", log, status=2).stderr
    assert log.read_bytes() == before
