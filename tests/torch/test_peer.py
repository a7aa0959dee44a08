"""bench/torch_peer.py, with the real PyTorch on the rehearsal card. scripts/test-torch.sh runs it."""

import re
import subprocess
import sys

from conftest import ROOT, ctl, json_lines, needs_cuda
from frameworks import with_frameworks
from test_bundle import bundle, run_stage  # noqa: F401

pytestmark = needs_cuda

CONVS = """name,n,c,k,h,w,r,s,pad,stride,groups,layout,direction,dtype
forward,2,16,32,12,10,3,3,1,1,1,nhwc,fwd,f16
dgrad,2,24,32,12,10,3,3,1,2,1,nhwc,dgrad,f16
wgrad,2,64,32,12,10,1,1,0,1,1,nhwc,wgrad,bf16
grouped,2,40,32,12,10,3,1,0,1,2,nchw,fwd,f32
"""
# For each of those: the operation, the type, and the sizes and strides of input, output and filter.
GRAPHS = [
    "ConvFwd HALF 2,16,12,10/1920,1,160,16 2,32,12,10/3840,1,320,32 32,16,3,3/144,1,48,16",
    "ConvBwdData HALF 2,24,12,10/2880,1,240,24 2,32,6,5/960,1,160,32 32,24,3,3/216,1,72,24",
    "ConvBwdFilter BFLOAT16 2,64,12,10/7680,1,640,64 2,32,12,10/3840,1,320,32 32,64,1,1/64,1,64,64",
    "ConvFwd FLOAT 2,40,12,10/4800,120,10,1 2,32,10,10/3200,100,10,1 32,20,3,1/60,3,1,1",
]
MATMULS = """name,m,n,k,trans_a,trans_b,dtype
plain,48,80,96,0,0,f32
linear,1,128,64,0,1,bf16
transposed,16,32,64,1,0,f16
"""


def listed(folder, **tables):
    for name, text in tables.items():
        (folder / f"{name}.csv").write_text(text)
    problems = ctl("--json", "problems", *(folder / f"{name}.csv" for name in tables)).stdout
    (folder / "problems.jsonl").write_text(problems)
    return folder / "problems.jsonl"


def peer(problems):
    return [sys.executable, ROOT / "bench/torch_peer.py", "card", problems]


def run(command, env=None, status=0):
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stderr
    assert "card refuses" not in done.stderr
    return done


def names(lines):
    return [trial["problem"] for trial in json_lines(lines)]


def keys(path):
    return [problem["key"] for problem in json_lines(ctl("--json", "problems", path).stdout)]


def graphs_in(log):
    for text, operation in re.findall(r"(.*?)Tag: ([A-Za-z]+)", log, re.DOTALL):
        tensors = re.findall(r"Dim \[ (\S+) \]\s+Str \[ (\S+) \]", text)
        dtype = re.search(r'Datatype: \["(\w+)', text)[1]
        yield " ".join([operation, dtype, *map("/".join, tensors)])


def test_pytorch_runs_the_convolutions_that_were_asked_for(card, tmp_path):
    log = tmp_path / "cudnn.log"
    logging = {"CUDNN_FRONTEND_LOG_INFO": "1", "CUDNN_FRONTEND_LOG_FILE": str(log)}
    done = run(peer(listed(tmp_path, convs=CONVS)), with_frameworks(card) | logging)
    assert names(done.stdout) == ["forward", "dgrad", "wgrad", "grouped"]
    # The first only loads the library.
    assert list(graphs_in(log.read_text()))[1:] == GRAPHS


def test_pytorch_runs_the_matmuls_that_were_asked_for(card, tmp_path):
    log = tmp_path / "cublaslt.log"
    logging = {"CUBLASLT_LOG_LEVEL": "2", "CUBLASLT_LOG_FILE": str(log)}
    done = run(peer(listed(tmp_path, matmuls=MATMULS)), with_frameworks(card) | logging)
    assert names(done.stdout) == ["plain", "linear", "transposed"]
    assert list(dict.fromkeys(keys(log)))[1:] == keys(tmp_path / "matmuls.csv")


def test_its_time_is_like_the_daemons(card, start, tmp_path):
    problems = listed(tmp_path, convs="\n".join(CONVS.split()[:2]))
    # Every kernel is so slow that the host's share of a sample is lost in it.
    slow = [{"library": "cudnn", "id": engine, "time_factor": 200} for engine in range(100)]
    card.set(plants=slow)
    env = with_frameworks(card)
    answer = start(device="cuda:0", env=env).ask_one("tune", "--effort", "quick", problems)
    (trial,) = json_lines(run(peer(problems), env).stdout)
    assert 0.5 < trial["time_us"] / answer["time_us"] < 3


def test_a_problem_that_it_cannot_time_is_named_and_the_rest_are_timed(card, tmp_path):
    problems = listed(
        tmp_path,
        convs="name,n,c,k,h,w,r,s,activation\nfused,1,8,8,8,8,3,3,relu\n",
        matmuls="name,m,n,k,batch\nbatched,8,8,8,2\nvast,65536,65536,8,1\nplain,8,8,8,1\n",
    )
    done = run(peer(problems), with_frameworks(card), status=1)
    assert names(done.stdout) == ["plain"]
    for complaint in ("fused: .* a fusion", "batched: .* a batch", "vast: "):
        assert re.search(complaint, done.stderr)


def test_a_run_that_is_killed_has_printed_the_trials_that_were_done(card, tmp_path):
    problems = listed(tmp_path, matmuls="name,m,n,k\nquick,8,8,8\nslow,16384,16384,8192\n")
    env = with_frameworks(card) | {"PYTHONUNBUFFERED": ""}
    with subprocess.Popen(peer(problems), env=env, stdout=subprocess.PIPE, text=True) as process:
        first = process.stdout.readline()
        process.kill()
        assert names(first + process.stdout.read()) == ["quick"]


def test_the_bundle_tells_the_gain_over_pytorch(bundle, card, tmp_path):
    words = ["peers", "--only", "trials", "--small"]
    verdict, files = run_stage(bundle, tmp_path, *words, env=with_frameworks(card))
    assert verdict == "PASSED"
    assert re.search(r'gain over "PyTorch"\? \d', files["summary.txt"])
    assert re.search(r"^\| PyTorch \| -?\d", files["report.md"], re.MULTILINE)
