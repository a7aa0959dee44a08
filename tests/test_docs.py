"""The manual's commands, run as they stand there, and its links."""

import os
import re
import shutil
import subprocess
from collections import Counter

import pytest
from clusters import sees_a_device
from conftest import BIN, ROOT, plain_build

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SESSION = re.compile(r"```console\n(.*?)```", re.DOTALL)
# What depends on the machine: its name, its kernels, how the timings fell, and the columns that fit.
KERNEL = r"\b(x64:|gemm:)*(jit|ref|repacked|brg)\b"
VARYING_LINE = re.compile(
    rf"^(\[\d|#|Time against|workspace| *\d+ (B|KiB) |(data |{KERNEL})| {{8}}).*", re.MULTILINE
)
VARYING = re.compile(
    r"CPU .*? threads|onednn [\d.]+|measured by .*? UTC|by \S+@.*? UTC|\d+ of \d+ candidates|Denied \S+"
    r"|[\d.]+ (us|ms|s|B|[KM]iB)\b|\d+\.\d+x?|\b\d+s\b|\b[0-9a-f]{8,16}\b|\d+-\d+-\d+ [\d:.]+"
    r"|\b(notes|workspace|TFLOP/s|meaning|description|age|uses)\b"
)


def steps(page):
    """Each command, with the output that the page shows for it."""
    text = "".join(SESSION.findall(page.read_text()))
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE)


def words(text):
    """Counts the words and the numbers that are the same on every machine."""
    rows = re.sub(rf"  {KERNEL}.*", "", text)
    return Counter(re.findall(r"\w+", VARYING.sub(" ", " ".join(rows.split()))))


@pytest.fixture
def run(start, request, pems, tmp_path):
    """Runs a command of the manual. A daemon gets a free port, which later commands use."""
    shutil.copytree(pems, tmp_path, dirs_exist_ok=True)
    (tmp_path / "workloads").symlink_to(ROOT / "workloads")
    env = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "COLUMNS": "100"}

    def run_command(command):
        if command.endswith(" &"):
            if "$DATABASE" in command:
                command = command.replace("$DATABASE", request.getfixturevalue("url"))
            listed = command.split()[1:-1]
            flags = dict(zip(listed[::2], listed[1::2], strict=True))
            flags.pop("--listen", None)
            db, device = flags.pop("--db", "autotuned.db"), flags.pop("--device", "cpu")
            others = (word for pair in flags.items() for word in pair)
            threads = {"OMP_NUM_THREADS": "2"}
            daemon = start(*others, db=db, device=device, cwd=tmp_path, env=threads)
            if device == "none":
                sees_a_device(daemon)
            env["AUTOTUNED_SERVER"] = daemon.address
            return ""
        return subprocess.check_output(
            ["bash", "-ec", command], cwd=tmp_path, env=env, stderr=subprocess.STDOUT, text=True
        )

    return run_command


@plain_build
@pytest.mark.parametrize("page", filter(steps, PAGES), ids=lambda page: page.name)
def test_the_commands_work_and_print_what_the_page_shows(page, run):
    for command, shown in steps(page):
        printed = run(command)
        assert bool(printed) == bool(shown), (command, printed)
        missing = words(VARYING_LINE.sub("", shown)) - words(printed)
        assert not missing, (command, printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = (page.parent / name if name else page).read_text()
        headings = re.findall(r"^#+ (.*)", target, re.MULTILINE)
        anchors = {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}
        assert anchor in anchors | {""}, name
