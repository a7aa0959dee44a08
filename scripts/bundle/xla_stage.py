"""What only a GPU can show of the path from the daemon to XLA."""

import importlib.util
import json
import re
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial

import xla_text
from harness import HERE, Part, Stage, Word
from xla_text import Fields

# Of the largest output. f16 kernels that sum in different orders stay well within it.
TOLERANCE = 0.02
# Left to itself, JAX would take most of the GPU's memory, or fall back to the CPU.
JAX_SETTINGS = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "JAX_PLATFORMS": "cuda"}
QUESTION = "What do we gain over XLA's own tuner?"


def is_from_the_sweep(candidate: Fields) -> bool:
    """And fit for XLA to run."""
    unfit = "known_bad" in candidate or candidate["reduced_precision"]
    small = int(candidate["algorithm"]["workspace_size"]) <= 1 << 30
    return "heuristic_rank" not in candidate and small and not unfit


def times(figures: Fields) -> str:
    if not figures:
        return "did not finish"
    return f"{figures['step_us']:.1f} us a step, compiled in {figures['compile_s']:.1f} s"


def speed_up(tuned: Fields, own_runs: list[Fields]) -> str:
    own_us = [figures["step_us"] for figures in own_runs if figures]
    if not tuned or not own_us:
        return "not known"
    return f"{min(own_us) / tuned['step_us']:.3f} times the speed of XLA's faster run"


