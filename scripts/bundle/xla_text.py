"""Reads XLA's modules and logs and cuBLASLt's trace, and writes XLA's autotuning results."""

import json
import re
from typing import Any

Fields = dict[str, Any]


def missed_keys(log: str) -> tuple[str, list[str]]:
    """XLA's name for the device, and its key for each library call."""
    logged = re.findall(r"cache miss: key = <key model='(.*?)', hlo='(.*?)', version", log, re.S)
    calls = {hlo for _, hlo in logged if not hlo.startswith("{") and '"__cu' in hlo}
    return logged[0][0] if logged else "", sorted(calls)


def configs(module: str, kind: str) -> list[Fields]:
    found = re.findall(r'custom_call_target="__cu.*backend_config=(\{.*\})$', module, re.M)
    return [config[kind] for config in map(json.loads, found) if kind in config]


def engine_of(algorithm: Fields) -> str:
    knobs = sorted((int(knob), value) for knob, value in algorithm["tuning_knobs"].items())
    words = [f"k{knob}={value}" for knob, value in knobs]
    return " ".join(["engine", algorithm["algo_id"], *words, f"{algorithm['workspace_size']} B"])


def engines_in(module: str) -> list[str]:
    return [engine_of(conv["algorithm"]) for conv in configs(module, "cudnn_conv_backend_config")]


def positions_in(module: str) -> list[Fields]:
    """In the form of the daemon's xla_position."""
    return [
        {
            "index": int(gemm["selected_algorithm"]),
            "workspace_limit_bytes": gemm["autotune_workspace_size"],
        }
        for gemm in configs(module, "gemm_backend_config")
    ]


def engine_result(algorithm: Fields) -> str:
    knobs = [
        f"tuning_knobs {{ key: {k} value: {v} }}" for k, v in algorithm["tuning_knobs"].items()
    ]
    workspace = f"workspace_size {{ value: {algorithm['workspace_size']} }}"
    return f"algorithm {{ algo_id: {algorithm['algo_id']} {' '.join(knobs)} {workspace} }}"


def position_result(position: Fields) -> str:
    limit = position["workspace_limit_bytes"]
    return f"gemm {{ algorithm: {position['index']} autotune_workspace_size: {limit} }}"


def results_file(device: str, results: dict[str, str]) -> str:
    entries = [
        f'results {{ device: "{device}" hlo: {json.dumps(hlo)} result {{ {result} }} }}'
        for hlo, result in results.items()
    ]
    return "\n".join(["version: 3", *entries])


def described(candidate: Fields) -> dict[str, str]:
    """A cuBLASLt algorithm, by what both its description and the library's trace show."""
    pairs = re.findall(r"\b(tile|stages|cluster|option|split_k)=(\S+)", candidate["description"])
    return {"id": candidate["algorithm"]["algo_id"], **dict(pairs)}


def last_traced(trace: str) -> dict[str, str]:
    """The algorithm of the last matmul, as `described` gives it. Empty if there was none."""
    names = {
        "algoId": "id",
        "tile": "tile",
        "stages": "stages",
        "clusterShape": "cluster",
        "customOption": "option",
        "numSplitsK": "split_k",
    }
    calls = re.findall(r"\[cublasLtMatmul\].* algo=\[([^\]]*)\]", trace)
    if not calls:
        return {}
    return {"id": "0"} | {
        names[name]: value
        for name, value in re.findall(r"(\w+)=(?:[A-Z_]+_)?(\S+)", calls[-1])
        if name in names
        and value not in ("0", "AUTO", "UNDEFINED")
        and (name, value) != ("numSplitsK", "1")
    }
