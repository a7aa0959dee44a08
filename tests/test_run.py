"""`autotunectl run` as a parent process. tests/torch has it with PyTorch."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BIN, BUILD, alive, ctl, needs_cuda, plain_build, wait_until

pytestmark = [needs_cuda, plain_build]

NOTHING = "autotuned: 0 calls seen, 0 answered\n"
WAITS = """
import os, signal, sys
for number in signal.SIGINT, signal.SIGUSR1:
    signal.signal(number, lambda number, _: os.write(1, b"%d\\n" % number))
signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
print(os.getpid(), flush=True)
while True:
    signal.pause()
"""


def command(daemon, *program):
    return [BIN / "autotunectl", "--server", daemon.address, "run", "--", *program]


def test_arguments_input_and_the_exit_status_pass_through(daemon):
    words = ["[a,b]", "{}", "--", "--json", "", "run", "$HOME"]
    script = 'printf "%s|" "$@"; cat; exit 42'
    done = daemon.ctl("run", "--", "sh", "-c", script, "sh", *words, input="in", status=42)
    assert (done.stdout, done.stderr) == ("|".join([*words, "in"]), NOTHING)
    daemon.ctl("run", "--", "sh", "-c", "kill -SEGV $$", status=-signal.SIGSEGV)
    assert "No such file" in daemon.ctl("run", "--", "no-such-program", status=127).stderr
    assert "--" in daemon.ctl("run", "true", status=2).stderr


def test_signals_reach_the_program(daemon):
    with subprocess.Popen(
        command(daemon, sys.executable, "-c", WAITS), stdout=subprocess.PIPE
    ) as run:
        run.stdout.readline()
        for number in (signal.SIGUSR1, signal.SIGINT):
            run.send_signal(number)
            assert int(run.stdout.readline()) == number
        run.terminate()
        assert run.wait() == 7


def test_a_signal_to_the_group_arrives_once(daemon):
    # Unlike the others, a real-time signal is queued each time that it is sent.
    code = """
import signal
both = {signal.SIGRTMIN, signal.SIGRTMIN + 1}
signal.pthread_sigmask(signal.SIG_BLOCK, both)
print(flush=True)
signal.sigwait({signal.SIGRTMIN + 1})
print(len(list(iter(lambda: signal.sigtimedwait(both, 0), None))))
"""
    with subprocess.Popen(
        command(daemon, sys.executable, "-c", code), stdout=subprocess.PIPE, process_group=0
    ) as run:
        run.stdout.readline()
        os.killpg(run.pid, signal.SIGRTMIN)
        run.send_signal(signal.SIGRTMIN + 1)
        assert run.stdout.read() == b"1\n"


def test_the_program_stops_and_goes_on_with_the_run(daemon):
    def stopped(pid):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"

    with subprocess.Popen(
        command(daemon, sys.executable, "-c", WAITS), stdout=subprocess.PIPE, process_group=0
    ) as run:
        both = [run.pid, int(run.stdout.readline())]
        try:
            run.send_signal(signal.SIGTSTP)
            wait_until(lambda: all(map(stopped, both)), 10)
            run.send_signal(signal.SIGCONT)
            wait_until(lambda: not any(map(stopped, both)), 10)
        finally:
            run.kill()


def test_a_run_that_is_killed_takes_its_program_and_the_next_one_its_folder(daemon):
    program = ["sh", "-c", 'echo $$ "$AUTOTUNED_RUN"; exec sleep 100']
    with subprocess.Popen(command(daemon, *program), stdout=subprocess.PIPE, text=True) as run:
        pid, folder = run.stdout.readline().split()
        daemon.ctl("run", "--", "test", "-d", folder)
        run.kill()
    wait_until(lambda: not alive(pid))
    daemon.ctl("run", "--", "true")
    assert not Path(folder).exists()


@pytest.mark.parametrize("limit", ["-f 1000", "-v 100000", "-v 200000"])
def test_a_program_runs_under_a_limit_that_leaves_no_room_for_us(daemon, limit):
    shell = ["bash", "-c", f'ulimit {limit}; exec "$@"', "bash"]
    done = subprocess.run(
        [*shell, *command(daemon, "echo", "ran")], capture_output=True, timeout=30
    )
    assert (done.returncode, done.stdout) == (0, b"ran\n")
    assert b"runs without tuned kernels" in done.stderr


def test_a_program_with_address_sanitizer_runs(daemon, tmp_path):
    build = ["cc", "-fsanitize=address", "-xc", "-", "-o", tmp_path / "program"]
    subprocess.run(build, input=b"int main() { return 3; }", check=True)
    daemon.ctl("run", "--", tmp_path / "program", status=3)


def test_a_daemon_that_hangs_is_waited_for_once(daemon):
    code = f"""
