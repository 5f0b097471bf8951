"""What goes in comes out, and bad input gets an error that names its cause."""

import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto
from properties.random_models import generate
from support import assert_same, check, constant_call, constant_outputs, field, model, normal, ops, run, stored, tensor
from support.systems import needs_current_onnx, needs_modes, needs_pipes

import onnxfold_native as ofn
from onnxfold_native._text.formats import EXTENSIONS

SIMPLE = "(float[2] x) => (float[2] y) { n = Neg(w) y = Add(x,n) }"
UNKNOWN_FIELDS = b"\xfa\x3f\x03new" + b"\xf3\x3f\x08\x01\xf4\x3f"  # bytes and a group, with numbers that no schema has


def simple():
    return model(SIMPLE, w=[1.0, 2.0])


@needs_current_onnx
def test_without_passes_the_bytes_are_the_same(specification_cases):
    for original in [*(generate(seed)[0] for seed in range(200)), *(case.model for case in specification_cases)]:
        assert ofn.fold(original.SerializeToString(), passes=[]) == original.SerializeToString()


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("element", [number for number in TensorProto.DataType.values() if number])
@needs_current_onnx
def test_every_element_type_is_read_from_typed_and_raw_fields(element, raw):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(element)
    numbers = np.array([[1, 0, 1], [1, 1, 0], [0, 0, 1]]) + (dtype == ml_dtypes.float8_e8m0fnu)
    values = (
        numbers.astype(str).astype(object)
        if element == TensorProto.STRING
        else (numbers * (1 if "u" in dtype.name else -1)).astype(np.float32).astype(dtype)
    )
    original = constant_call("Transpose", [values], opset=28)
    if not raw:
        original.graph.initializer[0].CopyFrom(onnx.helper.make_tensor("x0", element, [3, 3], values.ravel()))
    assert ofn.fold(original, passes=[]) == original
    assert_same(constant_outputs(ofn.fold(original))[0], values.T)


def test_repeated_fields_may_be_packed_or_not():
    packed_dims_and_single_floats = (
        b"\x0a\x01\x02\x10\x01" + b"".join(b"\x25" + np.float32(x).tobytes() for x in (1, 2)) + field(8, b"w")
    )
    empty = model(SIMPLE)
    graph = empty.graph.SerializeToString() + field(5, packed_dims_and_single_floats)
    empty.ClearField("graph")
    folded = onnx.ModelProto.FromString(ofn.fold(empty.SerializeToString() + field(7, graph)))
    assert stored(folded, "n").tolist() == [-1, -2]


def test_metadata_and_unknown_fields_survive():
    original = model(
        "(float[2] x) => (float[?] y) { n = Neg(w) a = Add(x,n) y = Mul(a,k) }", w=[1.0, 2.0], k=[3.0, 4.0]
    )
    original.doc_string, original.graph.node[-1].doc_string = "about 猫", "last"
    original.metadata_props.add(key="labels", value="café")
    original.graph.output[0].type.tensor_type.shape.dim[0].denotation = "DATA_FEATURE"

    def messages(proto):
        return [
            proto,
            proto.graph,
            proto.graph.node[-1],
            proto.graph.output[0],
            next(one for one in proto.graph.initializer if one.name == "k"),
        ]

    for message in messages(original):
        message.MergeFromString(UNKNOWN_FIELDS)
    folded = check(original, "Add Mul")
    assert all(message.SerializeToString().endswith(UNKNOWN_FIELDS) for message in messages(folded))
    assert (folded.doc_string, folded.metadata_props, folded.graph.node[-1].doc_string) == (
        "about 猫",
        original.metadata_props,
        "last",
    )
    assert folded.graph.output[0].type.tensor_type.shape.dim[0].denotation == "DATA_FEATURE"


def test_a_sparse_initializer_stays_sparse_and_can_be_folded_through():
    original = model("(float[100000] x) => (float[100000] y, float s) { y = Add(x,w) s = ReduceSum<keepdims=0>(w) }")
    original.graph.sparse_initializer.append(
        onnx.helper.make_sparse_tensor(tensor([2.0, 3.0], "w"), tensor([5, 77]), [100_000])
    )
    folded = check(original, "Add")
    assert (stored(folded, "s"), folded.graph.sparse_initializer) == (5, original.graph.sparse_initializer)


def test_quantization_annotations_keep_their_tensors():
    original = model(SIMPLE, w=[1.0, 2.0], scale=0.5)
    original.graph.quantization_annotation.add(tensor_name="y").quant_parameter_tensor_names.add(
        key="SCALE_TENSOR", value="scale"
    )
    assert stored(check(original, "Add"), "scale") == 0.5


def test_a_model_with_training_information_is_left():
    original = simple()
    original.training_info.add().update_binding.add(key="w", value="new_w")
    assert ofn.fold(original) == original


def test_unsorted_nodes_are_sorted_also_by_what_subgraphs_read():
    text = """(float x, bool c) => (float y) { n = Neg(x) a = Abs(n)
        y = If(c) <then_branch = t () => (float p) { u = Sin(a) p = Cos(u) }, else_branch = e () => (float q)
        { q = Sin(n) }> }"""
    shuffled = model(text)
    shuffled.graph.node[-1].attribute[0].g.node.reverse()
    shuffled.graph.node.reverse()
    assert ofn.fold(shuffled, passes=[]) == model(text)


def test_fold_leaves_its_argument_alone_and_answers_in_kind():
    original = simple()
    folded = ofn.fold(original)
    assert original == simple()
    assert ofn.fold(original.SerializeToString()) == folded.SerializeToString()
    with pytest.raises(TypeError, match="a ModelProto, bytes or a path"):
        ofn.fold(original.graph)
    with pytest.raises(TypeError, match="no option 'pases'"):
        ofn.fold(original, pases=[])


