"""Times the commands and the Python client on many records: python3 bench/bulk.py FOLDER [COUNT...]

Each row gives the CPU seconds of the client and the daemon together, and those of its baseline in
the same run. The counts default to 100 and 100,000 made-up results, each of which is 3.1 KB as JSON.
It needs sqlite3, and a Python that has the autotuned package. bench/serving.py times single calls.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from serving import BIN, Daemon, daemon, filled

# Maps a row to its baseline, and to the most that it should take of that one's time.
TARGETS = {
    "export": ("sqlite3 prints the lines", 5),
    "import": ("sqlite3 loads the lines", 4),
    "--json problems": ("problems", 2),
    "pin": ("import", 2),
    "deny": ("import", 2),
    "prune --all": ("prune --all --dry-run", 3),
}
PYTHON_LOOKUP = """
import sys, autotuned
from autotuned.problems import convolution, matmul
def problem(i):
    batch, width = i // 2 % 1000 + 1, 8 * (i // 2000 + 1)
    if i % 2:
        return matmul(batch, width, 4096, dtype="bf16", trans_b=True)
    return convolution(batch, 64, width, (56, 56), 3, padding=1, dtype="f16")
problems = list(map(problem, range(int(sys.argv[2]))))
if sys.argv[1]:
    answers = autotuned.Client(sys.argv[1]).lookup(problems)
    assert all(answer.algo_id is not None for answer in answers)
"""


@dataclass
class Cost:
    client_s: float
    daemon_s: float
    peak_mb: float

    @property
    def total_s(self) -> float:
        return self.client_s + self.daemon_s


def cpu_s(served: Daemon | None) -> float:
    if served is None:
        return 0
    fields = Path(f"/proc/{served.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def cost(served: Daemon | None, *command: object) -> Cost:
    before = cpu_s(served)
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen([str(word) for word in command], stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {command}")
    return Cost(usage.ru_utime + usage.ru_stime, cpu_s(served) - before, usage.ru_maxrss / 1e3)


def write_problems(folder: Path, count: int) -> list[Path]:
    """Writes the problems of bench/made_up.cc as CSV."""
    sizes = [(i // 2 % 1000 + 1, 8 * (i // 2000 + 1)) for i in range(count)]
    convs, matmuls = folder / "convs.csv", folder / "matmuls.csv"
    convs.write_text(
        "n,k,c,h,w,r,s,pad,dtype\n"
        + "".join(f"{n},{k},64,56,56,3,3,1,f16\n" for n, k in sizes[::2])
    )
    matmuls.write_text(
        "m,n,k,trans_b,dtype\n" + "".join(f"{m},{n},4096,1,bf16\n" for m, n in sizes[1::2])
    )
    return [convs, matmuls]


def measure(store: Path, folder: Path, count: int) -> dict[str, Cost]:
    costs: dict[str, Cost] = {}
    files, lines = write_problems(folder, count), folder / "export.jsonl"

    def ctl(served: Daemon, name: str, *words: object) -> None:
        command = name.partition(",")[0].split()
        costs[name] = cost(
            served, BIN / "autotunectl", "--server", served.address, *command, *words
        )

    with daemon(Path(shutil.copy(store, folder / "full.db"))) as full:
        ctl(full, "export", lines)
        plain = ["sqlite3", folder / "plain.db"]
        load = [
            "CREATE TABLE lines (line)",
            ".mode ascii",
            ".separator \\037 \\n",
            f".import '{lines}' lines",
        ]
        costs["sqlite3 loads the lines"] = cost(None, *plain, *load)
        costs["sqlite3 prints the lines"] = cost(None, *plain, "SELECT line FROM lines")
        for name in (
            "problems",
            "--json problems",
            "lookup, first",
            "lookup, again",
            "--json lookup, again",
        ):
            ctl(full, name, *files)
        python = [sys.executable, "-c", PYTHON_LOOKUP]
        costs["Python makes the problems"] = cost(None, *python, "", count)
        costs["Python makes them and looks them up"] = cost(full, *python, full.address, count)
        ctl(full, "tune", *files)
        ctl(full, "lookup --build one", *files)
        for name in ("list", "list --sort time", "stats", "devices", "jobs", "report", "check"):
            ctl(full, name)
        ctl(full, "diff", "h100", "made-up")
        ctl(full, "backup", folder / "backup.db")
        ctl(full, "deny", *files, "--why", "a benchmark")
        ctl(full, "pin", *files, "--why", "a benchmark")
        ctl(full, "show matmul --m 1 --n 8 --k 4096 --trans-b --dtype bf16")
    with daemon(folder / "empty.db") as empty:
        ctl(empty, "import", lines)
        ctl(empty, "prune --all --dry-run")
        ctl(empty, "prune --all")
    return costs


def main(folder: Path, counts: list[int]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for count in counts:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            costs = measure(filled(folder, count), Path(scratch), count)
        print(f"{count} records")
        for name, each in costs.items():
            line = f"  {name[:36]:36} {each.client_s:6.2f} + {each.daemon_s:5.2f} s {each.peak_mb:5.0f} MB"
            if name in TARGETS:
                baseline, most = TARGETS[name]
                line += f"  {each.total_s / costs[baseline].total_s:.1f} times {baseline}; target {most}"
            print(line, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(word) for word in sys.argv[2:]] or [100, 100_000])
