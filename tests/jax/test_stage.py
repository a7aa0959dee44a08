"""The GPU bundle's part for XLA, with the real JAX on the rehearsal card."""

import json
import os
import re
import subprocess
import sys

import numpy
import pytest
from conftest import ROOT, needs_cuda
from frameworks import with_frameworks
from test_bundle import bundle, run_stage  # noqa: F401

pytestmark = needs_cuda


def test_every_check_passes_but_those_that_need_xlas_own_kernels(bundle, card, tmp_path):  # noqa: F811
    verdict, files = run_stage(
        bundle, tmp_path, "peers", "--only", "xla", "--small", env=with_frameworks(card)
    )
    assert verdict == "PASSED"
    summary = files["summary.txt"]
    for line in (
        r"passed: the device string",
        r"gain over XLA's own tuner\? On Rehearsal card \(not a GPU\): \d",
        r"passed: 11 of 11 convolutions in tuned ran with the given engine",
        r"passed: the matmul ran at",
        r"passed: JAX gets answers under run",
        r"passed: XLA's engine \d+ .* is listed",
        r"passed: position-1 is",
        r"passed: \d+ of \d+ convolutions in swept ran with the given engine",
    ):
        assert re.search(line, summary)
    skipped = re.findall(r"^skipped: .*", summary, re.MULTILINE)
    assert skipped == re.findall(r"^.*the outputs of.*", summary, re.MULTILINE) != []


def test_the_outputs_are_compared_where_they_can_be_computed(tmp_path):
    def figures(name, *flags):
        program = [sys.executable, "-B", ROOT / "scripts/bundle/xla_program.py", "--small"]
        env = os.environ | {"JAX_PLATFORMS": "cpu", "TPU_SKIP_MDS_QUERY": "1"}
        subprocess.run([*program, tmp_path / name, *flags], env=env, check=True)
        return json.loads((tmp_path / f"{name}.json").read_text())

    assert figures("own")["usable"]
    samples = dict(numpy.load(tmp_path / "own.npz"))
    # The comparison is not to lose a small gradient among the larger outputs.
    samples["x"] *= 0.8
    numpy.savez(tmp_path / "off.npz", **samples)
    assert figures("other", "--reference", tmp_path / "off.npz")["error"] == pytest.approx(0.25)
