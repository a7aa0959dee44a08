"""How fast the daemon serves: python3 bench/serving.py store|cluster FOLDER

FOLDER keeps the stores of made-up answers between runs; a million take 2 GB. `store` needs
redis-server, and `cluster` needs PostgreSQL. Every ratio is of times from one run.
"""

# One client calls over loopback, and its time includes encoding and decoding. The cases of a ratio
# take turns of 50 ms. docs/performance.md has the main results, and these are the others.
#
# Writes slow a health check almost as much as a lookup: its 99th percentile goes from 133 us to 192
# us. It touches no store, so most of that cost is the host's syncing.
#
# The table's repeated keys come from a working set of 50,000. Drawn from the whole store, one takes
# 1.13 times a health check, and a batch 29 times one; the targets are 1.5 and 50. Redis holds values
# of 400 bytes.
#
# The daemon's cache holds all of the million keys once each has been asked. It takes at most 176
# MiB and an index. It compresses its answers, and made-up ones are more alike than real ones, so
# expect it to hold fewer real ones. A made-up answer takes 1.9 KB on disk; a real one keeps more
# candidates and failures. The daemon listens 0.04 s after it starts, having read 117 KiB from
# either store.
#
# In a cluster, a new daemon serves after 0.05 s. Its median lookup takes 71 us in the worst half
# second of catching up, and 62 us afterwards. Each idle daemon costs PostgreSQL 3.1 transactions a
# second, and 0.34% of a core.

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "scripts"))
from local_daemon import LocalDaemon  # noqa: E402
from local_postgres import LocalPostgres, free_port  # noqa: E402

BIN = Path(os.environ.get("AUTOTUNE_BUILD", ROOT / "build")) / "bin"


