"""The command line's words for fields and their values, in the API's."""

import difflib
import functools
import operator
import re
import sys
from collections.abc import Mapping
from importlib import resources
from typing import Any

from autotuned._connection import descriptor_of

# Each line has our own word, followed by its synonyms. The command line reads the same table.
_LINES = resources.files("autotuned").joinpath("spellings.txt").read_text().splitlines()
_VALUES = {word: line.split()[0] for line in _LINES for word in line.split()}
_FIELDS = {
    "dtype": "type",
    "b_dtype": "b_type",
    "output_dtype": "output_type",
    "compute_dtype": "compute_type",
    "bias_dtype": "bias_type",
    "trans_a": "transpose_a",
    "trans_b": "transpose_b",
    "tf32": "allow_tf32",
    "alignment": "alignment_bytes",
    "reversed": "window_reversal",
}


def _normal(value: Any) -> str:
    """A framework's type stands for its name."""
    text = str(getattr(value, "__name__", value)).strip().lower()
    return re.sub(r"[\s-]+", "_", text).removeprefix("torch.")


def choice(field: str, value: Any, names: list[str]) -> str:
    """One of `names`, in upper case."""
    word = _VALUES.get(_normal(value), _normal(value))
    if word not in names:
        raise ValueError(f"{field}: {value!r} is not one of {', '.join(names)}")
    return sys.intern(word.upper())


def _value(name: str, value: Any, field: Any) -> Any:
    if value is None or type(value) is int or isinstance(value, list | tuple | Mapping):
        return value
    if field.enum_type and not isinstance(value, int):
        names = [each.name.lower() for each in field.enum_type.values]
        return choice(name, value, [each for each in names if "unspecified" not in each])
    if field.cpp_type in (field.CPPTYPE_INT32, field.CPPTYPE_INT64):
        if re.fullmatch(r"-?\d+(\.0*)?", str(value)):
            return int(str(value).partition(".")[0])
        if hasattr(value, "__index__"):
            return operator.index(value)
        raise ValueError(f"{name}: {value!r} is not a whole number")
    return value


@functools.cache
def _known(kind: str) -> dict[str, Any]:
    """The fields of a message, by each of their names."""
    fields = descriptor_of(kind).fields
    known = {name: field for field in fields for name in (field.name, field.json_name)}
    return known | {alias: known[name] for alias, name in _FIELDS.items() if name in known}


def message(kind: str, what: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The JSON form of autotune.v1.`kind`. Errors call it `what`."""
    known = _known(kind)
    for name in given:
        if name not in known:
            near = difflib.get_close_matches(name, known, 1)
            hint = f"; did you mean {near[0]!r}?" if near else ""
            raise ValueError(f"{what} has no {name!r}{hint}")
    # Each problem would otherwise have copies of its own of the same few words.
    return {
        sys.intern(known[name].name): _value(name, value, known[name])
        for name, value in given.items()
    }


def layout(field: str, text: str, rank: int) -> list[int]:
    """Minor to major, from letters that go from the outermost dimension in."""
    word = _VALUES.get(_normal(text), _normal(text))
    word = word.translate(str.maketrans("okitrsl", "nncdhww"))
    spatial = list(range(rank - 1, 1, -1))
    if word in ("nhwc", "nchw"):
        return [1, *spatial, 0] if word == "nhwc" else [*spatial, 1, 0]
    letters = {3: "nch" if "h" in word else "ncw", 5: "ncdhw"}.get(rank, "nchw")
    if sorted(word) != sorted(letters):
        raise ValueError(f"{field}: {text!r} is no permutation of {letters}")
    return [letters.index(letter) for letter in reversed(word)]
