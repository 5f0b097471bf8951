import json

import onnx
from support import model

from onnxfold_native.bench import main


def test_it_measures_each_tool_and_compares_the_answers(tmp_path, capsys):
    onnx.save(model("(float[N] x) => (float[N] y) { n = Neg(k) y = Add(x,n) }", k=2.0), tmp_path / "good.onnx")
    (tmp_path / "bad.onnx").write_bytes(b"junk")
    good, bad, figures = (str(tmp_path / name) for name in ("good.onnx", "bad.onnx", "figures.json"))
    assert main([good, bad, "--tools", "copy,native,reference", "--runs", "1", "--json", figures]) == 1

    measured = json.loads((tmp_path / "figures.json").read_text())
    assert {tool: (one["nodes"], one["answers"]) for tool, one in measured[good].items()} == {
        "copy": (2, ""),
        "native": (1, "agree"),
        "reference": (1, "agree"),
    }
    assert "not an ONNX model" in measured[bad]["native"]["answers"]
    assert "x native" in capsys.readouterr().out
