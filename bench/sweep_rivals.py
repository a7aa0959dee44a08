"""General tuners, with their default settings. Each measures through a Trace until that ends it."""

import importlib
import importlib.util
import math
import random
import warnings
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

from sweep_file import Sweep, Trace

Tuner = Callable[[Trace, int], None]
# Kernel Tuner's strategies. Any other can be named too.
USUAL = ["genetic_algorithm", "pso", "simulated_annealing", "gen_adaptive_tabu_greywolf"]
# A tuner that stops by itself is started again, this often at most.
MOST_STARTS = 100


def at_random(sweep: Sweep) -> Tuner:
    def tune(trace: Trace, seed: int) -> None:
        for config in random.Random(seed).sample(list(sweep.times_us), len(sweep.times_us)):
            trace.measure(config)

    return tune


def values_of(sweep: Sweep) -> dict[str, list[int]]:
    return {knob: sorted({c[i] for c in sweep.times_us}) for i, knob in enumerate(sweep.knobs)}


def kernel_tuner(strategy: str, sweep: Sweep) -> Tuner:
    import numpy
    from kernel_tuner import util
    from kernel_tuner.interface import Options
    from kernel_tuner.searchspace import Searchspace

    values = values_of(sweep)
    configs = [dict(zip(sweep.knobs, config, strict=True)) for config in sweep.times_us]
    cache = {"tune_params": values, "cache": dict(enumerate(configs))}
    space = Searchspace(None, None, None, from_cache=cache)
    module = importlib.import_module(f"kernel_tuner.strategies.{strategy}")
    # Where a strategy can keep to the configs that exist, it does.
    aware = {"constraint_aware": True} if "constraint_aware" in module._options else {}

    def tune(trace: Trace, seed: int) -> None:
        def result(config: Any) -> dict[str, Any]:
            time_us = trace.measure(tuple(config))
            failure = {} if math.isfinite(time_us) else {"__error__": util.RuntimeFailedConfig()}
            return dict(zip(values, config, strict=True)) | (failure or {"time": time_us / 1000})

        runner = SimpleNamespace(
            run=lambda batch, _: list(map(result, batch)),
            add_strategy_time=lambda _: None,
            dev=SimpleNamespace(max_threads=math.inf),
        )
        random.seed(seed)
        numpy.random.seed(seed)
        for _ in range(MOST_STARTS):
            options = Options(
                tune_params=values,
                strategy_options=Options(max_fevals=trace.most, **aware),
                objective=["time"],
                objective_higher_is_better=[False],
                budget=util.TuningBudget(),
                restrictions=None,
                verbose=False,
            )
            with warnings.catch_warnings(action="ignore"):
                module.tune(space, runner, options)

    return tune


def rivals(names: list[str]) -> dict[str, Callable[[Sweep], Tuner]]:
    """Kernel Tuner's strategies of these names, if it is installed."""
    if not importlib.util.find_spec("kernel_tuner"):
        return {}
    return {f"Kernel Tuner {name}": partial(kernel_tuner, name) for name in names}
