"""Looking up and tuning problems."""

import functools
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from autotuned._connection import (
    Connection,
    Error,
    File,
    Unavailable,
    descriptor_of,
    fields_of,
    message_of,
    message_type,
)
from autotuned._listing import Model
from autotuned._spelling import choice
from autotuned.problems import Problem

__all__ = ["Answer", "Client", "Error", "Unavailable", "lookup", "tune"]

_PROBLEMS_PER_CALL = 2000
# An Answer has these long texts as attributes, so its encoded message need not repeat them.
_APART = ("key", "description")


@dataclass(frozen=True, slots=True)
class Answer:
    name: str
    key: str
    #: "MEASURED", "STORED", "PINNED", "HEURISTIC", "NEIGHBOUR", "REPORTED" or "MISSING".
    source: str
    #: The AlgorithmProto's id and workspace. The id is None for a miss.
    algo_id: int | None
    workspace_bytes: int
    description: str
    time_us: float | None
    default_time_us: float | None
    #: The times were taken on a busy device, so this is the library's default until it is
    #: measured again.
    noisy: bool
    #: Why it is a miss, unless it is just not tuned yet.
    error: str | None
    # As dictionaries, `knobs` and `fields` would take ten times the memory of these bytes.
    _encoded: bytes = field(repr=False)

    @property
    def knobs(self) -> Mapping[int, int]:
        return dict(message_type("Answer").FromString(self._encoded).algorithm.tuning_knobs)

    @property
    def fields(self) -> Mapping[str, Any]:
        """The whole autotune.v1.Answer, in its JSON form."""
        message = message_type("Answer").FromString(self._encoded)
        for name in _APART:
            if message.HasField(name):
                setattr(message, name, getattr(self, name))
        return fields_of(message)


def answer_of(message: Any) -> Answer:
    """Takes an autotune.v1.Answer, and empties its key and its description."""
    algorithm, has = message.algorithm, message.HasField
    key, description = message.key, sys.intern(message.description)
    for name in _APART:
        if has(name):
            setattr(message, name, "")
    return Answer(
        message.name,
        key,
        _source_name(message.source),
        algorithm.algo_id if has("algorithm") else None,
        algorithm.workspace_size.value,
        description,
        message.time_us if has("time_us") else None,
        message.default_time_us if has("default_time_us") else None,
        message.coverage.noisy,
        message.error if has("error") else None,
        message.SerializeToString(deterministic=True),
    )


@functools.cache
def _source_name(number: int) -> str:
    values = descriptor_of("Answer").fields_by_name["source"].enum_type.values_by_number
    return str(values[number].name.removeprefix("SOURCE_")) if number in values else str(number)