def edited(edit):
    original = simple()
    edit(original.graph)
    return original.SerializeToString()


WHOLE = model(SIMPLE, w=normal(500)).SerializeToString()
BAD_FILES = {
    "empty": (b"", "empty", "is empty"),
    "a web page": (b"<!DOCTYPE html><html>Not found</html>", "not_onnx", "not an ONNX model"),
    "an archive": (b"PK\x03\x04" + bytes(60), "not_onnx", "not an ONNX model"),
    "a pointer": (
        b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n",
        "lfs_pointer",
        "git lfs pull",
    ),
    "cut short": (WHOLE[:900], "truncated", "truncated after 900 bytes"),
    "cut after the graph": (WHOLE[:-6], "truncated", "no opset_import"),
    "too few bytes": (
        edited(lambda graph: graph.initializer[0].dims.append(3)),
        "invalid_model",
        "'w' holds 8 bytes, but .* need 24",
    ),
    "a negative size": (
        edited(lambda graph: graph.initializer[0].dims.append(-1)),
        "invalid_model",
        "'w' has a negative",
    ),
    "a cycle": (edited(lambda graph: graph.node[0].input.append("y")), "invalid_model", "cycle through node"),
    "an undefined name": (
        edited(lambda graph: graph.node[0].input.append("ghost")),
        "invalid_model",
        "'n' reads 'ghost'",
    ),
    "a name defined twice": (
        edited(lambda graph: graph.node[0].output.append("x")),
        "invalid_model",
        "'x' is defined twice",
    ),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_bad_input_is_named_and_harms_nothing(case, tmp_path):
    contents, kind, message = BAD_FILES[case]
    source, target = tmp_path / "bad.onnx", tmp_path / "old.onnx"
    source.write_bytes(contents)
    target.write_bytes(b"precious")
    with pytest.raises(ofn.FoldError, match=f"bad.onnx: .*{message}") as caught:
        ofn.fold_file(source, target)
    assert (caught.value.kind, target.read_bytes(), sorted(tmp_path.iterdir())) == (kind, b"precious", [source, target])


def test_every_truncation_is_refused():
    for length in range(len(WHOLE)):
        with pytest.raises(ofn.FoldError):
            ofn.fold(WHOLE[:length])


@needs_pipes
def test_what_is_no_regular_file_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe.onnx")
    onnx.save(simple(), tmp_path / "in.onnx")
    for source, target in [
        ("missing.onnx", "out"),
        ("pipe.onnx", "out"),
        (".", "out"),
        ("in.onnx", "pipe.onnx"),
        ("in.onnx", "in.onnx/out"),
    ]:
        with pytest.raises(ofn.FoldError) as caught:
            ofn.fold_file(tmp_path / source, tmp_path / target)
        assert caught.value.kind == "io"


@pytest.mark.parametrize("name", ["模型 é.onnx", "no_extension", *["latin\udce9.onnx"] * (sys.platform == "linux")])
def test_any_path_works_and_folders_are_created(name, tmp_path):
    (tmp_path / name).write_bytes(simple().SerializeToString())
    report = ofn.fold_file(tmp_path / name, Path(tmp_path, "new", "folder", name))
    assert stored(onnx.ModelProto.FromString(Path(report.target).read_bytes()), "n").tolist() == [-1, -2]


@needs_modes
def test_a_symlink_is_replaced_and_permissions_are_kept(tmp_path):
    onnx.save(simple(), tmp_path / "blob")
    (tmp_path / "blob").chmod(0o600)
    (tmp_path / "link.onnx").symlink_to("blob")
    ofn.fold_file(tmp_path / "link.onnx", tmp_path / "link.onnx")
    assert (onnx.load(tmp_path / "blob"), ops(onnx.load(tmp_path / "link.onnx"))) == (simple(), {"Add": 1})
    assert (tmp_path / "link.onnx").lstat().st_mode & 0o777 == 0o600


@pytest.mark.filterwarnings("ignore:The onnxtxt format")
@pytest.mark.parametrize("extension", sorted(EXTENSIONS))
def test_text_formats_are_read_and_written(extension, tmp_path):
    source, target = tmp_path / f"in{extension}", tmp_path / f"out{extension}"
    onnx.save(simple(), source, format=EXTENSIONS[extension])
    source.write_bytes(b"\xef\xbb\xbf" + source.read_bytes().replace(b"\n", b"\r\n"))
    ofn.fold_file(source, target)
    folded = onnx.load(target, format=EXTENSIONS[extension])
    assert (ops(folded), run(folded, {"x": [0.0, 0.0]})[0].tolist()) == ({"Add": 1}, [-1, -2])
    source.write_text("{ not a model")
    with pytest.raises(ofn.FoldError, match="not an ONNX model"):
        ofn.fold_file(source, target)


def test_the_fast_route_imports_nothing_heavy(tmp_path):
    onnx.save(
        model("(float[2,300] x) => (float[2,300] y) { t = Transpose(w) y = MatMul(x,t) }", w=normal(300, 300)),
        tmp_path / "in.onnx",
    )
    script = (
        "import sys; from onnxfold_native.cli import main; main(['in.onnx', 'out.onnx', '-q']); print(*sys.modules)"
    )
    imported = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout.split()
    at_start = subprocess.check_output([sys.executable, "-c", "import sys; print(*sys.modules)"], text=True).split()
    slow = {"argparse", "dataclasses", "numba", "numpy", "onnx", "re", "rich", "threading", "typing"} - set(at_start)
    assert not slow & set(imported)
    assert ops(onnx.load(tmp_path / "out.onnx")) == {"MatMul": 1}
