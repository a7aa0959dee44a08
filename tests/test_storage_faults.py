"""Crashes during writes, a full disk, damage, and stores of earlier formats."""

import contextlib
import itertools
import json
import random
import resource
import shutil
import socket
import subprocess
import threading
import time

import grpc
import pytest
from conftest import BIN, MATMUL, ROOT, assert_same_records, json_lines, plain_build, rpc


@pytest.fixture
def results(start):
    """Export lines for distinct devices, without end."""
    daemon = start(db="source.db")
    daemon.ask("tune", *MATMUL)
    line = json.loads(daemon.ctl("export").stdout)
    daemon.stop()
    del line["checksum"]

    def line_for(number):
        line["result"]["id"] = f"{number:016x}"
        line["result"]["library"]["version"] = f"0.0.{number}"
        return json.dumps(line) + "\n"

    return line_for


def test_100_kills_during_writes_lose_no_acknowledged_answer(start, results, tmp_path):
    generator = random.Random(1)
    acknowledged, written = set(), 0
    for _ in range(100):
        daemon = start(device="none")
        # A bad line ends a batch, so each result is a transaction of its own.
        (tmp_path / "lines").write_text("".join(results(written + i) + "x\n" for i in range(200)))
        client = daemon.start_ctl("import", tmp_path / "lines")
        output = client.stdout.readline()
        time.sleep(generator.uniform(0, 0.01))
        daemon.kill()
        # It would go on trying for ten seconds.
        client.kill()
        outcomes = json_lines(output + client.stdout.read())[::2]
        assert {outcome["kind"] for outcome in outcomes} == {"ADDED"}
        acknowledged |= {f"{written + i:016x}" for i in range(len(outcomes))}
        written += 200
    daemon = start(device="none")
    assert 100 <= len(acknowledged) < written
    assert acknowledged <= {
        line["result"]["id"] for line in json_lines(daemon.ctl("export").stdout)
    }
    assert daemon.ask_one("check")["faults"] == []


def test_a_full_disk_fails_writes_clearly_while_lookups_go_on(daemon, matmuls, tmp_path):
    daemon.ask("tune", *MATMUL)
    unlimited = resource.RLIM_INFINITY
    # A frame of the store's log is larger than this.
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (4096, unlimited))
    assert "cannot write to the store" in daemon.ctl("tune", matmuls(1), status=1).stderr
    assert daemon.ask_one("lookup", *MATMUL)["source"] == "SOURCE_STORED"
    daemon.ask("lookup", matmuls(1), status=1)
    assert len(daemon.ask("list")) == 1
    assert int(daemon.ask_one("stats")["daemons"][0]["storage_errors"]) > 0
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    daemon.ask("tune", matmuls(1))
    assert daemon.ask_one("check")["faults"] == []


def test_damage_inside_the_file_is_an_error_and_the_check_finds_it(start, daemon, tmp_path):
    result_id = daemon.ask_one("tune", *MATMUL)["id"].encode()
    daemon.stop()
    data = bytearray((tmp_path / "store.db").read_bytes())
    for page in range(0, len(data), 4096):
        if result_id in data[page : page + 4096]:
            data[page : page + 4096] = b"\xa5" * 4096
    (tmp_path / "store.db").write_bytes(data)
    daemon = start(device="none")
    assert "damaged" in daemon.ctl("lookup", *MATMUL, status=1).stderr
    assert daemon.ask_one("check", status=1)["faults"]


def test_a_client_that_stops_reading_holds_up_nobody(daemon, results, matmuls):
    daemon.ctl("import", "-", input="".join(map(results, range(8000))))
    assert len(daemon.ctl("export").stdout.splitlines()) == 8000
    stalled = [daemon.start_ctl("export"), daemon.start_ctl("tune", matmuls(1000))]
    for client in stalled:
        client.stdout.readline()
        client.send_signal(subprocess.signal.SIGSTOP)
    assert daemon.ask_one("tune", *MATMUL)["source"] == "SOURCE_MEASURED"
    assert len(daemon.ask("jobs", "--limit", "900")) == 900
    daemon.stop()
    for client in stalled:
        client.kill()


def test_a_client_whose_socket_is_full_does_not_keep_the_daemon_from_ending(daemon, results):
    def frame(kind, flags, stream, payload):
        return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload

    daemon.ctl("import", "-", input="".join(map(results, range(8000))))
    headers = {
        ":method": "POST",
        ":scheme": "http",
        ":path": "/autotune.v1.Admin/Export",
        ":authority": "test",
        "content-type": "application/grpc",
        "te": "trailers",
    }
    block = "".join(f"\0{chr(len(k))}{k}{chr(len(v))}{v}" for k, v in headers.items()).encode()
    # The caller grants an HTTP/2 window of 1 GiB, asks for several exports, and reads nothing.
    window = (1 << 30).to_bytes(4)
    request = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0, b"\0\4" + window)
    request += frame(8, 0, 0, window)
    for stream in (1, 3, 5, 7):
        request += frame(1, 4, stream, block) + frame(0, 1, stream, bytes(5))
    with socket.create_connection(daemon.address.split(":")) as caller:
        caller.sendall(request)
        # This export takes as long as each of the others needs to fill the socket.
        assert len(daemon.ctl("export").stdout.splitlines()) == 8000
        assert len(caller.recv(1 << 20, socket.MSG_PEEK)) > 10_000
        daemon.stop()


