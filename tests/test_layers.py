"""Includes and imports point one way."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parent.parent
# Each folder may include its own files and those of the folders before it. "" is the top of csrc.
LAYERS = ["platform", "ir", "ops", "analysis", "loaders", "storage", "rewrite", "passes", "interface", "finish", ""]
MAY_INCLUDE = {layer: set(LAYERS[: index + 1]) for index, layer in enumerate(LAYERS)}
MAY_INCLUDE |= {"io": {"platform", "ir", "io"}, "": {*LAYERS, "io"}}
MAY_INCLUDE |= {folder: MAY_INCLUDE[""] | {folder} for folder in ("python", "fuzz", "cross")}
WITH_BUILD_SWITCHES = ("ir/limits.h", "ir/verify.cpp")
SOURCES = {
    path.relative_to(ROOT / "csrc").as_posix(): path.read_text()
    for path in (ROOT / "csrc").rglob("*")
    if path.suffix in (".h", ".cpp")
}


def folder_of(path):
    return path.split("/")[0] if "/" in path else ""


def files_with(pattern):
    return sorted(path for path, text in SOURCES.items() if re.search(pattern, text))


def test_includes_point_one_way():
    wrong = [
        (path, included)
        for path, text in SOURCES.items()
        for included in re.findall(r'#include "(.*)"', text)
        if folder_of(included) not in MAY_INCLUDE[folder_of(path)]
    ]
    assert (len(SOURCES) > 100, wrong) == (True, [])


def test_only_the_editor_changes_a_graph():
    assert files_with(r"const_cast<(?!char)") == ["ir/editor.h"]
    assert {folder_of(path) for path in files_with(r"\bEditor\b|\beditor\b")} & {"analysis", "storage", "ops"} == set()
    rules = set(files_with(r"Rewriter& rewriter, const Node& node")) - set(files_with("class Rewriter"))
    assert rules & set(files_with(r"\bEditor\b|\bSession\b")) == set()


def test_only_platform_knows_the_system():
    assert {folder_of(path) for path in files_with(r"#include <(sys/|unistd|fcntl|signal\.h|windows)")} == {"platform"}
    only_some_have = r"__builtin|__int128|__attribute__|gnu::|from_chars|\.native\(\)|fs::canonical|#\s*if"
    assert {folder_of(path) for path in files_with(only_some_have) if path not in WITH_BUILD_SWITCHES} == {"platform"}


def test_the_python_modules_import_no_circle():
    imports = {
        path.stem: re.findall(r"from onnxfold_native\.(\w+) import", path.read_text())
        for path in (ROOT / "onnxfold_native").glob("*.py")
    }
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("explain") < order.index("report") < order.index("errors")
