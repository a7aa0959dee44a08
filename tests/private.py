"""A user with no daemon set up, for the tests of the private daemon."""

import os
import socket
import subprocess
from pathlib import Path

import pytest
from conftest import BIN, json_lines


class User:
    def __init__(self, home, env=os.environ, programs=BIN):
        self.programs = programs
        self.env = {
            name: value
            for name, value in env.items()
            if not name.startswith(("XDG_", "AUTOTUNED_"))
        } | {"HOME": str(home), "OMP_NUM_THREADS": "1"}
        self.folder = home / ".local/state/autotuned" / socket.gethostname()
        self.config = home / ".config/autotuned/private.conf"
        self.config.parent.mkdir(parents=True, exist_ok=True)
        self.configure()

    def configure(self, *lines):
        self.config.write_text("\n".join(["ignore-load = true", "hang-timeout = 300", *lines]))

    def start(self, *words, env=None):
        return subprocess.Popen(
            [self.programs / "autotunectl", *map(str, words)],
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def ctl(self, *words, status=0, **options):
        process = self.start(*words, **options)
        stdout, stderr = process.communicate(timeout=300)
        assert process.returncode == status, stderr
        return subprocess.CompletedProcess(words, status, stdout, stderr)

    def ask(self, *words, **options):
        return json_lines(self.ctl("--json", *words, **options).stdout)

    def pid(self):
        return int(self.ask("stats")[0]["daemons"][0]["name"].rpartition("/")[2])

    @property
    def log(self):
        return (self.folder / "daemon.log").read_text()


@pytest.fixture
def new_user(tmp_path):
    """Makes users. Their daemons end with the test."""
    if any(
        line.split()[1].endswith(f":{7717:04X}") and line.split()[3] == "0A"
        for table in Path("/proc/net").glob("tcp*")
        for line in table.read_text().splitlines()
    ):
        pytest.skip("a daemon at the default address would be used in place of a private one")
    users = []

    def make(home="home", **options):
        users.append(User(tmp_path / home, **options))
        return users[-1]

    yield make
    for user in users:
        user.start("stop").communicate()
