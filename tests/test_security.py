"""TLS, tokens and roles."""

import re
import signal

import pytest
from conftest import MATMUL, ROOT, TOKENS, refusal, rpc, wait_until
from grpc import StatusCode

ROLES = ["read", "tune", "admin"]
NEEDS = {
    "read": "Lookup ListDevices LookupXla Stats ListJobs ListAnswers Explain Diff ListRules Export"
    " ListOffers LookupOffers Report LookupConfigs ListConfigs ClaimConfig ListReports",
    "tune": "Tune Advise ListCandidates PushXla PushConfigs PutModel ReserveGpus",
    "admin": "Cancel SetRule SetRules Retune Import Backup Check Prune WithdrawReport",
}


def methods():
    for path in ROOT.glob("protos/autotune/v1/*.proto"):
        # Only a private daemon has this service, and it takes no tokens.
        if path.stem == "private":
            continue
        for service, body in re.findall(
            r"^service (\w+) \{(.*?)^\}", path.read_text(), re.MULTILINE | re.DOTALL
        ):
            yield from (
                f"autotune.v1.{service}/{method}" for method in re.findall(r"rpc (\w+)", body)
            )


def test_every_rpc_has_a_role(start, tokens):
    daemon = start("--tokens", tokens, device="none")
    needed = {method: role for role, listed in NEEDS.items() for method in listed.split()}
    assert sorted(path.split("/")[1] for path in methods()) == sorted(needed)
    for path in methods():
        for wrong in (None, "x" * 20, TOKENS["admin"][:-1]):
            assert rpc(daemon.address, path, token=wrong) == StatusCode.UNAUTHENTICATED, path
        for role in ROLES:
            code = rpc(daemon.address, path, token=TOKENS[role])
            enough = ROLES.index(role) >= ROLES.index(needed[path.split("/")[1]])
            assert code in (
                (StatusCode.OK, StatusCode.INVALID_ARGUMENT)
                if enough
                else (StatusCode.PERMISSION_DENIED,)
            ), (path, role)
    assert rpc(daemon.address, "grpc.health.v1.Health/Check") == StatusCode.OK
    assert not any(token in daemon.log for token in TOKENS.values())


def test_a_lookup_that_starts_tuning_needs_that_role(start, tokens, tmp_path):
    daemon = start("--tokens", tokens)
    pull = ["xla", "pull", ROOT / "tests/data/logs/misses.log", "--out", tmp_path / "out.pb"]
    for command in (["lookup", "--queue", *MATMUL], [*pull, "--queue"], [*pull, "--tune"]):
        assert (
            "needs the role tune"
            in daemon.ctl(*command, env={"AUTOTUNED_TOKEN": TOKENS["read"]}, status=1).stderr
        )
    assert daemon.tunings == 0


def test_a_rule_records_the_tokens_name_and_sighup_revokes(start, tokens):
    daemon = start("--tokens", tokens)
    admin = {"AUTOTUNED_TOKEN": TOKENS["admin"]}
    assert daemon.ask_one("deny", "--algorithm", "1", "--why", "x", env=admin)["who"] == "the-admin"
    for text, logged, status in (
        ("admin oops\n", "stay as they were", 0),
        (f"read r {TOKENS['read']}\n", "read the tokens again", 1),
    ):
        tokens.write_text(text)
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda logged=logged: logged in daemon.log)
        daemon.ctl("stats", env=admin, status=status)


def test_tls_and_mutual_tls(start, pems):
    server = ["--tls-cert", pems / "server.crt", "--tls-key", pems / "server.key"]
    trust = ["--tls-ca", pems / "ca.crt"]
    daemon = start(*server)
    daemon.ctl(*trust, "devices")
    daemon.ctl("devices", status=3)
    daemon.ctl("--tls-ca", pems / "other-ca.crt", "devices", status=3)

    daemon = start(*server, "--tls-client-ca", pems / "ca.crt", db="mutual.db")
    trusted = [*trust, "--tls-cert", pems / "client.crt", "--tls-key", pems / "client.key"]
    assert daemon.ask_one(*trusted, "deny", "--algorithm", "1", "--why", "x")["who"] == "client"
    # The handshake fails, so no call is made, and gRPC reports UNAVAILABLE.
    daemon.ctl(*trust, "devices", status=3)
    daemon.ctl(
        *trust,
        "--tls-cert",
        pems / "stranger.crt",
        "--tls-key",
        pems / "stranger.key",
        "devices",
        status=3,
    )


def test_listening_beyond_loopback_must_be_secured_or_said(tmp_path, pems, tokens):
    tls = ["--tls-cert", pems / "server.crt", "--tls-key", pems / "server.key"]
    # The wrong device ends the daemon after the check and before it listens.
    stop = ["--device", "nothing"]
    for flags in ([], tls, ["--tokens", tokens], ["--insecure-metrics"]):
        assert "--insecure" in refusal(tmp_path, *flags, *stop, listen="0.0.0.0:0")
    for flags in (
        ["--insecure"],
        [*tls, "--tokens", tokens],
        [*tls, "--tls-client-ca", pems / "ca.crt"],
    ):
        assert "--device" in refusal(tmp_path, *flags, *stop, listen="0.0.0.0:0")
    assert "--insecure-metrics" in refusal(tmp_path, "--metrics", "0.0.0.0:0", *stop)


@pytest.mark.parametrize(
    "line", ["root me SECRETSECRETSECRET", "admin me SECRET", "SECRETSECRETSECRET"]
)
def test_a_bad_token_file_names_the_line_and_not_the_token(tmp_path, line):
    (tmp_path / "tokens").write_text(f"# roles\n{line}\n")
    message = refusal(tmp_path, "--tokens", tmp_path / "tokens")
    assert "tokens:2: " in message
    assert "SECRET" not in message
