"""The wheel's configuration. With AUTOTUNE_WHEEL naming a built wheel, the wheel itself too."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

import pytest
from conftest import BIN, BUILD, MATMUL, ROOT, needs_cuda, plain_build

pytestmark = plain_build

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
WHEEL = os.environ.get("AUTOTUNE_WHEEL", "")
needs_wheel = pytest.mark.skipif(not WHEEL, reason="AUTOTUNE_WHEEL names no wheel")


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def project(folder):
    return tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]


def test_the_two_packages_and_the_programs_agree():
    whole, client = project("."), project("client/python")
    for field in ("name", "version", "requires-python", "dependencies", "optional-dependencies"):
        assert whole[field] == client[field]
    assert output(BIN / "autotuned", "--version").strip() == whole["version"]


def test_the_wheels_files_tune_and_hold_the_python_clients_data(new_user, tmp_path):
    prefix = tmp_path / "prefix"
    output("cmake", "--install", BUILD, "--component", "wheel", "--prefix", prefix)
    user = new_user(env=os.environ | NO_GPU, programs=prefix / "bin")
    assert user.ask("tune", *MATMUL)[0]["source"] == "SOURCE_MEASURED"
    source = ROOT / "client/python/src/autotuned"
    generated = shutil.ignore_patterns("*.binpb", "*.txtpb", "*.txt")
    shutil.copytree(source, prefix / "python/autotuned", ignore=generated, dirs_exist_ok=True)
    code = "import autotuned as a; print(a.lookup([a.matmul(m=8, n=64, k=32)])[0].source)"
    shorter = tmp_path / "s"
    shorter.symlink_to(user.folder)
    env = {"AUTOTUNED_SERVER": f"unix:{shorter}/socket"}
    assert "STORED" in output(sys.executable, "-c", code, cwd=prefix / "python", env=env).upper()


@needs_cuda
def test_what_goes_into_a_program_needs_only_the_c_library_and_exports_no_cxx():
    library = BUILD / "libexec/autotuned/libautotuned_preload.so"
    needed = output("patchelf", "--print-needed", library).split()
    assert all(name.startswith(("libc.", "ld-linux")) for name in needed)
    exported = output("nm", "-D", "--defined-only", "--just-symbols", library).split()
    assert [
        name
        for name in exported
        if not re.match("(?i)cublas|cudnn|dlsym|autotuned|lib|glibc", name)
    ] == []


def test_pips_build_names_every_package_that_it_lacks(tmp_path):
    (tmp_path / "dpkg-query").write_text(
        '#!/bin/sh\ncase "$*" in *libpq-dev | *libdnnl-dev) ;; *) printf installed ;; esac\n'
    )
    (tmp_path / "dpkg-query").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    command = ["cmake", "-S", ROOT, "-B", tmp_path / "build", "-DSKBUILD=2"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode != 0
    assert "sudo apt install libdnnl-dev libpq-dev\n" in done.stderr


@needs_wheel
def test_the_wheel_has_both_workers_and_none_of_nvidias_libraries():
    names = [Path(name).name for name in zipfile.ZipFile(WHEEL).namelist()]
    assert {"autotuned-cuda-worker", "autotuned-cuda12-worker"} <= set(names)
    assert not [name for name in names if re.match(r"lib(cuda|cudnn|cublas|nv)", name)]


@needs_wheel
def test_the_wheels_dashboard_knows_the_systems_terminals(daemon, tmp_path):
    output(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "app", WHEEL)
    top = f"{tmp_path}/app/bin/autotunectl --server {daemon.address} top"
    env = {"TERM": "xterm-256color", "PATH": os.defpath}
    assert "Queue" in output("script", "-qec", top, "/dev/null", input="q", env=env, timeout=60)


@needs_wheel
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change the root folder")
def test_the_wheel_tunes_for_an_unprivileged_user_with_nothing_but_glibc_2_28():
    sysroot = ROOT / "build-wheel/tools/x86_64-conda-linux-gnu/sysroot"
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        root.chmod(0o755)
        (root / "lib64").mkdir()
        for name in "ld-linux-x86-64 libc libm libdl librt libpthread libresolv libutil".split():
            (library,) = sysroot.glob(f"lib64/{name}.so.?")
            shutil.copy(library, root / "lib64")
        output(sys.executable, "-m", "pip", "install", "--no-deps", "--target", root / "app", WHEEL)
        for name in ("proc", "dev", "sys", "home", "tmp"):
            (root / name).mkdir()
            os.chown(root / name, 65534, 65534)
        ctl = f"HOME=/home chroot --userspec=65534:65534 {root} /app/bin/autotunectl"
        script = f"""
            for name in proc dev sys; do mount --rbind /$name {root}/$name; done
            {ctl} --json tune {" ".join(MATMUL)}
            {ctl} run -- /app/bin/autotunectl --version
            {ctl} stop
        """
        said = output(
            "unshare",
            "--mount",
            "sh",
            "-ec",
            script,
            env={"PATH": os.defpath + ":/usr/sbin"} | NO_GPU,
        )
    assert "SOURCE_MEASURED" in said
    assert "0 calls seen" in said
