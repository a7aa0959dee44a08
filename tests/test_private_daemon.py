"""The daemon that autotunectl starts for a user who has set none up."""

import os
import shutil
import signal
import stat
import subprocess
import tempfile

import grpc
import pytest
from conftest import BIN, BUILD, MATMUL, alive, needs_cuda, plain_build, rpc, wait_until

STARTED = "autotuned: started your private daemon"
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
PROGRAM = BUILD / "tests/bin/matmuls"


@pytest.fixture
def user(new_user):
    return new_user(env=os.environ | NO_GPU)


def test_tune_starts_it_and_other_commands_find_it_or_its_store(user):
    assert "`tune` and `run` start" in user.ctl("list", status=3).stderr
    assert "was not running" in user.ctl("stop").stdout
    assert not user.folder.exists()

    assert user.ctl("tune", *MATMUL).stderr.splitlines() == [
        f"{STARTED}, with its store in {user.folder}"
    ]
    assert user.ctl("lookup", *MATMUL).stderr == ""
    pid = user.pid()
    assert "Stopped" in user.ctl("stop").stdout
    wait_until(lambda: not alive(pid))
    assert STARTED in user.ctl("lookup", *MATMUL).stderr
    # A stored answer needs no worker.
    assert user.ask("stats")[0]["daemons"][0]["instances"] == []


def test_only_its_user_can_reach_it(user):
    user.folder.mkdir(parents=True)
    user.folder.chmod(0o777)
    user.ctl("tune", *MATMUL)
    assert stat.S_IMODE(user.folder.stat().st_mode) == 0o700
    assert stat.S_IMODE((user.folder / "socket").stat().st_mode) == 0o600
    sockets = {os.readlink(fd) for fd in os.scandir(f"/proc/{user.pid()}/fd") if fd.is_symlink()}
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with open(table) as lines:
            assert not sockets & {f"socket:[{line.split()[9]}]" for line in lines}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_root_leaves_another_users_home_alone(user):
    os.chown(user.env["HOME"], 65534, 65534)
    assert "XDG_STATE_HOME" in user.ctl("tune", *MATMUL, status=3).stderr
    assert not os.path.exists(user.env["HOME"] + "/.local")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_a_state_folder_that_another_user_has_prepared_is_refused(user):
    user.folder.mkdir(parents=True)
    os.chown(user.folder.parent, 65534, 65534)
    assert "another user's hands" in user.ctl("tune", *MATMUL, status=3).stderr


def test_a_named_server_that_is_down_is_never_replaced(user, daemon):
    daemon.stop()
    user.ctl("--server", daemon.address, "tune", *MATMUL, status=3)
    user.ctl("tune", *MATMUL, env={"AUTOTUNED_SERVER": daemon.address}, status=3)
    user.ctl("--server", daemon.address, "run", "--", "true")
    assert not user.folder.exists()


def test_eight_ranks_get_one_daemon(user):
    ranks = [user.start("tune", *MATMUL) for _ in range(8)]
    said = "".join(rank.communicate()[1] for rank in ranks)
    assert [rank.returncode for rank in ranks] == [0] * 8, said
    assert said.count(STARTED) == user.log.count("listening on") == 1
    assert user.log.count(": tuning ") == 1


def test_it_finishes_its_queue_and_then_exits(user, matmuls):
    user.configure("exit-after = 1000ms")
    user.ctl("tune", *MATMUL)
    user.ctl("lookup", "--queue", matmuls(60), status=1)
    wait_until(lambda: "shutting down" in user.log.rpartition("listening on")[2])
    assert "idle for 1s" in user.log
    user.ctl("lookup", matmuls(60))


def test_it_is_not_pinned_to_its_first_callers_core(user):
    cores = os.sched_getaffinity(0)
    pinned = ["taskset", "-c", str(min(cores)), BIN / "autotunectl", "tune", *MATMUL]
    subprocess.run(pinned, env=user.env, check=True)
    assert os.sched_getaffinity(user.pid()) >= cores


def test_lookup_means_the_device_that_tune_does(user):
    for threads in "12":
        user.ctl("tune", *MATMUL, env={"OMP_NUM_THREADS": threads})
    user.ctl("stop")
    assert ", 1 thread" in user.ask("lookup", *MATMUL)[0]["device"]


