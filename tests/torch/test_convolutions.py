"""Convolutions through the preloaded library, and a run as a whole."""

import re
import shlex
import sys

import pytest
from conftest import needs_cuda
from rig import gpu  # noqa: F401

pytestmark = needs_cuda

LAYER = "conv --n 2 --c 256 --k 128 --h 2 --w 2 --r 1 --s 1 --layout nhwc"
OPERANDS = """
def operands(dtype=torch.bfloat16):
    x, w = (new(n, s, s, 256, dtype=dtype).permute(0, 3, 1, 2) for n, s in ((2, 2), (128, 1)))
    return x, w
"""
CONV = OPERANDS + "F.conv2d(*operands())\n"


def tuned(gpu, more="--dtype bf16", *flags):
    answer = gpu.tune(f"{LAYER} {more}", *flags)
    assert answer["time_us"] < answer["first_pick_time_us"]
    return answer


def test_each_direction_gets_its_stored_config(gpu):
    answers = [tuned(gpu, f"--dtype bf16 --direction {way}") for way in ("fwd", "dgrad", "wgrad")]
    code = (
        OPERANDS
        + """
x, w = (each.requires_grad_() for each in operands())
for _ in range(2):
    y = F.conv2d(x, w)
    torch.autograd.grad(y, (x, w), torch.empty_like(y))
"""
    )
    ran, alone = gpu.run(code), gpu.alone(code)
    for i, answer in enumerate(answers):
        assert ran.with_(answer)[i::3] == [True, True]
        assert not alone.with_(answer)[i]
    assert ran.notes[0].startswith("6 calls seen, 6 answered")


def test_a_length_goes_into_w_and_a_bias_stays_outside(gpu):
    answer = gpu.tune(
        "conv --n 2 --c 64 --k 64 --h 1 --w 20 --r 1 --s 3 --layout nchw --dtype bf16"
    )
    ran = gpu.run("F.conv1d(new(2, 64, 20), new(64, 64, 3), new(64))")
    assert ran.with_(answer) == [True]
    assert ran.notes[0].startswith("1 call seen, 1 answered")


def test_the_programs_tf32_setting_decides(gpu):
    loose = tuned(gpu, "--dtype f32 --tf32")
    tuned(gpu, "--dtype f32")
    listed = gpu.daemon.ask("candidates", *LAYER.split(), "--dtype", "f32")
    without_tf32 = {int(each["algorithm"]["algo_id"]) for each in listed}
    code = (
        OPERANDS
        + """
for precision in "tf32", "ieee":
    torch.backends.cudnn.conv.fp32_precision = precision
    F.conv2d(*operands(torch.float))
"""
    )
    ran = gpu.run(code)
    assert ran.with_(loose) == [True, False]
    assert [launch["id"] in without_tf32 for launch in ran.launches] == [False, True]
    assert ran.notes[0].startswith("2 calls seen, 2 answered")


def test_a_deterministic_program_never_gets_a_nondeterministic_config(gpu):
    shape = (
        "conv --n 2 --c 8 --k 8 --h 8 --w 8 --r 3 --s 3 --layout nchw --dtype f32 --direction wgrad"
    )
    listed = gpu.daemon.ask("candidates", "--effort", "quick", *shape.split())
    racy = {int(each["algorithm"]["algo_id"]) for each in listed if each["nondeterministic"]}
    gpu.card.set(
        plants=[{"library": "cudnn", "id": engine, "time_factor": 0.01} for engine in racy]
    )
    loose = gpu.tune(shape, "--allow", "nondeterministic")
    strict = gpu.tune(shape)
    assert loose["nondeterministic"]
    code = """
torch.backends.cudnn.conv.fp32_precision = "ieee"
for torch.backends.cudnn.deterministic in False, True:
    f = torch.float
    torch.nn.grad.conv2d_weight(new(2, 8, 8, 8, dtype=f), (8, 8, 3, 3), new(2, 8, 6, 6, dtype=f))
"""
    ran = gpu.run(code, "--allow", "nondeterministic", "--build", "one")
    assert (ran.with_(loose), ran.with_(strict)) == ([True, False], [False, True])
    # Without a build id, a later tuning could change the bits.
    assert gpu.run(code).algorithms[1] == gpu.alone(code).algorithms[1]


