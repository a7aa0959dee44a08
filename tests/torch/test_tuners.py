"""The real tuners of Triton, Inductor and Helion, which share their picks under `run`."""

import itertools
import json
import re

import pytest
from conftest import TOKENS, json_lines
from frameworks import Gpu, with_frameworks
from rig import TORCH
from test_bundle import bundle, run_stage  # noqa: F401

# `launch` returns the pick, and how many configs were timed for it. A config's made-up time is
# its distance from $BEST, so each process can have a winner of its own.
TRITON = """
import os, signal, time, torch, triton, triton.language as tl
timed, before_timing = [], lambda: None
def made_up_time(call, quantiles):
    before_timing()
    call()
    timed.append(True)
    return [1 + abs(launched[-1] - int(os.environ.get("BEST", 64)))] * 3
launched = []
def grid(meta):
    launched.append(meta["BLOCK"])
    return (1,)
@triton.jit
def fill(target, size, TYPE: tl.constexpr, BLOCK: tl.constexpr):
    tl.store(target + tl.arange(0, BLOCK), tl.zeros([BLOCK], TYPE))
def tuned(blocks=(32, 64, 128), key=("size",), hook=None, **options):
    configs = [triton.Config({"BLOCK": block}, pre_hook=hook) for block in blocks]
    return triton.autotune(configs, list(key), do_bench=made_up_time, **options)(fill)
def launch(kernel=None, size=128, dtype=tl.float32):
    timed.clear()
    (kernel or tuned())[grid](torch.empty(128, device="cuda"), size, dtype)
    return launched[-1], len(timed)
"""
# It forks ranks that start to tune at one moment, and then prints what each has got.
RANKS = """
import multiprocessing
def ranks(count, first=lambda rank: None):
    context = multiprocessing.get_context("fork")
    barrier, results = context.Barrier(count), context.SimpleQueue()
    def rank_main(rank):
        os.environ["BEST"] = str(32 << rank % 3)
        torch.cuda.init()
        triton.runtime.cache.triton_key(), triton.runtime.driver.active.get_current_target()
        barrier.wait()
        first(rank)
        results.put(launch())
    all = [context.Process(target=rank_main, args=(rank,)) for rank in range(count)]
    [each.start() for each in all], [each.join() for each in all]
    print(sorted(results.get() for each in all if each.exitcode == 0))
"""
INDUCTOR = """
import pathlib
from unittest import mock
def compiled(function, size, **options):
    read_time = torch.cuda.Event.elapsed_time
    with mock.patch.object(torch.cuda.Event, "elapsed_time", autospec=True, side_effect=read_time) as timer:
        torch.compile(function, options=options)(torch.empty(size, device="cuda"))
    binaries = pathlib.Path(os.environ["TRITON_CACHE_DIR"]).rglob("*.cubin")
    return timer.called, len(list(binaries))
"""


class Hosts(Gpu):
    """Each run has empty caches, as another host of the fleet would."""

    def __init__(self, card, daemon, folder):
        super().__init__(card, lambda *flags, **options: daemon, folder, TRITON)
        self.numbers = itertools.count()

    def start(self, *command, env=None, **options):
        caches = self.folder / f"host{next(self.numbers)}"
        empty = {f"{name}_CACHE_DIR": str(caches / name) for name in ("TORCHINDUCTOR", "TRITON")}
        return super().start(*command, env=empty | (env or {}), **options)

    def edit_reports(self, edit):
        records = json_lines(self.daemon.ctl("export").stdout)
        self.daemon.ctl("prune", "reports", "--all")
        lines = [
            {"foreign_config": each["foreign_config"]}
            for each in records
            if "foreign_config" in each
        ]
        for line in lines:
            edit(line["foreign_config"])
            # The pruning covers what was reported up to its own second.
            line["foreign_config"]["reported_at_unix_s"] = "4000000000"
        self.daemon.ctl("import", "-", input="".join(json.dumps(line) + "\n" for line in lines))


@pytest.fixture
def hosts(card, start, tmp_path):
    return Hosts(card, start(device="none"), tmp_path)


