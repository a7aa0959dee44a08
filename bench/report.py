#!/usr/bin/env python3
"""Summarises the benchmarks' trials as Markdown, and can draw regret against search time."""

# rules.h describes the rules. "Slowest against default" is the worst ratio of a pick's time to the
# default's, and a speed-up is a geometric mean. These commands give the figures of
# docs/performance.md. Drawing needs Matplotlib.
#
#   build/bin/replay_bench 200 > replay.jsonl
#   build/bin/autotunectl --json problems --conv-batch 1 \
#       workloads/{resnet50_conv,small_transformer_gemm}.csv > problems.jsonl
#   build/bin/live_bench --twice cpu 60 problems.jsonl > live.jsonl
#   python3 bench/report.py replay.jsonl live.jsonl --plot docs/regret.svg
#
# simulation.h describes the simulation. Its runs have 3% noise and 2% slow drift, and 2% of them
# are up to three times too long. The library's other suggestions are about as fast as the default,
# so timing them gains little there. Each row below changes one thing, and gives the median and the
# 95th percentile of the regret, and the search's share of TunableOp's time. The last row has 0.5%
# noise, and a clock that sags by 20% after the suggestions.
#
#   Differs by                 autotuned     TunableOp      one run        Share
#   One winner, 5% clear       0.00%, 0.00%  0.00%, 6.40%   7.79%, 51.94%  1/46
#   1,500 within 5%            0.09%, 0.37%  0.17%, 0.58%   9.01%, 44.82%  1/37
#   A heavy tail               0.00%, 0.34%  0.69%, 2.76%   8.62%, 45.57%  1/11
#   100 candidates             0.00%, 0.00%  0.00%, 2.22%   6.67%, 40.42%  1/12
#   8% noise, 10% interrupted  0.28%, 2.34%  0.80%, 3.28%   9.21%, 58.54%  1/43
#   0.5% noise                 0.00%, 0.03%  0.07%, 0.27%   6.44%, 53.78%  1/51
#   Slow first runs            0.10%, 0.43%  0.30%, 1.10%   7.26%, 55.08%  1/19
#   A sagging clock            0.00%, 0.07%  5.20%, 12.99%  6.44%, 53.78%  1/48
#
# On the CPU the cache is cold, and each rule gets new workers. Afterwards all the picks and their
# runners-up are checked and timed again, interleaved, 30 to 300 times each. The fastest of those
# counts as the true best. The rule "best suggestion" had a mean regret of 6.64%, in 0.14 s. The
# search takes longer than TunableOp's rule there, because a problem has only about eight
# candidates, and the search also checks them. Two tunings picked the same for 29 of the 30
# problems.
#
# A hypervisor may move a virtual machine's two cores into one core complex or into two. For a 1x1
# convolution of two rows with 4 MB of weights, the gain is about 1.75 in one placement and 2.8 in
# the other. With one thread it stays between 1.37 and 1.59. A daemon marks a result as noisy when
# it sees the gain move, but two daemons do not compare theirs.

import argparse
import json
import statistics
import textwrap
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Trial:
    suite: str
    problem: str
    rule: str
    time_us: float
    search_s: float
    # PyTorch's trials have none of these.
    best_us: float = 0
    found: int = 0
    measured: int = 0


# Rule, then problem.
Suite = dict[str, dict[str, Trial]]


def read_suites(paths: list[Path]) -> dict[str, Suite]:
    suites: dict[str, Suite] = defaultdict(lambda: defaultdict(dict))
    for path in paths:
        for line in path.read_text(encoding="utf-8").splitlines():
            trial = Trial(**json.loads(line))
            suites[trial.suite][trial.rule][trial.problem] = trial
    return suites


def against_default(suite: Suite, rule: str) -> list[tuple[Trial, Trial]]:
    defaults = suite.get("default", {})
    return [(trial, defaults[name]) for name, trial in suite[rule].items() if name in defaults]


def regrets_percent(suite: Suite, rule: str) -> list[float]:
    pairs = against_default(suite, rule)
    return sorted(100 * (trial.time_us / default.best_us - 1) for trial, default in pairs)


def percentile(ordered: list[float], share: float) -> float:
    return ordered[round(share * (len(ordered) - 1))]


def median_search_s(suite: Suite, rule: str) -> float:
    return statistics.median(trial.search_s for trial in suite[rule].values())


def print_table(name: str, suite: Suite) -> None:
    print(f"\n### {name} ({len(suite.get('default', {}))} problems)\n")
    print(
        "| Rule | Median regret | Mean | 95th percentile | Speed-up over default "
        "| Slowest against default | Median search | Measured of found |"
    )
    print("|---" * 8 + "|")
    for rule, trials in suite.items():
        regrets = regrets_percent(suite, rule)
        if not regrets:
            continue
        ratios = [t.time_us / default.time_us for t, default in against_default(suite, rule)]
        found = sum(trial.found for trial in trials.values())
        measured = sum(trial.measured for trial in trials.values())
        print(
            f"| {rule} | {statistics.median(regrets):.2f}% | {statistics.mean(regrets):.2f}% "
            f"| {percentile(regrets, 0.95):.2f}% | {1 / statistics.geometric_mean(ratios):.3f} "
            f"| {max(ratios):.3f} | {median_search_s(suite, rule):.3g} s | {measured}/{found} |"
        )


def draw(suites: dict[str, Suite], path: Path) -> None:
    # Only drawing needs Matplotlib, which a GPU host may lack.
    from matplotlib import pyplot, rcParams

    rcParams["svg.fonttype"] = "none"
    figure, panels = pyplot.subplots(
        1, len(suites), figsize=(4.6 * len(suites), 4.2), squeeze=False, layout="constrained"
    )
    for panel, (name, suite) in zip(panels[0], suites.items(), strict=True):
        for rule in suite:
            regrets = regrets_percent(suite, rule)
            median = statistics.median(regrets)
            if rule == "default":
                panel.axhline(statistics.mean(regrets), color="grey", ls=":", label="default, mean")
                continue
            spread = [[median - percentile(regrets, 0.05)], [percentile(regrets, 0.95) - median]]
            panel.errorbar(
                median_search_s(suite, rule), median, spread, fmt="o", capsize=4, label=rule
            )
        panel.set_xscale("log")
        panel.set_yscale("symlog", linthresh=0.1)
        panel.set_ylim(-0.01, 2 * panel.get_ylim()[1])
        panel.yaxis.set_major_formatter("{x:g}%")
        panel.set(xlabel="median search time, s", ylabel="regret: median, 5th to 95th percentile")
        panel.set_title(textwrap.fill(name, 45), fontsize=10)
    figure.legend(*panels[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="+", type=Path, help="JSON lines from the benchmarks")
    parser.add_argument("--plot", type=Path, help="draw the reference simulation and each device")
    arguments = parser.parse_args()
    suites = read_suites(arguments.trials)
    for name, suite in suites.items():
        print_table(name, suite)
    if arguments.plot:
        drawn = [s for s in suites if s.endswith("reference") or not s.startswith("simulation")]
        draw({name: suites[name] for name in drawn}, arguments.plot)


if __name__ == "__main__":
    main()
