"""Tuned kernels for a PyTorch program, and the problems of a module."""

import atexit
import contextlib
import ctypes
import json
import os
import subprocess
import sys
import warnings
from collections.abc import Mapping
from typing import Any

from autotuned._listing import Model

__all__ = ["Model", "enable", "problems"]


def problems(
    module: Any,
    *args: Any,
    kwargs: Mapping[str, Any] | None = None,
    train: bool = False,
    autocast: Any = None,
    channels_last: bool = False,
    name: str = "",
) -> Model:
    """The calls that one step of a torch.nn.Module makes on a GPU, for arguments like these.

    It needs no GPU and no data: the module and the arguments may be on any device, "meta" too, and
    are left as they are. `train` adds the backward pass. `autocast` is a type such as
    torch.bfloat16. The TF32 settings are this process's.
    """
    from autotuned._trace import trace

    model = Model(name or type(module).__name__)
    trace(model, module, args, kwargs or {}, train, autocast, channels_last)
    return model


def enable(*flags: str, autotunectl: str = "autotunectl") -> bool:
    """Does for this process, and for those that it starts, what `autotunectl run` does.

    Call it before the first convolution. `flags` are those of that command, such as "--build", "7".
    It returns whether it is on. If it cannot be, it says why, and the program runs as it would have.
    """
    if "AUTOTUNED_RUN" in os.environ:
        return True
    script = os.path.basename(sys.argv[0])
    named = not script.endswith(".py") or any(flag.startswith("--name") for flag in flags)
    try:
        helper = subprocess.Popen(
            [autotunectl, "run", "--attach", *([] if named else ["--name", script]), *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
    except OSError as error:
        warnings.warn(f"autotuned: the program runs without tuned kernels: {error}", stacklevel=2)
        return False
    assert helper.stdout
    if not (line := helper.stdout.readline()):
        helper.communicate()
        return False
    atexit.register(_finish, helper, os.getpid())
    os.environ.update(json.loads(line))
    library = ctypes.CDLL(os.environ["LD_PRELOAD"].split()[0])
    library.AutotunedAdoptTorch.restype = ctypes.c_bool
    if not library.AutotunedAdoptTorch():
        warnings.warn("autotuned: this PyTorch's calls cannot be reached", stacklevel=2)
        return False
    return True


def _finish(helper: subprocess.Popen[bytes], owner: int) -> None:
    # A forked process holds the pipe open too, and runs this at its own end.
    if os.getpid() == owner:
        with contextlib.suppress(subprocess.TimeoutExpired):
            helper.communicate(b"\n", timeout=30)