def test_naming_its_socket_still_starts_it(user):
    named = {"AUTOTUNED_SERVER": f"unix:{user.folder}/socket"}
    assert STARTED in user.ctl("tune", *MATMUL, env=named).stderr


@needs_cuda
def test_a_program_under_run_is_told_of_it(new_user):
    with tempfile.TemporaryDirectory() as short:
        user = new_user(short)
        told = user.ctl("run", "--", "printenv", "AUTOTUNED_SERVER").stdout
        user.ctl("stop")
    assert told == f"unix:{user.folder}/socket\n"


def test_mistakes_touch_no_daemon(user):
    assert "takes no --server" in user.ctl("stop", "--server", "127.0.0.1:1", status=2).stderr
    assert "needs --server" in user.ctl("share", status=2).stderr
    assert "put -- before" in user.ctl("run", "python", "-c", "1", status=2).stderr
    assert not user.folder.exists()


def test_it_comes_back_after_a_kill(user):
    user.ctl("tune", *MATMUL)
    os.kill(pid := user.pid(), signal.SIGKILL)
    wait_until(lambda: not alive(pid))
    assert user.ask("lookup", *MATMUL)[0]["source"] == "SOURCE_STORED"


def test_a_long_and_odd_home_works(new_user):
    user = new_user("a home, 100% " + "long" * 30, env=os.environ | NO_GPU)
    assert user.ask("tune", *MATMUL)[0]["source"] == "SOURCE_MEASURED"
    assert "Stopped" in user.ctl("stop").stdout


def test_hosts_that_share_a_home_have_a_store_each(user):
    if subprocess.run(["unshare", "--uts", "true"], capture_output=True).returncode != 0:
        pytest.skip("this process may not take another host name")
    user.ctl("tune", *MATMUL)
    script = f"hostname other && $0 --json tune {' '.join(MATMUL)}; $0 stop"
    command = ["unshare", "--uts", "sh", "-c", script, BIN / "autotunectl"]
    assert "SOURCE_MEASURED" in subprocess.check_output(command, env=user.env, text=True)
    assert len(list(user.folder.parent.glob("*/answers.db"))) == 2
    assert user.ctl("lookup", *MATMUL).stderr == ""


def test_a_daemon_that_cannot_start_says_why(user):
    user.configure("no-such-flag = 1")
    assert str(user.config) in user.ctl("tune", *MATMUL, status=3).stderr
    ran = user.ctl("run", "--", "echo", "alive")
    assert (ran.stdout, "no-such-flag" in ran.stderr) == ("alive\n", True)


def install(folder, version=None):
    """Copies the programs. An older release is made by changing the text of the version."""
    folder.mkdir(exist_ok=True)
    ours = subprocess.check_output([BIN / "autotuned", "--version"]).strip()
    for name in ("autotuned", "autotunectl", "autotuned-cpu-worker"):
        content = (BIN / name).read_bytes()
        (folder / name).unlink(missing_ok=True)
        (folder / name).write_bytes(content.replace(ours + b"\0", (version or ours) + b"\0"))
        shutil.copymode(BIN / name, folder / name)
    return folder


def test_after_an_upgrade_the_old_daemon_gives_way(user, tmp_path):
    user.programs = install(tmp_path / "bin")
    user.ctl("tune", *MATMUL)
    old = user.pid()
    install(tmp_path / "bin")
    assert "upgraded your private daemon" in user.ctl("lookup", *MATMUL).stderr
    assert user.pid() != old
    wait_until(lambda: not alive(old))


@plain_build
def test_of_two_installations_the_newer_one_serves(user, tmp_path):
    older = user.programs = install(tmp_path / "bin", b"0.1.9")
    user.ctl("tune", *MATMUL)
    user.programs = BIN
    assert "upgraded" in user.ctl("lookup", *MATMUL).stderr
    user.programs = older
    assert user.ctl("lookup", *MATMUL).stderr == ""


def test_a_shared_daemon_takes_no_libraries_from_a_caller(daemon):
    for method in ("OpenDevices", "Stop"):
        status = rpc(daemon.address, f"autotune.wire.PrivateDaemon/{method}")
        assert status == grpc.StatusCode.UNIMPLEMENTED


