import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from support import dims, model, ops, run
from support.saved_models import save
from support.systems import needs_pipes, not_on_windows

import onnxfold_native as ofn
from onnxfold_native.cli import main

TEXT = """(float[batch,sequence] x, int64 sr) => (float[?,?] y, int64[2] s) <int64 wide = {16000}, float two = {2}>
    { s = Shape(x) k = Neg(two) c = Equal(sr,wide)
      y = If(c) <then_branch = t () => (float[] a) { a = Mul(x,k) }, else_branch = e () => (float[] b)
      { b = Sin(x) }> }"""


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(model(TEXT), "in.onnx")


def onnxfold(*arguments):
    try:
        return main(arguments)
    except SystemExit as stop:
        return stop.code


def test_it_prints_a_table(capsys):
    assert onnxfold("in.onnx", "out.onnx") == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert rows[:4] == [
        ["before", "after"],
        ["Neg", "1", "0"],
        ["other", "operators", "5", "5"],
        ["all", "nodes", "6", "5"],
    ]
    assert (rows[4][0], rows[5][:2]) == ("size", ["Wrote", "out.onnx"])
    assert run(onnx.load("out.onnx"), {"x": [[3.0]], "sr": 16000})[0] == -6


def test_pins(capsys):
    assert (
        onnxfold("in.onnx", "--input-shape", "x=?,7", "out.onnx", "--dim", "batch=2", "--input-value", "sr=16000", "-q")
        == 0
    )
    folded = onnx.load("out.onnx")
    assert (ops(folded), dims(folded.graph.output[0]), capsys.readouterr().out) == ({"Mul": 1}, [2, 7], "")


def test_explain_gives_causes_and_remedies(capsys):
    assert onnxfold("in.onnx", "out.onnx", "--explain", "--quiet", "--dim", "batch=1") == 0
    assert capsys.readouterr().out.splitlines() == [
        "1 Shape node depends on dimension 'sequence'; pin it with --dim sequence=N (see 's')",
        "1 If node depends on the value of input 'sr'; fix it with --input-value sr=VALUE (see 'y')",
        "This leaves 0 such nodes of 1 in all. Its values are examples:",
        "onnxfold in.onnx out.onnx --dim batch=1 --dim sequence=64 --input-value sr=16000",
    ]


def test_one_argument_describes_the_model(capsys):
    assert (onnxfold("in.onnx"), os.listdir()) == (0, ["in.onnx"])
    assert capsys.readouterr().out == f"{ofn.inspect('in.onnx')}\n"


def test_forbidden_operators_are_named_and_nothing_is_written(capsys):
    assert onnxfold("in.onnx", "out.onnx", "--forbid-ops", "Shape,If,Loop", "--explain") == 1
    printed = capsys.readouterr()
    assert "forbidden operators remain: 1 Shape ('s'); 1 If ('y')" in printed.err
    assert ("--input-value sr=" in printed.out, os.path.exists("out.onnx")) == (True, False)


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["in.onnx", "--dim", "batch=1"],
        ["."],
        ["in.onnx", "out.onnx", "--report-json", "r", "--report-html", "r"],
        ["in.onnx", "out.onnx", "--report-html", "in.onnx"],
        ["in.onnx", "out.onnx", "--input-shape", "x"],
        ["in.onnx", "."],
        ["in.onnx", "a.onnx", "b.onnx"],
        ["in.onnx", "out.onnx", "--skip", "nothing"],
        ["in.onnx", "out.onnx", "--dim", "batch"],
        ["in.onnx", "out.onnx", "--max-growth", "lots"],
        ["in.onnx", "out.onnx", "--threads", "0"],
        ["in.onnx", "out.onnx", "--report-json", "in.onnx"],
    ],
)
def test_wrong_usage_exits_with_2(arguments, capsys):
    assert (onnxfold(*arguments), os.listdir()) == (2, ["in.onnx"])
    assert "onnxfold: error:" in capsys.readouterr().err


