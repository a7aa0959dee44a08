"""What the tests of JAX and PyTorch share."""

import os
import re
import subprocess
import sys
import sysconfig
import textwrap
from dataclasses import dataclass
from pathlib import Path

from conftest import BIN, ROOT, json_lines


def code_blocks(page, heading):
    """Those of one section of a page in docs/."""
    section = (ROOT / "docs" / page).read_text().partition(f"## {heading}\n")[2].split("\n## ")[0]
    return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)


def with_frameworks(card):
    """An environment whose python3 is this one, and takes the rehearsal card for a GPU."""
    wheels = Path(sysconfig.get_path("purelib")).glob("nvidia/*/lib")
    return {
        **os.environ,
        **card.env,
        "CUDA_VISIBLE_DEVICES": "0",
        "LD_LIBRARY_PATH": ":".join([*map(str, wheels), card.env["LD_LIBRARY_PATH"]]),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "tests/rehearsal/frameworks"),
        # Otherwise JAX may ask a cloud's metadata service whether this is a TPU host.
        "TPU_SKIP_MDS_QUERY": "1",
    }


@dataclass
class Ran:
    stdout: str
    # Our lines on standard error, without their prefix.
    notes: list
    # What reached the card: its lines of JSON.
    launches: list

    @property
    def algorithms(self):
        return [(launch["id"], dict(launch["knobs"])) for launch in self.launches]

    def with_(self, answer):
        """For each launch, whether it had that answer's algorithm."""
        return [is_of(launch, answer) for launch in self.launches]


def is_of(launch, answer):
    stored, knobs = answer["algorithm"], dict(launch["knobs"])
    return launch["id"] == int(stored["algo_id"]) and all(
        knobs.get(int(knob)) == int(value) for knob, value in stored["tuning_knobs"].items()
    )


class Gpu:
    def __init__(self, card, start, folder, prelude):
        self.prelude = prelude
        self.card, self.folder, self.env = card, folder, with_frameworks(card)
        # The host computes each result that is checked, a whole vocabulary's too.
        self.daemon = start("--hang-timeout", 300, device="cuda:0", env=self.env)
        self.env |= {"AUTOTUNED_SERVER": self.daemon.address, "PATH": f"{BIN}:{self.env['PATH']}"}

    def tune(self, words, *flags, budget=2):
        return self.daemon.ask_one("tune", "--budget", budget, *flags, *words.split())

    def start(self, *command, env=None, status=0):
        log = self.folder / "launches.jsonl"
        log.write_text("")
        done = subprocess.run(
            list(map(str, command)),
            env=self.env | {"CUDA_REHEARSAL_LAUNCHES": str(log)} | (env or {}),
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == status, done.stderr
        self.stderr = done.stderr
        lines = done.stderr.splitlines()
        notes = [
            line.removeprefix("autotuned: ") for line in lines if line.startswith("autotuned: ")
        ]
        return Ran(done.stdout, notes, json_lines(log.read_text()))

    def script(self, code):
        path = self.folder / "program.py"
        path.write_text(self.prelude + textwrap.dedent(code))
        return path

    def alone(self, code, **options):
        return self.start(sys.executable, self.script(code), **options)

    def run(self, code, *flags, **options):
        return self.start(
            "autotunectl", "run", *flags, "--", sys.executable, self.script(code), **options
        )
