"""Real daemons on loopback, and the real autotunectl."""

import contextlib
import json
import os
import re
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest

pytest_plugins = ["clusters", "private"]

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "scripts"))
from local_daemon import LocalDaemon  # noqa: E402

BUILD = Path(os.environ.get("AUTOTUNE_BUILD", ROOT / "build"))
BIN = BUILD / "bin"

needs_cuda = pytest.mark.skipif(
    not (BIN / "autotuned-cuda-worker").exists(), reason="built without CUDA"
)

MATMUL = ["matmul", "--m", "8", "--n", "64", "--k", "32"]
CONV = "conv --n 1 --c 16 --k 16 --h 8 --w 8 --r 3 --s 3".split()
# Its reference implementation alone runs for seconds.
SLOW = "conv --n 1 --c 64 --k 64 --h 56 --w 56 --r 3 --s 3".split()
TOKENS = {role: f"{role}-token-for-tests-only" for role in ("read", "tune", "admin")}

plain_build = pytest.mark.skipif("san" in BUILD.name, reason="it needs a build without sanitizers")


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def assert_same_records(records, export):
    """An export of format 1 has no checksums."""
    expected = json_lines(export.read_text())
    assert records == [
        {"checksum": ours["checksum"]} | theirs
        for ours, theirs in zip(records, expected, strict=True)
    ]


def ctl(*words, status=0, **options):
    done = subprocess.run(
        [BIN / "autotunectl", *map(str, words)],
        capture_output=True,
        text=True,
        timeout=600,
        **options,
    )
    assert done.returncode == status, done.stderr
    return done


def refusal(tmp_path, *flags, db="other.db", listen="127.0.0.1:0"):
    done = subprocess.run(
        [BIN / "autotuned", "--db", tmp_path / db, "--listen", listen, *flags],
        capture_output=True,
        text=True,
        timeout=60,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
    )
    assert done.returncode in (1, 2)
    return done.stderr


def rpc(address, method, request=b"", token=None):
    """The status of a call, unary or streaming."""
    import grpc

    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        call = channel.unary_stream(f"/{method}")(
            request, metadata=[("authorization", f"Bearer {token}")] if token else [], timeout=60
        )
        with contextlib.suppress(grpc.RpcError):
            list(call)
        return call.code()


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Daemon(LocalDaemon):
    def __init__(self, log_path, flags, env, programs=BIN, **options):
        env = os.environ | {"OMP_NUM_THREADS": "1"} | env
        super().__init__(programs / "autotuned", log_path, flags, env=env, **options)

    @property
    def tunings(self):
        return self.log.count(": tuning ")

    @property
    def metrics_address(self):
        return re.search(r"metrics on ([\d.:]+)", self.log)[1]

    def page(self, path, **options):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return direct.open(f"http://{self.metrics_address}{path}", **options).read().decode()

    def metrics(self):
        return self.page("/metrics")

    def ctl(self, *words, **options):
        return ctl("--server", self.address, *words, **options)

    def ask(self, *words, **options):
        return json_lines(self.ctl("--json", *words, **options).stdout)

    def ask_one(self, *words, **options):
        (answer,) = self.ask(*words, **options)
        return answer

    def start_ctl(self, *words):
        return subprocess.Popen(
            [BIN / "autotunectl", "--server", self.address, "--json", *map(str, words)],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )

    def workers(self):
        """The daemon's children, oldest first."""
        children = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            try:
                fields = stat.read_text().rpartition(")")[2].split()
            except (FileNotFoundError, ProcessLookupError):
                continue
            if int(fields[1]) == self.process.pid and fields[0] != "Z":
                children.append((int(fields[19]), int(stat.parent.name)))
        return [pid for _, pid in sorted(children)]

    def stop(self):
        self.process.terminate()
        assert self.process.wait(timeout=30) == 0, self.log


@pytest.fixture
def start(tmp_path):
    """Starts daemons, by default on the CPU and on one store. They end with the test."""
    daemons = []

    def start_daemon(
        *flags,
        db="store.db",
        device="cpu",
        env=None,
        listen="127.0.0.1:0",
        heeds_load=False,
        **options,
    ):
        flags = ["--db", tmp_path / db, "--listen", listen, *flags]
        # Tests run side by side, and most would be upset by a result that is measured again.
        if not heeds_load:
            flags.append("--ignore-load")
        if device:
            flags += ["--device", device]
        daemon = Daemon(tmp_path / f"daemon{len(daemons)}.log", flags, env or {}, **options)
        daemons.append(daemon)
        daemon.wait_until_ready()
        return daemon

    yield start_daemon
    for daemon in daemons:
        daemon.kill()
    assert not [daemon.log for daemon in daemons if "Sanitizer" in daemon.log]


@pytest.fixture
def daemon(start):
    return start()


@pytest.fixture
def stub_driver(tmp_path):
    """An environment in which cuDNN lists its runtime-compiled engines."""
    stub = Path(os.environ.get("AUTOTUNE_STUB_DRIVER", "/nonexistent"))
    if not stub.exists():
        pytest.skip("the toolkit's stub driver was not found")
    (tmp_path / "libcuda.so.1").symlink_to(stub)
    return {"LD_LIBRARY_PATH": f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(":")}


class Card:
    """The rehearsal card, for the programs that are started with `env`."""

    def __init__(self, folder):
        self.path = folder / "card.json"
        self.defaults = {"compile_ms": 20}
        self.set()
        library = BUILD / "tests/rehearsal"
        self.env = {
            "LD_PRELOAD": str(library / "librehearsal.so"),
            "LD_LIBRARY_PATH": f"{library}:{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(":"),
            "CUDA_REHEARSAL": str(self.path),
        }

    def set(self, **settings):
        """It takes effect at once, in running workers too."""
        fresh = self.path.with_suffix(".new")
        fresh.write_text(json.dumps(self.defaults | settings))
        fresh.replace(self.path)


@pytest.fixture
def card(tmp_path):
    if not (BUILD / "tests/rehearsal/librehearsal.so").exists() or "san" in BUILD.name:
        pytest.skip("the rehearsal card needs a build with CUDA, and without sanitizers")
    return Card(tmp_path)


@pytest.fixture
def matmuls(tmp_path):
    """Writes a CSV of distinct small matmuls."""

    def write(count, first=1):
        path = tmp_path / f"matmuls{first}-{count}.csv"
        rows = [f"p{m},{m},8,8" for m in range(first, first + count)]
        path.write_text("\n".join(["name,m,n,k", *rows, ""]))
        return path

    return write


@pytest.fixture
def tokens(tmp_path):
    """With a byte order mark and CRLF, as a Windows editor saves it."""
    lines = [f"{role}\tthe-{role}  {token}  # a note" for role, token in TOKENS.items()]
    (tmp_path / "tokens").write_text("\r\n".join(lines), encoding="utf-8-sig")
    return tmp_path / "tokens"


@pytest.fixture(scope="session")
def pems(tmp_path_factory):
    """NAME.crt and NAME.key: ca signs server and client, and other-ca signs stranger."""
    folder = tmp_path_factory.mktemp("pems")
    for name, signer in {
        "ca": "",
        "other-ca": "",
        "server": "ca",
        "client": "ca",
        "stranger": "other-ca",
    }.items():
        command = (
            f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
        )
        command += f" -keyout {name}.key -out {name}.crt"
        if signer:
            command += f" -CA {signer}.crt -CAkey {signer}.key -addext basicConstraints=CA:FALSE"
        if name == "server":
            command += " -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder
