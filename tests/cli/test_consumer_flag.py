import json

import onnx
import pytest
from support import model

from onnxfold_native._job.profiles import BUILT_IN
from onnxfold_native.cli import main


@pytest.fixture(autouse=True)
def a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    original = model("(float[2] x) => (float[2] y) { r = Reciprocal(x) y = Erf(r) }")
    original.graph.node[1].name = "<b>\x1b[2J"
    onnx.save(original, "m.onnx")


def test_the_profiles_are_listed(capsys):
    assert main(["--consumer", "list"]) == 0
    assert tuple(line.split()[0] for line in capsys.readouterr().out.splitlines()) == BUILT_IN


def test_with_no_target_it_only_checks(profile, tmp_path, capsys):
    assert main(["m.onnx", "--consumer", "onnxruntime"]) == 0
    assert capsys.readouterr().out == "By its profile, ONNX Runtime 1.32 takes it.\n"
    assert main(["m.onnx", "--consumer", str(profile("refuses Reciprocal")), "--report-json", "r.json"]) == 1
    assert "1 Reciprocal ('r'): refuses Reciprocal." in capsys.readouterr().out
    (entry,) = json.loads((tmp_path / "r.json").read_text())["models"]
    assert (entry["status"], [one["name"] for one in entry["refusals"]]) == ("checked", ["r"])
    assert [path.name for path in tmp_path.glob("*.onnx")] == ["m.onnx"]


def test_what_remains_is_named_as_text(profile, tmp_path, capsys):
    consumer = str(profile("refuses Reciprocal Erf"))
    assert main(["m.onnx", "out.onnx", "--consumer", consumer, "--report-html", "r.html"]) == 0
    assert "1 Erf ('<b>\\x1b[2J'): refuses Erf." in capsys.readouterr().out
    assert "<td>Erf</td><td>&lt;b&gt;\\x1b[2J</td><td>refuses Erf</td>" in (tmp_path / "r.html").read_text("utf-8")
    assert [node.op_type for node in onnx.load("out.onnx").graph.node] == ["Div", "Erf"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("m.onnx --consumer rknn --opset 13", "name OUT to apply the other options"),
        ("m.onnx out.onnx --consumer hailo", "or one of tensorrt, rknn"),
        ("--consumer rknn", "name a model"),
    ],
)
def test_wrong_usage(words, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(words.split())
    assert message in capsys.readouterr().err
