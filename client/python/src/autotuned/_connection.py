"""The daemon's calls by name, and their messages from and to dictionaries."""

import functools
import math
import os
from collections.abc import Iterator, Mapping
from importlib import resources
from itertools import count
from pathlib import Path
from time import monotonic, sleep
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, json_format, message_factory

File = str | os.PathLike[str]

_PATIENCE_S = 10
_PAUSE_S = 0.15
_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", 64 << 20),
    # A shell's http_proxy is for the internet, and would capture even loopback.
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
]


class Error(Exception):
    """A call failed as a whole. `code` is the name of its gRPC status, such as "UNAUTHENTICATED"."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return ": ".join(self.args)


class Unavailable(Error):
    """No daemon answered in time."""


@functools.cache
def _messages() -> Mapping[str, Any]:
    descriptors = resources.files("autotuned").joinpath("api.binpb").read_bytes()
    return dict(
        message_factory.GetMessages(
            list(descriptor_pb2.FileDescriptorSet.FromString(descriptors).file)
        )
    )


def descriptor_of(name: str) -> Any:
    pool = _messages()["autotune.v1.Problem"].DESCRIPTOR.file.pool
    return pool.FindMessageTypeByName(f"autotune.v1.{name}")


def message_type(name: str) -> Any:
    return _messages()[f"autotune.v1.{name}"]


def message_of(name: str, fields: Mapping[str, Any]) -> Any:
    """Takes a message's JSON form. A fault in it raises ValueError."""
    try:
        return json_format.ParseDict(fields, message_type(name)())
    except json_format.ParseError as error:
        raise ValueError(str(error)) from None


def fields_of(message: Any) -> dict[str, Any]:
    return dict(json_format.MessageToDict(message, preserving_proto_field_name=True))


def _read(given: File | None, variable: str) -> bytes | None:
    path = given or os.environ.get(variable)
    return Path(path).read_bytes() if path else None


class Connection:
    def __init__(
        self,
        server: str | None,
        token: str | None,
        tls: bool,
        ca: File | None,
        cert: File | None,
        key: File | None,
    ) -> None:
        self.server = server or os.environ.get("AUTOTUNED_SERVER") or "127.0.0.1:7717"
        from_file = None if token else _read(None, "AUTOTUNED_TOKEN_FILE")
        token = (
            from_file.decode("utf-8-sig")
            if from_file
            else token or os.environ.get("AUTOTUNED_TOKEN")
        )
        if token and not all("!" <= c <= "~" for c in token.strip()):
            raise ValueError("the token must be one word of visible ASCII characters")
        self._metadata = [("authorization", f"Bearer {token.strip()}")] if token else []
        pems = (
            _read(ca, "AUTOTUNED_TLS_CA"),
            _read(key, "AUTOTUNED_TLS_KEY"),
            _read(cert, "AUTOTUNED_TLS_CERT"),
        )
        if bool(pems[1]) != bool(pems[2]):
            raise ValueError("a client certificate and its key go together")
        secure = tls or any(pems) or os.environ.get("AUTOTUNED_TLS") == "1"
        self._channels = [
            grpc.secure_channel(address, grpc.ssl_channel_credentials(*pems), _CHANNEL_OPTIONS)
            if secure
            else grpc.insecure_channel(address, _CHANNEL_OPTIONS)
            for address in map(str.strip, self.server.split(","))
        ]
        self._current = 0

    def close(self) -> None:
        for channel in self._channels:
            channel.close()

    def call(
        self, method: str, message: Any, reply_type: str, timeout: float | None
    ) -> Iterator[Any]:
        """Yields each reply's message. After a daemon's death the next one starts over."""
        deadline = None if timeout is None else monotonic() + timeout
        first = self._current
        # One address may stand for several daemons, as a Kubernetes Service does. So a call that
        # has had a reply goes on trying for a while. One that has not is tried a second time.
        patience = 0.0
        for attempt in count(1):
            index = (first + attempt - 1) % len(self._channels)
            # On the wire, a unary call is a stream of one reply.
            stub = self._channels[index].unary_stream(
                f"/autotune.v1.Autotuner/{method}",
                response_deserializer=_messages()[f"autotune.v1.{reply_type}"].FromString,
            )
            try:
                left = None if deadline is None else max(deadline - monotonic(), 0)
                for reply in stub(
                    message.SerializeToString(), timeout=left, metadata=self._metadata
                ):
                    yield reply
                    patience = math.inf
                return
            except grpc.RpcError as error:
                code, details = error.code().name, error.details()
            # gRPC cancels a call that reaches a daemon while it shuts down.
            if code == "CANCELLED":
                code, details = "UNAVAILABLE", "it is shutting down"
            if code not in ("UNAVAILABLE", "DEADLINE_EXCEEDED"):
                raise Error(code, details)
            self._current = (index + 1) % len(self._channels)
            if patience == math.inf:
                patience = monotonic() + _PATIENCE_S
            late = deadline is not None and monotonic() + _PAUSE_S >= deadline
            if code == "DEADLINE_EXCEEDED":
                break
            if attempt % len(self._channels) == 0:
                if late or (attempt > 1 and monotonic() >= patience):
                    break
                sleep(_PAUSE_S)
        raise Unavailable(code, f"no daemon answers at {self.server}: {details}")
