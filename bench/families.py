#!/usr/bin/env python3
"""Tunes a family together, then its members alone, each on a new daemon, and compares the two.

families.py --device cpu -- matmul --m 1..256 --n 512 --k 512 --trans-b
"""

# The figures of docs/performance.md are from the command above, and from this one on the rehearsal
# card, which tunes only every 32nd matmul alone. No pick may be slower than its default.
#
#   families.py --device cuda:0 --budget 15 --every 32 -- \
#       matmul --m 1..255 --n 64 --k 512 --trans-b --dtype bf16
#
#   Device          Searches  Together  Alone    Share   Mean regret  Slowest against default
#   CPU             3         112 s     322 s    1/2.9   0.00%        1.000
#   Rehearsal card  9         193 s     3,025 s  1/15.7  0.00%        0.957
#
# On the rehearsal card, most of a short race is the host computing the results that it checks.

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import serving


def ask(*words: object, given: str = "") -> list[Any]:
    command = [str(serving.BIN / "autotunectl"), "--json", *map(str, words)]
    return list(
        map(json.loads, subprocess.check_output(command, input=given, text=True).splitlines())
    )


@contextmanager
def daemon(device: str) -> Iterator[str]:
    with (
        tempfile.TemporaryDirectory() as folder,
        serving.daemon(Path(folder) / "store.db", "--ignore-load", device=device) as started,
    ):
        yield f"--server={started.address}"


def tune(device: str, problems: list[Any], *flags: object) -> tuple[float, list[Any], list[Any]]:
    """The seconds, the answers, and the stored results."""
    with daemon(device) as server:
        start = time.monotonic()
        answers = ask(server, "tune", *flags, "-", given="\n".join(map(json.dumps, problems)))
        seconds = time.monotonic() - start
        return seconds, answers, [line["result"] for line in ask(server, "export")]


def share_of_default(answer: Any, alone: Any, result: Any) -> float:
    """As the search of that member alone timed it, if it kept it. Otherwise as the family did."""
    for kept in result["kept"]:
        if kept["candidate"]["algorithm"] == answer["algorithm"]:
            return float(kept["time_us"] / alone["default_time_us"])
    return float(answer["time_us"] / answer["default_time_us"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--budget", default="60", help="for each search, on both sides")
    parser.add_argument("--every", type=int, default=1, help="tune only every so many alone")
    parser.add_argument("problems", nargs="+", help="as for `autotunectl problems`")
    arguments = parser.parse_args()
    members = ask("problems", *arguments.problems)
    budget = ["--budget", arguments.budget]
    together_s, answers, _ = tune(arguments.device, members, *budget, "--together", "--no-queue")
    sample = slice(arguments.every // 2, None, arguments.every)
    alone_s, alone, results = tune(arguments.device, members[sample], *budget)
    alone_s *= len(members) / len(alone)

    by_key = {result["problem"]["key"]: result for result in results}
    shares = [
        share_of_default(ours, theirs, by_key[ours["key"]])
        for ours, theirs in zip(answers[sample], alone, strict=True)
    ]
    regrets = [
        share * theirs["default_time_us"] / theirs["time_us"] - 1
        for share, theirs in zip(shares, alone, strict=True)
    ]
    searches = sum(not answer["coverage"].get("short_race") for answer in answers)
    print(f"{len(members)} members, of which {searches} are searched; {len(alone)} are tuned alone")
    print(f"together {together_s:.1f} s, alone {alone_s:.1f} s: 1/{alone_s / together_s:.1f}")
    print(f"regret: mean {statistics.mean(regrets):.2%}, worst {max(regrets):.2%}")
    print(f"against the default: mean {statistics.mean(shares):.3f}, worst {max(shares):.3f}")


if __name__ == "__main__":
    main()
