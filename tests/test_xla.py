"""XLA's files in and out, without JAX. tests/jax has the real chain."""

import json
import re
import subprocess

import pytest
from conftest import BIN, MATMUL, ROOT, ctl, json_lines, needs_cuda, plain_build

DATA = ROOT / "tests/data"
MISSES = DATA / "logs/misses.log"
OLDER = ["--jax", "0.10"]
DEVICE = "CUDA: 9.0, Cores: 132, GPU clock: 1.98 GHz, Memory bandwidth: 3352 GB/s, L2 cache: 50 MB, DNN version: 9.10.2"
H100 = {
    "name": "H100",
    "compute_capability": 90,
    "core_count": 132,
    "l2_bytes": 50 << 20,
    "memory_bytes": 79 << 30,
    "memory_clock_khz": 2619000,
    "memory_bus_bits": 5120,
}
CONV_KEY, MATMUL_KEY = map(
    json.loads, re.findall(r'hlo: (".*")', (DATA / "results/accepted.textproto").read_text())
)


def write_results(path, entries):
    path.write_text(
        "version: 3\n"
        + "".join(
            f'results {{ device: "{DEVICE}" hlo: {json.dumps(hlo)} result {{ {result} }} }}\n'
            for hlo, result in entries.items()
        )
    )
    return path


def kept(algo_id, time_us, workspace=0, **more):
    return {
        "time_us": time_us,
        "samples": 30,
        "candidate": {"algorithm": {"algo_id": algo_id, "workspace_size": str(workspace)}, **more},
    }


@pytest.fixture
def stored(start):
    """A daemon with made-up measurements for the two keys."""
    daemon = start(device="none")
    conv, matmul = json_lines(ctl("--json", "problems", DATA / "results/accepted.textproto").stdout)
    position = {"index": 3, "workspace_limit_bytes": 32 << 20}
    results = [
        (
            conv,
            "cudnn",
            "9.10.2",
            [kept(5, 10, nondeterministic=True), kept(6, 20, 4096), kept(7, 30)],
        ),
        (matmul, "cublaslt", "13.1.0", [kept(1, 10), kept(2, 20, xla_position=position)]),
    ]
    lines = [
        json.dumps(
            {
                "result": {
                    "problem": p,
                    "device": H100,
                    "library": {"name": n, "version": v},
                    "kept": k,
                    "revision": 1,
                    "id": f"{len(n):016x}",
                }
            }
        )
        for p, n, v, k in results
    ]
    daemon.ctl("import", "-", input="\n".join(lines))
    return daemon


def pull(daemon, source, out, *flags, status=0):
    answers = daemon.ask("xla", "pull", source, "--out", out, *OLDER, *flags, status=status)
    return answers, out.read_text()


def test_pull_gives_what_xla_can_take_and_echoes_each_key(stored, tmp_path):
    source, out = DATA / "results/accepted.textproto", tmp_path / "out.textproto"
    _, text = pull(stored, source, out, "--library", "cublaslt=13.1.0")
    assert [json.loads(key) for key in re.findall(r'hlo: (".*")', text)] == [CONV_KEY, MATMUL_KEY]
    assert "algorithm { algo_id: 6 workspace_size { value: 4096 } }" in text
    assert "gemm { algorithm: 3 autotune_workspace_size: 33554432 }" in text

    answers, text = pull(stored, source, out, "--allow", "nondeterministic", status=1)
    assert "algo_id: 5" in text
    assert "state it" in answers[1]["error"]
    answers, text = pull(
        stored, source, out, "--library", "cublaslt=13.1.0", "--max-workspace", "0", status=1
    )
    assert "algo_id: 7" in text
    assert "larger workspace" in answers[1]["error"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("9.10.2", "9.10.3", "XLA runs cudnn 9.10.3, and the daemon knows 9.10.2"),
        ("Cores: 132", "Cores: 114", "cores 114, not 132"),
    ],
)
def test_a_mismatch_is_a_miss_that_says_what_differs(stored, tmp_path, old, new, cause):
    (tmp_path / "misses.log").write_text(MISSES.read_text().replace(old, new))
    answers, text = pull(stored, tmp_path / "misses.log", tmp_path / "out.txt", status=1)
    assert cause in answers[1]["error"]
    assert text == "version: 3\n"


