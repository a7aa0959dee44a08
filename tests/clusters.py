"""What the tests of clusters share."""

import pytest
from conftest import json_lines, wait_until
from local_postgres import LocalPostgres


@pytest.fixture(scope="module")
def server():
    with LocalPostgres() as postgres:
        yield postgres


@pytest.fixture
def url(server):
    server.start()
    return server.new_database()


@pytest.fixture
def join(start, url):
    return lambda name, device="cpu", *flags, **options: start(
        "--cluster", url, "--lease", "2", *flags, db=f"{name}.db", device=device, **options
    )


def own(daemon):
    return daemon.ask_one("stats")["daemons"][0]


def settled(*daemons):
    """Waits until they are connected and hold the same records, and returns those."""

    def agree():
        if any((s["cluster"], s["provisional"]) != ("CONNECTED", "0") for s in map(own, daemons)):
            return None
        exports = {daemon.ctl("export").stdout for daemon in daemons}
        return len(exports) == 1 and [json_lines(exports.pop())]

    return wait_until(agree)[0]


def sees_a_device(daemon):
    wait_until(lambda: any(d["role"] == "CLUSTER" for d in daemon.ask("devices")))
    return daemon
