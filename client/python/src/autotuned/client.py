"""Looking up and tuning problems."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from autotuned._connection import Connection, Error, File, Unavailable
from autotuned._listing import Model
from autotuned._spelling import choice
from autotuned.problems import Problem

__all__ = ["Answer", "Client", "Error", "Unavailable", "lookup", "tune"]

_PROBLEMS_PER_CALL = 5000


@dataclass(frozen=True)
class Answer:
    name: str
    key: str
    #: "MEASURED", "STORED", "PINNED", "HEURISTIC", "NEIGHBOUR", "REPORTED" or "MISSING".
    source: str
    #: The AlgorithmProto's id, knobs and workspace. The id is None for a miss.
    algo_id: int | None
    knobs: Mapping[int, int]
    workspace_bytes: int
    description: str
    time_us: float | None
    default_time_us: float | None
    #: Why it is a miss, unless it is just not tuned yet.
    error: str | None
    #: The whole autotune.v1.Answer, in its JSON form.
    fields: Mapping[str, Any] = field(repr=False)

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        algorithm = fields.get("algorithm", {})
        return cls(
            name=fields.get("name", ""),
            key=fields.get("key", ""),
            source=fields["source"].removeprefix("SOURCE_"),
            algo_id=int(algorithm.get("algo_id", 0)) if "algorithm" in fields else None,
            knobs={int(k): int(v) for k, v in algorithm.get("tuning_knobs", {}).items()},
            workspace_bytes=int(algorithm.get("workspace_size", 0)),
            description=fields.get("description", ""),
            time_us=fields.get("time_us"),
            default_time_us=fields.get("default_time_us"),
            error=fields.get("error"),
            fields=fields,
        )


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
        answers = []
        for batch in _batches(problems):
            request = self._request(
                problems=batch, heuristic=heuristic, neighbour=neighbour, queue=queue
            )
            *_, reply = self._connection.call("Lookup", request, "LookupResponse", timeout)
            answers += [Answer.from_fields(answer) for answer in reply["answers"]]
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
            list(self._connection.call("PutModel", model, "PutModelResponse", timeout, "Model"))
        answers = []
        for batch in [list(problems)] if together or total_budget_s else _batches(problems):
            request = self._request(
                problems=batch, together=together, total_budget_s=total_budget_s
            )
            events = self._connection.call("Tune", request, "TuneEvent", timeout)
            by_index = {
                event.get("index", 0): event["answer"] for event in events if "answer" in event
            }
            answers += [Answer.from_fields(by_index[index]) for index in range(len(batch))]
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
        *_, reply = self._connection.call(method, whole, f"{method}Response", timeout)
        return reply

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


def _batches(problems: Iterable[Problem]) -> list[list[Problem]]:
    if isinstance(problems, Mapping):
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
