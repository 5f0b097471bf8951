import json
import shlex
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from support import dims, model

from onnxfold_native.cli import main
from onnxfold_native.cli.arguments import _parsed_plainly
from onnxfold_native.cli.usage import make_parser


@pytest.fixture(autouse=True)
def two_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (
        '(float[1,N] "x:0", float[3] spare) => (float[1,N] y, int64[2] s) {{ r = {}("x:0") y = Neg(r) s = Shape(r) }}'
    )
    for name, op_type in (("a", "Relu"), ("b", "Abs")):
        onnx.save(model(text.format(op_type)), f"{name}.onnx")


def test_the_batch_the_names_and_the_types(capsys):
    flags = "--dynamic-batch --rename x:0=x --input-type x:0=uint8 --output-type s=int32 --verify --report-html r.html"
    assert main(["a.onnx", "out.onnx", *flags.split()]) == 0
    first, sizes = onnx.load("out.onnx").graph.input[0], onnx.load("out.onnx").graph.output[1]
    assert (first.name, dims(first), first.type.tensor_type.elem_type) == ("x", ["batch", "N"], onnx.TensorProto.UINT8)
    assert sizes.type.tensor_type.elem_type == onnx.TensorProto.INT32
    assert "Nothing reads these inputs: 'spare'.\nAll rows of the batch share" in capsys.readouterr().out


def test_a_dry_run_writes_no_model_and_its_command_runs(tmp_path, capsys):
    assert main(["a.onnx", "--explain", "--rename", "y=z", "--report-json", "r.json", "--report-html", "r.html"]) == 0
    assert "Nothing was written." in capsys.readouterr().out
    assert sorted(path.name for path in tmp_path.glob("*.onnx")) == ["a.onnx", "b.onnx"]
    (entry,) = json.loads((tmp_path / "r.json").read_text())["models"]
    assert (entry["status"], "What is left" in (tmp_path / "r.html").read_text("utf-8")) == ("checked", True)
    assert main(shlex.split(entry["remedy"]["command"])[1:]) == 0
    assert [one.name for one in onnx.load("a.pinned.onnx").graph.output] == ["z", "s"]
    assert main(["a.onnx", "--explain", "--forbid-ops", "Shape"]) == 1


def test_two_models_are_compared(capsys):
    assert main(["a.onnx", "--compare", "a.onnx", "--quiet"]) == 0
    assert capsys.readouterr().out == ""
    assert main(["a.onnx", "--compare", "b.onnx"]) == 1
    assert capsys.readouterr().out.endswith("The first tensor that differs is 'r'.\nThey differ.\n")
    with pytest.raises(SystemExit, match="2"):
        main(["a.onnx", "out.onnx", "--compare", "b.onnx"])


@pytest.mark.parametrize(
    "words",
    [
        "a",
        "a -q b --dim n=1 --dim m=2 --outputs p,q --outputs r --opset 13 --opset 14 --max-growth 0",
        "--rules f --verify a --input-shape x=1,? -j 2 --rtol 0 --report-json r --input-value s=[1]",
    ],
)
def test_plain_words_are_read_as_argparse_reads_them(words):
    assert vars(_parsed_plainly(words.split())) == vars(make_parser().parse_intermixed_args(words.split()))


def test_the_process_ends_with_all_written():
    script = "from onnxfold_native.cli import run; run()"
    for words, status in (("a.onnx out.onnx --report-json r.json", 0), ("a.onnx --compare b.onnx", 1)):
        done = subprocess.run([sys.executable, "-c", script, *words.split()], capture_output=True, text=True)
        assert (done.returncode, done.stdout[-2:]) == (status, ".\n")
    assert json.loads(Path("r.json").read_text())["models"][0]["status"] == "folded"