def test_a_second_host_takes_every_tuners_pick(bundle, card, tmp_path):
    verdict, files = run_stage(
        bundle, tmp_path, "peers", "--only", "tuners", "--small", env=with_frameworks(card)
    )
    assert verdict == "PASSED", files["summary.txt"]
    # Helion 1.6 cannot be imported with PyTorch 2.11.
    for tuner in ["triton", "inductor", "maxautotune"] + ["helion"] * (TORCH != "2.11.0"):
        assert f"passed: the second host compiles one kernel with {tuner}" in files["summary.txt"]
        assert re.search(rf"{tuner}: 1 config taken, which saved \d", files["summary.txt"])


def test_another_device_model_other_constants_and_another_list_miss(hosts, card):
    assert hosts.run("print(launch())").stdout == "(64, 3)\n"
    others = "print(launch(), launch(dtype=tl.float16), launch(tuned([32, 64])), launch(size=7))"
    second = hosts.run(others, "--name", "second", env={"BEST": "32"})
    assert second.stdout == "(64, 0) (32, 3) (32, 2) (32, 3)\n"
    assert re.fullmatch(
        r"0 calls seen, 0 answered; triton: 1 config taken, which saved [\d.]+ m?s of tuning, "
        r"3 configs tuned and shared",
        second.notes[-1],
    )
    assert second.notes[-1].partition("; ")[2] in " ".join(
        hosts.daemon.ctl("report", "second").stdout.split()
    )
    card.set(multiprocessors=114)
    assert hosts.run("print(launch())", env={"BEST": "128"}).stdout == "(128, 3)\n"


def test_a_program_with_many_kernels_counts_each_and_sees_a_pruning(hosts):
    many = "print({launch(size=size) for size in range(40)})\n"
    assert hosts.run(many).stdout == "{(64, 3)}\n"
    code = """
os.environ["BEST"] = "32"
os.system("autotunectl prune reports --all >&2")
time.monotonic = lambda real=time.monotonic: real() + 11
print(launch(size=39))"""
    ran = hosts.run(many + code, "--no-queue")
    assert ran.stdout == "{(64, 0)}\n(32, 3)\n"
    assert "triton: 39 configs taken" in ran.notes[-1]
    counts = hosts.daemon.ask_one("stats")["daemons"][0]["tuners"]["triton"]
    assert int(counts["hits"]) + int(counts["misses"]) == 40 + 41


def test_eight_ranks_that_start_together_tune_once(hosts):
    ran = hosts.run(RANKS + "before_timing = lambda: time.sleep(0.3)\nranks(8)")
    results = eval(ran.stdout)
    assert len({pick for pick, _ in results}) == 1
    assert [timed for _, timed in results] == [0] * 7 + [3]
    assert ran.notes == ["0 calls seen, 0 answered; triton: 1 config tuned and shared"]


def test_ranks_that_cannot_wait_still_end_with_one_pick(hosts):
    together = "all_tuning = multiprocessing.get_context('fork').Barrier(3)\n"
    together += "before_timing = lambda: timed or all_tuning.wait(60)\n"
    ran = hosts.run(RANKS + together + "ranks(3)", "--max-wait", "200ms")
    results = eval(ran.stdout)
    assert results == [(results[0][0], 3)] * 3
    assert "so this one waits no more" in ran.notes[0]


def test_a_rank_that_dies_while_it_tunes_holds_up_nobody(hosts):
    code = """
claimed = multiprocessing.get_context("fork").Event()
def die():
    claimed.set(), time.sleep(0.5), os.kill(os.getpid(), signal.SIGKILL)
def first(rank):
    global before_timing
    if rank == 0:
        before_timing = die
    else:
        claimed.wait()
ranks(2, first)"""
    ran = hosts.run(RANKS + code)
    assert (ran.stdout, len(ran.notes)) == ("[(64, 3)]\n", 1)


def test_what_is_timed_on_a_busy_gpu_is_not_shared(hosts, card):
    # The neighbour arrives once the tuning has begun.
    code = f"""
before_timing = lambda: open({str(card.path)!r}, "w").write('{{"neighbour": true}}')
print(launch(), launch(size=7))"""
    ran = hosts.run(code)
    assert ran.stdout == "(64, 3) (64, 3)\n"
    assert "another process is using the device" in ran.notes[0]
    assert ran.notes[1].endswith("triton: 2 configs tuned and not shared")
    assert hosts.daemon.ask("list", "reports") == []


