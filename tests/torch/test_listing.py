"""From a module, a config or an ONNX file to its problems."""

import json
import re
import sys
from collections import Counter

import autotuned
import autotuned.torch
import onnx.parser
import pytest
import torch
from autotuned import huggingface
from autotuned.model import sizes
from conftest import ctl, json_lines, needs_cuda
from rig import gpu  # noqa: F401

ZOO = """
class Zoo(torch.nn.Module):
    def __init__(self):
        super().__init__()
        nn = torch.nn
        self.image = nn.Sequential(
            nn.Conv2d(8, 16, 3, stride=2, padding=1),
            nn.Conv2d(16, 16, (1, 3), groups=2, dilation=(1, 2), bias=False),
            nn.ConvTranspose2d(16, 8, 2, stride=2),
        )
        self.sound = nn.Conv1d(8, 8, 3)
        self.wide, self.one = nn.Linear(16, 32), nn.Linear(32, 1, bias=False)

    def forward(self, images, sounds, words):
        hidden = self.wide(words)
        scores = hidden @ hidden.transpose(1, 2)
        return self.image(images), self.sound(sounds), self.one(scores @ hidden), self.wide(words[:1, 0])

def examples(device):
    return [torch.empty(s, device=device) for s in ((2, 8, 16, 16), (2, 8, 20), (2, 8, 16))]
"""
zoo_names = {"torch": torch}
exec(ZOO, zoo_names)

LLAMA = {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128250,
    "torch_dtype": "bfloat16",
}


def counts(lines):
    read = json_lines(ctl("--json", "problems", "-", input=lines).stdout)
    return sum((Counter({x["key"]: int(x["count"])}) for x in read if "key" in x), Counter())


def listed(source, *flags, status=0):
    return ctl("problems", "model", source, "--python", sys.executable, *flags, status=status)


@needs_cuda
@pytest.mark.parametrize(("autocast", "last"), [(None, False), (torch.float16, True)])
def test_a_modules_training_step_is_listed_as_it_runs(gpu, autocast, last):
    code = f"""{ZOO}
layout = torch.channels_last if {last} else torch.contiguous_format
zoo, (images, *rest) = Zoo().to(memory_format=layout).cuda(), examples("cpu")
with torch.autocast("cuda", {autocast}, enabled={bool(autocast)}):
    outputs = zoo(images.to(memory_format=layout).cuda(), *(x.cuda() for x in rest))
torch.autograd.backward(outputs, [torch.empty_like(x) for x in outputs])
"""
    gpu.run(code, "--no-queue", "--record", "met.jsonl")
    zoo = zoo_names["Zoo"]().eval()
    model = autotuned.torch.problems(
        zoo, *zoo_names["examples"]("meta"), train=True, autocast=autocast, channels_last=last
    )
    assert counts("\n".join(model.lines())) == counts((gpu.folder / "met.jsonl").read_text())
    assert not zoo.training
    assert all(type(x) is torch.nn.Parameter and x.grad is None for x in zoo.parameters())


def test_the_client_tunes_a_module_and_the_report_shows_it(daemon):
    layers = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Linear(8, 8))
    model = autotuned.torch.problems(layers, torch.empty(4, 8), name="pair")
    (answer,) = autotuned.tune(model, daemon.address)
    report = daemon.ask_one("report", "pair")
    assert report["time_us"] == pytest.approx(2 * answer.time_us)


@pytest.fixture
def llama(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(LLAMA))
    return str(tmp_path)