def test_winograd_replaces_an_exact_default_only_where_it_is_allowed(gpu):
    shape = "conv --n 2 --c 8 --k 8 --h 8 --w 8 --r 3 --s 3 --layout nchw --dtype f32"
    gpu.card.set(plants=[{"library": "cudnn", "id": 12, "time_factor": 0.1}])
    loose = gpu.tune(shape, "--allow", "reduced-precision")
    assert (loose["algorithm"]["algo_id"], loose["reduced_precision"]) == ("12", True)
    assert gpu.tune(shape)["algorithm"]["algo_id"] not in ("4", "12")
    code = """
torch.backends.cudnn.conv.fp32_precision = "ieee"
F.conv2d(new(2, 8, 8, 8, dtype=torch.float), new(8, 8, 3, 3, dtype=torch.float))
"""
    assert gpu.run(code).with_(loose) == [False]
    assert gpu.run(code, "--allow", "reduced-precision").with_(loose) == [True]


def test_a_config_that_cudnn_refuses_leaves_its_own_list(gpu, start):
    tuned(gpu)
    lines = re.sub(r'"algo_id":"\d+"', '"algo_id":"9999"', gpu.daemon.ctl("export").stdout)
    other = start(db="other.db", device="none")
    other.ctl("import", "-", input=re.sub(r',"checksum":"[^"]*"', "", lines))
    ran = gpu.run(CONV, "--server", other.address)
    assert ran.algorithms == gpu.alone(CONV).algorithms
    assert ran.notes[0].endswith("1 left alone since the library or the program refused the answer")


def test_an_answer_spares_cudnn_benchmark_its_trials_and_they_count_as_no_calls(gpu):
    code = "torch.backends.cudnn.benchmark = True" + CONV + "F.conv2d(*operands())"
    missed = gpu.run(code, "--no-queue")
    assert len({str(each) for each in missed.algorithms}) > 3
    assert missed.notes == ["2 calls seen, 0 answered, 2 not tuned yet"]

    answer = tuned(gpu)
    ran = gpu.run(code, "--name", "timed")
    assert all(ran.with_(answer))
    (call,) = gpu.daemon.ask_one("report", "timed")["calls"]
    kept = gpu.daemon.ask_one("show", *LAYER.split(), "--dtype", "bf16")["result"]["kept"]
    suggested = [each["time_us"] for each in kept if "heuristic_rank" in each["candidate"]]
    assert (call["count"], call["default_time_us"]) == ("2", min(suggested))


def test_cudnn_benchmark_takes_an_answer_that_needs_a_workspace(gpu):
    code = """torch.backends.cudnn.benchmark = True
for c, r in (16, 3), (32, 1):
    F.conv2d(new(2, c, 8, 8, dtype=torch.half), new(32, c, r, r, dtype=torch.half), padding=r // 2)
"""
    ran = gpu.run(code, "--tune", "--budget", 1)
    assert len({str(each) for each in ran.launches}) == 2
    assert ran.notes[-1].startswith("2 calls seen")
    assert "left alone" not in ran.notes[-1]


def test_cudnn_benchmark_keeps_its_trials_where_the_program_forbids_the_answers_tf32(gpu):
    tuned(gpu, "--dtype f32 --tf32")

    def trials(run, precision):
        code = f"""{OPERANDS}
torch.backends.cudnn.benchmark, torch.backends.cudnn.conv.fp32_precision = True, "{precision}"
F.conv2d(*operands(torch.float))
"""
        return {str(each) for each in run(code).algorithms}

    assert len(trials(lambda code: gpu.run(code, "--no-queue"), "tf32")) <= 2
    assert trials(lambda code: gpu.run(code, "--no-queue"), "ieee") == trials(gpu.alone, "ieee")


