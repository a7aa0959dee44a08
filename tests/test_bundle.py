"""The GPU bundle, unpacked far from the checkout."""

import os
import subprocess
import tarfile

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


def run_stage(bundle, out, *stage):
    env = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    return subprocess.check_output([bundle / "run.sh", out, *stage], cwd="/", text=True, env=env)


def test_it_brings_its_own_libraries(bundle):
    linked = subprocess.check_output(["ldd", bundle / "bin/autotuned"], text=True).splitlines()
    ours = [line for line in linked if any(x in line for x in ("grpc", "absl", "proto", "sqlite"))]
    assert ours
    assert all(str(bundle) in line for line in ours)


def test_its_cpu_and_deviceless_parts_pass(bundle, tmp_path):
    assert run_stage(bundle, tmp_path, "host").splitlines()[-1].startswith("PASSED")
    (output,) = tmp_path.iterdir()
    with tarfile.open(output) as packed:
        assert "host/summary.txt" in packed.getnames()


def test_without_a_gpu_the_first_stage_is_skipped_and_not_passed(bundle, tmp_path):
    assert run_stage(bundle, tmp_path).splitlines()[-1].startswith("SKIPPED")