def test_a_failed_model_exits_with_1(capsys):
    assert onnxfold("in.onnx", "out.onnx", "--dim", "height=3") == 1
    assert (
        capsys.readouterr().err
        == "onnxfold: in.onnx: there is no dimension 'height'; the model has 'batch', 'sequence'\n"
    )


def test_version_and_help(capsys):
    assert (onnxfold("--version"), capsys.readouterr().out) == (0, f"onnxfold {ofn.__version__}\n")
    assert (onnxfold("--help"), "examples:" in capsys.readouterr().out) == (0, True)


@not_on_windows("has no control characters in the names of files")
def test_names_stay_text(capsys):
    hostile = "\x1b]0;x\x07$(rm) \n[red]"
    original = model("(float[N] x) => (int64[1] y) { y = Shape(x) z = custom.Op(x) }")
    original.graph.input[0].type.tensor_type.shape.dim[0].dim_param = original.graph.node[1].op_type = hostile
    with open(f"{hostile}.onnx", "wb") as file:
        file.write(original.SerializeToString().replace(b"$(rm)", b"$(\xffm)"))
    assert onnxfold(f"{hostile}.onnx", f"{hostile}.out", "--explain", "--report-json", "report.json") == 0
    assert onnxfold(f"{hostile}.onnx", "out.onnx", "--dim", "N=1") == 1
    printed = "".join(capsys.readouterr())
    assert ("\x1b" in printed, "\x07" in printed, "--dim '\\x1b]0;x" in printed) == (False, False, True)
    with open("report.json") as file:
        assert json.load(file)["models"][0]["source"] == f"{hostile}.onnx"


def test_verify_prints_each_outputs_difference(capsys):
    assert onnxfold("in.onnx", "out.onnx", "--verify", "--input-value", "sr=16000") == 0
    assert [line[:17] for line in capsys.readouterr().out.splitlines()[-2:]] == [
        "Output 'y' agrees",
        "Output 's' agrees",
    ]


def test_verify_takes_given_inputs(capsys):
    np.savez("feed.npz", **{"x": np.full((1, 2), np.nan), "sr": 16000})
    assert onnxfold("in.onnx", "out.onnx", "--verify-inputs", "feed.npz") == 0
    np.savez("feed.npz", sr=1)
    assert (onnxfold("in.onnx", "out.onnx", "--verify-inputs", "feed.npz"), "lack x" in capsys.readouterr().err) == (
        1,
        True,
    )


@needs_pipes
def test_a_progress_bar_shows_on_a_terminal_only():
    command = [sys.executable, "-m", "onnxfold_native", "in.onnx", "--out-dir", "out"]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
    reader, terminal = os.openpty()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    assert b"1/1" in os.read(reader, 2**16)
    os.close(reader)
    os.close(terminal)


@pytest.mark.parametrize(
    "flag", ["--input-shape", "--overwrite-input-shape", "--input-shapes", "--override-input-shapes"]
)
def test_a_peers_flag_for_shapes_works(flag):
    onnx.save(model("(float[N] a, float[M,2] b) => (float[N] y, float[M,2] z) { y = Neg(a) z = Neg(b) }"), "two.onnx")
    assert onnxfold(flag, "a:2", "b:[3,2]", "two.onnx", "out.onnx") == 0
    assert [dims(output) for output in onnx.load("out.onnx").graph.output] == [[2], [3, 2]]


def test_another_flag_of_a_peer_names_ours(capsys):
    assert onnxfold("in.onnx", "out.onnx", "--skip-fuse-bn") == 2
    assert "--skip fuse_weights" in capsys.readouterr().err


def test_it_tells_the_files_that_it_wrote_from_those_that_must_stay(tmp_path, capsys):
    save(tmp_path / "m.onnx")
    assert onnxfold("m.onnx", "v.onnx", "--external-data", "share") == 0
    said = capsys.readouterr().out.splitlines()[-1]
    assert said.startswith("Wrote v.onnx and v.onnx.data in")
    assert said.endswith("It reads weights from m.onnx.data, which must stay.")
