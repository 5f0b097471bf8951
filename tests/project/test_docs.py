"""The examples in the docs run, and the docs list what the code has."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from onnx.numpy_helper import to_array
from support import check, model
from support.systems import needs_current_onnx

import onnxfold_native as ofn
from onnxfold_native._explain.causes import CAUSES
from onnxfold_native.cli import main
from onnxfold_native.cli.usage import make_parser
from onnxfold_native.options import ALL_PASSES

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}


def blocks(language, text):
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


@needs_current_onnx
def test_the_operators_page_is_current():
    assert runpy.run_path(str(ROOT / "docs" / "make_operators_page.py"))["page"]() == PAGES["operators.md"]


@pytest.mark.parametrize("name", ALL_PASSES)
def test_each_pass_does_what_its_example_shows(name):
    before, after = map(model, blocks("onnx", PAGES["passes.md"].split(f"## {name}\n")[1].split("\n## ")[0]))

    def described(graph):
        constants = {one.name: to_array(one).tolist() for one in graph.initializer}
        return (
            [(node.op_type, node.input, node.output) for node in graph.node],
            constants,
            graph.output,
            graph.value_info,
        )

    assert described(check(before, passes=[name], fuse_operators=name == "fuse_operators").graph) == described(
        after.graph
    )


WITH_EXAMPLES = "README library checks batches fusing targets converters precision interface extending"


@pytest.mark.parametrize("page", [f"{name}.md" for name in WITH_EXAMPLES.split()])
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["make_model.py", "example.onnx"])
    runpy.run_path(str(ROOT / "examples" / "make_model.py"))
    for name, text in re.findall(r"`(\S+)`:\n\n```onnx\n(.*?)```", PAGES[page], re.DOTALL):
        Path(name).write_text(text)
    for code in blocks("python", PAGES[page]):
        exec(code, {})
    for command in re.findall(r"(?:^|&& )onnxfold (.*)", "".join(blocks("sh", PAGES[page])), re.MULTILINE):
        assert main(shlex.split(command, comments=True)) == 0
    assert len(list(tmp_path.rglob("*.onnx"))) > 1
    if page == "README.md":
        assert blocks("text", PAGES[page])[1].partition("Wrote")[0] in capsys.readouterr().out


def test_the_example_of_a_profile_is_read(tmp_path):
    (tmp_path / "own").write_text(blocks("profile", PAGES["profiles.md"])[0])
    report = ofn.check(model("(float[2] x) => (float[2] y) { y = Erf(x) }"), tmp_path / "own")
    assert [one.clause for one in report.refusals] == ["opsets 11 to 13", "refuses Erf"]


def test_every_option_flag_field_and_cause_is_documented():
    flags = set(re.findall(r"--[a-z-]+", make_parser().format_help())) - {"--help", "--version"}
    fields = ofn.Report(None, None).to_dict()
    everything = "".join(PAGES.values())
    assert [
        name
        for name in [*flags, *ofn.Options.__annotations__, *fields, *CAUSES]
        if f"`{name}" not in everything and f" {name}" not in everything
    ] == []


def test_the_example_of_a_rule_is_in_the_code():
    code = "".join(path.read_text() for path in (ROOT / "csrc/passes").rglob("*.*"))
    assert [block in code for block in blocks("cpp", PAGES["architecture.md"])] == [True, True]


def test_links_lead_somewhere():
    for name, text in PAGES.items():
        for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
            path = (ROOT if name == "README.md" else ROOT / "docs") / (target or name)
            assert path.exists(), (name, target)
            assert not anchor or f"# {anchor.replace('-', ' ')}\n" in path.read_text().lower(), (name, anchor)
