"""Steps in where JAX hands a program to XLA, so that every use of a function is covered.

It replaces two private functions of JAX: the one above its persistent cache, and the one below.

`autotunectl run` puts this file into programs that lack the package, so it needs only JAX.
"""

import contextlib
import inspect
import re
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy

from . import _xla
from ._xla_program import Call, Outcome, Program

# An option that only makes JAX compile afresh. XLA never sees it.
FRESH = "autotuned_fresh"
SUFFIX = "_autotuned"
# How long a daemon that failed is left alone.
_PAUSE_S = 30
_NOTHING = (
    "module @a { func.func @main(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> } }"
)
_OFF = ("", "false", "0")


class Declined(RuntimeError):
    """XLA compiles, or has compiled, without the daemon's answers. The text says why."""


class _NotToCache(Exception):
    """Leaves JAX's function before it writes to the persistent cache."""


@dataclass
class Settings:
    call: Call
    # It takes a function's name, and what came of compiling it.
    tell: Callable[[str, Outcome], None]
    # It gets each text once.
    warn: Callable[[str], None]
    on_miss: str = "tune"
    # These are raised, where others are warned of.
    raises: tuple[type[Exception], ...] = ()
    triton: bool = True
    has_build_id: bool = False
    last: Outcome | None = field(default=None, compare=False)
    paused_until: float = field(default=0, compare=False)


# By the names of functions; for every compilation; and for those of this context.
by_name: dict[str, Settings] = {}
everywhere: list[Settings] = []
forced: ContextVar[Settings | None] = ContextVar("forced", default=None)

_below: ContextVar[Callable[..., Any] | None] = ContextVar("below", default=None)
_own: dict[str, Callable[..., Any]] = {}
_targets: dict[Any, _xla.Target] = {}
_warned: set[str] = set()
_lock = threading.Lock()


def step_aside(settings: Settings, error: Exception) -> None:
    if isinstance(error, settings.raises):
        raise error
    text = str(error) if type(error).__module__.startswith("autotuned") else repr(error)
    if text not in _warned:
        _warned.add(text)
        settings.warn(text)


def install(settings: Settings) -> bool:
    """Returns whether this JAX can be served."""
    from jax._src import compiler

    expected = {
        "compile_or_get_cached": "backend computation devices compile_options host_callbacks executable_devices",
        "backend_compile_and_load": "backend module executable_devices options host_callbacks",
    }
    with _lock:
        if _own:
            return True
        own = {name: getattr(compiler, name, lambda: None) for name in expected}
        # Under `autotunectl run`, its copy of this file has come first.
        if copy := sys.modules.get("autotuned_xla._jax_hook"):
            own = copy._own or own
            everywhere[:] = copy.everywhere
        if _xla.KEY_VERSION and all(
            " ".join(inspect.signature(own[name]).parameters).startswith(words)
            for name, words in expected.items()
        ):
            _own.update(own)
            compiler.compile_or_get_cached = _above_cache
            compiler.backend_compile_and_load = _below_cache
            return True
    step_aside(
        settings, Declined(f"JAX {jax.__version__} compiles in a way that is not known here")
    )
    return False


def _settings_for(module: Any) -> Settings | None:
    if settings := forced.get():
        return settings
    if by_name:
        # Under another jit, the function is one of the module's.
        for operation in [module.operation, *module.body.operations]:
            attributes = operation.attributes
            name = str(attributes["sym_name"]) if "sym_name" in attributes else ""  # noqa: SIM401
            found = re.search(rf"(?:jit_)?(\w+?{SUFFIX}\d*)", name)
            if found and found[1] in by_name:
                return by_name[found[1]]
    return everywhere[-1] if everywhere else None


def _below_cache(*args: Any, **kwargs: Any) -> Any:
    return (_below.get() or _own["backend_compile_and_load"])(*args, **kwargs)


