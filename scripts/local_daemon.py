"""Starts a daemon on this host, for the tests, the benchmarks and the GPU bundle."""

import re
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self


class LocalDaemon:
    """An autotuned process whose log is appended to a file. A `with` block stops it at its end.

    `options` are those of subprocess.Popen. Unless `flags` name an address, it takes a free port.
    """

    def __init__(self, program: Path, log: Path, flags: Iterable[object], **options: Any) -> None:
        words = [str(flag) for flag in flags]
        words += [] if "--listen" in words else ["--listen", "127.0.0.1:0"]
        self.log_path, self.address = log, ""
        with log.open("a") as file:
            self._log_start = file.tell()
            self.process = subprocess.Popen([program, *words], stderr=file, **options)

    @property
    def log(self) -> str:
        """What this process has logged so far."""
        return self.log_path.read_bytes()[self._log_start :].decode(errors="replace")

    def wait_until_ready(self, seconds: float = 60) -> None:
        """Sets `address`, or raises RuntimeError with the log."""
        deadline = time.monotonic() + seconds
        while not (ready := re.search(r"listening on (\S+?:\d+)\D", self.log)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"the daemon did not start: {self.log}")
            time.sleep(0.002)
        self.address = ready[1]

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        self.wait_until_ready()
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.terminate()
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.kill()
