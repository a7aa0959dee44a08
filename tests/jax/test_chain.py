"""Real JAX compiles for an H100 with no GPU, and the real cuDNN answers. scripts/test-jax.sh runs it."""

import json
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import autotuned
import jax
import pytest
from conftest import BIN, CONV, ctl, needs_cuda

pytestmark = needs_cuda

WHEELS = sysconfig.get_path("purelib")
# Without a GPU the daemon cannot learn the numerics of a reported matmul position.
ALLOW = ["--allow", "nondeterministic,reduced-precision"]
HAS_NEWER_FORMAT = jax.__version_info__ >= (0, 11)
OLDER_FORMAT = ["xla_gpu_use_new_autotune_cache_format", "false"] if HAS_NEWER_FORMAT else []


def run_program(*words, **env):
    """XLA loads results once in a process, so each compilation has its own."""
    quiet = {"JAX_PLATFORMS": "cpu", "TPU_SKIP_MDS_QUERY": "1"}
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("program.py"), *map(str, words)],
        env=os.environ | quiet | env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done


def configs(hlo, part):
    return [
        json.loads(c)[part]
        for c in re.findall(r"backend_config=(\{.*\})$", hlo, re.MULTILINE)
        if f'"{part}"' in c
    ]


def engines(algorithms):
    return sorted(
        (a["algo_id"], sorted(a["tuning_knobs"].items()), a["workspace_size"]) for a in algorithms
    )


def convolutions(hlo):
    return engines(c["algorithm"] for c in configs(hlo, "cudnn_conv_backend_config"))


@pytest.fixture
def h100(start):
    """With JAX's own cuDNN and cuBLAS."""
    daemon = start("--target", "h100", "--libraries", WHEELS, device=None)
    daemon.versions = {
        x["name"]: x["version"] for x in daemon.ask_one("devices")["device"]["libraries"]
    }
    return daemon


@pytest.fixture
def misses(h100, tmp_path):
    first = run_program(
        "plain", *OLDER_FORMAT, TF_CPP_MIN_LOG_LEVEL="0", TF_CPP_VMODULE="autotuner_cache=2"
    )
    (tmp_path / "misses.log").write_text(first.stderr)
    (tmp_path / "module.hlo").write_text(first.stdout)
    return tmp_path / "misses.log"


def push(daemon, misses, tmp_path):
    """Reports a matmul's position and a fusion's tiles, as an XLA with a GPU would."""
    keys = re.findall(
        r"<key model='(.*?)', hlo='(.*?)', version=(\d+)>", misses.read_text(), re.DOTALL
    )
    tiles = "output_tiles { sizes: 16 sizes: 32 } num_warps: 2 num_ctas: 1 num_stages: 1"
    block_level = f'name: "BLOCK_LEVEL_EMITTER" config {{ [type.googleapis.com/xla.autotuner.BackendConfig] {{ block_level {{ {tiles} }} }} }}'
    text = "version: 3\n"
    for word, result in {
        "__cublas$lt": "gemm { algorithm: 7 autotune_workspace_size: 1048576 }",
        "cosine": f"other {{ {block_level} }}",
    }.items():
        device, hlo, version = next(key for key in keys if word in key[1])
        text += f'results {{ device: "{device}" hlo: {json.dumps(hlo)} result {{ {result} }} version: {version} }}\n'
    (tmp_path / "measured.textproto").write_text(text)
    daemon.ask(
        "xla",
        "push",
        tmp_path / "measured.textproto",
        "--library",
        f"cublaslt={daemon.versions['cublaslt']}",
    )


def expect_the_daemons_answers(daemon, hlo, tmp_path):
    (tmp_path / "final.hlo").write_text(hlo)
    answers = daemon.ask("lookup", "--heuristic", *ALLOW, tmp_path / "final.hlo", status=1)
    expected = engines(a["algorithm"] for a in answers if a["key"].startswith("conv"))
    assert len(expected) >= 8
    assert convolutions(hlo) == expected
    (gemm,) = configs(hlo, "gemm_backend_config")
    assert (gemm["selected_algorithm"], gemm["autotune_workspace_size"]) == ("7", "1048576")
    fusions = [
        c.get("block_level_fusion_config", {}) for c in configs(hlo, "fusion_backend_config")
    ]
    assert ([{"sizes": ["16", "32"]}], "2") in [
        (c.get("output_tiles"), c.get("num_warps")) for c in fusions
    ]


@pytest.mark.parametrize("out", ["results.textproto", "results.pb", "cache/"])
def test_xla_compiles_with_what_was_pulled(h100, misses, tmp_path, out):
    push(h100, misses, tmp_path)
    path = f"{tmp_path}/{out}"
    h100.ask(
        "xla",
        "pull",
        "--jax=0.10",
        misses,
        "--heuristic",
        *ALLOW,
        "--library",
        f"cublaslt={h100.versions['cublaslt']}",
        "--out",
        path,
    )
    option = (
        "xla_gpu_per_fusion_autotune_cache_dir"
        if out == "cache/"
        else "xla_gpu_load_autotune_results_from"
    )
    expect_the_daemons_answers(
        h100, run_program("plain", *OLDER_FORMAT, option, path).stdout, tmp_path
    )


