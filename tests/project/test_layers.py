"""Includes and imports point one way."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Each folder may include its own files and those of the folders before it.
LAYERS = [
    "platform",
    "ir",
    "ops",
    "analysis",
    "target",
    "loaders",
    "storage",
    "rewrite",
    "passes",
    "interface",
    "finish",
]
MAY_INCLUDE = {layer: set(LAYERS[: index + 1]) for index, layer in enumerate(LAYERS)}
MAY_INCLUDE |= {"io": {"platform", "ir", "io"}, "job": {*LAYERS, "io", "job"}}
MAY_INCLUDE |= {folder: MAY_INCLUDE["job"] | {folder} for folder in ("python", "fuzz", "cross")}
WITH_BUILD_SWITCHES = ("ir/limits.h", "ir/verify.cpp")
SOURCES = {
    path.relative_to(ROOT / "csrc").as_posix(): path.read_text()
    for path in (ROOT / "csrc").rglob("*")
    if path.suffix in (".h", ".cpp")
}


def folder_of(path):
    return path.split("/")[0]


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
    assert rules & set(files_with(r"\bEditor\b|editor\.(?!set_opset|set_ir_version)")) == set()


def test_only_platform_knows_the_system():
    assert {folder_of(path) for path in files_with(r"#include <(sys/|unistd|fcntl|signal\.h|windows)")} == {"platform"}
    only_some_have = r"__builtin|__int128|__attribute__|gnu::|from_chars|\.native\(\)|fs::canonical|#\s*if"
    assert {folder_of(path) for path in files_with(only_some_have) if path not in WITH_BUILD_SWITCHES} == {"platform"}


def test_the_python_modules_import_no_circle():
    modules = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path.read_text()
        for path in (ROOT / "onnxfold_native").rglob("*.py")
    }
    imports = {
        name: re.findall(r"^from (onnxfold_native\.[\w.]+) import", text, re.M) for name, text in modules.items()
    }
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("onnxfold_native.report") < order.index("onnxfold_native.errors")
