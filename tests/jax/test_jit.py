"""autotuned.jax.jit and `autotunectl run`, with the real JAX on the rehearsal card.

The card runs the libraries' calls and logs them. It does not compute XLA's own kernels.
"""

import os
import re
import subprocess
import sys
import textwrap

import pytest
from conftest import ROOT, needs_cuda
from frameworks import Gpu, with_frameworks

pytestmark = needs_cuda

PRELUDE = """
import functools, jax, jax.numpy as jnp, numpy
def new(*sizes):
    return jax.device_put(numpy.ones(sizes, jnp.bfloat16))
def conv(x, w):
    return jax.lax.conv_general_dilated(x, w, (1, 1), "VALID", dimension_numbers=("NHWC", "OHWI", "NHWC"))
def tuned(**options):
    import autotuned.jax
    client = autotuned.Client(budget_s=0.5, build_id=options.pop("build_id", ""))
    return functools.partial(autotuned.jax.jit, client=client, **options)
x, w = new(2, 8, 8, 16), new(16, 3, 3, 16)
"""
LAYER = "conv --n 2 --c 16 --k 16 --h 8 --w 8 --r 3 --s 3 --dtype bf16 --alignment 32"
USES = """
def uses(jit):
    yield jit(conv)(x, w)
    yield jit(conv)(new(3, 8, 8, 16), w)
    yield jax.grad(lambda w: jit(conv)(x, w).astype("float32").sum())(w)
    yield jax.vmap(jit(conv), (0, None))(new(2, 2, 8, 8, 16), w)
    yield jax.jit(lambda x: jit(conv)(x, w) * 2)(x)
    yield jit(lambda x, n: conv(x, w) * n, static_argnames="n", donate_argnums=0)(new(2, 8, 8, 16), n=3)
    yield jit(lambda tree, *, w: {"y": [conv(tree["x"], w)]})({"x": x}, w=w)
    mesh = jax.sharding.Mesh(jax.devices()[:1], "a")
    rows = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("a"))
    yield jit(conv, in_shardings=(rows, None), out_shardings=rows)(x, w)
    yield jit(lambda x: None)(x)
"""
ALL_ANSWERED = "100% of the FLOPs answered"


@pytest.fixture
def gpu(card, start, tmp_path):
    return Gpu(card, start, tmp_path, PRELUDE)


def other_than_the_default(gpu, words):
    """An answer that XLA would not come to by itself."""
    for _ in range(3):
        answer = gpu.tune(words)
        gpu.daemon.ask("deny", *words.split(), "--why", "XLA might pick it too")
    answer = gpu.daemon.ask_one("lookup", *words.split())
    assert answer["source"] == "SOURCE_STORED"
    return answer


def caching_in(folder):
    return {
        "JAX_COMPILATION_CACHE_DIR": str(folder),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }


