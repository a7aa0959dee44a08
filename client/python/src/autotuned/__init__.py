"""A client of autotuned. `autotuned.jax.compile` compiles a JAX function with its algorithms."""

from autotuned.client import Answer, Client, Error, Unavailable, lookup, tune
from autotuned.problems import Problem, convolution, matmul

__all__ = [
    "Answer",
    "Client",
    "Error",
    "Problem",
    "Unavailable",
    "convolution",
    "lookup",
    "matmul",
    "tune",
]
