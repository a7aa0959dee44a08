"""The GPU bundle, unpacked far from the checkout."""

import json
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, needs_cuda, plain_build

pytestmark = [
    needs_cuda,
    plain_build,
]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    archive = folder / "bundle.tar.gz"
    subprocess.run([ROOT / "scripts/gpu-bundle.sh", "--from", BUILD, archive], check=True)
    assert archive.stat().st_size < 40e6
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    return folder / "autotuned-bundle"


NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def run_stage(bundle, out, *words, env):
    """Returns its verdict, and the files that it kept."""
    command = [bundle / "run.sh", out, *words]
    done = subprocess.run(command, cwd="/", text=True, env=os.environ | env, stdout=subprocess.PIPE)
    print(done.stdout)
    verdict = done.stdout.splitlines()[-1].split()[0]
    assert done.returncode == (verdict == "FAILED")
    return verdict, kept_in(out)


def kept_in(out):
    (archive,) = out.glob("*.tar.gz")
    with tarfile.open(archive) as packed:
        files = {Path(m.name).name: packed.extractfile(m).read() for m in packed if m.isfile()}
    assert not [name for name, content in files.items() if b"card refuses" in content]
    return {name: content.decode(errors="replace") for name, content in files.items()}


def test_it_brings_its_own_libraries(bundle):
    linked = subprocess.check_output(["ldd", bundle / "bin/autotuned"], text=True).splitlines()
    ours = [line for line in linked if any(x in line for x in ("grpc", "absl", "proto", "sqlite"))]
    assert ours
    assert all(str(bundle) in line for line in ours)
    assert list(bundle.glob("lib/libcudart.so.*"))


def test_its_cpu_and_deviceless_parts_pass(bundle, tmp_path):
    assert run_stage(bundle, tmp_path, "host", env=NO_GPU)[0] == "PASSED"


def test_without_a_gpu_the_first_stage_is_skipped_and_not_passed(bundle, tmp_path):
    assert run_stage(bundle, tmp_path, env=NO_GPU)[0] == "SKIPPED"


def test_the_stages_fit_into_25_minutes_in_calls_of_under_10(bundle):
    code = "import stages; print(*(sum(p.seconds for p in s) for s in stages.STAGES.values()))"
    sums = subprocess.check_output([sys.executable, "-B", "-c", code], cwd=bundle, text=True)
    *on_gpu, _host = map(float, sums.split())
    assert len(on_gpu) == 3
    assert max(on_gpu) <= 490


# tests/jax and tests/torch rehearse the parts that need those frameworks.
@pytest.mark.parametrize(
    ("stage", "findings"),
    [
        (
            "gpu",
            [
                "this is a rehearsal",
                r"doctor on matmul: \w+, \d+ of",
                "passed: 5 answers are found again",
                r"What does a conv gain over its default\? \d",
                r"How large is cuBLASLt's space\? \d{5} bf16 kernels",
                "skipped: resnet-50",
                "passed: the C.. program's results are equal",
            ],
        ),
        (
            "peers",
            [
                r'gain over "default"\? \d',
                r'gain over "best suggestion"\? \d',
                r"second tuning pick an equal\? In \d of 2",
                r"How long does a tuning take\? llama",
            ],
        ),
        (
            "checks",
            [r"sweep of the matmul whole\? No: it measured \d", r"precision\? In \d+ of 35"],
        ),
    ],
)
def test_each_stage_answers_its_questions_on_the_card(bundle, card, tmp_path, stage, findings):
    verdict, files = run_stage(bundle, tmp_path, stage, "--small", env=card.env)
    assert verdict == "PASSED"
    for finding in findings:
        assert re.search(finding, files["summary.txt"])


def test_a_stage_in_which_nothing_passed_is_skipped(bundle, card, tmp_path):
    assert run_stage(bundle, tmp_path, "--only", "resnet-50", env=card.env)[0] == "SKIPPED"


def test_the_recorded_capabilities_rebuild_the_card(bundle, card, tmp_path):
    def recorded(name):
        _, files = run_stage(bundle, tmp_path / name, "--only", "capabilities", env=card.env)
        return json.loads(files["card-s8.json"])

    first = recorded("first")
    (id_39,) = [id_ for id_ in first["cublaslt_ids"] if id_["id"] == 39]
    assert id_39["negative_splits"] == [-1]
    first["cublaslt_ids"].remove(id_39)
    first["cublaslt_ids"].append(id_39 | {"id": 70})
    # The other types need some id to run at all.
    card.set(cublaslt_ids=[*first["cublaslt_ids"], {"id": 1, "inputs": [0, 14, 28]}])
    assert recorded("second") == first


def run_part(bundle, tmp_path, env, code):
    """Runs some of a stage's code, and returns its summary."""
    start = (
        f"import checks, harness, pathlib; stage = harness.Stage(pathlib.Path('{tmp_path}'), True)"
    )
    subprocess.run(
        [sys.executable, "-c", f"{start}\n{code}"], cwd=bundle, env=os.environ | env, check=True
    )
    return (tmp_path / "summary.txt").read_text()


def test_one_wrong_kernel_among_right_ones_fails_the_check_of_all(bundle, card, tmp_path):
    card.set(plants=[{"library": "cublaslt", "id": 66, "mischief": "wrong"}])
    problem = "m,n,k,dtype\n16,64,64,f16\n"
    summary = run_part(
        bundle, tmp_path, card.env, f"checks.check_all(stage, 'all', 'cuda', {problem!r})"
    )
    assert re.search(r"failed: all: .*'right'", summary)
    assert "WRONG_RESULT" in summary


def test_a_part_that_breaks_or_runs_out_of_time_leaves_the_next_its_turn(bundle, tmp_path):
    code = """
def slow(stage):
    stage.step("slow.txt", "sh", "-c", "echo begun; exec sleep 100")

stage.run([
    harness.Part("broken", 1, lambda stage: {}["algorithm"]),
    harness.Part("slow", 1, slow),
    harness.Part("next", 488, lambda stage: stage.step("next.txt", "true")),
])
"""
    assert run_part(bundle, tmp_path, {}, code).splitlines() == [
        "failed: broken: KeyError('algorithm')",
        "failed: slow.txt",
        "passed: next.txt",
    ]
    assert (tmp_path / "slow.txt").read_text() == "begun\n"


def test_a_stage_that_is_stopped_keeps_what_it_had(bundle, card, tmp_path):
    command = [bundle / "run.sh", tmp_path, "--small"]
    with subprocess.Popen(
        command, env=os.environ | card.env, stdout=subprocess.PIPE, text=True
    ) as stage:
        next(line for line in stage.stdout if "doctor on matmul" in line)
        stage.terminate()
        assert stage.communicate()[0].splitlines()[-1].startswith("FAILED")
    assert "recording" in kept_in(tmp_path)["doctor.json"]