def test_a_config_outside_the_kernels_list_is_not_taken(hosts):
    hosts.run("launch()")
    hosts.edit_reports(
        lambda config: config.update(settings=config["settings"].replace("64", "16"))
    )
    ran = hosts.run("print(launch(), 16 in launched)", env={"BEST": "128"})
    assert ran.stdout == "(128, 3) False\n"
    assert "not in the kernel's own list" in ran.notes[0]
    assert "taken" not in ran.notes[1]


def test_a_hit_runs_the_kernels_hooks_and_any_key_works(hosts):
    code = """
calls = []
kernel = tuned(key=["TYPE"], hook=lambda args: calls.append("config"),
               pre_hook=lambda args, reset_only=False: reset_only and calls.append("reset"))
print(launch(kernel), calls[-2:])"""
    assert hosts.run(code).stdout == "(64, 3) ['reset', 'config']\n"
    assert hosts.run(code).stdout == "(64, 0) ['reset', 'config']\n"
    # Triton's own hook for a shared cache would have broken such a program.
    hosts.alone("launch(tuned(key=['TYPE']))", env={"TRITON_CACHE_AUTOTUNING": "1"}, status=1)
    assert "not JSON serializable" in hosts.stderr


def test_a_programs_own_settings_win(hosts):
    code = """
print(launch())
os.environ["BEST"] = "32"
os.environ["TRITON_CACHE_AUTOTUNING"] = "0"
print(launch())
os.environ["TRITON_CACHE_AUTOTUNING"] = "1"
print(launch(), launch())
triton.knobs.cache.manager_class = type("Own", (triton.runtime.cache.FileCacheManager,), {})
print(launch(size=7))
print(compiled(torch.sin, (1024, 1024), autotune_remote_cache=False)[0])"""
    ran = hosts.run(INDUCTOR + code)
    assert ran.stdout == "(64, 3)\n(32, 3)\n(64, 0) (64, 0)\n(32, 3)\nTrue\n"
    assert [note.partition(", since ")[2] for note in ran.notes[:-1]] == [
        "TRITON_CACHE_AUTOTUNING turns its cache off",
        "the program has its own cache manager",
        "the program sets autotune_remote_cache",
    ]
    assert len(hosts.daemon.ask("list", "reports")) == 1


def test_an_unknown_version_is_left_alone_and_named_once(hosts):
    hosts.prelude = (
        """
import importlib.machinery, torch
torch.__version__ = "3.0.0"
load = importlib.machinery.SourceFileLoader.get_data
def as_newer(loader, path):
    if "/triton/__pycache__/__init__." in path:
        raise OSError
    return load(loader, path).replace(b"__version__ = '3.", b"__version__ = '4.")
importlib.machinery.SourceFileLoader.get_data = as_newer
"""
        + TRITON
    )
    ran = hosts.run(
        INDUCTOR + "print(launch(), launch(size=7), compiled(torch.sin, (1024, 1024))[0])"
    )
    assert ran.stdout == "(64, 3) (64, 3) True\n"
    assert [re.search(r"only (\w+) .* is known", note)[1] for note in ran.notes[:-1]] == [
        "Triton",
        "PyTorch",
    ]
    assert hosts.daemon.ask("list", "reports") == []


def test_a_daemon_that_hangs_costs_one_wait(hosts):
    code = f"""
launch()
os.kill({hosts.daemon.process.pid}, signal.SIGSTOP)
print([launch(size=size) for size in range(2, 40)] == [(64, 3)] * 38)"""
    ran = hosts.run(code)
    assert ran.stdout == "True\n"
    assert sum("tuners go on without the daemon" in note for note in ran.notes) == 1


