"""`autotunectl run` with a C++ program, on the rehearsal card, which computes its results."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager

import pytest
from conftest import BIN, BUILD, json_lines, needs_cuda, wait_until
from frameworks import Gpu

pytestmark = needs_cuda

PROGRAM = BUILD / "tests/bin/matmuls"
SHAPE = "matmul --m 8 --n 768 --k 768 --trans-b"
BF16 = f"{SHAPE} --dtype bf16"
# Its fastest algorithms split K, and so need a workspace.
DEEP, DEEP_CALL = "matmul --m 8 --n 64 --k 4096 --trans-b --dtype bf16", "m=64,k=4096"
MIB = "workspace=1048576"
REDUCTION_KNOB = 3


class Host(Gpu):
    def alone(self, *calls, **options):
        return self.start(PROGRAM, *calls, **options)

    def run(self, *calls, flags=(), **options):
        """The results must be those of a plain run."""
        ran = self.start("autotunectl", "run", *flags, "--", PROGRAM, *calls, **options)
        assert "card refuses" not in self.stderr
        plain = self.alone(*calls, **options)
        assert ran.stdout == plain.stdout
        ran.served = [a != b for a, b in zip(ran.algorithms, plain.algorithms, strict=True)]
        return ran

    @contextmanager
    def running(self, *calls, flags=(), env=None):
        """A run whose program has "wait" among its calls."""
        self.log = self.folder / "running.jsonl"
        with subprocess.Popen(
            [BIN / "autotunectl", "run", *map(str, flags), "--", PROGRAM, *calls],
            env=self.env | {"CUDA_REHEARSAL_LAUNCHES": str(self.log)} | (env or {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as run:
            try:
                yield run
            finally:
                run.kill()


@pytest.fixture
def host(card, start, tmp_path):
    # The heuristics overlook the faster kernels, and do not know that id 21 has become faster. So a
    # search gains with its first few candidates, however slow the host is.
    plants = [{"library": "cublaslt", "id": 21, "time_factor": 0.1}]
    card.defaults |= {"cliff": 3, "gpus": 2, "plants": plants}
    card.set()
    return Host(card, start, tmp_path, "")


def test_each_kind_of_call_runs_its_answer(host):
    for shape in (BF16, SHAPE, f"{SHAPE} --tf32", f"{BF16} --batch 3", f"{BF16} --epilogue bias"):
        host.tune(shape, budget=4 if "batch" in shape else 2)
    calls = ["gemm_ex", "dlsym", "sgemm", "sgemm,math=3", "gemm_ex,batch=3", "lt"]
    calls += ["lt,suggestions=1", "lt,suggestions=1,epilogue=4", "gemm_ex,offset=8"]
    ran = host.run(*(f"{call},{MIB}" for call in calls))
    assert all(ran.served)
    assert re.fullmatch(r"9 calls seen, 9 answered; expected gain [\d.]+x .*", *ran.notes)


@pytest.mark.parametrize(
    "call",
    ["lt,epilogue=256", "lt,device_scalars=1", "gemm_ex,device_scalars=1,beta=1", "gemm_ex,f16=1"],
)
def test_a_call_of_training_is_tuned_checked_and_served(host, call):
    ran = host.run(f"{call},k=256,{MIB}", flags=["--tune", "--budget", 1.5])
    assert ran.served == [True]
    assert host.daemon.ask_one("list")["coverage"]["failed"] == 0


def test_an_answer_keeps_to_the_workspace_and_the_reductions_of_its_call(host):
    host.tune(DEEP)
    calls = [MIB, f"{MIB},math=16", f"{MIB},set_stream_last=1", "workspace=0"]
    calls = [f"gemm_ex,{call}" for call in calls] + [f"lt,{MIB},suggestions=1,reductions=2"]
    ran = host.run(*(f"{call},{DEEP_CALL}" for call in calls))
    reductions = [knobs[REDUCTION_KNOB] for _, knobs in ran.algorithms]
    assert ran.served[:2] == [True, True]
    assert reductions[0] != 0
    assert reductions[1:] == [2, 0, 0, 2]


@pytest.mark.parametrize(
    ("call", "env", "reason"),
    [
        ("lt,suggestions=4", {}, "the program picks the algorithm"),
        ("gemm_ex,algorithm=3", {}, "the program picks the algorithm"),
        ("lt,suggestions=1,reductions=0", {}, "the program forbids split-K"),
        ("gemm_ex,sms=100", {}, "the program holds multiprocessors back"),
        ("gemm_ex,math=2", {}, "the arithmetic is pedantic, emulated or overridden"),
        ("sgemm,math=3", {"NVIDIA_TF32_OVERRIDE": "0"}, "the arithmetic is pedantic"),
        ("gemm_ex,alpha=0", {}, "the form takes no answer"),
        ("lt", {"CUBLAS_BATCH_INVARIANCE_FLAGS": "1"}, "results must not depend on the batch size"),
        ("gemm_ex", {"VLLM_BATCH_INVARIANT": "1"}, "results must not depend on the batch size"),
    ],
)
def test_a_call_in_doubt_goes_through_untouched(host, call, env, reason):
    ran = host.run(call, env=env, flags=["--tune"])
    assert ran.served == [False]
    assert ran.notes[-1].startswith(f"1 call seen, 0 answered, 1 left alone since {reason}")
    assert host.daemon.tunings == 0


def test_a_program_that_asks_for_determinism_gets_the_same_algorithm_on_every_run(host):
    env = {"CUBLAS_WORKSPACE_CONFIG": ":4096:8"}
    frozen = host.run("gemm_ex", env=env, flags=["--build", "old", "--no-queue"])
    host.tune(BF16)
    plain = host.run("gemm_ex", env=env)
    assert plain.served == frozen.served == [False]
    assert "--build" in plain.notes[0]
    assert host.run("gemm_ex", env=env, flags=["--build", "old"]).served == [False]
    assert host.run("gemm_ex", env=env, flags=["--build", "new"]).served == [True]


def test_threads_forks_a_capture_and_a_second_gpu_get_the_answer(host):
    host.tune(BF16)
    calls = ["gemm_ex,threads=4,repeat=25", "lt,capture=1", "gemm_ex,capture=1", "gemm_ex,gpu=1"]
    ran = host.run(*calls, env={"CUDA_VISIBLE_DEVICES": "0,1"})
    assert all(ran.served)
    assert ran.notes[0].startswith("103 calls seen, 103 answered")


def test_an_answer_that_fails_to_launch_leaves_the_programs_own_call(host):
    assert host.tune(BF16)["algorithm"]["algo_id"] == "21"
    host.card.set(plants=[{"library": "cublaslt", "id": 21, "mischief": "no_memory"}])
    ran = host.run("gemm_ex,repeat=2")
    assert ran.served == [False, False]
    assert "2 left alone since the library or the program refused" in ran.notes[0]


def test_the_first_run_gains_and_the_next_does_not_wait(host):
    flags = ["--tune", "--budget", 1.5]
    ranks = f"for rank in 1 2 3 4; do {PROGRAM} gemm_ex,repeat=2 sgemm,{MIB} & done; wait"
    first = host.start("autotunectl", "run", *flags, "--", "sh", "-c", ranks)
    assert first.notes[0].startswith("tuning problem 1, matmul bf16 8x768x768")
    assert re.fullmatch(
        r"12 calls seen, 12 answered; .*; held for \w+ to tune 2 problems", first.notes[2]
    )
    second = host.run("gemm_ex", f"sgemm,{MIB}", flags=flags)
    assert (second.served, len(second.notes), host.daemon.tunings) == ([True, True], 1, 2)


def test_a_new_size_of_a_family_gets_a_short_race(host):
    host.tune(BF16)
    ran = host.run("gemm_ex,n=12", flags=["--tune", "--budget", 2])
    assert ran.served == [True]
    shown = host.daemon.ask_one("show", *BF16.replace("--m 8", "--m 12").split())
    first = [shown["result"], *shown["history"]][-1]
    assert first["coverage"]["short_race"]


def test_nothing_is_held_inside_a_capture_past_the_budget_or_without_memory(host):
    def miss(call, *flags):
        ran = host.run(call, flags=["--tune", *flags])
        host.daemon.ctl("cancel", "--background")
        assert ran.served == [False]
        assert ran.notes[-1].startswith("1 call seen, 0 answered, 1 not tuned yet")
        return ran.notes

    assert len(miss("gemm_ex,capture=1")) == 1
    assert "budget for tuning is spent" in miss("sgemm", "--total-budget", 1)[0]
    host.card.set(others_mib=4094)
    assert "memory" in miss("gemm_ex,m=512,n=64")[1]


def test_a_signal_or_a_daemon_that_hangs_ends_a_hold(host):
    with host.running("gemm_ex", "sgemm", flags=["--tune"]) as run:
        run.stderr.readline()
        host.daemon.process.send_signal(signal.SIGSTOP)
        assert "2 calls seen, 0 answered" in run.communicate(timeout=30)[1]
    host.daemon.process.send_signal(signal.SIGCONT)
    ignoring = f"trap '' TERM; exec {PROGRAM} lt,n=100 lt,n=400"
    command = [BIN / "autotunectl", "run", "--tune", "--", "sh", "-c", ignoring]
    with subprocess.Popen(command, env=host.env, stderr=subprocess.PIPE, text=True) as run:
        run.stderr.readline()
        run.terminate()
        assert "2 not tuned yet" in run.communicate(timeout=30)[1]


def test_a_running_program_has_its_misses_tuned_on_another_gpu_and_keeps_its_algorithm(host):
    other_gpu = {"CUDA_VISIBLE_DEVICES": "1"}
    with host.running("gemm_ex", "wait", "gemm_ex", flags=["--budget", 1], env=other_gpu) as run:
        wait_until(lambda: host.daemon.ask("list"))
        assert "2 not tuned yet" in run.communicate("\n")[1]
    before, after = json_lines(host.log.read_text())
    assert before == after


def test_the_programs_own_gpu_takes_its_misses_only_once_it_has_ended(host):
    with host.running("gemm_ex", "wait", flags=["--budget", 1]) as run:
        wait_until(lambda: host.daemon.ask("jobs"))
        assert "in use by a program" in host.daemon.ctl("stats").stdout
        host.tune(SHAPE, budget=1)
        assert host.daemon.tunings == 1
        assert re.search(
            r"1 problem queued for the next run, ready in about \d", run.communicate("\n")[1]
        )
    assert host.daemon.ctl("jobs", "--wait").stdout == "No job is running or queued.\n"
    assert len(host.daemon.ask("list")) == 2


def test_a_run_that_is_killed_has_counted_its_uses(host):
    def uses():
        return int(host.daemon.ask_one("list").get("uses", 0))

    host.tune(BF16)
    before = uses()
    with host.running("gemm_ex", "wait", flags=["--no-queue"]):
        wait_until(lambda: uses() == before + 1)


def test_a_report_credits_a_run_only_with_what_it_was_given(host):
    host.run("gemm_ex", flags=["--name", "early", "--budget", 1.5])
    host.daemon.ctl("jobs", "--wait")
    late = host.run("gemm_ex", flags=["--name", "late"])
    reports = {report["model"]: report for report in host.daemon.ask("report")}
    assert "speedup" not in reports["early"]
    assert f"gain {reports['late']['speedup']:.2f}x" in late.notes[-1]


def test_operators_see_a_library_version_that_no_worker_has(host, start):
    other = start("--metrics", "127.0.0.1:0", db="other.db")
    ran = host.run("gemm_ex", "sgemm", flags=["--server", other.address])
    assert ran.notes[0].startswith("no worker has cublaslt")
    assert re.search(r"NO WORKER has cublaslt [\d.]+ on Rehearsal", other.ctl("stats").stdout)
    assert re.search(r"missing_library_misses_total\{.*\} 2", other.metrics())
    assert other.ask_one("report")["libraries"][0]["name"] == "cublaslt"


def test_each_caller_gets_the_library_that_it_would_have_had(host):
    def build(name, source, *flags):
        command = [
            "cc",
            "-xc",
            "-",
            "-xnone",
            "-fPIC",
            "-o",
            name,
            *flags,
            f"-Wl,-rpath,{host.folder}",
        ]
        subprocess.run(command, input=source.encode(), cwd=host.folder, check=True)

    # Each library returns its own number, and each caller is loaded as Python loads a module. They
    # are two major versions, a wheel's renamed copy, and two kinds of another library's stubs.
    libraries = {
        12: ("libcublas.so.12", "libcublas.so.12"),
        13: ("libcublas.so.13", "libcublas.so.13"),
        1: ("libcublas-1a2b.so.13", "libcublas.so.13"),
        2: ("libstubs.so", ""),
        3: ("libflow.so", "flow"),
    }
    for number, (soname, version) in libraries.items():
        (host.folder / "map").write_text(f"{version} {{ global: *; }};")
        flags = ["-shared", f"-Wl,-soname,{soname},--version-script=map"]
        build(soname, f"int cublasDestroy_v2(void* h) {{ return {number}; }}", *flags)
        caller = "int cublasDestroy_v2(void*); int Call() { return cublasDestroy_v2(0); }"
        build(f"caller{number}.so", caller, "-shared", f"./{soname}")
    main = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
int main(int count, char** names) {
  for (int i = 1; i < count; ++i) {
    void* caller = dlopen(names[i], RTLD_NOW | (i == 2 ? RTLD_GLOBAL : 0));
    int (*found)(void*) = dlsym(caller, "cublasDestroy_v2");
    printf("%d %d ", ((int (*)())dlsym(caller, "Call"))(), found(0));
  }
  printf("%d ", dlsym(RTLD_NEXT, "AutotunedAdoptTorch") != 0);
  printf("%d", dlsym(RTLD_DEFAULT, "cublasGemmEx") == 0 && dlerror() != 0);
}"""
    build("main", main)
    env = {key: value for key, value in os.environ.items() if key != "LD_LIBRARY_PATH"}
    callers = [f"./caller{number}.so" for number in (2, 3, 12, 1, 13)]
    done = host.daemon.ctl("run", "--", "./main", *callers, cwd=host.folder, env=env)
    # RTLD_NEXT starts after the program, so it finds the preloaded library's own function.
    assert done.stdout == "2 2 3 3 12 12 1 1 13 13 1 1"
