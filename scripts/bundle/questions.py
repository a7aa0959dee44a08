"""What only a GPU can tell of the libraries."""

import json
import time
from collections import Counter

from checks import LAYER
from harness import BIN, HERE, Stage, Word

MATMUL = "m,n,k,trans_b,dtype\n32,4096,4096,1,"
FP8_NN = ["matmul", "--m", "64", "--n", "64", "--k", "64", "--dtype", "f8e4m3"]


def doctor(stage: Stage) -> None:
    report = stage.folder / "doctor.json"
    # The rehearsal needs time for a compiled engine.
    budget = "3" if stage.small else "8"
    command: list[Word] = [BIN / "autotunectl", "--json", "doctor", "--budget", budget]
    stage.step("doctor.jsonl", *command, "--report", report)
    findings = stage.objects("doctor.jsonl")
    for finding in findings:
        stage.finding(
            f"The doctor on {finding['check']}:", f"{finding['verdict']}, {finding['detail']}."
        )
    tunings = json.loads(report.read_text())["tunings"]
    stage.write("device.json", tunings[0]["library_facts"])
    ids = json.loads(tunings[1]["library_facts"])
    strictest = max(caps.get("alignment_bytes", 0) for caps in ids)
    stage.finding("What alignment does cuBLASLt need at most?", f"{strictest} bytes.")
    vast = {
        caps["id"]: caps["custom_options"] for caps in ids if caps.get("custom_options", 0) > 100
    }
    stage.finding("Which of its ids have over 100 options?", f"{vast}.")


def cublaslt_space(stage: Stage) -> None:
    """Records each id's capabilities. card-TYPE.json gives them to the rehearsal card."""
    for dtype in ("s8", "f8e4m3", "f32", "bf16"):
        path = stage.write("matmul.csv", MATMUL + dtype)
        stage.step(f"space-{dtype}.jsonl", BIN / "gpu_record", "cublaslt-space", path)
        counts = stage.answers(f"space-{dtype}.jsonl")
        stage.write(f"card-{dtype}.json", json.dumps({"cublaslt_ids": counts}))
    kernels = {count["id"]: count["kernels"] for count in counts if count["kernels"]}
    partly = [count["id"] for count in counts if not count["whole"]]
    stage.expect("cuBLASLt has kernels", bool(kernels))
    stage.finding(
        "How large is cuBLASLt's space?",
        f"{sum(kernels.values())} bf16 kernels before split-K, by id {kernels}. "
        f"{sum(count['under_one_wave'] for count in counts)} leave part of the GPU idle. "
        f"The ids {partly} were counted only in part.",
    )


def cublaslt_lists(stage: Stage, ctl: list[Word]) -> None:
    """What the sweep and the keys take for granted about cuBLASLt's lists."""
    llama = HERE / "workloads/llama3_8b_gemm.csv"
    stage.step(
        "llama-lists.jsonl", *ctl, "candidates", "--effort", "quick", "--dtype", "bf16", llama
    )
    firsts = [c for c in stage.answers("llama-lists.jsonl") if c.get("heuristic_rank") == 0]
    reduced = sum(candidate["reduced_precision"] for candidate in firsts)
    stage.finding(
        "How often is the first pick of reduced precision?",
        f"In {reduced} of {len(firsts)} Llama shapes.",
    )

    seen: Counter[str] = Counter()
    for alignment in ("16", "256"):
        name = f"aligned-{alignment}.jsonl"
        shape = ["matmul", "--m", "32", "--n", "4096", "--k", "4096", "--dtype", "bf16"]
        stage.step(name, *ctl, "candidates", "--effort", "quick", *shape, "--alignment", alignment)
        seen.update(json.dumps(c["algorithm"], sort_keys=True) for c in stage.answers(name))
    once = sum(count == 1 for count in seen.values())
    stage.finding(
        "Do alignments of 16 and 256 bytes list the same?",
        f"{once} of {len(seen)} suggestions differ.",
    )

    start = time.monotonic()
    stage.capture("fp8-nn.jsonl", *ctl, "candidates", *FP8_NN)
    answer = f"{len(stage.answers('fp8-nn.jsonl'))} candidates in {time.monotonic() - start:.1f} s."
    stage.finding("What does an fp8 matmul that is not TN list?", answer)


def compare_listings(stage: Stage, live: list[Word]) -> None:
    command: list[Word] = [
        "candidates",
        "--budget",
        stage.budget(8),
        stage.write("layer.csv", LAYER),
    ]
    stage.step("live.jsonl", *live, *command)
    with stage.daemon("described", "--target", "h100") as ctl:
        stage.step("deviceless.jsonl", *ctl, *command)
    first, second = (
        {json.dumps(entry["algorithm"], sort_keys=True) for entry in stage.answers(name)}
        for name in ("live.jsonl", "deviceless.jsonl")
    )
    counts = f"{len(first - second)} only live, {len(second - first)} only deviceless"
    stage.expect(f"{len(first & second)} configs in both listings, {counts}", bool(first & second))


def listings(stage: Stage) -> None:
    with stage.daemon("listings", "--device", "cuda:0") as ctl:
        cublaslt_lists(stage, ctl)
        compare_listings(stage, ctl)