def test_a_caller_that_may_not_push_takes_and_never_writes(card, start, tmp_path, tokens):
    hosts = Hosts(card, start("--tokens", tokens, device="none"), tmp_path)
    hosts.run("launch()", env={"AUTOTUNED_TOKEN": TOKENS["tune"]})
    ran = hosts.run("print(launch(), launch(size=7))", env={"AUTOTUNED_TOKEN": TOKENS["read"]})
    assert ran.stdout == "(64, 0) (64, 3)\n"
    assert "what the program tunes is not shared" in ran.notes[0]
    (report,) = hosts.daemon.ask("list", "reports", env={"AUTOTUNED_TOKEN": TOKENS["read"]})
    assert report["reported_by"] == "the-tune"


def test_inductors_workers_compile_only_what_coordinate_descent_found_on_another_gpu(hosts, card):
    card.set(gpus=2)
    code = """
import torch._inductor.async_compile
torch._inductor.async_compile.AsyncCompile.wait_pool_ready()
torch.cuda.set_device(int(os.environ["RANK"]))
print(compiled(lambda x: x.sum(1), (64, 4096), coordinate_descent_tuning=True))"""
    env = {"CUDA_VISIBLE_DEVICES": "0,1", "TORCHINDUCTOR_COMPILE_THREADS": "2"}
    was_timed, binaries = eval(hosts.run(INDUCTOR + code, env=env | {"RANK": "0"}).stdout)
    assert was_timed and binaries > 2
    assert hosts.run(INDUCTOR + code, env=env | {"RANK": "1"}).stdout == "(False, 1)\n"


def test_inductor_takes_no_config_that_it_could_not_have_picked(hosts):
    code = INDUCTOR + "print(compiled(torch.sin, (1024, 1024)))"
    hosts.run(code)
    hosts.edit_reports(
        lambda config: config.update(
            settings=json.dumps(json.loads(config["settings"]) | {"XBLOCK": 3})
        )
    )
    ran = hosts.run(code)
    assert ran.stdout == "(True, 2)\n"
    assert "not one that it could have picked" in ran.notes[0]


@pytest.mark.slow
def test_a_shared_config_that_does_not_compile_is_passed_over(hosts):
    code = INDUCTOR + "print(compiled(torch.sin, (1024, 1024), coordinate_descent_tuning=True)[0])"
    hosts.run(code)
    hosts.edit_reports(
        lambda config: config.update(
            settings=json.dumps(json.loads(config["settings"]) | {"XBLOCK": 2})
        )
    )
    breaks = """
compile = triton.compile
def fail_for_2(source, **options):
    assert 2 not in source.constants.values()
    return compile(source, **options)
triton.compile = fail_for_2
"""
    ran = hosts.run(breaks + code, env={"TORCHINDUCTOR_COMPILE_THREADS": "1"})
    assert ran.stdout == "True\n"
    assert "inductor tunes without the daemon" in ran.notes[0]
    assert "taken" not in ran.notes[-1]


@pytest.mark.slow
def test_a_compiled_function_may_call_a_tuned_kernel_of_its_own(hosts):
    code = """
kernel = tuned()
@torch.compile
def step(x):
    kernel[lambda meta: (1,)](x, 128, tl.float32)
    return x
step(torch.empty(128, device="cuda"))"""
    hosts.prelude = TRITON.replace(", do_bench=made_up_time", "")
    assert "inductor: 1 config tuned and shared" in hosts.run(code).notes[-1]
    assert "inductor: 1 config taken" in hosts.run(code).notes[-1]


@pytest.mark.slow
def test_max_autotune_on_the_cpu_is_shared_too(hosts):
    code = """
layer = torch.nn.Linear(64, 64).eval()
with torch.no_grad(), torch._inductor.config.patch(freezing=True, max_autotune=True):
    torch.compile(layer)(torch.ones(32, 64))"""
    code = "import torch._inductor.config\n" + code
    hosts.env = {k: v for k, v in hosts.env.items() if k not in ("LD_PRELOAD", "PYTHONPATH")}
    hosts.env["OMP_NUM_THREADS"] = "1"
    assert "maxautotune: 1 config tuned and shared" in hosts.run(code).notes[-1]
    assert "maxautotune: 1 config taken" in hosts.run(code).notes[-1]
    assert "AUTOTUNE" not in hosts.stderr
