"""The package and the files in deploy/, each before its real tool."""

import os
import re
import shutil
import subprocess

import pytest
from conftest import BIN, BUILD, MATMUL, ROOT, plain_build

pytestmark = plain_build


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def needs(tool):
    return pytest.mark.skipif(shutil.which(tool) is None, reason=f"{tool} is not installed")


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    (built,) = folder.glob("autotuned_*.deb")
    return built


@pytest.fixture(scope="module")
def root(package):
    """The .deb, unpacked."""
    output("dpkg-deb", "--raw-extract", package, package.parent / "root")
    return package.parent / "root"


# It keeps a list of the calls that change something, and knows whether the service runs.
SYSTEMCTL = """#!/bin/sh
case $1 in
  is-active) exec test -e "$DPKG_ROOT/active" ;;
  start) touch "$DPKG_ROOT/active" ;;
  stop | disable) rm -f "$DPKG_ROOT/active" ;;
esac
echo "$@" >>"$DPKG_ROOT/calls"
"""


def test_an_upgrade_restarts_a_running_service_and_a_removal_stops_it(package, tmp_path):
    for folder in ("run/systemd/system", "var/lib/dpkg", "var/lib/autotuned", "tools"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "tools/systemctl").write_text(SYSTEMCTL)
    (tmp_path / "tools/systemctl").chmod(0o755)

    def dpkg(*words):
        """Returns what it has asked of systemd, but for reloads."""
        (tmp_path / "calls").write_text("")
        forced = "--force-script-chrootless,depends,not-root"
        env = os.environ | {"PATH": f"{tmp_path}/tools:{os.environ['PATH']}:/usr/sbin:/sbin"}
        output("dpkg", f"--root={tmp_path}", f"--log={tmp_path}/log", forced, *words, env=env)
        return [c for c in (tmp_path / "calls").read_text().splitlines() if c != "daemon-reload"]

    assert dpkg("--install", package) == []
    assert dpkg("--install", package) == []
    config = tmp_path / "etc/autotuned/autotuned.conf"
    config.write_text("max-jobs = 7\n")
    (tmp_path / "active").touch()
    assert dpkg("--install", package) == ["stop autotuned.service", "start autotuned.service"]
    assert config.read_text() == "max-jobs = 7\n"
    assert dpkg("--remove", "autotuned") == ["disable --now autotuned.service"]
    assert not (tmp_path / "usr/bin/autotuned").exists()
    dpkg("--purge", "autotuned")
    assert (config.exists(), (tmp_path / "var/lib/autotuned").exists()) == (False, True)


def test_the_images_config_listens_beyond_loopback_only_when_it_is_secured(tmp_path):
    config = ROOT / "deploy/container.conf"
    assert f"COPY {config.relative_to(ROOT)} " in (ROOT / "deploy/Dockerfile").read_text()
    command = [BIN / "autotuned", "--config", config, "--db", tmp_path / "store.db"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert "listening beyond loopback needs" in done.stderr


def test_the_package_tunes_with_its_own_workers_and_config(root, start):
    assert "libgrpc++" in (root / "DEBIAN/control").read_text()
    assert (root / "DEBIAN/conffiles").read_text() == "/etc/autotuned/autotuned.conf\n"
    daemon = start(
        "--config", root / "etc/autotuned/autotuned.conf", programs=root / "usr/bin", cwd="/"
    )
    assert daemon.ask_one("tune", *MATMUL)["source"] == "SOURCE_MEASURED"
    assert output("readlink", f"/proc/{daemon.workers()[0]}/exe").startswith(str(root))


def test_a_config_file_sets_flags_and_refuses_unknown_ones(start, tmp_path):
    (tmp_path / "conf").write_bytes(b'\xef\xbb\xbfmax-jobs = 7\r\n# a note\r\ndevice = "cpu"\r\n')
    stats = start("--config", tmp_path / "conf", device="none").ask_one("stats")["daemons"][0]
    assert (stats["max_jobs"], stats["instances"]) == ("7", [])
    (tmp_path / "conf").write_text("token = 1\n")
    with pytest.raises(RuntimeError, match="token"):
        start("--config", tmp_path / "conf", db="other.db")


@needs("systemd-analyze")
def test_the_systemd_unit_is_valid_and_hardened(root, tmp_path):
    unit = tmp_path / "autotuned.service"
    unit.write_text(
        (root / "lib/systemd/system/autotuned.service")
        .read_text()
        .replace("=/usr/bin/", f"={root}/usr/bin/")
    )
    devices = shutil.copy(root / "lib/systemd/system/autotuned-devices.service", tmp_path)
    assert "autotuned" not in output("systemd-analyze", "verify", unit, devices)
    output("systemd-analyze", "security", "--offline=true", "--threshold=25", unit)


@needs("promtool")
def test_the_alerts_fire_and_name_metrics_that_exist(start):
    output("promtool", "test", "rules", ROOT / "deploy/prometheus/alerts_test.yml")
    gone = start(device="none", db="gone.db")
    gone.stop()
    daemon = start("--metrics", "127.0.0.1:0", "--cluster", f"postgresql://{gone.address}/none")
    text = daemon.metrics()
    ours = "".join(line for line in text.splitlines(keepends=True) if "autotuned_" in line)
    output("promtool", "check", "metrics", input=ours)
    alerts = (ROOT / "deploy/prometheus/alerts.yml").read_text()
    assert set(re.findall(r"autotuned_\w+", alerts)) <= set(re.findall(r"^\w+", ours, re.MULTILINE))


@needs("kubectl")
def test_the_manifests_build_and_their_config_starts_a_daemon(start, pems, tokens, tmp_path):
    text = output("kubectl", "kustomize", ROOT / "deploy/kubernetes")
    (tuner,) = (part for part in text.split("\n---\n") if "nvidia.com/gpu: 1" in part)
    assert re.search(r"- --device\s+- cuda", tuner)
    assert re.search(r"name: autotuned-\w{10}\n", tuner)
    config = (
        (ROOT / "deploy/kubernetes/autotuned.conf")
        .read_text()
        .replace("/secrets/tls/tls", f"{pems}/server")
    )
    (tmp_path / "conf").write_text(
        config.replace("/secrets/tokens/tokens", str(tokens)).replace("0.0.0.0:7718", "127.0.0.1:0")
    )
    daemon = start("--config", tmp_path / "conf", device="none")
    assert "bearer token" in daemon.ctl("--tls-ca", pems / "ca.crt", "stats", status=1).stderr
