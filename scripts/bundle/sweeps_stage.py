"""The stages that judge the search on this GPU's own timings."""

import sys

import trials
from harness import BIN, HERE, Stage, Word


def order(stage: Stage) -> None:
    """Sweeps a convolution and a matmul, and replays the sweeps in each order."""
    flags: list[Word] = ["--device", "cuda:0", "--record", stage.folder]
    # The replay reads every CSV file in its folder, and the problems are such files too.
    sweeps = stage.folder / "sweeps"
    sweeps.mkdir()
    with stage.part("sweeps", 300), stage.daemon("gpu", *flags) as ctl:
        files = ["bench/gpu_convs.csv", "bench/gpu_matmuls.csv"]
        path = trials.problems(stage, files, slice(0, None, 8))
        stage.step("tuned.jsonl", *ctl, "tune", "--budget", stage.budget(120), path)
        for recording, answer in zip(
            sorted(stage.folder.glob("*.binpb")), stage.answers("tuned.jsonl"), strict=True
        ):
            stage.step(f"sweeps/{answer['name']}.csv", BIN / "sweep_bench", "csv", recording)
            if answer["coverage"]["cut_short"]:
                stage.finding(f"Is the sweep of {answer['name']} whole?", "No: it favours us.")
    with stage.part("replays", 150):
        seeds = "2" if stage.small else "20"
        replay: list[Word] = [sys.executable, HERE / "bench/sweeps.py", sweeps]
        stage.step("orders.md", *replay, "--seeds", seeds, "--program", BIN / "sweep_bench")
        stage.finding("Which order finds the winner first?", "\n" + stage.text("orders.md"))


def family(stage: Stage) -> None:
    """A layer of Llama 3 at 255 counts of tokens, against a sample of them tuned alone."""
    last, width, every = (8, 64, 4) if stage.small else (255, 4096, 32)
    layer = f"matmul --m 1..{last} --n {width} --k {width} --trans-b --dtype bf16"
    flags = f"--device cuda:0 --budget {stage.budget(15)} --every {every}"
    with stage.part("family", 440):
        program: list[Word] = [sys.executable, HERE / "bench/families.py", "--programs", BIN]
        stage.step("family.txt", *program, *flags.split(), "--", *layer.split())
        stage.finding("What does a family save?", "\n" + stage.text("family.txt"))
