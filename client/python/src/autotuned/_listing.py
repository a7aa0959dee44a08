"""A model's problems, as they are gathered."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, overload

from autotuned.problems import Problem


def flops_of(form: Problem) -> int:
    """Of one call. The form is one that `_calls` makes; any other counts as none."""
    if matmul := form.get("matmul"):
        return 2 * math.prod(int(matmul.get(size, 1)) for size in ("m", "n", "k", "batch"))
    if not (conv := form.get("convolution")):
        return 0
    flops = 2 * conv["batch"] * conv["input_channels"] * conv["output_channels"]
    for dim in conv["spatial"]:
        reach = dim["dilation"] * (dim["window"] - 1) + 1
        outputs = (dim["size"] + dim["pad_low"] + dim["pad_high"] - reach) // dim["stride"] + 1
        flops *= outputs * dim["window"]
    return int(flops // conv.get("groups", 1))


def _percent(share: float) -> str:
    return "under 0.1%" if share < 0.001 else f"{share:.1%}"


class Model(Sequence[Problem]):
    """The distinct problems of a model, each with the model's name and a count.

    `Client.tune` takes it as any list of problems, and tells the daemon of it for `report`.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._problems: list[dict[str, Any]] = []
        self._by_form: dict[str, dict[str, Any]] = {}
        self._others: Counter[str] = Counter()
        self._other_flops: Counter[str] = Counter()
        self._uncounted: set[str] = set()
        self._copies: list[Model] = []
        # What the listing assumed, for the person who asked for it.
        self.notes: list[str] = []

    def add(self, name: str, form: Problem, count: int = 1) -> None:
        """A problem keeps the name of its first call."""
        text = json.dumps(form, sort_keys=True)
        if text not in self._by_form:
            self._by_form[text] = {**form, "name": name, "model": self.name, "count": 0}
            self._problems.append(self._by_form[text])
        self._by_form[text]["count"] += count
        for copy in self._copies:
            copy.add(name, form, count)

    def pass_over(self, what: str, count: int = 1, flops: int | None = None) -> None:
        """`flops` are those of all `count` calls, or None if they are not known."""
        self._others[what] += count
        self._other_flops[what] += flops or 0
        if flops is None:
            self._uncounted.add(what)
        for copy in self._copies:
            copy.pass_over(what, count, flops)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def include(self, part: "Model", times: int = 1) -> None:
        for text, problem in part._by_form.items():
            self.add(problem["name"], json.loads(text), problem["count"] * times)
        for what, count in part._others.items():
            flops = None if what in part._uncounted else part._other_flops[what] * times
            self.pass_over(what, count * times, flops)
        for text in part.notes:
            self.note(text)

    @contextmanager
    def copied(self) -> Iterator["Model"]:
        """Yields a model that also gets the calls which this one gets meanwhile."""
        self._copies.append(Model(self.name))
        try:
            yield self._copies[-1]
        finally:
            self._copies.pop()

    @property
    def flops(self) -> int:
        """Of the problems and of the work that is not covered, as far as that is known."""
        return sum(flops_of(x) * int(x["count"]) for x in self) + self._other_flops.total()

    @property
    def not_covered(self) -> list[str]:
        """In words: the work that it does outside cuDNN's convolutions and cuBLAS's matmuls."""
        total, whole = self.flops, "the known FLOPs" if self._uncounted else "the FLOPs"
        return [
            f"{what} (x{count})"
            if what in self._uncounted or not total
            else f"{what} (x{count}, {_percent(self._other_flops[what] / total)} of {whole})"
            for what, count in self._others.items()
        ]

    def lines(self) -> Iterator[str]:
        """As `autotunectl tune` reads them."""
        yield from map(json.dumps, self._problems)
        if self._others:
            yield json.dumps({"name": self.name, "not_covered": self.not_covered})

    @overload
    def __getitem__(self, index: int) -> Problem: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Problem]: ...
    def __getitem__(self, index: int | slice) -> Problem | Sequence[Problem]:
        return self._problems[index]

    def __len__(self) -> int:
        return len(self._problems)
