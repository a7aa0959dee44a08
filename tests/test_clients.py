"""The C++ and Python clients, installed as their users install them."""

import os
import subprocess
import sys
import textwrap

import pytest
from conftest import BUILD, MATMUL, ROOT, TOKENS, needs_cuda, plain_build


def run(*command, **env):
    done = subprocess.run(
        [str(word) for word in command], env=os.environ | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_cpp_client(daemon):
    assert "PASSED" in run(
        BUILD / "tests/bin/client_test",
        AUTOTUNED_SERVER=daemon.address,
        AUTOTUNE_TEST_DAEMON_PID=str(daemon.process.pid),
    )
    daemon.stop()


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    run("cmake", "--install", BUILD, "--prefix", folder / "prefix", "--component", "dev")
    run(
        "cmake",
        "-G",
        "Ninja",
        "-S",
        ROOT / "client/examples",
        "-B",
        folder,
        f"-DCMAKE_PREFIX_PATH={folder}/prefix",
    )
    run("cmake", "--build", folder)
    return folder


@plain_build
def test_the_lookup_example_with_a_daemon_a_file_and_neither(examples, daemon, tmp_path):
    daemon.ask("tune", *MATMUL)
    daemon.ask("deny", *MATMUL, "--why", "an export keeps denials")
    served = daemon.ask_one("lookup", *MATMUL)["description"]
    daemon.ctl("export", tmp_path / "answers.jsonl")
    expected = f"{served}\n{served}\n1 from the cache\n"
    assert run(examples / "lookup_example", AUTOTUNED_SERVER=daemon.address) == expected
    daemon.stop()
    assert run(examples / "lookup_example", tmp_path / "answers.jsonl") == expected
    assert "the library's default: UNAVAILABLE" in run(
        examples / "lookup_example", AUTOTUNED_SERVER=daemon.address
    )


@plain_build
@needs_cuda
def test_the_cudnn_example_rebuilds_the_daemons_plan(examples, start):
    daemon = start("--target", "h100", device=None)
    layer = "conv --n 2 --c 64 --k 64 --h 56 --w 56 --r 3 --s 3 --dtype f16"
    workspace = daemon.ask_one("lookup", "--heuristic", *layer.split())["algorithm"][
        "workspace_size"
    ]
    assert f"with {workspace} bytes" in run(
        examples / "cudnn_example",
        ROOT / "devices/h100_cudnn.json",
        AUTOTUNED_SERVER=daemon.address,
    )


@plain_build
@needs_cuda
@pytest.mark.parametrize(("library", "terms"), [("cudnn", 64 * 3 * 3), ("cublaslt", 768)])
def test_the_examples_run_the_answer(examples, start, card, library, terms):
    daemon = start(device="cuda", env=card.env)
    printed = run(examples / f"{library}_example", AUTOTUNED_SERVER=daemon.address, **card.env)
    assert printed.endswith(f"y[0] = {terms}\n")


@pytest.fixture(scope="module", params=["wheel", "git"])
def python(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("python")
    run(sys.executable, "-m", "venv", folder)
    if request.param == "wheel":
        run(folder / "bin/pip", "wheel", "--no-deps", "-w", folder, ROOT / "client/python")
        (source,) = folder.glob("*.whl")
    else:
        # A repository of its own has the working tree's files, committed or not.
        git = [
            "git",
            f"--git-dir={folder}/repository",
            f"--work-tree={ROOT}",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
        ]
        run("git", "init", "--bare", folder / "repository")
        run(
            *git,
            "add",
            *(ROOT / part for part in ("autotune", "client/python", "devices", "protos")),
        )
        run(*git, "commit", "-m", "test")
        source = f"git+file://{folder}/repository#subdirectory=client/python"
    run(folder / "bin/pip", "install", source)
    return folder / "bin/python"


@plain_build
def test_the_python_client(python, start, pems, tokens):
    gone = start(device="none", db="gone.db")
    gone.stop()
    daemon = start(
        "--tokens", tokens, "--tls-cert", pems / "server.crt", "--tls-key", pems / "server.key"
    )
    env = {
        "AUTOTUNED_SERVER": f"{gone.address},{daemon.address}",
        "AUTOTUNED_TLS_CA": str(pems / "ca.crt"),
        "AUTOTUNED_TOKEN": TOKENS["tune"],
    }
    script = f"""
        import autotuned as at, importlib.resources
        assert importlib.resources.files("autotuned").joinpath("py.typed").is_file()
        problems = [at.matmul(8, 64, 32, name="a"), at.matmul(0, 1, 1), at.convolution(1, 4, 8, (6, 7), 3, padding=(1, 0), channels_last=False)]
        assert at.lookup(problems)[0].algo_id is None
        first, bad, conv = at.tune(problems)
        assert (first.name, first.source) == ("a", "MEASURED") and first.time_us > 0
        assert "m=0" in bad.error
        assert at.Client(max_workspace=0).lookup(problems)[2].workspace_bytes == 0
        for client, code in ((at.Client(token="x" * 20), "UNAUTHENTICATED"), (at.Client("{gone.address}"), "UNAVAILABLE")):
            try:
                raise AssertionError(client.lookup(problems))
            except at.Error as error:
                assert (error.code, isinstance(error, at.Unavailable)) == (code, code == "UNAVAILABLE")
        print(conv.key, conv.algo_id, sep="|")
    """
    key, algo_id = run(python, "-c", textwrap.dedent(script), **env).strip().split("|")
    layer = "conv --n 1 --c 4 --k 8 --h 6 --w 7 --r 3 --s 3 --pad-h 1 --pad-w 0 --layout nchw"
    stored = daemon.ask_one("lookup", *layer.split(), env=env)
    assert (stored["key"], stored["algorithm"]["algo_id"]) == (key, algo_id)


SPELLINGS = {
    "matmul(8, 64, 32, dtype='half', trans_b=True, epilogue='Bias GELU', output_dtype='torch.float32')": "matmul --m 8 --n 64 --k 32 --dtype half --trans-b --epilogue bias-gelu --output-dtype torch.float32",
    "matmul(8, 64, 32, tf32=True, alignment=4, epilogue='BIAS')": "matmul --m 8 --n 64 --k 32 --tf32 --alignment 4 --epilogue bias",
    "convolution(1, 4, 8, (6, 7), 3, direction='wgrad', layout='NCHW', pad=1, dtype='bfloat16', groups=2)": "conv --n 1 --c 4 --k 8 --h 6 --w 7 --r 3 --s 3 --direction wgrad --layout NCHW --pad 1 --dtype bfloat16 --groups 2",
    "convolution(1, 4, 8, (6, 7), 3, activation='leaky_relu', filter_layout='oihw', reversed=True)": "conv --n 1 --c 4 --k 8 --h 6 --w 7 --r 3 --s 3 --activation leaky_relu --filter-layout oihw --reversed",
}
MISTAKES = {
    "at.matmul(8, 8, 8, dtype='f17')": "dtype: 'f17' is not one of f16, bf16,",
    "at.matmul(8, 8, 8, transb=True)": "a matmul has no 'transb'; did you mean 'trans_b'?",
    "at.matmul(8, 8, 8, epilogue='swish')": "epilogue: 'swish' is not one of none, bias,",
    "at.matmul(8.5, 8, 8)": "m: 8.5 is not a whole number",
    "at.convolution(1, 4, 8, (6, 7), (3, 3, 3))": "window has 3 values, and size has 2",
    "at.convolution(1, 4, 8, (6, 7), 3, layout='nchx')": "layout: 'nchx' is no permutation of nchw",
    "at.Client(effort='fast')": "effort: 'fast' is not one of full, quick",
}


@plain_build
def test_python_takes_the_spellings_of_the_command_line(python, daemon):
    problems = ", ".join(f"at.{call}" for call in SPELLINGS)
    script = f"import autotuned as at\nfor each in at.lookup([{problems}]): print(each.key)"
    keys = [
        daemon.ask_one("lookup", *words.split(), status=1)["key"] for words in SPELLINGS.values()
    ]
    assert run(python, "-c", script, AUTOTUNED_SERVER=daemon.address).splitlines() == keys


@plain_build
def test_python_names_a_wrong_spelling(python):
    attempts = (f"try: {call}\nexcept ValueError as e: print(e)" for call in MISTAKES)
    printed = run(python, "-c", "\n".join(["import autotuned as at", *attempts])).splitlines()
    for line, start in zip(printed, MISTAKES.values(), strict=True):
        assert line.startswith(start)
