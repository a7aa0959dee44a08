"""A PyTorch model's steps by default, with PyTorch's own tuners, and under `autotunectl run`."""

import importlib.util
import re
import sys
from typing import Any

from harness import HERE, Stage, Word

# What is left for the last run and the report once the tuning has ended.
_LAST_RUN_S = 35


def model(name: str, stage: Stage) -> None:
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        return stage.skip(name, "this host lacks PyTorch or Transformers")

    program: list[Word] = [sys.executable, HERE / "bench/torch_models.py", name]
    program += ["--small", "--steps", "1"] if stage.small else []
    exact = stage.folder.parent / f"{name}.pt"
    # The card has no profiler.
    timed = [*program, "--reference", exact, *([] if stage.small else ["--profile"])]
    recording = stage.folder / f"{name}-calls.jsonl"
    with stage.daemon("gpu", "--device", "cuda:0") as ctl:
        run: list[Word] = [*ctl, "run", "--no-queue"]
        stage.step(f"{name}-exact.json", *program, "--steps", "0", "--save-exact", exact)
        stage.step(f"{name}-default.json", *timed)
        stage.step(f"{name}-pytorch.json", *timed, "--tuners")
        record: list[Word] = ["--record", recording, "--", *program, "--steps", "0"]
        stage.step(f"{name}-recorded.json", *run, *record)

        left_s = stage.seconds_left() - _LAST_RUN_S
        each_s = min(30, max(left_s / len(stage.objects(recording.name)) / 1.3, 0.2))
        tune = ["tune", "--alone", "--budget", stage.budget(each_s), "model"]
        stage.step(f"{name}-tuned.jsonl", *ctl, *tune, recording, "--name", name, seconds=left_s)
        stage.step(f"{name}-ours.json", *run, "--", *timed)
        stage.step(f"{name}-report.jsonl", *ctl, "report", "--html", stage.folder / "report.html")
        on_card = "Rehearsal card" in stage.text(f"{name}-tuned.jsonl")

    last_line = stage.text(f"{name}-ours.json.err").splitlines()[-1]
    # If the program's key for its GPU differed from the daemon's, nothing would be answered.
    stage.expect(
        f"{name} gets answers: {last_line}", bool(re.search(r" [1-9]\d* answered", last_line))
    )
    default, pytorch, ours = (
        stage.objects(f"{name}-{way}.json")[0] for way in ("default", "pytorch", "ours")
    )
    _compare_times(name, stage, default, pytorch, ours)
    if on_card:
        return stage.skip(f"the results of {name}", "the rehearsal card does not run its kernels")
    compare_results(name, stage, default, ours)


def compare_results(name: str, stage: Stage, default: dict[str, Any], ours: dict[str, Any]) -> None:
    """Other kernels round differently, so each run is held to one in f32, and not to the other."""
    for what, error in ours["errors"].items():
        plain = default["errors"][what]
        stage.expect(
            f"the error in the {what} of {name} is {error:.2g}, and {plain:.2g} in a plain run",
            error <= max(2 * plain, 0.01),
        )


def _compare_times(
    name: str, stage: Stage, default: dict[str, Any], pytorch: dict[str, Any], ours: dict[str, Any]
) -> None:
    tuner = "cudnn.benchmark" if name == "resnet-50" else "TunableOp"
    for figure, what in (
        ("step_us", "a whole step"),
        ("kernels_us", "its convolutions and matmuls"),
    ):
        if ours.get(figure):
            stage.finding(
                f"What does {name} gain over the default in {what}?",
                f"{default[figure] / ours[figure]:.3f}x with ours, and "
                f"{default[figure] / pytorch[figure]:.3f}x with {tuner}. "
                f"The default takes {default[figure]:.0f} us, on PyTorch {ours['torch']}.",
            )
    stage.finding(
        f"How long is the first step of {name}?",
        f"{ours['first_step_s']:.2f} s with ours, and {pytorch['first_step_s']:.2f} s with {tuner}.",
    )