class Checks:
    def __init__(self, stage: Stage, ctl: list[Word]) -> None:
        self.stage, self.ctl = stage, ctl
        # own_tuning fills these in.
        self.device: Fields = {}
        self.stated: list[str] = []
        self.own: Fields = {}
        self.xla_device = ""
        self.keys: list[str] = []
        # And our_answers these.
        self.tuned: Fields = {}
        self.tuning = "answers"

    def on_rehearsal_card(self) -> bool:
        return bool(self.device["name"].startswith("Rehearsal card"))

    def ask(self, name: str, *words: Word, share: float = 1) -> list[Fields]:
        """It may take a share of the time left. One that fails may still have answered in part."""
        seconds = share * self.stage.seconds_left()
        self.stage.step(name, *self.ctl, *words, seconds=seconds)
        return self.stage.answers(name)

    def run(self, name: str, *flags: Word, **env: str) -> Fields:
        return self.run_under([], name, *flags, **env)

    def run_under(self, launcher: Sequence[Word], name: str, *flags: Word, **env: str) -> Fields:
        """Runs the model and checks its outputs. Returns its figures, or none if it failed."""
        stage = self.stage
        settings = [f"{variable}={value}" for variable, value in (JAX_SETTINGS | env).items()]
        command: list[Word] = [sys.executable, HERE / "xla_program.py", stage.folder / name, *flags]
        command += ["--small"] if stage.small else []
        command += ["--reference", stage.folder / "own.npz"] if self.own else []
        ran = stage.capture(name, "env", *settings, *launcher, *command)
        stage.expect(f"JAX runs {name}", ran)
        if not ran:
            return {}
        figures: Fields = json.loads(stage.text(f"{name}.json"))
        if self.on_rehearsal_card():
            stage.skip(f"the outputs of {name}", "the rehearsal card does not run XLA's kernels")
        elif "error" in figures:
            claim = f"the outputs of {name} are within {figures['error']:.2g} of XLA's own"
            stage.expect(claim, figures["error"] < TOLERANCE)
        else:
            stage.expect(f"the outputs of {name} are finite and not all zero", figures["usable"])
        return figures

    def run_with(self, name: str, results: dict[str, str], *flags: Word, **env: str) -> Fields:
        path = self.stage.write(f"{name}.txt", xla_text.results_file(self.xla_device, results))
        return self.run(name, "--results", path, *flags, **env)

    def convolutions(self, name: str) -> list[tuple[Fields, str]]:
        """Each problem in a run's module, and the engine that XLA gave it."""
        problems = self.ask(f"{name}-calls.jsonl", "problems", self.stage.folder / f"{name}.hlo")
        engines = xla_text.engines_in(self.stage.text(f"{name}.hlo"))
        return list(zip([p for p in problems if "convolution" in p], engines, strict=True))

    def expect_engines(
        self, name: str, given: list[Fields], convs: list[tuple[Fields, str]]
    ) -> None:
        engines = {a["key"]: xla_text.engine_of(a["algorithm"]) for a in given}
        taken = [engines.get(problem["key"]) == engine for problem, engine in convs]
        claim = f"{sum(taken)} of {len(taken)} convolutions in {name} ran with the given engine"
        self.stage.expect(claim, bool(taken) and all(taken))

    def own_tuning(self) -> None:
        self.device = self.ask("devices.jsonl", "devices")[0]["device"]
        versions = {library["name"]: library["version"] for library in self.device["libraries"]}
        self.stated = [f"--library={name}={version}" for name, version in versions.items()]
        # These checks read and write XLA's older format, which every supported JAX can take.
        self.stated.append("--jax=0.10")
        # cuda_dnn's log would add a line to every launch, and so to XLA's own times.
        self.own = self.run(
            "own", "--time", TF_CPP_MIN_LOG_LEVEL="0", TF_CPP_VMODULE="autotuner_cache=2"
        )
        self.xla_device, self.keys = xla_text.missed_keys(self.stage.text("own.err"))
        self.stage.expect(f"XLA logged {len(self.keys)} library calls", bool(self.keys))
        if self.own:
            ours, theirs = versions["cublaslt"], self.own["cublaslt"]
            self.stage.expect(f"the daemon's cuBLASLt {ours} is XLA's {theirs}", ours == theirs)

    def our_answers(self) -> None:
        stage, results = self.stage, self.stage.folder / "tuned.txt"
        pull: list[Word] = ["xla", "pull", stage.folder / "own.err", *self.stated, "--out", results]
        start = time.monotonic()
        self.ask("tuning.jsonl", *pull, "--tune", "--budget", stage.budget(2.5), share=0.75)
        tuning_s = time.monotonic() - start
        # A tuning that ran out of time wrote no file, but the daemon has kept what was done.
        answers = [answer for answer in self.ask("pull.jsonl", *pull) if "algorithm" in answer]
        self.tuning = f"answers to {len(answers)} of {len(self.keys)} calls ({tuning_s:.0f} s)"
        self.tuned = self.run("tuned", "--time", "--results", results)
        if self.tuned:
            self.expect_engines("tuned", answers, self.convolutions("tuned"))
            given = [answer["xla_position"] for answer in answers if "xla_position" in answer]
            taken = xla_text.positions_in(stage.text("tuned.hlo"))
            claim = f"the matmul ran at {taken}, given {given}"
            stage.expect(claim, bool(given) and taken == given)

    def gain(self) -> None:
        # The first run read the libraries from disk, and XLA's picks differ from run to run.
        again = self.run("own-again", "--time")
        self.stage.finding(
            QUESTION,
            f"On {self.device['name']}: {speed_up(self.tuned, [self.own, again])}. "
            f"XLA's own tuning: {times(self.own)}; a second time: {times(again)}. "
            f"With our {self.tuning}: {times(self.tuned)}.",
        )

    def under_run(self) -> None:
        """The program is given no results, and the daemon has the answers by now."""
        launcher = [*self.ctl, "run", "--no-queue", "--"]
        figures = self.run_under(launcher, "run", "--time", "--own-cache")
        last_line = self.stage.text("run.err").splitlines()[-1]
        answered = bool(re.search(r" [1-9]\d*% of the FLOPs answered", last_line))
        self.stage.expect(f"JAX gets answers under run: {last_line}", answered)
        self.stage.finding(
            "What does JAX gain under run?", f"{speed_up(figures, [self.own])}; {times(figures)}."
        )

    def device_string(self) -> None:
        module, out = self.stage.folder / "own.hlo", self.stage.folder / "rebuilt.txt"
        self.ask("rebuilt.jsonl", "xla", "pull", module, *self.stated, "--heuristic", "--out", out)
        ours = set(re.findall(r'device: "(.*)"', out.read_text()))
        claim = f"the device string {ours} is XLA's {self.xla_device}"
        self.stage.expect(claim, ours == {self.xla_device})

    def graphs(self) -> None:
        """On another graph or orientation, XLA's own pick would be no suggestion of cuDNN's."""
        convs = self.convolutions("own")
        fused = any("fusion" in problem["convolution"] for problem, _ in convs)
        self.stage.expect("the model has a fused convolution", fused)
        module = self.stage.folder / "own.hlo"
        listed = {
            (candidate["key"], xla_text.engine_of(candidate["algorithm"]))
            for candidate in self.ask("suggested.jsonl", "candidates", "--effort", "quick", module)
        }
        for problem, engine in convs:
            key = problem["key"]
            self.stage.expect(f"XLA's {engine} is listed for {key}", (key, engine) in listed)

    def engines_outside_the_heuristics(self) -> None:
        # One call of each kind: forward, fused, and both gradients.
        calls = {found[0]: hlo for hlo in self.keys if (found := re.search(r"cudnn\$\w+", hlo))}
        chosen = {}
        for i, hlo in enumerate(calls.values()):
            call = self.stage.write(f"sweep-{i}.hlo", hlo)
            listed = self.ask(f"sweep-{i}.jsonl", "candidates", "--budget", "1", call)
            if candidate := next(filter(is_from_the_sweep, listed), None):
                chosen[hlo] = candidate
        results = {hlo: xla_text.engine_result(c["algorithm"]) for hlo, c in chosen.items()}
        # The log shows XLA's graphs, for when they turn out to differ from ours.
        if self.run_with("swept", results, TF_CPP_MIN_LOG_LEVEL="0", TF_CPP_VMODULE="cuda_dnn=4"):
            keys = {candidate["key"] for candidate in chosen.values()}
            convs = [conv for conv in self.convolutions("swept") if conv[0]["key"] in keys]
            self.expect_engines("swept", list(chosen.values()), convs)

    def list_order(self) -> None:
        """cuBLASLt's own trace says which algorithm XLA found at a position."""
        (hlo,) = [key for key in self.keys if "__cublas" in key]
        call = self.stage.write("matmul.hlo", hlo)
        suggested = self.ask("positions.jsonl", "candidates", "--effort", "quick", call)
        listed = [candidate for candidate in suggested if "xla_position" in candidate]
        self.stage.expect(f"XLA's list has {len(listed)} algorithms", len(listed) > 1)
        for candidate in listed[1:2] + listed[2:][-1:]:
            position = candidate["xla_position"]
            name = f"position-{position['index']}"
            log = self.stage.write(f"{name}.log", "")
            results = {hlo: xla_text.position_result(position)}
            # Some of cuDNN's engines call cuBLASLt too, so the matmul runs alone.
            self.run_with(
                name, results, "--matmul", CUBLASLT_LOG_LEVEL="2", CUBLASLT_LOG_FILE=str(log)
            )
            ours, ran = xla_text.described(candidate), xla_text.last_traced(log.read_text())
            self.stage.expect(f"{name} is {ours}, and XLA ran {ran}", ours == ran)


# The most wanted first, each with its seconds. All the others need the first.
CHECKS: dict[Callable[[Checks], None], int] = {
    Checks.own_tuning: 65,
    Checks.our_answers: 65,
    Checks.under_run: 30,
    Checks.gain: 30,
    Checks.device_string: 5,
    Checks.graphs: 5,
    Checks.list_order: 25,
    Checks.engines_outside_the_heuristics: 35,
}
SECONDS = sum(CHECKS.values())


def _check_if_able(checks: Checks, check: Callable[[Checks], None], stage: Stage) -> None:
    if check is Checks.own_tuning or checks.keys:
        check(checks)
    else:
        stage.skip(check.__name__, "it needs the keys of XLA's own tuning")


def xla(stage: Stage) -> None:
    if importlib.util.find_spec("jax") is None:
        stage.skip("XLA", f"{sys.executable} has no JAX")
        return
    with stage.daemon("xla", "--device", "cuda:0") as ctl:
        checks = Checks(stage, ctl)
        stage.run(
            [
                Part(check.__name__, seconds, partial(_check_if_able, checks, check))
                for check, seconds in CHECKS.items()
            ]
        )