def test_a_request_past_the_limits_is_refused(daemon):
    for request, code in {
        b"\x0a\x00" * 10_001: grpc.StatusCode.INVALID_ARGUMENT,
        b"\x22\x81\x02" + b"x" * 257: grpc.StatusCode.INVALID_ARGUMENT,
        b"\x0a\x00" * (7 << 20): grpc.StatusCode.INVALID_ARGUMENT,
        b"\x0a\x01\xff": grpc.StatusCode.INVALID_ARGUMENT,
        b"\x0a\x00" * (9 << 20): grpc.StatusCode.RESOURCE_EXHAUSTED,
    }.items():
        assert rpc(daemon.address, "autotune.v1.Autotuner/Lookup", request) == code
    daemon.ask("tune", *MATMUL)


def test_lookups_and_steering_run_side_by_side(daemon, matmuls):
    path = matmuls(5)
    daemon.ask("tune", path)
    commands = [
        ["lookup", path],
        ["lookup", "--build", "b", path],
        ["retune", "--all"],
        ["list"],
        ["stats"],
        ["export"],
        ["check"],
    ]
    statuses = []

    def repeat(command):
        statuses.extend(
            subprocess.run(
                [BIN / "autotunectl", "--server", daemon.address, *command],
                stdout=subprocess.DEVNULL,
            ).returncode
            for _ in range(5)
        )

    threads = [threading.Thread(target=repeat, args=[command]) for command in commands]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert statuses == [0] * 35
    daemon.stop()


@pytest.mark.parametrize(
    "fixture", sorted(ROOT.glob("tests/data/stores/*.sqlite")), ids=lambda path: path.stem
)
def test_a_store_of_every_format_opens_whole(start, fixture, tmp_path):
    shutil.copy(fixture, tmp_path / "store.db")
    daemon = start(device="none")
    assert_same_records(json_lines(daemon.ctl("export").stdout), fixture.with_suffix(".jsonl"))
    assert daemon.ask_one("check")["faults"] == []
    assert len(daemon.ask_one("show", *MATMUL)["history"]) == 1
    assert daemon.ask_one("lookup", "--build", "early", *MATMUL)["revision"] == "1"
    assert len(daemon.ask("jobs")) == 1
    assert [
        o["kind"]
        for o in start(db="new.db", device="none").ask("import", fixture.with_suffix(".jsonl"))
    ].count("ADDED") >= 5


KILLER = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
int raise(int signal);
#define COUNTED(name) long name(long a, long b, long c, long d) { \\
  if (++calls == atoi(getenv("KILL_AT"))) raise(atoi(getenv("KILL_WITH"))); \\
  return ((long (*)(long, long, long, long))dlsym(RTLD_NEXT, #name))(a, b, c, d); }
static _Atomic int calls;
COUNTED(pwrite64) COUNTED(fsync) COUNTED(fdatasync) COUNTED(rename) COUNTED(link) COUNTED(unlink)
"""


@plain_build
@pytest.mark.parametrize(("name", "number"), [("store-1", 9), ("store-2", 9), ("store-2", 15)])
def test_a_store_opens_whole_wherever_its_migration_is_killed(start, name, number, tmp_path):
    fixture, killer = ROOT / f"tests/data/stores/{name}.sqlite", tmp_path / "killer.so"
    subprocess.run(
        ["cc", "-xc", "-", "-shared", "-fPIC", "-o", killer], input=KILLER.encode(), check=True
    )
    # Each round kills the daemon at a later write, until one gets as far as listening.
    for call in itertools.count(1, 3 if name == "store-1" else 1):
        shutil.copy(fixture, tmp_path / f"{call}.db")
        with contextlib.suppress(RuntimeError):
            start(
                db=f"{call}.db",
                device="none",
                env={"LD_PRELOAD": str(killer), "KILL_AT": str(call), "KILL_WITH": str(number)},
            )
            break
        daemon = start(db=f"{call}.db", device="none")
        assert_same_records(json_lines(daemon.ctl("export").stdout), fixture.with_suffix(".jsonl"))
        assert daemon.ask_one("check")["faults"] == [], call
        daemon.kill()
    assert call > 5
