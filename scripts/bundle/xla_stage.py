"""What only a GPU can show of the path from the daemon to XLA."""

import json
import re
import sys
from typing import Any

from harness import HERE, Stage, Word

# Of the largest output. f16 kernels that sum in different orders stay well within it.
TOLERANCE = 0.02
LOAD = "xla_gpu_load_autotune_results_from"


def run_model(stage: Stage, name: str, *option: Word, **env: str) -> dict[str, float]:
    settings = [
        f"{variable}={value}"
        for variable, value in ({"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} | env).items()
    ]
    command: list[Word] = [
        "env",
        *settings,
        sys.executable,
        HERE / "xla_program.py",
        stage.folder / name,
        *option,
    ]
    figures = stage.objects(name)[-1] if stage.capture(name, *command, seconds=90) else {}
    stage.expect(f"{name} gives XLA's own outputs: {figures}", figures.get("error", 1) < TOLERANCE)
    return figures


def library_configs(stage: Stage, name: str) -> list[dict[str, Any]]:
    path = stage.folder / f"{name}.hlo"
    found = re.findall(
        r'custom_call_target="__cu.*backend_config=(\{.*\})$',
        path.read_text() if path.exists() else "",
        re.MULTILINE,
    )
    return [json.loads(config) for config in found]


def engine_of(algorithm: dict[str, Any]) -> str:
    return json.dumps(
        [algorithm.get(field) for field in ("algo_id", "tuning_knobs", "workspace_size")],
        sort_keys=True,
    )


def engines_in(stage: Stage, name: str) -> list[str]:
    convs = [
        c["cudnn_conv_backend_config"]
        for c in library_configs(stage, name)
        if "cudnn_conv_backend_config" in c
    ]
    return [engine_of(conv["algorithm"]) for conv in convs]


def described(candidate: dict[str, Any]) -> dict[str, str]:
    """A cuBLASLt algorithm, by what both its description and the library's trace show."""
    words = dict(
        re.findall(r"\b(tile|stages|cluster|option|split_k)=(\S+)", candidate["description"])
    )
    return words | {"id": candidate["algorithm"]["algo_id"]}


def traced(algo_id: str, rest: str) -> dict[str, str]:
    names = {
        "tile": "tile",
        "stages": "stages",
        "clusterShape": "cluster",
        "customOption": "option",
        "numSplitsK": "split_k",
    }
    pairs = re.findall(r"(\w+)=(?:[A-Z_]+_)?(\S+)", rest)
    words = {
        names[name]: value
        for name, value in pairs
        if name in names
        and value not in ("0", "AUTO", "UNDEFINED")
        and (name, value) != ("numSplitsK", "1")
    }
    return words | {"id": algo_id}


class Checks:
    def __init__(self, stage: Stage, ctl: list[Word]) -> None:
        self.stage, self.ctl = stage, ctl
        self.own = run_model(
            stage, "own", TF_CPP_MIN_LOG_LEVEL="0", TF_CPP_VMODULE="autotuner_cache=2,cuda_dnn=4"
        )
        logged = re.findall(
            r"cache miss: key = <key model='(.*?)', hlo='(.*?)', version",
            stage.text("own.err"),
            re.DOTALL,
        )
        if not logged:
            raise RuntimeError("XLA logged no key")
        self.device = logged[0][0]
        self.keys = sorted({hlo for _, hlo in logged if not hlo.startswith("{") and '"__cu' in hlo})
        stage.step("devices.jsonl", *ctl, "devices")
        libraries = stage.objects("devices.jsonl")[0]["device"]["libraries"]
        self.stated = [f"--library={x['name']}={x['version']}" for x in libraries]
        theirs = stage.text("own.cublaslt")
        stage.expect(f"XLA and the daemon both have {theirs}", f"--library={theirs}" in self.stated)

    def candidates(self, hlo: str, *flags: str) -> list[dict[str, Any]]:
        (self.stage.folder / "call.hlo").write_text(hlo)
        self.stage.capture(
            "candidates.jsonl", *self.ctl, "candidates", *flags, self.stage.folder / "call.hlo"
        )
        return self.stage.objects("candidates.jsonl")

    def run_with(self, name: str, results: dict[str, str], **env: str) -> None:
        entries = [
            f'results {{ device: "{self.device}" hlo: {json.dumps(hlo)} result {{ {result} }} }}'
            for hlo, result in results.items()
        ]
        (self.stage.folder / f"{name}.txt").write_text("\n".join(["version: 3", *entries]))
        run_model(self.stage, name, LOAD, self.stage.folder / f"{name}.txt", **env)

    def model(self) -> None:
        stage, results = self.stage, self.stage.folder / "tuned.txt"
        stage.step(
            "pull.jsonl",
            *self.ctl,
            "xla",
            "pull",
            stage.folder / "own.err",
            *self.stated,
            "--tune",
            "--budget",
            "6",
            "--out",
            results,
            seconds=150,
        )
        tuned = run_model(stage, "tuned", LOAD, results)
        given = {
            engine_of(a["algorithm"])
            for a in stage.objects("pull.jsonl")
            if a.get("library", {}).get("name") == "cudnn" and "algorithm" in a
        }
        stage.expect(
            "every convolution has the daemon's engine",
            bool(given) and set(engines_in(stage, "tuned")) == given,
        )
        print(f"XLA's own tuning: {self.own}\nthe daemon's answers: {tuned}")

    def device_string(self) -> None:
        stage = self.stage
        stage.step(
            "rebuilt.jsonl",
            *self.ctl,
            "xla",
            "pull",
            stage.folder / "own.hlo",
            *self.stated,
            "--out",
            stage.folder / "rebuilt.txt",
        )
        ours = set(re.findall(r'device: "(.*)"', stage.text("rebuilt.txt")))
        stage.expect(f"the device string {ours} is XLA's {self.device}", ours == {self.device})

    def graphs(self) -> None:
        """On another graph or orientation, XLA's own pick would be no suggestion of cuDNN's."""
        stage = self.stage
        stage.step("calls.jsonl", *self.ctl, "problems", stage.folder / "own.hlo")
        convs = [problem for problem in stage.objects("calls.jsonl") if "convolution" in problem]
        stage.expect(
            "the model has a fused convolution",
            any("fusion" in problem["convolution"] for problem in convs),
        )
        for problem, engine in zip(convs, engines_in(stage, "own"), strict=True):
            listed = self.candidates(json.dumps(problem), "--effort", "quick")
            stage.expect(
                f"XLA's {engine} is listed for {problem['key']}",
                engine in [engine_of(c["algorithm"]) for c in listed],
            )

    def engines_outside_the_heuristics(self) -> None:
        results, chosen = {}, set()
        for hlo in [key for key in self.keys if "__cudnn" in key][:4]:
            for candidate in self.candidates(hlo, "--budget", "3"):
                algorithm = candidate["algorithm"]
                unusual = (
                    "heuristic_rank" in candidate
                    or "known_bad" in candidate
                    or candidate["runtime_compiled"]
                    or candidate["reduced_precision"]
                )
                if unusual or int(algorithm["workspace_size"]) > 1 << 30:
                    continue
                knobs = " ".join(
                    f"tuning_knobs {{ key: {k} value: {v} }}"
                    for k, v in algorithm["tuning_knobs"].items()
                )
                results[hlo] = (
                    f"algorithm {{ algo_id: {algorithm['algo_id']} {knobs} workspace_size {{ value: {algorithm['workspace_size']} }} }}"
                )
                chosen.add(engine_of(algorithm))
                break
        self.run_with("swept", results)
        self.stage.expect(
            f"XLA ran {len(chosen)} engines from the sweep",
            bool(chosen) and chosen <= set(engines_in(self.stage, "swept")),
        )

    def list_order(self) -> None:
        """cuBLASLt's own trace says which algorithm XLA found at a position."""
        hlo = next((key for key in self.keys if "__cublas" in key and "[512,4096]" in key), "")
        listed = [c for c in self.candidates(hlo, "--effort", "quick") if "xla_position" in c]
        self.stage.expect(f"XLA's list has {len(listed)} algorithms", len(listed) > 1)
        for candidate in listed[1:2] + listed[2:][-1:]:
            index, limit = (
                candidate["xla_position"]["index"],
                candidate["xla_position"]["workspace_limit_bytes"],
            )
            log = self.stage.folder / f"position-{index}.log"
            log.touch()
            result = f"gemm {{ algorithm: {index} autotune_workspace_size: {limit} }}"
            self.run_with(
                f"position-{index}",
                {hlo: result},
                CUBLASLT_LOG_LEVEL="2",
                CUBLASLT_LOG_FILE=str(log),
            )
            ran = re.findall(
                r"rows=4096 cols=512 .*algo=\[algoId=(\d+)([^\]]*)\]", log.read_text()
            )[-1:]
            same = [traced(*call) == described(candidate) for call in ran]
            self.stage.expect(
                f"position {index} is {candidate['description']}, and XLA ran {ran}", same == [True]
            )


def xla(stage: Stage) -> None:
    with stage.daemon("gpu", "--device", "cuda:0") as ctl:
        checks = Checks(stage, ctl)
        for check in (
            checks.model,
            checks.device_string,
            checks.graphs,
            checks.engines_outside_the_heuristics,
            checks.list_order,
        ):
            try:
                check()
            except (OSError, LookupError, ValueError) as error:
                stage.note(f"{check.__name__}: {error!r}", "failed")
