"""Gives PyTorch the daemon's matmuls, once the program starts to use a GPU, and starts JAX's hook.

This lives in the user's program, in any Python that PyTorch supports. So it needs only the standard
library, and imports little until then. No exception may leave it.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_HERE = os.path.dirname(os.path.realpath(__file__))
_LIBRARIES = os.path.dirname(_HERE)
_SOCKET = os.path.join(os.environ.get("AUTOTUNED_RUN", "/nonexistent"), "socket")
_DEFAULT_WORKSPACE_KIB = 1024
_VALIDATORS = {"PT_VERSION", "CUBLASLT_VERSION", "CUDA_DEVICE"}
# In torch._C. The first kind may rule the entries out, and the second takes TunableOp over.
_SETTINGS = (
    "_set_cublas_allow_fp16_reduced_precision_reduction",
    "_set_cublas_allow_bf16_reduced_precision_reduction",
    "_set_cublas_allow_fp16_accumulation",
    "_set_sm_carveout_experimental",
    "_set_cublas_allow_tf32",
    "_set_float32_matmul_precision",
    "_set_fp32_precision_setter",
)
_TUNABLEOP_SETTINGS = (
    "_cuda_tunableop_enable",
    "_cuda_tunableop_tuning_enable",
    "_cuda_tunableop_set_filename",
    "_cuda_tunableop_read_file",
    "_cuda_record_untuned_enable",
)


def install() -> None:
    """For a process that has not imported PyTorch or JAX yet."""
    sys.meta_path.insert(0, _ImportWatcher("torch", lambda it: _Matmuls(it).start_with_cuda()))
    sys.meta_path.insert(0, _ImportWatcher("jax", lambda _: _start_jax()))


def attach(torch: Any) -> None:
    """For a process that has, and that started without the cuDNN library."""
    path = os.fsencode(os.path.join(_LIBRARIES, "libautotuned_cudnn.so"))
    if not _guard().AutotunedAdoptCudnn(path):
        _note("convolutions are left to cuDNN: this PyTorch's calls cannot be reached")
    elif torch.cuda.is_initialized():
        _note("a thread that has run a convolution keeps cuDNN's own; call enable() earlier")
    _Matmuls(torch).start_with_cuda()


def _start_jax() -> None:
    from importlib import util

    try:
        path = os.path.join(_HERE, "xla", "__init__.py")
        spec: Any = util.spec_from_file_location("autotuned_xla", path)
        link = sys.modules[spec.name] = util.module_from_spec(spec)
        spec.loader.exec_module(link)
        link.start(_ask, _note)
    except Exception as error:
        _note(f"JAX compiles without the daemon: {error!r}")


class _ImportWatcher:
    def __init__(self, name: str, start: Callable[[Any], None]) -> None:
        self.name, self.start = name, start

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self.name:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        # A loader with a path serves this module alone.
        if not hasattr(getattr(spec, "loader", None), "path"):
            return spec
        execute = spec.loader.exec_module

        def execute_and_start(module: Any) -> None:
            execute(module)
            if self in sys.meta_path:
                sys.meta_path.remove(self)
                self.start(module)

        spec.loader.exec_module = execute_and_start
        return spec


def _ask(request: dict[str, Any]) -> Any:
    """None if `autotunectl run` has no answer, or has ended."""
    import json
    import socket

    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(30)
            connection.connect(_SOCKET)
            # Once the run has ended, anyone can make a folder of its name.
            peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            if int.from_bytes(peer[4:8], sys.byteorder) != os.geteuid():
                return None
            connection.sendall(json.dumps(request).encode(), socket.MSG_NOSIGNAL)
            connection.shutdown(socket.SHUT_WR)
            with connection.makefile("rb") as reply:
                return json.loads(reply.read())
    except (OSError, ValueError):
        return None


def _note(text: str) -> None:
    """It is printed once, however many processes send it."""
    _ask({"note": text})


def _guard() -> Any:
    import ctypes

    guard = ctypes.CDLL(os.path.join(_LIBRARIES, "libautotuned_guard.so"))
    guard.AutotunedArm.argtypes = [ctypes.c_int64, ctypes.c_bool]
    guard.AutotunedArm.restype = guard.AutotunedAdoptCudnn.restype = ctypes.c_bool
    return guard


class _StepAside(Exception):
    pass


class _Matmuls:
    def __init__(self, torch: Any) -> None:
        self.torch = torch
        # What the program would have called.
        self.own: dict[str, Any] = {}
        # Whether TunableOp is set up by us, and whether some entry may round partial sums.
        self.ours = self.reduced = False
        self.filename = ""
        self.objections: set[str] = set()
        self.version: tuple[int, ...] = ()
        # What the program has given each function that sets a workspace's size.
        self.workspace_sizes: dict[str, Any] = {}

    def safely(self, action: Callable[[], None]) -> None:
        try:
            action()
        except Exception as error:
            self.step_aside(str(error) if isinstance(error, _StepAside) else repr(error))

    def step_aside(self, reason: str) -> None:
        if self.ours:
            self.ours = False
            self.own["_cuda_tunableop_enable"](False)
            self.own["_cuda_tunableop_tuning_enable"](True)
            self.own["_cuda_tunableop_set_filename"](self.filename, False)
        _note(f"matmuls are left to PyTorch: {reason}")

    def start_with_cuda(self) -> None:
        if getattr(getattr(self.torch, "version", None), "cuda", None):
            self.safely(self.await_cuda)

    def await_cuda(self) -> None:
        for name in ("_cuda_setCublasWorkspaceSize", "_cuda_setCublasLtWorkspaceSize"):
            if hasattr(getattr(self.torch, "_C", None), name):
                self.watch_workspace(name)
        self.torch.cuda._lazy_call(lambda: self.safely(self.start))

    def watch_workspace(self, name: str) -> None:
        own = getattr(self.torch._C, name)

        def wrapper(size: Any) -> None:
            own(size)
            self.workspace_sizes[name] = size
            self.safely(self.follow_settings)

        setattr(self.torch._C, name, wrapper)

    def start(self) -> None:
        torch, tunable = self.torch, self.torch.cuda.tunable
        self.version = tuple(int(part) for part in torch.__version__.split(".")[:2])
        if self.version < (2, 14):
            raise _StepAside(f"it takes algorithms from 2.14 on, and this is {torch.__version__}")
        if (
            tunable.is_enabled()
            or not tunable.tuning_is_enabled()
            or any(name.startswith("PYTORCH_TUNABLEOP_") for name in os.environ)
        ):
            raise _StepAside("the program has its own TunableOp settings")
        validators = dict(tunable.get_validators())
        if validators.keys() != _VALIDATORS:
            raise _StepAside(f"TunableOp has other validators: {', '.join(validators)}")
        reply = _ask(
            {
                "torch": validators["PT_VERSION"],
                "cublaslt": int(validators["CUBLASLT_VERSION"]),
                "device": self.device(),
                "workspace": self.workspace_bytes(),
                "reduced": self.allows_reduced_precision(),
            }
        )
        if reply is None:
            return
        if not _guard().AutotunedArm(reply["scope"], self.version >= (2, 15)):
            raise _StepAside("this build's calls to cuBLASLt cannot be reached")
        if reply["entries"]:
            self.reduced = reply["reduced"]
            self.load(reply["file"])

    def device(self) -> dict[str, Any]:
        """In cuDNN's words."""
        cuda = self.torch.cuda
        first, *others = (
            {
                "deviceName": gpu.name,
                "deviceVer": 100 * gpu.major + 10 * gpu.minor,
                "multiProcessorCount": gpu.multi_processor_count,
                "l2CacheSize": gpu.L2_cache_size,
                "totalGlobalMem": gpu.total_memory,
            }
            for gpu in map(cuda.get_device_properties, range(cuda.device_count()))
        )
        if any(other["deviceName"] != first["deviceName"] for other in others):
            raise _StepAside("one results file would have to serve GPUs of different models")
        return first

    def workspace_bytes(self) -> int:
        # To ask PyTorch would fix the size, which the program may be about to set. If it ends up
        # smaller, the guard passes over the entries that need more.
        return 1024 * int(os.environ.get("CUBLASLT_WORKSPACE_SIZE", _DEFAULT_WORKSPACE_KIB))

    def allows_reduced_precision(self) -> bool:
        matmul = self.torch.backends.cuda.matmul
        return bool(
            matmul.allow_fp16_reduced_precision_reduction
            and matmul.allow_bf16_reduced_precision_reduction
        )

    def lacks_workspace(self) -> bool:
        """2.14 then computes nothing, and makes no call that the guard would see."""
        # It is pairs of a size and a count.
        config = os.environ.get("CUBLAS_WORKSPACE_CONFIG", "").split(":")[1:]
        return (
            any(not word.strip("0 ") for word in config)
            or self.workspace_bytes() == 0
            or 0 in self.workspace_sizes.values()
        )

    def mixes_tf32_switches(self) -> bool:
        """The TunableOp of 2.14 reads the older switch, which raises an error if they disagree."""
        try:
            self.torch._C._get_cublas_allow_tf32()
        except RuntimeError:
            return True
        return False

    def objection(self) -> str:
        matmul = self.torch.backends.cuda.matmul
        objections = {
            "its results must not depend on the batch size": (
                os.environ.get("VLLM_BATCH_INVARIANT", "0") != "0"
            ),
            "it forbids split-K": not (
                matmul.allow_fp16_reduced_precision_reduction_split_k
                and matmul.allow_bf16_reduced_precision_reduction_split_k
            ),
            "it forbids reduced precision": self.reduced and not self.allows_reduced_precision(),
            "it sums in f16": matmul.allow_fp16_accumulation,
            "it holds multiprocessors back": self.torch._C._get_sm_carveout_experimental(),
            "it gives cuBLAS no workspace": self.version < (2, 15) and self.lacks_workspace(),
            "it turns TF32 on by fp32_precision, which TunableOp takes from 2.16 on": (
                self.version < (2, 16) and self.mixes_tf32_switches()
            ),
        }
        return next((text for text, holds in objections.items() if holds), "")

    def load(self, path: str) -> None:
        import warnings

        core = self.torch._C
        self.own = {name: getattr(core, name) for name in _SETTINGS + _TUNABLEOP_SETTINGS}
        self.filename = core._cuda_tunableop_get_filename()
        self.ours = True
        core._cuda_tunableop_tuning_enable(False)
        # Otherwise it would also read tunableop_results0.csv of the current folder.
        core._cuda_tunableop_set_filename(path, False)
        if not core._cuda_tunableop_read_file(path):
            raise _StepAside("it refuses the results file")
        # By itself PyTorch tries again without the bias. Under TunableOp it goes on with no result.
        warnings.filterwarnings("error", "gemm_and_bias error")
        self.watch_wide_results()
        for name in _SETTINGS:
            self.wrap(name, after=self.follow_settings)
        for name in _TUNABLEOP_SETTINGS:
            self.wrap(name, before=self.hand_over)
        self.follow_settings()

    def wrap(
        self,
        name: str,
        before: Callable[[], None] = lambda: None,
        after: Callable[[], None] = lambda: None,
    ) -> None:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            self.safely(before)
            result = self.own[name](*args, **kwargs)
            self.safely(after)
            return result

        setattr(self.torch._C, name, wrapper)

    def follow_settings(self) -> None:
        if not self.ours:
            return
        objection = self.objection()
        self.own["_cuda_tunableop_enable"](not objection)
        if objection and objection not in self.objections:
            self.objections.add(objection)
            _note(f"matmuls are left to PyTorch while {objection}")

    def hand_over(self) -> None:
        if self.ours:
            raise _StepAside("the program has its own TunableOp settings")

    def watch_wide_results(self) -> None:
        """Under TunableOp, addmm raises an error if it is given an out_dtype."""
        torch = self.torch
        key = torch.DispatchKey.BackendSelect
        self.library = torch.library.Library("aten", "IMPL")

        def without_tunableop(operation: Any) -> Any:
            def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
                if self.ours:
                    self.step_aside("TunableOp refuses the out_dtype that it gives to addmm")
                return operation.redispatch(keys.remove(key), *args, **kwargs)

            return kernel

        for operation in (torch.ops.aten.addmm.dtype, torch.ops.aten.addmm.dtype_out):
            self.library.impl(operation, without_tunableop(operation), key.name, with_keyset=True)
