"""The stages of the GPU bundle. Each takes under 8 minutes, and writes OUTDIR/STAGE.tar.gz."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness import BIN, HERE, Stage, Word, gtest_names
from xla_stage import xla

FORMS = [HERE / "tests/data/conv_forms.csv", HERE / "tests/data/matmul_forms.csv"]
LAYER = "n,c,k,h,w,r,s,pad,dtype\n32,64,64,56,56,3,3,1,f16\n"
# Winograd and FFT engines appear only on a real GPU.
TRANSFORMS = "n,c,k,h,w,r,s,pad,layout\n8,64,64,28,28,3,3,1,nchw\n"
LONG_K = "m,n,k,dtype,output_dtype\n1,8,11528,f16,f32\n"
SMALL = "m,n,k\n8,64,32\n"


def write(stage: Stage, name: str, text: str) -> Path:
    (stage.folder / name).write_text(text)
    return stage.folder / name


def check_all(stage: Stage, name: str, device: str, problem: str) -> None:
    path = write(stage, f"{name}.csv", problem)
    stage.capture(name, BIN / "gpu_record", "check-all", device, path, seconds=45)
    kinds = Counter(e.get("check_failure", {}).get("kind", "right") for e in stage.objects(name))
    stage.expect(f"{name}: {dict(kinds)}", kinds["right"] > 0)


def host(stage: Stage) -> None:
    """The parts that need no GPU: the CPU worker, and cuDNN for a described H100."""
    stage.gtest("cublaslt_descriptors_test", "*")
    stage.gtest("cudnn_test", "*Graph*")
    with stage.daemon("cpu", "--device", "cpu") as ctl:
        stage.step("cpu.jsonl", *ctl, "tune", write(stage, "small.csv", SMALL))
    with stage.daemon("h100", "--target", "h100") as ctl:
        layer = write(stage, "layer.csv", LAYER)
        stage.step("h100.jsonl", *ctl, "lookup", "--heuristic", layer)
    check_all(stage, "check-all-cpu", "cpu", SMALL)


def compare_listings(stage: Stage, live: list[Word]) -> None:
    layer = write(stage, "layer.csv", LAYER)
    stage.step("live.jsonl", *live, "candidates", "--budget", "15", layer)
    with stage.daemon("described", "--target", stage.folder / "device.json") as ctl:
        stage.step("deviceless.jsonl", *ctl, "candidates", "--budget", "15", layer)
    first, second = (
        {json.dumps(entry["algorithm"], sort_keys=True) for entry in stage.objects(name)}
        for name in ("live.jsonl", "deviceless.jsonl")
    )
    counts = f"{len(first - second)} only live, {len(second - first)} only deviceless"
    stage.expect(f"{len(first & second)} configs in both listings, {counts}", bool(first & second))


def gpu(stage: Stage) -> None:
    """The GPU tests, a tuning of each form, and recordings of what the libraries do."""
    tests = gtest_names("gpu_test")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(partial(stage.gtest, "gpu_test"), [t for t in tests if "GpuForm" in t]))
    for test in tests:
        if test.startswith("Gpu."):
            stage.gtest("gpu_test", test)
    stage.step("device.json", BIN / "gpu_record", "device-json")
    matmuls = HERE / "bench/gpu_matmuls.csv"
    stage.step("cublaslt-capabilities.jsonl", BIN / "gpu_record", "cublaslt", matmuls)
    with stage.daemon("gpu", "--device", "cuda:0", "--record", stage.folder) as ctl:
        stage.step("forms.jsonl", *ctl, "tune", "--budget", "1", *FORMS, seconds=200)
        stage.step("cublaslt-candidates.jsonl", *ctl, "candidates", "--budget", "3", matmuls)
        stage.step("layer.jsonl", *ctl, "tune", "--budget", "20", write(stage, "layer.csv", LAYER))
        compare_listings(stage, ctl)
    check_all(stage, "check-all-layer", "cuda", LAYER)
    check_all(stage, "check-all-transforms", "cuda", TRANSFORMS)
    check_all(stage, "check-all-long-k", "cuda", LONG_K)


def bench(words: list[Word], part: slice, with_peers: bool, stage: Stage) -> None:
    listed = subprocess.check_output([BIN / "autotunectl", "--json", "problems", *words], text=True)
    problems = write(stage, "problems.jsonl", "".join(listed.splitlines(keepends=True)[part]))
    tunable_op_s = "30" if with_peers else "0"
    stage.step("trials.jsonl", BIN / "live_bench", "cuda", tunable_op_s, problems, seconds=410)
    files = [stage.folder / "trials.jsonl"]
    if with_peers and (trials := stage.objects("trials.jsonl")):
        peer = HERE / "bench/torch_peer.py"
        stage.step("torch.jsonl", sys.executable, peer, trials[0]["suite"], problems)
        files.append(stage.folder / "torch.jsonl")
    subprocess.run([sys.executable, HERE / "bench/report.py", *files])


def all_stages() -> dict[str, Callable[[Stage], None]]:
    stages: dict[str, Callable[[Stage], None]] = {"gpu": gpu, "host": host, "xla": xla}
    twelve: list[Word] = [HERE / "bench/gpu_convs.csv", HERE / "bench/gpu_matmuls.csv"]
    for i in range(3):
        stages[f"peers-{i + 1}"] = partial(bench, twelve, slice(4 * i, 4 * i + 4), True)
    resnet = HERE / "workloads/resnet50_conv.csv"
    for direction in ("fwd", "dgrad", "wgrad"):
        words: list[Word] = [resnet, "--dtype", "f16", "--direction", direction]
        stages[f"resnet-{direction}"] = partial(bench, words, slice(None), False)
    llama: list[Word] = [HERE / "workloads/llama3_8b_gemm.csv", "--dtype", "bf16"]
    for i in range(5):
        stages[f"llama-{i + 1}"] = partial(bench, llama, slice(i, None, 5), False)
    return stages


def run(name: str, stage: Stage) -> str:
    """Returns the verdict."""
    try:
        if name != "host":
            with stage.daemon("probe", "--device", "cuda:0"):
                pass
    except RuntimeError as error:
        return f"SKIPPED {name}, since no GPU works: {str(error).splitlines()[-1]}"
    try:
        all_stages()[name](stage)
    except (RuntimeError, OSError, subprocess.CalledProcessError) as error:
        stage.note(str(error), "failed")
    counts = Counter(outcome for outcome, _ in stage.results)
    totals = ", ".join(f"{counts[word]} {word}" for word in ("passed", "failed", "skipped"))
    return f"{'FAILED' if counts['failed'] else 'PASSED'} {name}: {totals}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="run.sh", description=__doc__)
    parser.add_argument("outdir", type=Path)
    parser.add_argument("stage", nargs="?", default="gpu", choices=list(all_stages()))
    arguments = parser.parse_args()
    name: str = arguments.stage
    with tempfile.TemporaryDirectory() as scratch:
        stage = Stage(Path(scratch) / name)
        stage.folder.mkdir()
        verdict = run(name, stage)
        lines = [f"{outcome}: {step}" for outcome, step in stage.results]
        write(stage, "summary.txt", "\n".join([*lines, verdict, ""]))
        shutil.make_archive(str(arguments.outdir.resolve() / name), "gztar", scratch, name)
    print(verdict)
    return int(verdict.startswith("FAILED"))


if __name__ == "__main__":
    sys.exit(main())