@contextmanager
def running(*command: object, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    process = subprocess.Popen([str(word) for word in command], text=True, **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


class Daemon(LocalDaemon):
    start_s: float

    def figure(self, file: str, name: str) -> int:
        text = Path(f"/proc/{self.process.pid}/{file}").read_text()
        return int(re.findall(rf"{name}:\s*(\d+)", text)[0])

    def stats(self) -> Any:
        output = subprocess.check_output(
            [BIN / "autotunectl", "--server", self.address, "--json", "stats"]
        )
        return json.loads(output)["daemons"][0]


@contextmanager
def daemon(store: Path, *flags: str, device: str = "none") -> Iterator[Daemon]:
    start, words = time.monotonic(), ["--db", store, "--device", device, *flags]
    with Daemon(BIN / "autotuned", store.with_suffix(".log"), words) as started:
        started.start_s = time.monotonic() - start
        yield started


def filled(folder: Path, count: int) -> Path:
    path = folder / f"{count}.db"
    if not path.exists():
        subprocess.run([BIN / "serving_bench", "fill", path, str(count)], check=True)
    return path


def timed(seconds: float, *cases: tuple[str, str, int, int]) -> list[dict[str, float]]:
    specs = [",".join(map(str, case)) for case in cases]
    output = subprocess.check_output([BIN / "serving_bench", "time", str(seconds), *specs])
    return [json.loads(line) for line in output.splitlines()]


def ratio(
    what: str, first: dict[str, float], second: dict[str, float], field: str = "median_us"
) -> None:
    print(
        f"{what}: {first[field]:.1f} us / {second[field]:.1f} us = {first[field] / second[field]:.3g}"
    )


def store(folder: Path, answers: int, seconds: float) -> None:
    few, working = answers // 100, answers // 20
    redis = f"127.0.0.1:{free_port()}"
    with ExitStack() as stack:
        big, small = (
            stack.enter_context(daemon(filled(folder, count))) for count in (answers, few)
        )
        for name, one in (("large", big), ("small", small)):
            print(
                f"start, {name} store: {1e3 * one.start_s:.0f} ms, {one.figure('io', 'rchar') >> 10} KiB read"
            )
        stack.enter_context(
            running(
                "redis-server",
                "--bind",
                "127.0.0.1",
                "--port",
                redis.split(":")[1],
                "--save",
                "",
                stdout=subprocess.DEVNULL,
            )
        )
        single = ("one", big.address, answers, working)
        health, lookup, batch, on_arena, mget, at_few = timed(
            3 * seconds,
            ("health", big.address, 1, 1),
            single,
            ("batch", big.address, answers, working),
            ("arena_batch", big.address, answers, working),
            ("redis", redis, answers, working),
            ("one", small.address, few, few),
        )
        ratio("lookup / health check", lookup, health)
        ratio("batch of 1,000 / lookup", batch, lookup)
        ratio("batch of 1,000 / Redis MGET", batch, mget)
        ratio("the same, decoded on an arena", on_arena, mget)
        ratio("large store / small store", lookup, at_few)
        # A full cache slows every allocation in its process, so it is timed apart from the batches.
        lookup, cached = timed(seconds, single, ("cached", big.address, answers, working))
        ratio("lookup / client's cache", lookup, cached)
        # A health check touches no store, so it shows what the writes cost any call on this host.
        control = ("health", big.address, 1, 1)
        idle, idle_health = timed(2 * seconds, single, control)
        before = int(big.stats()["answers"])
        with running(BIN / "serving_bench", "write", big.address, before):
            busy, busy_health = timed(2 * seconds, single, control)
        ratio(
            f"99th percentile, during {int(big.stats()['answers']) - before} writes / idle",
            busy,
            idle,
            "p99_us",
        )
        ratio("the same for a health check", busy_health, idle_health, "p99_us")
        # The targets are not about the disk, so the file is brought into the system's cache first.
        subprocess.run(["cat", filled(folder, answers)], stdout=subprocess.DEVNULL, check=True)
        for state, alone, many in (
            ("first asking", "unwarmed", "unwarmed_batch"),
            ("asked before", "unwarmed_again", "batch"),
        ):
            health, uniform, sweep = timed(
                3 * seconds if many == "batch" else seconds,
                ("health", big.address, 1, 1),
                (alone, big.address, answers, answers),
                (many, big.address, answers, answers),
            )
            ratio(f"uniform keys, {state}: lookup / health check", uniform, health)
            ratio(f"uniform keys, {state}: batch of 1,000 / lookup", sweep, uniform)
        print(f"peak memory: {big.figure('status', 'VmHWM') >> 10} MiB")


def time_import(folder: Path, source: Daemon) -> float:
    file = folder / "cluster-export.jsonl"
    subprocess.run([BIN / "autotunectl", "--server", source.address, "export", file], check=True)
    with daemon(folder / "cluster-import.db") as empty:
        start = time.monotonic()
        subprocess.run([BIN / "autotunectl", "--server", empty.address, "import", file], check=True)
        return time.monotonic() - start


def cluster(folder: Path, answers: int, seconds: float) -> None:
    count, working = answers // 10, answers // 20
    for old in folder.glob("cluster-*"):
        old.unlink()
    shutil.copy(filled(folder, count), folder / "cluster-first.db")
    with ExitStack() as stack:
        postgres = stack.enter_context(LocalPostgres())
        url = postgres.new_database()
        alone = stack.enter_context(daemon(filled(folder, count)))
        import_s = time_import(folder, alone)
        print(f"importing {count} answers alone: {import_s:.1f} s")
        start = time.monotonic()
        first = stack.enter_context(daemon(folder / "cluster-first.db", "--cluster", url))
        while int(first.stats()["provisional"]) > 0:
            time.sleep(0.2)
        took_s = time.monotonic() - start
        print(f"contributing them: {took_s:.1f} s = {took_s / import_s:.2f} imports")
        shared, single = timed(
            2 * seconds,
            ("one", first.address, count, working),
            ("one", alone.address, count, working),
        )
        ratio("hit in a cluster / hit alone", shared, single)

        start = time.monotonic()
        new = stack.enter_context(daemon(folder / "cluster-new.db", "--cluster", url))
        samples: list[dict[str, float]] = []
        while not samples or int(new.stats()["answers"]) < count:
            samples += timed(0.5, ("unwarmed", new.address, count, count))
        took_s = time.monotonic() - start
        print(f"catching up on them: {took_s:.1f} s = {took_s / import_s:.2f} imports")
        print(f"serving after {new.start_s:.2f} s")
        (after,) = timed(1, ("unwarmed", new.address, count, count))
        for field in ("median_us", "p99_us"):
            ratio(
                f"{field} of the worst half second meanwhile / afterwards",
                max(samples, key=lambda s: s[field]),
                after,
                field,
            )

        commits = "SELECT sum(xact_commit) FROM pg_stat_database"
        before, cpu_before = int(postgres.query(commits)), postgres.cpu_seconds()
        time.sleep(6 * seconds)
        each = 2 * 6 * seconds
        print(
            f"PostgreSQL for each idle daemon: {(int(postgres.query(commits)) - before) / each:.2f} transactions/s, {100 * (postgres.cpu_seconds() - cpu_before) / each:.3f}% of a core"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["store", "cluster"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--answers", type=int, default=1_000_000)
    parser.add_argument("--seconds", type=float, default=5)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    (store if arguments.what == "store" else cluster)(
        arguments.folder, arguments.answers, arguments.seconds
    )