def test_a_cache_folder_has_xlas_file_names_and_a_failed_pull_changes_nothing(stored, tmp_path):
    stored.ask("xla", "pull", MISSES, MISSES, "--out", f"{tmp_path}/cache/", *OLDER)
    (file,) = (tmp_path / "cache").iterdir()
    assert file.name in (DATA / "xla/keys.jsonl").read_text()
    _, before = pull(stored, MISSES, tmp_path / "out.txt")
    stored.stop()
    assert pull(stored, MISSES, tmp_path / "out.txt", status=3)[1] == before
    assert not list(tmp_path.glob(".*"))


def test_tables_say_when_the_librarys_first_pick_is_faster(start):
    daemon = start(device="none")
    (problem,) = json_lines(ctl("--json", "problems", *MATMUL).stdout)
    result = {
        "problem": problem,
        "device": H100,
        "library": {"name": "cublaslt", "version": "13.1.0"},
        "kept": [
            kept(1, 8, heuristic_rank=0, reduced_precision=True),
            kept(2, 10),
            kept(3, 20, heuristic_rank=1),
        ],
        "revision": 1,
        "id": "0" * 16,
    }
    daemon.ctl("import", "-", input=json.dumps({"result": result}))
    loss = "slower than the library's first pick"
    for command in (["lookup", *MATMUL], ["list"], ["show", *MATMUL]):
        assert loss in " ".join(daemon.ctl(*command).stdout.split())
    assert "at 8.00 us" in daemon.ctl("show", *MATMUL).stdout
    assert "slower" not in daemon.ctl("lookup", "--allow", "reduced-precision", *MATMUL).stdout


def test_an_answer_as_backend_config(stored):
    config = json.loads(stored.ctl("xla", "config", MISSES).stdout)["cudnn_conv_backend_config"]
    assert config["algorithm"] == stored.ask_one("lookup", MISSES)["algorithm"]
    assert config["activation_mode"] == "kNone"


def test_reports_come_back_unchanged_and_replace_no_measurement(stored, tmp_path):
    tiles = "[type.googleapis.com/xla.autotuner.BackendConfig] { block_level { output_tile_sizes: 8 num_warps: 4 } }"
    reports = {
        "{\n  a\n}": "triton { block_m: 64 block_n: 32 block_k: 32 num_warps: 4 num_stages: 3 num_ctas: 1 }",
        "{\n  b\n}": f'other {{ name: "BLOCK_LEVEL_EMITTER" config {{ {tiles} }} }}',
        "{\n  c\n}": 'future_kind { depth: -1.5 label: "}" }',
    }
    path = write_results(
        tmp_path / "measured.txt",
        reports | {CONV_KEY: "algorithm { algo_id: 99 }", "{\n  d\n}": "triton { block_m: 3 }"},
    )
    pushed = stored.ask("xla", "push", path, status=1)
    assert pushed[0]["description"].startswith("Triton GEMM 64x32x32")
    assert "power of two" in pushed[4]["error"]
    stored.ask(
        "xla",
        "push",
        write_results(tmp_path / "later.txt", {"{\n  a\n}": "gemm { algorithm: 1 }"}),
        status=1,
    )

    answers, text = pull(
        stored, path, tmp_path / "out.txt", "--allow", "nondeterministic,reduced-precision"
    )
    assert [a["source"] for a in answers] == ["SOURCE_REPORTED"] * 3 + [
        "SOURCE_STORED",
        "SOURCE_MISSING",
    ]
    assert all(result in text for result in reports.values())
    assert "time_us" not in answers[0]
    assert stored.ask_one("prune", "reports", "--all")["pruned"] == "4"


@pytest.mark.parametrize(
    ("key", "result"),
    [
        (CONV_KEY, "algorithm { algo_id: 99 }"),
        (MATMUL_KEY, "gemm { algorithm: 2 autotune_workspace_size: 33554432 }"),
    ],
    ids=["engine", "position"],
)
def test_a_report_of_unknown_numerics_goes_out_only_on_request(start, tmp_path, key, result):
    daemon = start(device="none")
    path, out = write_results(tmp_path / "measured.txt", {key: result}), tmp_path / "out.txt"
    version = ["--library", "cublaslt=13.1.0"]
    daemon.ask("xla", "push", path, *version)
    assert "constraints" in pull(daemon, path, out, *version, status=1)[0][0]["error"]
    allow = ["--allow", "nondeterministic,reduced-precision"]
    assert result in pull(daemon, path, out, *version, *allow)[1]


