#!/usr/bin/env python3
"""Replays a folder of exhaustive sweeps through the shipped search and its rivals.

It prints one table. sweep_file.py gives the files' format. A rival that is not installed is left
out; `pip install kernel_tuner` adds them.
"""

# For docs/performance.md, FOLDER holds the timings of AutoTuningAssociation/benchmark_hub (MIT),
# and `--rivals --plot docs/sweeps.svg` draws the figure. They are not cuDNN's or cuBLASLt's
# kernels.
#
# Each cell first gives how many configurations are tried before one is within 1% of the best, at
# the median of 50 seeds. It then gives the regret after 5% of them, as a median and a 90th
# percentile. The last column is a geometric mean. The four rows after "random" are Kernel Tuner's
# strategies.
#
#   Order                       convolution_a100    convolution_a4000   dedispersion_a100
#   autotuned                   109; 0.0%, 0.0%     100; 0.0%, 14.7%    9; 0.1%, 0.1%
#   without its predictor       2248; 34.8%, 45.8%  863; 8.2%, 28.2%    34; 0.4%, 0.6%
#   random                      2200; 29.4%, 48.3%  1385; 14.3%, 28.6%  31; 0.8%, 1.0%
#   genetic_algorithm           169; 0.0%, 16.5%    222; 1.3%, 23.6%    29; 0.8%, 1.0%
#   pso                         504; 15.8%, 48.3%   232; 1.3%, 8.2%     24; 0.7%, 1.0%
#   simulated_annealing         231; 7.4%, 12.9%    125; 0.4%, 1.6%     36; 0.8%, 1.0%
#   gen_adaptive_tabu_greywolf  211; 0.0%, 16.5%    106; 0.4%, 0.4%     17; 0.8%, 1.0%
#   its answer, after the race  0.0%, 0.0%          1.3%, 23.6%         0.1%, 0.2%
#
#   Order                       gemm_rtx2080ti     gemm_rtx3090        Sooner than at random
#   autotuned                   64; 0.0%, 0.0%     67; 0.0%, 0.0%      21.5x
#   without its predictor       1814; 7.1%, 11.3%  10217; 7.5%, 14.6%  1.1x
#   random                      2389; 6.5%, 11.2%  8637; 7.9%, 13.1%   1.0x
#   genetic_algorithm           165; 0.7%, 0.9%    302; 0.0%, 0.0%     8.1x
#   pso                         178; 0.4%, 0.9%    212; 0.0%, 0.0%     7.1x
#   simulated_annealing         86; 0.4%, 0.4%     25; 0.0%, 0.0%      15.4x
#   gen_adaptive_tabu_greywolf  197; 0.7%, 0.9%    225; 0.0%, 0.0%     10.3x
#   its answer, after the race  1.4%, 1.4%         0.0%, 0.0%
#
# On convolution_a4000, about one seed in ten finds the winner late. The final answer misses the
# median on two kernels whose recorded samples rank the leaders differently from their recorded
# means. The predictor was chosen among about 17 variants on these same files. Where the knobs say
# nothing about the time, model_bench shows that it does no worse than a random order. Optuna and
# Kernel Tuner's Bayesian optimiser are left out, since they are too slow for 50 seeds.

import argparse
import contextlib
import json
import math
import shutil
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path

import sweep_rivals
from sweep_file import NEAR, Enough, Sweep, Trace, read_sweep

SHARE = 0.05
ORDERS = {"autotuned": "model", "autotuned, without its predictor": "engine"}


@dataclass(frozen=True)
class Run:
    # As in Trace.
    steps: list[tuple[int, float, float]]
    # The true time of what the search answers if its screen ends after SHARE of the configs.
    pick_us: float = math.inf

    def best_us(self, sweep: Sweep) -> float:
        """Of the first SHARE of the configs."""
        most = SHARE * len(sweep.times_us)
        return min((us for count, _, us in self.steps if count <= most), default=math.inf)


def searched(program: str, order: str, sweep: Sweep, seeds: int) -> list[Run]:
    text = subprocess.check_output([program, order, str(seeds)], input=sweep.text, text=True)
    lines = map(json.loads, text.splitlines())
    return [Run(line["steps"], line.get("pick_us", math.inf)) for line in lines]


def traced(tuner: sweep_rivals.Tuner, sweep: Sweep, seeds: int, share: float) -> list[Run]:
    runs = []
    for seed in range(seeds):
        trace = Trace(sweep, math.ceil(share * len(sweep.times_us)))
        with contextlib.suppress(Enough):
            tuner(trace, seed)
        runs.append(Run(trace.steps))
    return runs


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[math.ceil(share * len(values)) - 1]


def median_count(sweep: Sweep, runs: list[Run]) -> float:
    """Of the configs up to the first near the best. It is infinite if half the runs gave up."""
    near_us = NEAR * sweep.best_us
    firsts = [min((n for n, _, us in run.steps if us <= near_us), default=math.inf) for run in runs]
    return percentile(firsts, 0.5)


