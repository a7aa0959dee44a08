"""Tunes by every rule on the GPU, and says what each is worth."""

import importlib.util
import statistics
import subprocess
import sys
from pathlib import Path

from harness import BIN, HERE, Stage, Word
from shapes import cut_down

# Two picks are equal if their times, taken side by side, differ by less.
EQUAL = 0.02
# What is left for PyTorch's peer and for the conclusions.
PEER_S = 30


def problems(stage: Stage, files: list[str], part: slice, *flags: Word) -> Path:
    """Writes down a part of the problems in some of the bundle's CSV files."""
    texts = [(HERE / name).read_text() for name in files]
    paths = [
        stage.write(Path(name).name, cut_down(text) if stage.small else text)
        for name, text in zip(files, texts, strict=True)
    ]
    command = [BIN / "autotunectl", "--json", "problems", *paths, *flags]
    lines = subprocess.check_output(command, text=True).splitlines(keepends=True)
    return stage.write("problems.jsonl", "".join(lines[part]))


def against_peers(stage: Stage) -> None:
    """A decoding step's matmul and a 3x3 layer, by each rule and twice by ours."""
    path = problems(stage, ["bench/gpu_matmuls.csv", "bench/gpu_convs.csv"], slice(1, 8, 4))
    rules: list[Word] = [BIN / "live_bench", "--budget", stage.budget(8), "--twice", "cuda", "0"]
    stage.step("trials.jsonl", *rules, path, seconds=stage.seconds_left() - PEER_S)
    run_pytorch(stage, path)
    conclude(stage)


def run_pytorch(stage: Stage, path: Path) -> None:
    if importlib.util.find_spec("torch") is None:
        stage.skip("PyTorch", f"{sys.executable} does not have it")
        return
    suite = stage.objects("trials.jsonl")[0]["suite"]
    stage.step("torch.jsonl", sys.executable, HERE / "bench/torch_peer.py", suite, path)


def conclude(stage: Stage) -> None:
    """From the trials that ended."""
    names = [name for name in ("trials.jsonl", "torch.jsonl") if (stage.folder / name).exists()]
    trials = [trial for name in names for trial in stage.objects(name)]
    ours = {trial["problem"]: trial for trial in trials if trial["rule"] == "autotuned"}
    for rule in dict.fromkeys(trial["rule"] for trial in trials if trial["rule"] != "autotuned"):
        ratios = [
            trial["time_us"] / ours[trial["problem"]]["time_us"]
            for trial in trials
            if trial["rule"] == rule and trial["problem"] in ours
        ]
        if not ratios:
            continue
        spread = f"from {min(ratios):.3f} to {max(ratios):.3f}"
        if rule == "autotuned again":
            equal = sum(abs(ratio - 1) < EQUAL for ratio in ratios)
            answer = f"In {equal} of {len(ratios)} problems; the ratio of their times is {spread}."
            stage.finding("Does a second tuning pick an equal?", answer)
        else:
            mean = statistics.geometric_mean(ratios)
            answer = f"{mean:.3f} times over {len(ratios)} problems, {spread}."
            stage.finding(f'What is the gain over "{rule}"?', answer)
    each = [
        f"{name} {trial['search_s']:.1f} s for {trial['measured']} of {trial['found']}"
        for name, trial in ours.items()
    ]
    stage.expect(f"{len(each)} problems were tuned", bool(each))
    stage.finding("How long does a tuning take?", "; ".join(each) + ".")
    files = [stage.folder / name for name in names]
    stage.step("report.md", sys.executable, HERE / "bench/report.py", *files)
