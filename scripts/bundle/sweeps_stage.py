"""Records every timing of a convolution's sweep and of a matmul's, to rebuild the card from."""

import sys

from harness import BIN, HERE, Stage, Word

# The matmul's K is short, since each split count multiplies the size of the sweep.
PROBLEMS = {
    "conv": "conv --n 32 --c 64 --k 64 --h 56 --w 56 --r 3 --s 3 --pad 1 --dtype f16",
    "matmul": "matmul --m 128 --n 4096 --k 256 --trans-b --dtype bf16",
}
SMALL = {
    "conv": "conv --n 1 --c 16 --k 16 --h 8 --w 8 --r 3 --s 3 --pad 1 --dtype f16",
    "matmul": "matmul --m 16 --n 64 --k 64 --trans-b --dtype bf16",
}
BUDGETS_S = {"conv": 20, "matmul": 85}


def sweeps(stage: Stage) -> None:
    for name, problem in (SMALL if stage.small else PROBLEMS).items():
        # A replay reads every file in its folder.
        folder = stage.folder / f"{name}-sweep"
        folder.mkdir()
        with stage.daemon(folder.name, "--device", "cuda:0", "--record", folder) as ctl:
            budget = stage.budget(BUDGETS_S[name])
            stage.step(f"{name}.jsonl", *ctl, "tune", "--budget", budget, *problem.split())
        (recording,) = folder.glob("*.binpb")
        stage.step(f"{folder.name}/{name}.csv", BIN / "sweep_bench", "csv", recording)
        # The recording is ten times as large, and only 16 MiB may come back.
        recording.unlink()
        (folder / f"{name}.csv.err").unlink()
        coverage = stage.answers(f"{name}.jsonl")[0]["coverage"]
        stage.finding(
            f"Is the sweep of the {name} whole?",
            f"{'No' if coverage['cut_short'] else 'Yes'}: it measured {coverage['measured']} "
            f"candidates in {coverage['search_s']:.1f} s, and {coverage['failed']} failed.",
        )
    replay: list[Word] = [sys.executable, HERE / "bench/sweeps.py", stage.folder / "conv-sweep"]
    seeds = "2" if stage.small else "5"
    stage.step("orders.md", *replay, "--seeds", seeds, "--program", BIN / "sweep_bench")
    stage.finding("Which order finds the winner first?", "\n" + stage.text("orders.md"))