def test_keys_rebuilt_from_a_module_are_xlas_own(h100, misses, tmp_path):
    for source in ("misses.log", "module.hlo"):
        h100.ask(
            "xla",
            "pull",
            "--jax=0.10",
            tmp_path / source,
            "--heuristic",
            "--out",
            tmp_path / f"{source}.txt",
            status=1,
        )
    from_log, from_module = (
        sorted(re.findall(r"(?:device|hlo): .*", (tmp_path / name).read_text()))
        for name in ("misses.log.txt", "module.hlo.txt")
    )
    assert from_log
    assert from_module == from_log


def expect_the_daemons_convolutions(daemon, hlo, tmp_path):
    (tmp_path / "final.hlo").write_text(hlo)
    served = daemon.ask("lookup", "--heuristic", *ALLOW, tmp_path / "final.hlo", status=1)
    expected = [a["algorithm"] for a in served if a["key"].startswith("conv")]
    assert len(expected) >= 8
    assert convolutions(hlo) == engines(expected)
    return expected


@pytest.mark.skipif(not HAS_NEWER_FORMAT, reason="it came with JAX 0.11")
@pytest.mark.parametrize("out", ["cache/", "cache.pb"])
def test_xla_compiles_with_the_newer_cache(h100, tmp_path, out):
    options = {"cache/": "xla_autotune_cache_dir", "cache.pb": "xla_load_autotune_cache_from"}
    if jax.__version_info__ < (0, 12):
        options = {
            "cache/": "xla_gpu_per_fusion_autotune_cache_dir",
            "cache.pb": "xla_gpu_load_autotune_results_from",
        }
    (tmp_path / "module.hlo").write_text(run_program("plain").stdout)
    words = ["--heuristic", *ALLOW, "--jax", jax.__version__, "--out", f"{tmp_path}/{out}"]
    h100.ask("xla", "pull", tmp_path / "module.hlo", *words, status=1)
    hlo = run_program("plain", options[out], f"{tmp_path}/{out}").stdout
    expect_the_daemons_convolutions(h100, hlo, tmp_path)


def test_one_call_compiles_with_the_daemons_algorithms(h100, tmp_path):
    for _ in range(2):
        done = run_program("autotuned", AUTOTUNED_SERVER=h100.address)
        assert re.search(r"autotuned: step: [1-9]\d*% of the FLOPs answered", done.stderr)
        assert "Warning" not in done.stderr
        engine = expect_the_daemons_convolutions(h100, done.stdout, tmp_path)[0]["algo_id"]
        h100.ask(
            "deny", "--library", "cudnn", "--algorithm", engine, "--why", "the next must differ"
        )


def test_two_cudnn_versions_are_served_side_by_side(start):
    linked = subprocess.check_output(["ldd", BIN / "autotuned-cuda-worker"], text=True)
    built_with = Path(re.search(r"=> (\S+)/libcudnn\.so", linked)[1])
    daemon = start(
        "--target", "h100", "--libraries", WHEELS, "--libraries", built_with, device=None
    )
    versions = [
        x["version"]
        for x in daemon.ask_one("devices")["device"]["libraries"]
        if x["name"] == "cudnn"
    ]
    if len(versions) == 1:
        pytest.skip("JAX has the cuDNN of the build")
    assert "name one of these cudnn versions" in daemon.ask_one("lookup", *CONV, status=1)["error"]
    problem = autotuned.convolution(32, 64, 64, (56, 56), 3, dtype="f16")
    for version in versions:
        with autotuned.Client(daemon.address, libraries={"cudnn": version}) as client:
            (answer,) = client.lookup([problem], heuristic=True)
        assert (answer.source, answer.fields["library"]["version"]) == ("HEURISTIC", version)
    loaded = {
        re.search(r"\S+/libcudnn_heuristic", Path(f"/proc/{pid}/maps").read_text())[0]
        for pid in daemon.workers()
    }
    assert len(loaded) == 2


def test_a_whole_dump_gives_the_calls_of_its_optimised_modules(tmp_path):
    module = run_program("plain", "xla_dump_to", tmp_path / "dump").stdout
    assert len(list((tmp_path / "dump").iterdir())) > 5
    dumped = ctl("problems", tmp_path / "dump")
    assert dumped.stdout == ctl("problems", "-", input=module).stdout
    calls = len(re.findall(r'custom_call_target="__cu(dnn|blas)', module))
    assert f"{calls} calls seen: {calls} read, 0 skipped" in dumped.stderr
    assert "skipped /" not in dumped.stderr
