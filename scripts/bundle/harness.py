"""Runs the steps of a stage against one deadline, and keeps what they print."""

import json
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BIN = HERE / "bin"
STAGE_SECONDS = 450

Word = str | Path


class Stage:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.deadline = time.monotonic() + STAGE_SECONDS
        self.results: list[tuple[str, str]] = []

    def note(self, name: str, outcome: str) -> None:
        self.results.append((outcome, name))
        if outcome == "failed":
            print(f"failed: {name}", flush=True)

    def expect(self, name: str, holds: bool) -> None:
        self.note(name, "passed" if holds else "failed")

    def capture(self, name: str, *command: Word, seconds: float = STAGE_SECONDS) -> bool:
        """Runs a command with its output in NAME and NAME.err. Returns whether it succeeded."""
        seconds = min(seconds, self.deadline - time.monotonic())
        with (self.folder / name).open("w") as out, (self.folder / f"{name}.err").open("w") as err:
            try:
                done = subprocess.run(command, stdout=out, stderr=err, timeout=max(seconds, 0.1))
            except subprocess.TimeoutExpired:
                print("out of time", file=err)
                return False
        return done.returncode == 0

    def step(self, name: str, *command: Word, seconds: float = STAGE_SECONDS) -> None:
        self.expect(name, self.capture(name, *command, seconds=seconds))

    def text(self, name: str) -> str:
        return (self.folder / name).read_text(errors="replace")

    def objects(self, name: str) -> list[dict[str, Any]]:
        # A command that was stopped may have left half a line.
        return [json.loads(line) for line in self.text(name).split("\n")[:-1]]

    def gtest(self, program: str, test: str) -> None:
        name = f"test-{test.replace('/', '-')}.txt"
        passed = self.capture(name, BIN / program, f"--gtest_filter={test}", seconds=90)
        if passed and "[  SKIPPED ]" in self.text(name):
            self.note(name, "skipped")
        else:
            self.expect(name, passed)

    @contextmanager
    def daemon(self, name: str, *flags: Word) -> Iterator[list[Word]]:
        """Yields the start of an autotunectl command that reaches the daemon."""
        log = self.folder / f"{name}.log"
        command = [BIN / "autotuned", "--db", self.folder / f"{name}.db", "--listen", "127.0.0.1:0"]
        with log.open("w") as file:
            process = subprocess.Popen([*map(str, command), *map(str, flags)], stderr=file)
        try:
            while not (ready := re.search(r"listening on (\S+)\n", log.read_text())):
                if process.poll() is not None or time.monotonic() > self.deadline:
                    raise RuntimeError(f"the daemon did not start: {log.read_text()}")
                time.sleep(0.05)
            yield [BIN / "autotunectl", "--server", ready[1], "--json"]
        finally:
            process.terminate()
            process.wait()


def gtest_names(program: str) -> list[str]:
    listing = subprocess.check_output([BIN / program, "--gtest_list_tests"], text=True)
    names, suite = [], ""
    for line in listing.splitlines():
        if line.startswith(" "):
            names.append(suite + line.split()[0])
        else:
            suite = line.split()[0]
    return names