def regrets(sweep: Sweep, times_us: list[float]) -> str:
    return ", ".join(f"{percentile(times_us, q) / sweep.best_us - 1:.1%}" for q in (0.5, 0.9))


def print_table(sweeps: list[Sweep], results: dict[str, list[list[Run]]], share: float) -> None:
    print("| Order |", *(f"{sweep.name} |" for sweep in sweeps), "Sooner than at random |")
    print("|---" * (len(sweeps) + 2) + "|")
    at_random = list(map(median_count, sweeps, results["random"]))
    for order, by_sweep in results.items():
        cells, gains, gave_up = [], [], False
        for sweep, runs, random_count in zip(sweeps, by_sweep, at_random, strict=True):
            count, most = median_count(sweep, runs), math.ceil(share * len(sweep.times_us))
            shown = f"{count:.0f}" if math.isfinite(count) else f"over {most}"
            cells.append(f"{shown}; {regrets(sweep, [run.best_us(sweep) for run in runs])}")
            gains.append(random_count / (count if math.isfinite(count) else most))
            gave_up |= math.isinf(count)
        gain = f"{'under ' if gave_up else ''}{statistics.geometric_mean(gains):.1f}x"
        print(f"| {order} |", *(f"{cell} |" for cell in cells), f"{gain} |")
    picks = (
        f"{regrets(sweep, [run.pick_us for run in runs])} |"
        for sweep, runs in zip(sweeps, results["autotuned"], strict=True)
    )
    print("| autotuned's answer, after its race |", *picks, "|")
    print(
        "\nEach cell has the median count of configs up to the first within 1% of the best. Then "
        f"comes the regret of the best of the first {SHARE:.0%}, as a median and a 90th percentile."
    )


def draw(sweeps: list[Sweep], results: dict[str, list[list[Run]]], path: Path) -> None:
    # Only drawing needs Matplotlib, which a GPU host may lack.
    from matplotlib import pyplot, rcParams

    rcParams["svg.fonttype"] = "none"
    columns = min(len(sweeps), 3)
    rows = math.ceil((len(sweeps) + 1) / columns)
    figure, grid = pyplot.subplots(
        rows, columns, figsize=(4.2 * columns, 3.2 * rows), squeeze=False, layout="constrained"
    )
    panels = list(grid.flat)
    for i, (panel, sweep) in enumerate(zip(panels, sweeps, strict=False)):
        whole_s = sum(filter(math.isfinite, sweep.times_us.values())) / 1e6
        times_s = [whole_s * 0.1 * 10 ** (step / 12 - 2.5) for step in range(31)]
        for order, by_sweep in results.items():
            bests_us = [
                [min((us for _, s, us in run.steps if s <= t), default=math.inf) for t in times_s]
                for run in by_sweep[i]
            ]
            medians_us = [percentile(list(each), 0.5) for each in zip(*bests_us, strict=True)]
            percents = [100 * (us / sweep.best_us - 1) for us in medians_us]
            panel.plot(times_s, percents, label=order, lw=2.5 if order == "autotuned" else 1)
        panel.set(xscale="log", title=sweep.name, xlabel="device time, s", ylabel="median regret")
        panel.set_yscale("symlog", linthresh=1)
        panel.set_ylim(bottom=-0.05)
        panel.yaxis.set_major_formatter("{x:g}%")
        panel.xaxis.set_major_formatter("{x:g}")
    for panel in panels[len(sweeps) :]:
        panel.axis("off")
    panels[len(sweeps)].legend(*panels[0].get_legend_handles_labels(), loc="center")
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    built = Path(__file__).parent.parent / "build/bin/sweep_bench"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of *.csv or *.csv.xz")
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--plot", type=Path, help="draw regret against time")
    parser.add_argument(
        "--rivals",
        nargs="*",
        default=sweep_rivals.USUAL,
        help="strategies of Kernel Tuner",
    )
    parser.add_argument(
        "--patience", type=float, default=0.2, help="the share of the configs that a rival may try"
    )
    parser.add_argument("--program", default=shutil.which("sweep_bench") or str(built))
    arguments = parser.parse_args()
    paths = sorted([*arguments.folder.glob("*.csv"), *arguments.folder.glob("*.csv.xz")])
    if not paths:
        parser.error(f"{arguments.folder} has no *.csv or *.csv.xz")
    sweeps, seeds = list(map(read_sweep, paths)), arguments.seeds

    results = {
        name: [searched(arguments.program, order, sweep, seeds) for sweep in sweeps]
        for name, order in ORDERS.items()
    }
    # Everything is held against it, and its counts vary most.
    results["random"] = [traced(sweep_rivals.at_random(s), s, 10 * seeds, 1) for s in sweeps]
    for name, rival in sweep_rivals.rivals(arguments.rivals).items():
        results[name] = [traced(rival(s), s, seeds, arguments.patience) for s in sweeps]
    print_table(sweeps, results, arguments.patience)
    if arguments.plot:
        draw(sweeps, results, arguments.plot)


if __name__ == "__main__":
    main()