def _above_cache(
    backend: Any,
    computation: Any,
    devices: Any,
    compile_options: Any,
    host_callbacks: Any,
    executable_devices: Any,
    *args: Any,
    **kwargs: Any,
) -> Any:
    if FRESH in dict(compile_options.env_option_overrides):
        compile_options = _xla.changed(compile_options, {FRESH: None})

    def above(options: Any) -> Any:
        given = (backend, computation, devices, options, host_callbacks, executable_devices)
        return _own["compile_or_get_cached"](*given, *args, **kwargs)

    settings = _settings_for(computation)
    if settings is None:
        return above(compile_options)
    try:
        folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    except OSError as error:
        step_aside(settings, error)
        return above(compile_options)
    with folder as scratch:
        work = _Compilation(settings, backend, computation, executable_devices, host_callbacks)
        return work.run(above, compile_options, Path(scratch))


@dataclass
class _Compilation:
    settings: Settings
    backend: Any
    module: Any
    devices: Any
    callbacks: Any
    # XLA has compiled it, with a dump; it did not come from JAX's persistent cache.
    dumped: bool = False
    executable: Any = None
    outcome: Outcome | None = None
    # JAX's persistent cache files it under the daemon's answers.
    marked: bool = False

    @property
    def spans_processes(self) -> bool:
        return len({device.process_index for device in self.devices}) > 1

    def run(self, above: Callable[[Any], Any], options: Any, scratch: Path) -> Any:
        """Whatever goes wrong on our side, JAX gets an executable."""
        if not self.settings.triton and self.backend.platform != "cpu":
            options = _xla.changed(options, {"xla_gpu_enable_triton_gemm": False})
        try:
            if prepared := self.prepare(options, scratch):
                program, cached_as = prepared
                with self.serving(program), contextlib.suppress(_NotToCache):
                    self.executable = above(cached_as)
                self.finish(program)
        except Exception as error:
            if self.executable is None and not isinstance(error, self.settings.raises):
                # The program's own error comes again, with no word from us.
                self.executable = above(options)
            if getattr(error, "code", "") in ("UNAVAILABLE", "DEADLINE_EXCEEDED"):
                self.settings.paused_until = time.monotonic() + _PAUSE_S
            step_aside(self.settings, error)
        return above(options) if self.executable is None else self.executable

    def compile(self, module: Any, devices: Any, options: Any) -> Any:
        callbacks = self.callbacks if module is self.module else ()
        return _own["backend_compile_and_load"](self.backend, module, devices, options, callbacks)

    def check(self, options: Any) -> None:
        if self.backend.platform not in ("cuda", "gpu") or "rocm" in self.backend.platform_version:
            raise Declined(
                f"it tunes for NVIDIA's GPUs, and this compiles for {self.backend.platform}"
            )
        for name in ("xla_gpu_deterministic_ops", "xla_gpu_exclude_nondeterministic_ops"):
            if _xla.setting(options, name) not in _OFF:
                raise Declined(f"XLA takes no tuned kernels under --{name}")
        if _xla.setting(options, "xla_gpu_autotune_level") == "0":
            raise Declined("XLA takes no tuned kernels under --xla_gpu_autotune_level=0")
        for name in ("xla_gpu_per_fusion_autotune_cache_dir", "xla_autotune_cache_dir"):
            if _xla.setting(options, name):
                raise Declined(f"the program has its own --{name}")
        if _xla.setting(options, "xla_gpu_use_new_autotune_cache_format") in ("false", "0"):
            raise Declined("the program has turned XLA's newer cache off")
        if self.spans_processes and not self.settings.has_build_id:
            raise Declined(
                "a job of several processes needs a build id, so that all get the same answers"
            )

    def target(self, scratch: Path) -> _xla.Target:
        from jax._src import compiler
        from jax._src.lib import xla_client
        from jax._src.lib.mlir import ir

        local = [each for each in self.devices if each.process_index == jax.process_index()]
        device = (local or list(self.devices))[0]
        if device not in _targets:
            options = compiler.get_compile_options(
                1, 1, numpy.array([[device]]), backend=self.backend
            )
            self.compile(
                ir.Module.parse(_NOTHING, self.module.context),
                xla_client.DeviceList((device,)),
                _xla.changed(
                    options, {"xla_dump_to": str(scratch / "target"), "xla_dump_hlo_module_re": ""}
                ),
            )
            _targets[device] = _xla.Target.in_dump(scratch / "target")
        return _targets[device]

    def prepare(self, options: Any, scratch: Path) -> tuple[Program, Any] | None:
        """Gives the options under which JAX is to cache the program."""
        text = self.module.operation.get_asm(enable_debug_info=False)
        has_products = re.search(r"stablehlo\.(dot|convolution)", text)
        if everywhere and self.settings is everywhere[-1] and not has_products:
            return None
        self.check(options)
        if time.monotonic() < self.settings.paused_until and not self.settings.raises:
            return None
        program = Program(self.settings.call, self.target(scratch), scratch, self.settings.on_miss)
        if not program.recall(text, options):
            self.survey(program, options)
        digest = program.fetch()
        # Processes whose keys differ wait for each other for good, and one may have lost the daemon.
        self.marked = bool(digest) and not self.spans_processes
        return program, _marked(options, digest) if self.marked else options

    def survey(self, program: Program, options: Any) -> None:
        """With the GPU at hand XLA would measure, and keep its picks until the process ends."""
        from jax._src.lib import xla_client
        from jax.experimental import topologies

        described = topologies.get_topology_desc(
            platform="cuda",
            topology=f"1x1x{max(device.id for device in self.devices) + 1}",
            target_config=program.target.config,
        ).devices
        devices = xla_client.DeviceList(tuple(described[device.id] for device in self.devices))
        options = _xla.changed(options, program.survey_options())
        devices[0].client.compile(self.module, executable_devices=devices, compile_options=options)
        program.read_keys(measured=False)

    @contextlib.contextmanager
    def serving(self, program: Program) -> Iterator[None]:
        """The folders are named below JAX's persistent cache, so that its key leaves them out."""

        def below(backend: Any, module: Any, devices: Any, options: Any, callbacks: Any) -> Any:
            # XLA may call the program back, which may compile something else.
            if module is not self.module:
                return _own["backend_compile_and_load"](
                    backend, module, devices, options, callbacks
                )
            changes = _xla.cache_in(program.cache)
            measures = "CompileOnly" not in type(backend).__name__
            if measures and not program.measured and not _xla.setting(options, "xla_dump_to"):
                changes |= _xla.dump_in(program.dump)
                self.dumped = True
            self.executable = self.compile(module, devices, _xla.changed(options, changes))
            if self.marked:
                self.outcome = program.conclude(_xla.text_of(self.executable))
                if self.outcome.ignored:
                    raise _NotToCache
            return self.executable

        token = _below.set(below)
        try:
            yield
        finally:
            _below.reset(token)

    def finish(self, program: Program) -> None:
        outcome = self.outcome or program.conclude(_xla.text_of(self.executable))
        self.settings.last = outcome
        if self.dumped:
            program.read_keys(measured=True)
        try:
            outcome.sent = program.share()
        finally:
            name = str(self.module.operation.attributes["sym_name"]).strip('"')
            if outcome.ours + outcome.shared + outcome.left:
                self.settings.tell(name.removeprefix("jit_").partition(SUFFIX)[0], outcome)
        if outcome.ignored:
            raise Declined(
                f"XLA has ignored the answers for {len(outcome.ignored)} calls, such as "
                f"{outcome.ignored[0]}. It keeps the first result that it has for a call until the "
                "process ends, a results file in XLA_FLAGS comes first, and so does JAX's persistent "
                "cache in a job of several processes. If none of these is the cause, "
                f"JAX {jax.__version__} has another cache format than is known here"
            )


def _marked(options: Any, digest: str) -> Any:
    """JAX's persistent cache would return a program that was compiled with other answers.

    Disabling a pass that does not exist changes its key, and nothing else.
    """
    name = "xla_disable_hlo_passes"
    disabled = dict(options.env_option_overrides).get(name)
    disabled = disabled or getattr(options.executable_build_options.debug_options, name, "")
    return _xla.changed(options, {name: ",".join(filter(None, [disabled, f"autotuned-{digest}"]))})
