"""PyTorch under `run`, for a user who has set nothing up."""

import sys

from conftest import BUILD, needs_cuda
from frameworks import with_frameworks
from rig import LINEAR, PRELUDE

pytestmark = needs_cuda

CONV = "F.conv2d(new(2, 16, 8, 8), new(16, 16, 3, 3))\n"


def test_each_program_is_tuned_with_its_own_libraries(new_user, card, tmp_path):
    card.set(cliff=3, plants=[{"library": "cublaslt", "id": 21, "time_factor": 0.1}])
    # Only the program knows where its libraries are.
    user = new_user(env=with_frameworks(card) | card.env)
    (tmp_path / "train.py").write_text(
        PRELUDE + LINEAR + CONV + "print(torch.backends.cudnn.version())"
    )
    run = ["run", "--tune", "--budget", 2, "--"]
    ran = user.ctl(*run, sys.executable, tmp_path / "train.py")
    assert "to tune 2 problems" in ran.stderr
    assert "not tuned" not in ran.stderr
    version = int(ran.stdout)
    libraries = {(each["library"]["name"], each["library"]["version"]) for each in user.ask("list")}
    assert ("cudnn", f"{version // 10000}.{version // 100 % 100}.{version % 100}") in libraries

    assert "1 answered" in user.ctl(*run, BUILD / "tests/bin/matmuls", "gemm_ex").stderr
    assert user.log.count("listening on") == 1
