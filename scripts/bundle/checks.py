"""The parts that look for wrong results."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from harness import BIN, HERE, Stage, gtest_names
from shapes import cut_down

FORMS = [HERE / "tests/data/conv_forms.csv", HERE / "tests/data/matmul_forms.csv"]
LAYER = "n,c,k,h,w,r,s,pad,dtype\n32,64,64,56,56,3,3,1,f16\n"
# Winograd and FFT engines appear only on a real GPU.
TRANSFORMS = "n,c,k,h,w,r,s,pad,layout\n8,64,64,28,28,3,3,1,nchw\n"
LONG_K = "m,n,k,dtype,output_dtype\n1,8,11528,f16,f32\n"
SMALL = "m,n,k\n8,64,32\n"
# The library may decline a candidate. Any other failure is a fault of the kernel, or of the check.
DECLINED = {"REFUSED", "OUT_OF_MEMORY", "TOO_SLOW"}


def check_all(stage: Stage, name: str, device: str, problem: str) -> None:
    path = stage.write(f"{name}.csv", cut_down(problem) if stage.small else problem)
    stage.step(name, BIN / "gpu_record", "check-all", device, "2" if stage.small else "18", path)
    kinds: Counter[str] = Counter()
    for entry in stage.objects(name):
        kind = entry.get("check_failure", {}).get("kind", "right")
        kinds[f"known bad, {kind}" if "known_bad" in entry["candidate"] else kind] += 1
    faults = {kind for kind in kinds if kind.isupper()} - DECLINED
    stage.expect(f"{name}: {dict(kinds)}", kinds["right"] > 0 and not faults)


def check_three(stage: Stage) -> None:
    """Checks the candidates of three problems, and not only those that lead."""
    check_all(stage, "check-all-layer", "cuda", LAYER)
    check_all(stage, "check-all-transforms", "cuda", TRANSFORMS)
    check_all(stage, "check-all-long-k", "cuda", LONG_K)


def host_tests(stage: Stage) -> None:
    stage.gtest("cublaslt_descriptors_test", "*")
    stage.gtest("cudnn_test", "*Graph*")


def host_daemons(stage: Stage) -> None:
    """The CPU worker, and cuDNN for a described H100."""
    with stage.daemon("cpu", "--device", "cpu") as ctl:
        stage.step("cpu.jsonl", *ctl, "tune", stage.write("small.csv", SMALL))
    with stage.daemon("h100", "--target", "h100") as ctl:
        stage.step("h100.jsonl", *ctl, "lookup", "--heuristic", stage.write("layer.csv", LAYER))
    check_all(stage, "check-all-cpu", "cpu", SMALL)


def gpu_tests(stage: Stage) -> None:
    if stage.small:
        stage.gtest("gpu_test", "*GpuForm*")
    tests = gtest_names("gpu_test")
    with ThreadPoolExecutor(8) as pool:
        forms = [] if stage.small else [test for test in tests if "GpuForm" in test]
        list(pool.map(partial(stage.gtest, "gpu_test"), forms))
    # These time kernels, or poison their process.
    for test in tests:
        if test.startswith("Gpu."):
            stage.gtest("gpu_test", test)


def forms(stage: Stage) -> None:
    """A short tuning of each type, layout and fusion."""
    with stage.daemon("forms", "--device", "cuda:0") as ctl:
        budget = "0.1" if stage.small else "0.5"
        stage.step("forms.jsonl", *ctl, "tune", "--alone", "--budget", budget, *FORMS)