def test_tune_holds_an_f32_program_for_the_tf32_problems_alone_once_it_has_shown_that(gpu):
    code = OPERANDS + "x, w = operands(torch.float)\nF.conv2d(x, w), F.conv2d(x, w[:16])"
    assert gpu.run(code, "--tune", "--budget", 0.5).notes[-1].endswith("to tune 3 problems")


def test_a_fused_graph_is_counted_and_left_alone(gpu):
    tuned(gpu, "--dtype f16")
    code = (
        OPERANDS
        + "torch.cudnn_convolution_relu(*operands(torch.half), new(128, dtype=torch.half), (1, 1), (0, 0), (1, 1), 1)"
    )
    ran = gpu.run(code)
    assert ran.algorithms == gpu.alone(code).algorithms
    assert ran.notes == ["1 call seen, 0 answered, 1 left alone since the form takes no answer"]


def test_threads_and_forks_do_not_upset_it(gpu):
    answer = tuned(gpu)
    code = (
        CONV
        + """
import os, threading
def work():
    for size in range(1, 21):
        F.conv2d(*operands()), F.conv2d(new(1, 8, size, 4), new(8, 8, 1, 1))
threads = [threading.Thread(target=work) for _ in range(4)]
for thread in threads: thread.start()
while threads[0].is_alive():
    if (child := os.fork()) == 0: os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
for thread in threads: thread.join()
"""
    )
    ran = gpu.run(code, "--no-queue")
    assert ran.notes[0].startswith("161 calls seen, 81 answered")
    assert sum(ran.with_(answer)) >= 81


def test_with_no_worker_for_its_libraries_it_says_how_to_start_one(gpu, start):
    other = start(db="other.db", device="cpu")
    ran = gpu.run(CONV + "new(8, 8) @ new(8, 8)", "--server", other.address)
    assert ran.notes[-1] == "2 calls seen, 0 answered, 2 not tuned yet"
    (command,) = {
        note.partition("Start or restart the daemon with them: ")[2] for note in ran.notes[:-1]
    }
    assert len(ran.notes) == 3
    bare = {"LD_LIBRARY_PATH": gpu.card.env["LD_LIBRARY_PATH"]}
    worker = start(*shlex.split(command)[1:], db="worker.db", device=None, env=gpu.env | bare)
    assert worker.ask_one("devices")["device"] == gpu.daemon.ask_one("devices")["device"]


def test_a_daemon_that_dies_during_the_run_costs_only_its_answers(gpu):
    tuned(gpu)
    code = f"import os; os.kill({gpu.daemon.process.pid}, 9)" + CONV + "new(8, 8) @ new(8, 8)"
    ran = gpu.run(code)
    assert len(ran.launches) == 2
    assert ran.notes[0].startswith("new calls are left to the libraries")
    assert ran.notes[-1] == "2 calls seen, 0 answered, 2 left alone since the daemon did not answer"


def test_under_torchrun_a_build_id_gives_all_ranks_the_same_answers(gpu):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
    torchrun += [
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
    ]

    def ranks(build):
        command = ["autotunectl", "run", "--no-queue", "--build", build, "--", *torchrun]
        return gpu.start(*command, gpu.script(CONV))

    before = ranks("first")
    answer = tuned(gpu)
    assert ranks("first").algorithms == before.algorithms
    after = ranks("second")
    assert (before.with_(answer), after.with_(answer)) == ([False] * 2, [True] * 2)
    assert [note[:24] for note in after.notes] == ["2 calls seen, 2 answered"]


@pytest.mark.parametrize("up", [True, False])
def test_a_call_from_inside_the_program_does_the_same(gpu, up):
    conv = tuned(gpu)
    matmul = gpu.tune("matmul --m 8 --n 768 --k 768 --trans-b --dtype bf16")
    if not up:
        gpu.daemon.stop()
    code = "import autotuned.torch; new(1); print(autotuned.torch.enable())" + CONV
    ran = gpu.alone(code + "F.linear(new(8, 768), new(768, 768))")
    assert (ran.stdout, ran.with_(conv)[0], ran.with_(matmul)[1]) == (f"{up}\n", up, up)
    assert ran.notes[-1].startswith(
        "2 calls seen, 2 answered" if up else "the program runs without"
    )
