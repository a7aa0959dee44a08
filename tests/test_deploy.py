"""The package and the files in deploy/, each before its real tool."""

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
def root(tmp_path_factory):
    """The .deb, unpacked."""
    folder = tmp_path_factory.mktemp("deb")
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    (package,) = folder.glob("autotuned_*.deb")
    output("dpkg-deb", "--raw-extract", package, folder / "root")
    return folder / "root"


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
    with pytest.raises(AssertionError, match="token"):
        start("--config", tmp_path / "conf", db="other.db")


@needs("systemd-analyze")
def test_the_systemd_unit_is_valid_and_hardened(root, tmp_path):
    unit = tmp_path / "autotuned.service"
    unit.write_text(
        (root / "lib/systemd/system/autotuned.service")
        .read_text()
        .replace("=/usr/bin/", f"={root}/usr/bin/")
    )
    assert "autotuned.service" not in output("systemd-analyze", "verify", unit)
    output("systemd-analyze", "security", "--offline=true", "--threshold=25", unit)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ret", "retune"),
        ("xla pu", "pull push"),
        ("--json tune conv --gro", "--groups"),
        ("list --ser", "--server"),
    ],
)
def test_completion(line, expected):
    words = ["autotunectl", *line.split()]
    script = f"source deploy/completion.bash; COMP_WORDS=({' '.join(words)}); COMP_CWORD={len(words) - 1}; _autotuned {BIN}/autotunectl; echo ${{COMPREPLY[@]}}"
    assert output("bash", "-c", script, cwd=ROOT).strip() == expected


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