class Client:
    """One daemon, or several HOST:PORT with commas. Thread-safe.

    The connection's settings default to autotunectl's environment variables. The others hold for
    every call, and mean what its flags mean. `libraries` is like {"cudnn": "9.19.0"}.
    """

    def __init__(
        self,
        server: str | None = None,
        *,
        token: str | None = None,
        tls: bool = False,
        tls_ca: File | None = None,
        tls_cert: File | None = None,
        tls_key: File | None = None,
        device: str = "",
        libraries: Mapping[str, str] | None = None,
        cache: Literal["cold", "warm"] = "cold",
        max_workspace: int | None = None,
        allow_nondeterministic: bool = False,
        allow_reduced_precision: bool = False,
        effort: Literal["full", "quick"] = "full",
        budget_s: float | None = None,
        build_id: str = "",
    ) -> None:
        self._connection = Connection(server, token, tls, tls_ca, tls_cert, tls_key)
        self._libraries = dict(libraries or {})
        self._target = {
            "device": device,
            "cache_state": "CACHE_" + choice("cache", cache, ["cold", "warm"]),
        }
        self._terms = {
            "constraints": {
                "max_workspace_bytes": max_workspace,
                "allow_nondeterministic": allow_nondeterministic,
                "allow_reduced_precision": allow_reduced_precision,
            },
            "search": {
                "effort": "EFFORT_" + choice("effort", effort, ["full", "quick"]),
                "budget_s": budget_s,
            },
            "build_id": build_id,
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def lookup(
        self,
        problems: Iterable[Problem],
        *,
        heuristic: bool = False,
        neighbour: bool = False,
        queue: bool = False,
        timeout: float | None = 30,
    ) -> list[Answer]:
        """Stored answers, in order. A miss or a bad problem is an answer with no algorithm."""
        answers: list[Answer] = []
        for batch in _batches(problems):
            terms = self._request(heuristic=heuristic, neighbour=neighbour, queue=queue)
            request = _with_problems(message_of("LookupRequest", terms), batch)
            *_, reply = self._connection.call("Lookup", request, "LookupResponse", timeout)
            answers += map(answer_of, reply.answers)
        return answers

    def tune(
        self,
        problems: Iterable[Problem],
        *,
        together: bool | None = None,
        total_budget_s: float | None = None,
        timeout: float | None = None,
    ) -> list[Answer]:
        """The same, after waiting until the misses are measured. A Model is kept for `report`.

        `together` tunes problems that differ in one size as a family, and is the default for a Model.
        It and `total_budget_s` take at most 10,000 problems.
        """
        together = isinstance(problems, Model) if together is None else together
        if isinstance(problems, Model):
            model = {
                "name": problems.name,
                "calls": list(problems),
                "not_covered": problems.not_covered,
            }
            list(
                self._connection.call(
                    "PutModel", message_of("Model", model), "PutModelResponse", timeout
                )
            )
        answers: list[Answer] = []
        for batch in [list(problems)] if together or total_budget_s else _batches(problems):
            terms = self._request(together=together, total_budget_s=total_budget_s)
            request = _with_problems(message_of("TuneRequest", terms), batch)
            events = self._connection.call("Tune", request, "TuneEvent", timeout)
            by_index = {
                each.index: answer_of(each.answer) for each in events if each.HasField("answer")
            }
            answers += [by_index[index] for index in range(len(batch))]
        return answers

    def call_xla(
        self, method: str, request: Mapping[str, Any], timeout: float | None = None
    ) -> dict[str, Any]:
        """Calls LookupXla or PushXla with a request in its JSON form, under the client's settings."""
        fields = dict(request)
        is_push = method == "PushXla"
        stated = (fields if is_push else fields.pop("target", {})).get("libraries", [])
        whole = self._request({each["name"]: each["version"] for each in stated}, **fields)
        if is_push:
            whole = fields | {"libraries": whole["target"]["libraries"]}
        *_, reply = self._connection.call(
            method, message_of(f"{method}Request", whole), f"{method}Response", timeout
        )
        return fields_of(reply)

    @property
    def build_id(self) -> str:
        return str(self._terms["build_id"])

    def _request(
        self, libraries: Mapping[str, str] | None = None, /, **fields: Any
    ) -> dict[str, Any]:
        versions = [
            {"name": n, "version": v} for n, v in {**(libraries or {}), **self._libraries}.items()
        ]
        return {"target": {**self._target, "libraries": versions}, **self._terms, **fields}


def _with_problems(request: Any, problems: list[Problem]) -> Any:
    """A message's constructor is ten times as fast as the JSON parser, but takes fewer spellings."""
    for problem in problems:
        try:
            message = message_type("Problem")(**problem)
        except (TypeError, ValueError):
            message = message_of("Problem", problem)
        request.problems.append(message)
    return request


def _batches(problems: Iterable[Problem]) -> list[list[Problem]]:
    if isinstance(problems, Mapping | str):
        raise TypeError("give a list of problems")
    listed = list(problems)
    return [listed[i : i + _PROBLEMS_PER_CALL] for i in range(0, len(listed), _PROBLEMS_PER_CALL)]


def lookup(problems: Iterable[Problem], server: str | None = None) -> list[Answer]:
    """Client.lookup, with the default settings."""
    with Client(server) as client:
        return client.lookup(problems)


def tune(problems: Iterable[Problem], server: str | None = None) -> list[Answer]:
    """Client.tune, with the default settings."""
    with Client(server) as client:
        return client.tune(problems)
