"""Input that could be taken for something else, or that is too large."""

import json

import pytest
from conftest import MATMUL, ctl, json_lines

SIZES = ["problems", "matmul", "--n", 8, "--k", 8, "--m"]


@pytest.mark.parametrize("sizes", ["512,256,128", "128,256,512", "64,256,128,"])
def test_three_sizes_are_three_problems(sizes):
    assert len(json_lines(ctl("--json", *SIZES, sizes).stdout)) == 3


@pytest.mark.parametrize("sizes", ["64,256,128", "16,777,216"])
def test_what_may_be_one_size_or_three_is_refused(sizes):
    assert "one size or several" in ctl(*SIZES, sizes, status=1).stderr


def test_a_row_with_a_line_break_in_its_model_fails_alone(daemon):
    rows = 'model,m,n,k\nnet,8,8,8\n"a\nb",4,8,8\n'
    done = daemon.ctl("tune", "--effort", "quick", "-", input=rows, status=1)
    assert "not printable" in done.stderr
    assert daemon.tunings == 1


def test_a_model_that_is_too_large_is_refused_before_any_tuning(daemon):
    rows = "m,n,k\n" + "".join(f"{m},8,8\n" for m in range(1, 10_002))
    assert "at most 10000" in daemon.ctl("tune", "model", "-", input=rows, status=2).stderr
    assert daemon.tunings == 0


def test_a_name_is_found_whatever_other_names_contain_it(daemon):
    daemon.ctl("tune", "--effort", "quick", *MATMUL)
    (record,) = json_lines(daemon.ctl("export").stdout)
    result = record["result"]

    def copy(number, name):
        # Each is for another version of the library, and p sorts last.
        library = result["library"] | {"version": f"1.0.{number}"}
        changes = {"id": f"{number:016x}", "library": library}
        return json.dumps(
            {"result": result | changes | {"problem": result["problem"] | {"name": name}}}
        )

    lines = [copy(100_000 + number, f"p{number}") for number in range(10_000)]
    daemon.ctl("import", "-", input="\n".join([*lines, copy(999_999, "p")]))
    assert "1.0.999999" in daemon.ctl("show", "p").stdout


def test_a_total_budget_that_cannot_be_kept_says_so(daemon):
    sizes = ["matmul", "--m", "1..60", "--n", 512, "--k", 512]
    assert "over the total budget" in daemon.ctl("tune", "--total-budget", "1ms", *sizes).stderr