def test_share_sends_the_store_to_a_team(user, daemon, matmuls):
    team = ["--server", daemon.address]
    assert "no private store" in user.ctl(*team, "share", status=1).stderr
    user.ctl("tune", matmuls(3))
    daemon.ctl("tune", matmuls(1))
    user.ctl("stop")
    shared = user.ctl(*team, "share", status=1)
    assert "2 added, 0 unchanged, 1 in conflict" in shared.stdout
    assert "against this one's" in shared.stderr
    assert "0 in conflict" in user.ctl(*team, "share", "--keep-faster").stdout
    daemon.ctl("lookup", matmuls(3))


@pytest.fixture
def gpu_user(new_user, card):
    plants = [{"library": "cublaslt", "id": 21, "time_factor": 0.1}]
    card.set(cliff=3, gpus=2, plants=plants)
    return new_user(env=os.environ | card.env)


def instances(user):
    return [each["name"] for each in user.ask("stats")[0]["daemons"][0]["instances"]]


@needs_cuda
def test_run_tunes_on_the_programs_own_gpu(gpu_user):
    program = ["env", "CUDA_VISIBLE_DEVICES=1", PROGRAM, "gemm_ex"]
    words = ["run", "--tune", "--budget", 2, "--", *program]
    said = gpu_user.ctl(*words, env={"CUDA_VISIBLE_DEVICES": "0"}).stderr
    assert STARTED in said
    assert "1 call seen, 1 answered" in said
    assert instances(gpu_user) == ["cuda:02000000"]
    assert "NO WORKER" not in gpu_user.ctl("stats").stdout
    gpu_user.ctl("stop")
    assert "1 call seen, 1 answered" in gpu_user.ctl(*words).stderr
    assert instances(gpu_user) == []


@needs_cuda
def test_a_runs_misses_are_tuned_after_it_ends(gpu_user):
    words = ["run", "--budget", 2, "--", PROGRAM, "gemm_ex"]
    assert "1 problem queued for the next run" in gpu_user.ctl(*words).stderr
    gpu_user.ctl("jobs", "--wait")
    assert "1 call seen, 1 answered" in gpu_user.ctl(*words).stderr


@needs_cuda
def test_a_runs_misses_outlive_a_daemon_that_is_stopped_meanwhile(gpu_user):
    script = f"{PROGRAM} gemm_ex && {BIN}/autotunectl stop"
    said = gpu_user.ctl("run", "--budget", 2, "--", "sh", "-c", script).stderr
    assert said.count(STARTED) == 2
    assert "1 problem queued for the next run" in said


@needs_cuda
def test_it_stays_while_a_program_runs_and_holds_none_of_its_files(user):
    user.configure("exit-after = 1")
    # Reading the output to its end shows that the daemon does not keep the pipes open.
    assert (
        user.ctl("run", "--", "sh", "-c", f"sleep 3; cat '{user.folder}/daemon.log'").stdout.count(
            "\n"
        )
        == 1
    )
    wait_until(lambda: "shutting down" in user.log)


@needs_cuda
def test_a_hung_daemon_holds_no_program_up_and_can_be_stopped(user):
    user.ctl("tune", *MATMUL)
    os.kill(pid := user.pid(), signal.SIGSTOP)
    assert "does not answer in time" in user.ctl("run", "--", "true").stderr
    user.ctl("stop")
    wait_until(lambda: not alive(pid))


@needs_cuda
def test_libraries_that_are_replaced_get_new_workers(gpu_user, tmp_path):
    (tmp_path / "lib").mkdir()
    env = {"LD_LIBRARY_PATH": f"{tmp_path}/lib:{gpu_user.env['LD_LIBRARY_PATH']}"}
    for _ in range(2):
        gpu_user.ctl("tune", "--effort", "quick", *MATMUL, env=env)
    assert gpu_user.log.count("cuda:01000000 is") == 1
    (tmp_path / "lib/libnew.so").touch()
    gpu_user.ctl("tune", "--effort", "quick", *MATMUL, env=env)
    assert gpu_user.log.count("cuda:01000000 is") == 2
    assert instances(gpu_user) == ["cuda:01000000", "cuda:02000000"]
