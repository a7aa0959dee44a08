"""Runs the steps of a stage against one deadline, and keeps what they print."""

import json
import subprocess
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from local_daemon import LocalDaemon

HERE = Path(__file__).resolve().parent
BIN = HERE / "bin"
# With the time to start and to pack, three stages fit into 25 minutes.
STAGE_SECONDS = 490

Word = str | Path


class Stage:
    def __init__(self, folder: Path, small: bool = False) -> None:
        self.folder = folder
        # For the rehearsal card: shapes that the host can compute, and short budgets.
        self.small = small
        self.deadline = time.monotonic() + STAGE_SECONDS
        self.results: list[tuple[str, str]] = []

    def note(self, name: str, outcome: str) -> None:
        self.results.append((outcome, name))
        with (self.folder / "summary.txt").open("a") as summary:
            print(f"{outcome}: {name}", file=summary)
        if outcome != "passed":
            print(f"{outcome}: {name}", flush=True)

    def expect(self, name: str, holds: bool) -> None:
        self.note(name, "passed" if holds else "failed")

    def skip(self, name: str, reason: str) -> None:
        self.note(f"{name}, since {reason}", "skipped")

    def finding(self, question: str, answer: str) -> None:
        self.note(f"{question} {answer}", "found")

    def run(self, parts: Sequence["Part"]) -> None:
        """Each part gets its own seconds, and whatever the earlier ones have left over.

        Whatever goes wrong in one, the next has its turn.
        """
        outer = self.deadline
        for i, part in enumerate(parts):
            self.deadline = outer - sum(later.seconds for later in parts[i + 1 :])
            try:
                part.body(self)
            except Exception as error:
                self.write(f"{part.name}.traceback", traceback.format_exc())
                self.note(f"{part.name}: {error!r}", "failed")
        self.deadline = outer

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def budget(self, seconds: float) -> str:
        """For one tuning."""
        return "0.5" if self.small else str(seconds)

    def capture(self, name: str, *command: Word, seconds: float = STAGE_SECONDS) -> bool:
        """Runs a command with its output in NAME and NAME.err. Returns whether it succeeded."""
        seconds = min(seconds, self.seconds_left())
        with (self.folder / name).open("w") as out, (self.folder / f"{name}.err").open("w") as err:
            try:
                done = subprocess.run(command, stdout=out, stderr=err, timeout=max(seconds, 0.1))
            except subprocess.TimeoutExpired:
                print("out of time", file=err)
                return False
        return done.returncode == 0

    def step(self, name: str, *command: Word, seconds: float = STAGE_SECONDS) -> None:
        self.expect(name, self.capture(name, *command, seconds=seconds))

    def write(self, name: str, text: str) -> Path:
        (self.folder / name).write_text(text)
        return self.folder / name

    def text(self, name: str) -> str:
        return (self.folder / name).read_text(errors="replace")

    def objects(self, name: str) -> list[dict[str, Any]]:
        # A command that was stopped may have left half a line.
        return [json.loads(line) for line in self.text(name).split("\n")[:-1]]

    def answers(self, name: str) -> list[dict[str, Any]]:
        """The lines that are no errors."""
        return [line for line in self.objects(name) if "error" not in line]

    def gtest(self, program: str, test: str) -> None:
        name = f"test-{test.replace('/', '-')}.txt"
        passed = self.capture(name, BIN / program, f"--gtest_filter={test}", seconds=90)
        if passed and "[  SKIPPED ]" in self.text(name):
            self.note(name, "skipped")
        else:
            self.expect(name, passed)

    @contextmanager
    def daemon(self, name: str, *flags: Word) -> Iterator[list[Word]]:
        """Yields the start of an autotunectl command that reaches the daemon.

        Daemons of one name share a store.
        """
        words = ["--db", self.folder / f"{name}.db", *flags]
        with LocalDaemon(BIN / "autotuned", self.folder / f"{name}.log", words) as started:
            yield [BIN / "autotunectl", "--server", started.address, "--json"]


@dataclass(frozen=True)
class Part:
    name: str
    seconds: float
    body: Callable[[Stage], None]


def gtest_names(program: str) -> list[str]:
    listing = subprocess.check_output([BIN / program, "--gtest_list_tests"], text=True)
    names, suite = [], ""
    for line in listing.splitlines():
        if line.startswith(" "):
            names.append(suite + line.split()[0])
        else:
            suite = line.split()[0]
    return names
