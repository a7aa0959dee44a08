"""A store whose files are removed, replaced, damaged or restored."""

import os
import shutil
import sqlite3
import subprocess

import pytest
from conftest import BIN, CONV, MATMUL, refusal, wait_until


def replace(store):
    shutil.copy(store, store.with_name("copy"))
    store.with_name("copy").replace(store)


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda store: store.unlink(), "store.db was removed"),
        (lambda store: store.with_name("store.db-wal").unlink(), "-wal was removed"),
        (replace, "store.db was replaced"),
    ],
)
def test_a_store_that_is_taken_away_acknowledges_no_write(daemon, tmp_path, harm, cause):
    daemon.ask("tune", *CONV)
    harm(tmp_path / "store.db")
    assert cause in daemon.ctl("tune", *MATMUL, status=1).stderr
    assert cause in daemon.ctl("deny", *CONV, "--why", "a test", status=1).stderr
    wait_until(lambda: cause in daemon.log)
    assert "another" in refusal(tmp_path, "--device", "none", db="store.db")


def test_a_damaged_answer_is_named_set_aside_and_tuned_again(start, daemon, tmp_path):
    lost, kept = daemon.ask_one("tune", *MATMUL), daemon.ask_one("tune", *CONV)
    daemon.stop()
    store, name = tmp_path / "store.db", lost["id"].encode()
    store.write_bytes(store.read_bytes().replace(name, b"X" + name[1:]))
    daemon = start()
    assert "damaged" in daemon.ctl("lookup", *MATMUL, status=1).stderr
    wait_until(lambda: "set aside as damaged" in daemon.log)
    wait_until(lambda: daemon.start_ctl("lookup", *MATMUL).wait() == 0)
    assert daemon.ask_one("lookup", *MATMUL)["id"] != lost["id"]
    assert list(tmp_path.glob("store.db.damaged*"))
    # It shared a page with the damaged one, and its own checksum vouches for it.
    assert daemon.ask_one("lookup", *CONV)["id"] == kept["id"]
    assert daemon.ask_one("check")["faults"] == []


def test_a_lost_answer_stays_an_error_where_no_neighbour_stands_in(start, daemon, tmp_path):
    name = daemon.ask_one("tune", *MATMUL)["id"].encode()
    daemon.stop()
    store = tmp_path / "store.db"
    store.write_bytes(store.read_bytes().replace(name, b"X" + name[1:]))
    daemon = start()
    daemon.ctl("check", status=1)
    wait_until(lambda: "set aside as damaged" in daemon.log)
    assert "damaged" in daemon.ctl("lookup", "--neighbour", *MATMUL, status=1).stderr


def test_an_export_that_was_altered_is_refused(start, daemon):
    answer = daemon.ask_one("tune", *MATMUL)
    export = daemon.ctl("export").stdout.replace(answer["description"], "another")
    other = start(db="other.db", device="none")
    assert "checksum" in other.ctl("import", "-", input=export, status=1).stderr
    assert other.ask("list") == []


def restore(store, backup):
    command = [BIN / "autotuned", "--db", store, "--restore", backup]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_restore_takes_a_whole_backup_and_no_other(start, daemon, tmp_path):
    store, backup = tmp_path / "store.db", tmp_path / "backup.db"
    daemon.ask("tune", *MATMUL)
    daemon.ctl("backup", backup)
    daemon.ask("tune", *CONV)
    assert restore(store, backup).returncode == 1
    daemon.kill()

    (tmp_path / "short.db").write_bytes(backup.read_bytes()[:-100])
    assert "short.db" in restore(store, tmp_path / "short.db").stderr
    assert restore(store, backup).returncode == 0
    assert len(start(device="none").ask("list")) == 1
    (earlier,) = tmp_path.glob("store.db.before-restore")
    assert len(start(db=earlier.name, device="none").ask("list")) == 2


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a file away")
def test_a_restore_by_root_leaves_the_store_to_the_folders_owner(daemon, tmp_path):
    daemon.ctl("backup", tmp_path / "backup.db")
    state = tmp_path / "state"
    state.mkdir()
    os.chown(state, 65532, 65532)
    assert restore(state / "store.db", tmp_path / "backup.db").returncode == 0
    assert {path.stat().st_uid for path in state.iterdir()} == {65532}
    assert not list(state.glob("*before-restore"))


def test_reading_the_store_with_plain_sqlite_after_a_crash_is_no_damage(start, tmp_path, matmuls):
    daemon = start()
    client = daemon.start_ctl("tune", "--effort", "quick", "--alone", matmuls(50))
    client.stdout.readline()
    daemon.kill()
    client.kill()
    assert (tmp_path / "store.db-wal").stat().st_size > 0
    reader = sqlite3.connect(tmp_path / "store.db")
    assert reader.execute("SELECT count(*) FROM answers").fetchone()[0] > 0
    # It folds the log into the file as it closes.
    reader.close()
    again = start()
    assert again.ask_one("lookup", matmuls(1))["source"] == "SOURCE_STORED"
    again.ctl("check")
    assert "damage" not in again.log