@pytest.mark.parametrize(("tp", "qkv"), [(1, 6144), (2, 3072), (16, 512)])
def test_vllm_fuses_shards_and_pads(llama, tp, qkv):
    model = huggingface.vllm_problems(llama, tp=tp)
    assert len(model) == 255
    assert {
        p["name"]: (p["matmul"]["m"], p["matmul"]["k"], p["count"] // tp) for p in model[-5:]
    } == {
        "qkv_proj 512": (qkv, 4096, 32),
        "o_proj 512": (4096, 4096 // tp, 32),
        "gate_up_proj 512": (28672 // tp, 4096, 32),
        "down_proj 512": (4096, 14336 // tp, 32),
        "lm_head 512": (128256 // tp, 4096, 1),
    }


def test_a_config_is_read_from_the_command_line(llama):
    done = listed(f"{llama}/config.json", "--tokens", "3..20", "--tp", 2)
    assert re.findall(r"lm_head (\d+)", done.stdout) == ["4", "8", "16", "24"]
    assert (
        "does not divide the 32 attention heads"
        in listed(f"hf:{llama}", "--tp", 3, status=2).stderr
    )


def test_sizes_are_lists_and_ranges():
    assert sizes("64, 1..3,8..24:8") == [1, 2, 3, 8, 16, 24, 64]
    for wrong in ("0", "8..4", "1..8:0", "1..9999", "", "x"):
        with pytest.raises(ValueError, match=repr(wrong)):
            sizes(wrong)


GRAPH = """
<ir_version: 9, opset_import: ["": 18]>
net (float[N, 8, 9, 9] x, float[16, 4, 2, 2] w, float[16, 8, 2, 2] u, float[10, 128] g, float[10] b) => (float[N, 10] y) {
    [down] a = Conv <strides = [2, 2], group = 2, auto_pad = "SAME_UPPER"> (x, w)
    [up] c = ConvTranspose <strides = [2, 2]> (a, u)
    pooled = MaxPool <kernel_shape = [4, 4], strides = [2, 2]> (c)
    shape = Shape (pooled)
    zero = Constant <value_ints = [0]> ()
    rest = Constant <value_ints = [-1]> ()
    first = Gather (shape, zero)
    flat_shape = Concat <axis = 0> (first, rest)
    flat = Reshape (pooled, flat_shape)
    [head] y = Gemm <transB = 1> (flat, g, b)
    [scores] s = MatMul (c, c)
    e = Einsum <equation = "ij,ij->i"> (y, y)
}"""
SAME = """name,n,c,k,h,w,r,s,stride,groups,pad_h_high,pad_w_high,direction,layout,tf32
down,3,8,16,9,9,2,2,2,2,1,1,fwd,nchw,1
up,3,8,16,10,10,2,2,2,1,0,0,dgrad,nchw,1
"""


def test_an_onnx_file_gives_its_nodes(tmp_path):
    onnx.save(onnx.parser.parse_model(GRAPH), tmp_path / "net.onnx")
    matmuls = "name,m,n,k,batch,trans_b,epilogue\nhead,3,10,128,1,1,bias\nscores,10,10,10,24,0,\n"
    expected = "".join(ctl("problems", "-", input=table).stdout for table in (SAME, matmuls))
    done = listed(tmp_path / "net.onnx", "--dim", "N=3")
    assert done.stdout.replace(" (x1)", "") == expected
    assert done.stderr == "not covered: Einsum nodes (x1)\n"
    assert "only: N" in listed(tmp_path / "net.onnx", "--dim", "M=3", status=2).stderr
    (tmp_path / "cut.onnx").write_bytes((tmp_path / "net.onnx").read_bytes()[:99])
    assert "cut off" in listed(tmp_path / "cut.onnx", status=2).stderr


def test_a_name_in_an_onnx_file_cannot_steer_the_terminal(tmp_path):
    model = onnx.parser.parse_model(GRAPH)
    model.graph.input[0].type.tensor_type.shape.dim[2].dim_param = "e\x1b[2J"
    onnx.save(model, tmp_path / "net.onnx")
    said = listed(tmp_path / "net.onnx", "--dim", "N=3", status=2).stderr
    assert "[2J" in said
    assert "\x1b" not in said


def test_an_exported_transformer_loses_no_matmul():
    from huggingface_hub import hf_hub_download

    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    done = listed(path, "--batch", 2, "--tokens", 16)
    # Each of six layers has six linear layers and two batched products.
    assert (sum(map(int, re.findall(r"\(x(\d+)\)", done.stdout))), done.stderr) == (48, "")
