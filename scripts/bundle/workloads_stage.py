"""The main job: ResNet-50 and Llama 3 are tuned, and found again after a restart."""

import statistics

import trials
from harness import Stage

FILES = ["workloads/resnet50_conv.csv", "workloads/llama3_8b_gemm.csv"]
RESTART_S = 15


def workloads(stage: Stage) -> None:
    path = trials.problems(
        stage, FILES, slice(None, None, 12 if stage.small else 1), "--dtype", "bf16"
    )
    with stage.daemon("gpu", "--device", "cuda:0") as ctl:
        # A tuning overruns its budget a little, and a matmul's is followed by PyTorch's trials.
        each_s = (stage.seconds_left() - RESTART_S) / len(path.read_text().splitlines()) / 1.3
        tune = ["tune", "--alone", "--budget", stage.budget(each_s)]
        stage.step("tuned.jsonl", *ctl, *tune, path, seconds=stage.seconds_left() - RESTART_S)
    with stage.daemon("gpu", "--device", "cuda:0") as ctl:
        stage.step("found.jsonl", *ctl, "lookup", path)
        stage.step("export.txt", *ctl, "export", stage.folder / "workloads.jsonl")
    tuned, found = (
        {answer["key"]: answer for answer in stage.answers(name) if "id" in answer}
        for name in ("tuned.jsonl", "found.jsonl")
    )
    stage.expect(
        f"{len(tuned)} answers are found again",
        bool(tuned) and all(found.get(key, {}).get("id") == tuned[key]["id"] for key in tuned),
    )
    for kind in ("conv", "matmul"):
        answers = [answer for key, answer in tuned.items() if key.startswith(kind)]
        gains = [a["default_time_us"] / a["time_us"] for a in answers if "default_time_us" in a]
        if not gains:
            continue
        measured, seconds = (
            sum(a["coverage"][x] for a in answers) for x in ("measured", "search_s")
        )
        stage.finding(
            f"What does a {kind} gain over its default?",
            f"{statistics.geometric_mean(gains):.3f} times over {len(gains)} problems, and at most "
            f"{max(gains):.3f}. The searches measured {measured / seconds:.0f} candidates a second.",
        )