def test_a_build_id_holds_a_miss_against_a_later_report(stored, tmp_path):
    path = write_results(tmp_path / "measured.txt", {"{\n  a\n}": "future_kind {}"})
    before = pull(stored, path, tmp_path / "out.txt", "--build", "job")
    stored.ask("xla", "push", path)
    assert pull(stored, path, tmp_path / "out.txt", "--build", "job") == before
    assert pull(stored, path, tmp_path / "out.txt") != before


def test_one_report_is_pruned_or_denied(daemon, tmp_path):
    def push(block_m, status=0):
        fusion = f"triton {{ block_m: {block_m} block_n: 16 block_k: 16 split_k: 1 num_stages: 1 num_warps: 1 num_ctas: 1 }}"
        path = write_results(tmp_path / "ours.txtpb", {"{ one }": fusion, "{ two }": fusion})
        return daemon.ask("xla", "push", path, status=status)

    def pulled():
        words = ["xla", "pull", tmp_path / "ours.txtpb", "--out", tmp_path / "out.txtpb", *OLDER]
        return [each.get("description") for each in daemon.ask(*words)]

    first, other = push(16)
    daemon.ctl("prune", "--report", first["id"])
    assert pulled() == [None, other["description"]]
    second, kept = push(32)
    assert (second["description"] != first["description"], kept) == (True, other)

    daemon.ctl("deny", "--report", first["id"], "--why", "it hangs")
    assert pulled()[0] is None
    assert "is denied: it hangs" in push(32, status=1)[0]["error"]
    assert "2 unchanged" in daemon.ctl("import", "-", input=daemon.ctl("export").stdout).stdout
    daemon.ctl("undeny", "--report", first["id"])
    assert push(32)[0] == second
    assert "no report has the id" in daemon.ctl("prune", "--report", "0123", status=1).stderr


def test_a_folder_is_read_and_nothing_is_dropped_in_silence(tmp_path):
    (tmp_path / "dump").mkdir()
    (tmp_path / "dump/a.hlo").write_text((DATA / "xla/hlo/conv_fp8.hlo").read_text())
    (tmp_path / "dump/b.ptx").write_text(".version 8.0\n")
    (tmp_path / "misses.log").write_text(MISSES.read_text())
    done = ctl("problems", tmp_path, status=1)
    assert len(done.stdout.splitlines()) == 1
    for part in ("cudnn-conv.1: it cannot be tuned", "b.ptx", "3 calls seen: 1 read, 2 skipped"):
        assert part in done.stderr


@needs_cuda
def test_each_sample_convolution_has_a_config_in_the_real_cudnn(start, stub_driver):
    problems = [
        p
        for p in json_lines(ctl("--json", "problems", DATA / "xla/hlo", status=1).stdout)
        if "convolution" in p
    ]
    daemon = start("--target", "h100", device=None, env=stub_driver)
    candidates = daemon.ask(
        "candidates", "--budget", "0.2", "-", input="\n".join(map(json.dumps, problems))
    )
    assert len(problems) > 15
    assert {c["key"] for c in candidates} == {p["key"] for p in problems}


@plain_build
def test_a_log_is_streamed_in_bounded_memory():
    limited = f"ulimit -d 150000; exec {BIN / 'autotunectl'} --json problems - | wc -l"
    reader = subprocess.Popen(
        ["bash", "-c", limited], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    chunk = MISSES.read_bytes() + b"step 1: loss 0.5\n" * 60_000
    for _ in range(300):
        reader.stdin.write(chunk)
    assert int(reader.communicate()[0]) == 300


def test_a_cache_that_xla_wrote_is_pushed_and_a_damaged_one_is_named(daemon, tmp_path):
    cache = DATA / "xla/cache/jax-0.12.1.pb"
    assert {each["source"] for each in daemon.ask("xla", "push", cache)} == {"SOURCE_REPORTED"}
    (tmp_path / "cut.pb").write_bytes(cache.read_bytes()[:-9])
    (tmp_path / "text.txtpb").write_text('device_scope: "699b92c0fb30cb16"\n')
    for name, cause in {"cut.pb": "cut off or damaged", "text.txtpb": "ends in .pb"}.items():
        assert cause in daemon.ctl("xla", "push", tmp_path / name, status=2).stderr


def test_a_module_of_fusions_alone_says_what_is_left_to_xla():
    module = """HloModule m
        fused {
          a = bf16[8,16]{1,0} parameter(0)
          ROOT d = bf16[8,8]{1,0} dot(a, a), lhs_contracting_dims={1}, rhs_contracting_dims={1}
        }"""
    done = ctl("problems", "-", input=module)
    assert "1 matmul, with 100% of the FLOPs, is left to XLA" in done.stderr