import autotuned_hook, os, signal, time
os.kill({daemon.process.pid}, signal.SIGSTOP)
ask = lambda: autotuned_hook.ask({{"lookup_xla": {{}}}})["error_code"]
print(ask())
os.kill({daemon.process.pid}, signal.SIGCONT)
print(*(ask() for rank in range(7)))
"""
    # The daemon would answer the later ones, if they were sent to it.
    done = daemon.ctl("run", "--", sys.executable, "-c", code)
    assert done.stdout.split() == ["DEADLINE_EXCEEDED"] * 8


def test_no_caller_of_its_socket_holds_up_or_ends_the_run(daemon):
    code = """
import autotuned_hook, os, socket
def send(data):
    caller = socket.socket(socket.AF_UNIX)
    caller.connect(os.environ["AUTOTUNED_RUN"] + "/socket")
    caller.sendall(data)
    return caller
slow = send(b'{"get_options":')
deep = send(b'{"push_xla": {"reports":' + b"[" * 200000 + b"]" * 200000 + b"}}")
deep.shutdown(socket.SHUT_WR)
deep.recv(1)
slow.sendall(b'true}')
slow.shutdown(socket.SHUT_WR)
print(slow.recv(100).decode())
"""
    assert "has_build_id" in daemon.ctl("run", "--", sys.executable, "-c", code).stdout


def test_a_process_that_outlives_the_run_loads_nothing_from_its_folder(daemon):
    env = json.loads(
        daemon.ctl(
            "run", "--", sys.executable, "-c", "import json, os; print(json.dumps({**os.environ}))"
        ).stdout
    )
    folder = Path(env["AUTOTUNED_RUN"])
    folder.mkdir()
    try:
        (folder / "sitecustomize.py").write_text("print('planted')")
        assert subprocess.check_output([sys.executable, "-c", "print(1)"], env=env) == b"1\n"
    finally:
        shutil.rmtree(folder)


def test_a_terminals_interrupt_arrives_once(daemon):
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(BIN / "autotunectl", command(daemon, sys.executable, "-c", WAITS))
    with open(terminal, "r+b", buffering=0) as screen:
        screen.readline()
        screen.write(b"\x03")
        assert screen.readline().endswith(b"2\r\n")
        os.kill(pid, signal.SIGTERM)
        assert screen.readline().startswith(b"autotuned: ")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 7


@pytest.mark.parametrize("hangs", [False, True])
def test_without_a_daemon_the_program_runs_as_it_would_have(daemon, hangs):
    daemon.process.send_signal(signal.SIGSTOP) if hangs else daemon.stop()
    program = ["sh", "-c", "env; grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd"]
    done = daemon.ctl("run", "--", *program)
    assert done.stdout == subprocess.check_output(program, text=True)
    assert done.stderr.startswith("autotuned: the program runs without tuned kernels: ")
    assert done.stderr.count("\n") == 1


def test_python_keeps_its_path_and_its_own_sitecustomize(daemon, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('mine')")
    code = (
        "import sys, sitecustomize, os; print(sys.path, sitecustomize, os.listdir('/proc/self/fd'))"
    )
    for env in (os.environ, os.environ | {"PYTHONPATH": str(tmp_path)}):
        done = daemon.ctl("run", "--", sys.executable, "-c", code, env=env)
        assert done.stdout == subprocess.check_output(
            [sys.executable, "-c", code], env=env, text=True
        )
        assert done.stderr == NOTHING


def test_its_folder_is_private_and_goes_with_it(daemon):
    shown = daemon.ctl("run", "--", "sh", "-c", 'stat -c "%a %n" "$AUTOTUNED_RUN"').stdout.split()
    assert shown[0] == "700"
    assert not Path(shown[1]).exists()


def test_the_preloaded_library_exports_only_its_own_names_and_needs_only_libc():
    library = BUILD / "libexec/autotuned/libautotuned_preload.so"
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True)
    starts = ("cudnn", "cublas", "libcu", "dlsym@", "GLIBC_", "Autotuned", "AUTOTUNED")
    assert all(name.startswith(starts) for name in symbols.split())
    needed = subprocess.check_output(["patchelf", "--print-needed", library], text=True).split()
    assert [name for name in needed if not name.startswith("ld-linux")] == ["libc.so.6"]


def test_a_description_serves_as_a_target(start, tmp_path):
    ctl("describe", "--target", "l4", tmp_path / "l4.txtpb")
    model = start("--target", tmp_path / "l4.txtpb", device=None).ask_one("devices")["model"]
    assert model.startswith("NVIDIA L4, sm_89, 58 SMs")