def on_the_cpu(*words):
    quiet = {"JAX_PLATFORMS": "cpu", "TPU_SKIP_MDS_QUERY": "1", "AUTOTUNED_SERVER": "127.0.0.1:1"}
    done = subprocess.run(
        [sys.executable, *words], env=os.environ | quiet, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def test_every_use_of_jit_is_answered(gpu):
    ran = gpu.alone(USES + "jax.block_until_ready(list(uses(tuned(strict=True))))")
    assert len(ran.notes) >= 8
    assert all(ALL_ANSWERED in note for note in ran.notes), ran.notes


@pytest.mark.parametrize(
    "call",
    [
        "def 層(x): return conv(x, w)\ntuned()(層)(x)",
        "def größe(x): return conv(x, w)\ntuned()(größe)(x)",
        "jax.jit(lambda x: jax.jit(lambda x: tuned()(conv)(x, w) + 1)(x) * 2)(x)",
        "jax.jit(tuned()(conv))(x, w)",
        "tuned()(jax.jit(conv))(x, w)",
        "jax.jit(lambda x: tuned(inline=True)(conv)(x, w) * 2)(x)",
    ],
)
def test_a_function_is_answered_under_any_name_and_any_other_jit(gpu, call):
    (note,) = gpu.alone(call + ".block_until_ready()").notes
    assert ALL_ANSWERED in note


def test_on_a_cpu_it_is_jax_jit_with_one_warning():
    checks = """
        for ours, own in zip(uses(tuned()), uses(jax.jit), strict=True):
            jax.tree.map(numpy.testing.assert_array_equal, ours, own)
        import autotuned.jax
        assert autotuned.jax.compile(conv, x, w=w, on_miss="skip")(x, w=w).shape == (2, 6, 6, 16)
        try:
            tuned(strict=True)(conv)(new(5, 8, 8, 16), w)
        except autotuned.jax.Declined as error:
            print(error)
    """
    done = on_the_cpu("-c", PRELUDE + USES + textwrap.dedent(checks))
    assert done.stderr.count("autotuned: ") == 1
    assert "this compiles for cpu" in done.stdout


def test_with_the_daemon_down_it_is_jax_jit_with_one_warning(gpu):
    gpu.daemon.stop()
    ran = gpu.alone("""
        print(tuned()(conv)(x, w)[0, 0, 0, 0], tuned()(conv)(new(3, 8, 8, 16), w).shape)
        import autotuned
        try:
            tuned(strict=True)(conv)(new(4, 8, 8, 16), w)
        except autotuned.Unavailable:
            print("raised")
    """)
    assert ran.stdout.endswith("(3, 6, 6, 16)\nraised\n")
    assert gpu.stderr.count("no daemon answers") == 1


def test_the_stored_algorithm_is_the_one_that_runs(gpu):
    answer = other_than_the_default(gpu, LAYER)
    call = "(conv)(x, w).block_until_ready()"
    assert not gpu.alone("jax.jit" + call).with_(answer)[-1]
    assert gpu.alone("tuned(strict=True)" + call).with_(answer) == [True]


def test_a_matmul_gets_the_best_of_all_where_xla_takes_it(gpu):
    import jax

    ran = gpu.alone("""
        f = tuned(strict=True, triton=False)(jnp.dot)
        f(new(64, 128), new(128, 256)).block_until_ready()
        open("module.hlo", "w").write(f.lower(new(64, 128), new(128, 256)).compile().as_text())
    """)
    assert ALL_ANSWERED in ran.notes[0]
    module = (gpu.folder / "module.hlo").read_text()
    assert ("algorithm_proto" in module) == (jax.__version_info__ >= (0, 12))
    if "algorithm_proto" in module:
        best = gpu.daemon.ask_one("lookup", "--max-workspace", "32MiB", gpu.folder / "module.hlo")
        assert ran.with_(best) == [True]
    assert len(ran.launches) == 1


def test_answers_that_xla_ignores_are_an_error_with_the_cause(gpu):
    other_than_the_default(gpu, LAYER)
    call, env = "tuned(strict=True)(conv)(x, w)", caching_in(gpu.folder / "jax")
    gpu.alone(f"jax.jit(conv)(x, w); {call}", status=1, env=env)
    assert re.search(r"ignored the answers .* keeps the first result", gpu.stderr)
    assert ALL_ANSWERED in gpu.alone(call, env=env).notes[0]


def test_a_miss_is_tuned_under_a_build_id(gpu):
    assert ALL_ANSWERED in gpu.alone("tuned(strict=True, build_id='a')(conv)(x, w)").notes[0]


def test_a_setting_that_rules_tuned_kernels_out_is_obeyed(gpu):
    options = '{"xla_gpu_exclude_nondeterministic_ops": True}'
    gpu.alone(f"tuned(compiler_options={options})(conv)(x, w)")
    assert "takes no tuned kernels under --xla_gpu_exclude_nondeterministic_ops" in gpu.stderr
    (gpu.folder / "flags").write_text("--xla_dump_hlo_pass_re=o'b\n--xla_gpu_autotune_level=0\n")
    gpu.alone("import os; os.environ['XLA_FLAGS'] = 'flags'; tuned()(conv)(x, w)")
    assert "takes no tuned kernels under --xla_gpu_autotune_level=0" in gpu.stderr
    options = {"xla_gpu_per_fusion_autotune_cache_dir": str(gpu.folder)}
    gpu.alone(f"tuned(compiler_options={options})(conv)(x, w)")
    assert "has its own --xla_gpu_per_fusion_autotune_cache_dir" in gpu.stderr
    assert gpu.daemon.tunings == 0


def test_the_persistent_cache_gets_one_program_and_follows_the_answers(gpu):
    cache = gpu.folder / "jax"
    env = caching_in(cache)
    for programs in (1, 2):
        answer = other_than_the_default(gpu, LAYER)
        for _ in range(2):
            ran = gpu.alone("tuned(strict=True)(conv)(x, w).block_until_ready()", env=env)
            assert ran.with_(answer) == [True]
            assert len([path for path in cache.rglob("*") if path.is_file()]) == programs


TRANSFORMER = """
def block(x, weights):
    y = x * jax.lax.rsqrt(jnp.square(x.astype("float32")).mean(-1, keepdims=True)).astype(x.dtype)
    q, k, v = (each.reshape(2, 32, 4, 16) for each in jnp.split(y @ weights[0], 3, -1))
    scores = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k) / 4)
    x += jnp.einsum("bhqk,bkhd->bqhd", scores, v).reshape(x.shape)
    return x + jax.nn.gelu(x @ weights[1]) @ weights[2]
arguments = new(2, 32, 64), [new(64, 192), new(64, 256), new(256, 64)]
"""


def test_a_second_compile_of_a_transformer_needs_nothing_more(gpu):
    import jax

    check = "xla_gpu_require_complete_aot_autotune_results"
    if jax.__version_info__ >= (0, 12):
        check = "xla_fail_on_autotune_cache_miss"
    complete = TRANSFORMER + (
        f"tuned(strict=True, compiler_options={{'{check}': True}})(block).lower(*arguments).compile()"
    )
    gpu.alone(complete, status=1)
    assert re.search("(?i)cache|autotun", gpu.stderr.splitlines()[-1])
    first = gpu.alone(TRANSFORMER + "tuned(strict=True)(block).lower(*arguments).compile()")
    assert re.search(r"% left to XLA \(fused matmuls.*results sent to the daemon", first.notes[0])
    second = gpu.alone(complete)
    assert second.notes[0].endswith(" 0% left to XLA")
    assert second.launches == []


def test_run_serves_a_program_that_knows_nothing_of_it(gpu):
    program = (
        "jax.jit(conv)(x, w).block_until_ready(); import sys; assert 'grpc' not in sys.modules"
    )
    assert gpu.run(program, "--no-queue").notes[-1].endswith("100% left to XLA")
    assert gpu.daemon.tunings == 0
    assert "1 problem queued for the next run" in gpu.run(program, "--budget", 0.5).notes[-1]
    answer = other_than_the_default(gpu, LAYER)
    ran = gpu.run(program)
    assert ran.with_(answer) == [True]
    assert ran.notes[-1].startswith(f"1 compilation by XLA: {ALL_ANSWERED}")
    assert gpu.run("tuned(strict=True)(conv)(x, w).block_until_ready()").with_(answer) == [True]


def test_run_needs_no_daemon_to_be_set_up(new_user, card, tmp_path):
    user = new_user(env=with_frameworks(card))
    (tmp_path / "train.py").write_text(PRELUDE + "jax.jit(conv)(x, w).block_until_ready()")
    words = ["run", "--budget", 0.5, "--", sys.executable, tmp_path / "train.py"]
    assert "1 problem queued for the next run" in user.ctl(*words).stderr
    user.ctl("jobs", "--wait")
    assert ALL_ANSWERED in user.ctl(*words).stderr


def test_run_gives_jax_the_answers_for_a_warm_cache(gpu):
    gpu.tune(LAYER, "--cache", "warm")
    program = "jax.jit(conv)(x, w).block_until_ready()"
    assert ALL_ANSWERED in gpu.run(program, "--no-queue", "--cache", "warm").notes[-1]
    assert ALL_ANSWERED not in gpu.run(program, "--no-queue").notes[-1]


def test_without_a_temporary_folder_it_is_jax_jit_with_one_warning(gpu):
    code = (
        "import tempfile; tempfile.tempdir = '/dev/full'; tuned()(conv)(x, w).block_until_ready()"
    )
    assert len(gpu.alone(code).launches) > 0
    assert gpu.stderr.count("NotADirectoryError") == 1


def test_the_flax_example_learns_and_is_answered(gpu):
    example = ROOT / "client/python/examples/train_flax.py"
    first, *_, last = map(float, re.findall(r"loss (\S+)", on_the_cpu(example).stdout))
    assert last < first / 10
    short = "import autotuned; autotuned.Client.__init__.__kwdefaults__['budget_s'] = 0.5\n"
    ran = gpu.alone(f"{short}import runpy; runpy.run_path('{example}')['main'](1)")
    assert re.match(r"step: [1-9]\d*% of the FLOPs answered", ran.notes[0])
