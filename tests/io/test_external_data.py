import shutil
import sys

import numpy as np
import onnx
import pytest
from support import assert_same, model, normal, run, tensor
from support.saved_models import assert_whole, contents, listing, places, places_in, relocate, save
from support.systems import needs_symlinks

import onnxfold_native as ofn


@pytest.mark.parametrize("one_file", [True, False])
@pytest.mark.parametrize("passes", [None, []])
def test_the_result_is_self_contained_with_aligned_data(tmp_path, one_file, passes):
    source = save(tmp_path / "old" / "in.onnx", all_tensors_to_one_file=one_file)
    report = ofn.fold_file(source, tmp_path / "new" / "out.onnx", passes=passes)
    if passes == []:
        assert onnx.load(report.target) == onnx.load(source)
    shutil.rmtree(source.parent)
    assert (listing(tmp_path / "new"), report.data_file) == (["out.onnx", "out.onnx.data"], "out.onnx.data")
    assert all(int(place["offset"]) % 4096 == 0 for place in places(report.target))
    assert report.bytes_after == sum(path.stat().st_size for path in (tmp_path / "new").iterdir())
    assert_whole(report.target)


def test_data_moves_in_and_out(tmp_path):
    ofn.fold_file(save(tmp_path / "old" / "in.onnx"), tmp_path / "inline.onnx", external_data="inline")
    ofn.fold_file(tmp_path / "inline.onnx", tmp_path / "always.onnx", external_data="always")
    assert listing(tmp_path) == ["always.onnx", "always.onnx.data", "inline.onnx", "old"]
    assert (tmp_path / "always.onnx").stat().st_size < 1000
    assert_whole(tmp_path / "inline.onnx")
    assert_whole(tmp_path / "always.onnx")


def test_data_that_is_not_loaded_stays_unfolded(tmp_path):
    folded = ofn.fold(onnx.load(save(tmp_path / "in.onnx"), load_external_data=False))
    assert [place["location"] for place in places_in(folded)] == ["in.onnx.data"] * 2
    (tmp_path / "out.onnx").write_bytes(folded.SerializeToString())
    assert_whole(tmp_path / "out.onnx")


@pytest.mark.parametrize("target", ["in.onnx", "out.onnx"])
def test_folding_twice_changes_nothing(tmp_path, target):
    source, states = save(tmp_path / "in.onnx"), []
    for _ in range(2):
        ofn.fold_file(source, tmp_path / target)
        states.append({path.name: path.read_bytes() for path in tmp_path.iterdir()})
    assert states[0] == states[1]
    assert set(states[0]) == {"in.onnx", "in.onnx.data", target, f"{target}.data"}
    assert_whole(tmp_path / target)


LINKS = [pytest.param(location, marks=needs_symlinks) for location in ("link", "folder_link/secret")]
ON_WINDOWS = [r"..\secret", r"\secret", "Z:secret"] * (sys.platform == "win32")


@pytest.mark.parametrize("location", ["../secret", "sub/../../secret", "{root}/secret", *LINKS, *ON_WINDOWS])
def test_a_location_outside_the_folder_is_refused(tmp_path, location):
    source = save(tmp_path / "models" / "in.onnx")
    source.with_suffix(".onnx.data").rename(tmp_path / "secret")
    (source.parent / "sub").mkdir()
    if "link" in location:
        (source.parent / "link").symlink_to("../secret")
        (source.parent / "folder_link").symlink_to("..")
    relocate(source, location.format(root=tmp_path))
    with pytest.raises(ofn.FoldError, match="is refused") as caught:
        ofn.fold_file(source, tmp_path / "out.onnx")
    assert (caught.value.kind, (tmp_path / "out.onnx").exists()) == ("unsafe_path", False)


@pytest.mark.parametrize(
    ("held", "kind", "message"),
    [
        (None, "missing_data", "'in.onnx.data' is missing"),
        (bytes(100), "short_data", "is too short: tensor 'a' needs 16384 bytes at offset 0, and the file has 100"),
        (b"version https://git-lfs.github.com/spec/v1\n", "lfs_pointer", "'in.onnx.data' is a Git LFS pointer"),
    ],
)
def test_a_bad_data_file_is_named(tmp_path, held, kind, message):
    source, data = save(tmp_path / "in.onnx"), tmp_path / "in.onnx.data"
    data.unlink() if held is None else data.write_bytes(held)
    with pytest.raises(ofn.FoldError, match=message) as caught:
        ofn.fold_file(source, tmp_path / "out.onnx")
    assert caught.value.kind == kind


def test_a_result_past_two_gibibytes_moves_to_external_data(tmp_path):
    count = 2**25
    fills = " ".join(f"y{index} = ConstantOfShape<value = double[1] {{{index}}}>(n)" for index in range(9))
    original = model(f"() => ({', '.join(f'double[?] y{index}' for index in range(9))}) {{ {fills} }}", n=[count])
    original.doc_string = " " * 50_000_000  # the limits on work grow with the file
    onnx.save(original, tmp_path / "in.onnx")
    with pytest.raises(ofn.FoldError, match="2 GiB"):
        ofn.fold_file(tmp_path / "in.onnx", tmp_path / "out.onnx", max_growth=2**32, external_data="inline")
    report = ofn.fold_file(tmp_path / "in.onnx", tmp_path / "out.onnx", max_growth=2**32)
    ends = [int(place["offset"]) + 8 * (count - 1) for place in places(report.target)]
    assert [np.fromfile(tmp_path / report.data_file, np.float64, 1, offset=end)[0] for end in ends] == list(range(9))
    (tmp_path / report.data_file).unlink()


def hub_cache(root, in_store):
    """A snapshot whose files lead into the repository's blobs, and from there, if `in_store`, into the shared store."""
    snapshot, blobs = root / "models--a--b/snapshots/main/onnx", root / "models--a--b/blobs"
    save(snapshot / "model.onnx", "model.onnx_data")
    blobs.mkdir()
    for name, digest in [("model.onnx", "1a" * 32), ("model.onnx_data", "2b" * 32)]:
        (snapshot / name).rename(blobs / digest)
        (snapshot / name).symlink_to(f"../../../blobs/{digest}")
        if name in in_store:
            (root / "blobs" / digest[:2]).mkdir(parents=True)
            (blobs / digest).rename(root / "blobs" / digest[:2] / digest)
            (blobs / digest).symlink_to(f"../../blobs/{digest[:2]}/{digest}")
            (root / "blobs/.huggingface-shared-blobs").write_text("1\n")
    return snapshot / "model.onnx"


@pytest.mark.parametrize("in_store", [[], ["model.onnx"], ["model.onnx_data"], ["model.onnx", "model.onnx_data"]])
@needs_symlinks
def test_a_hugging_face_cache_is_read_and_its_blobs_are_never_written(tmp_path, in_store):
    source = hub_cache(tmp_path, in_store)
    before = contents(tmp_path / "models--a--b/blobs")
    ofn.fold_file(source, source, verify=True, atol=0.1)
    assert contents(tmp_path / "models--a--b/blobs") == before
    assert_whole(source)


@pytest.mark.parametrize("fault", ["no marker", "blob leads out", "not this repository's"])
@needs_symlinks
def test_other_links_out_of_a_cache_are_refused(tmp_path, fault):
    source = hub_cache(tmp_path, ["model.onnx", "model.onnx_data"])
    link, blob = source.with_suffix(".onnx_data"), tmp_path / "models--a--b/blobs" / ("2b" * 32)
    real = link.resolve()
    if fault == "no marker":
        (tmp_path / "blobs/.huggingface-shared-blobs").unlink()
    elif fault == "blob leads out":
        blob.unlink()
        blob.symlink_to(real.rename(tmp_path / "secret"))
    else:
        link.unlink()
        link.symlink_to(real)
    with pytest.raises(ofn.FoldError, match="leads outside"):
        ofn.fold_file(source, tmp_path / "out.onnx")


def split_sizes(count, through_function=False):
    call = "local.F(x,sizes)" if through_function else "SplitToSequence(x,sizes)"
    text = f"(float[{count}] x) => (seq(float[?]) y) {{ sizes = Cast<to=6>(wide) y = {call} }}"
    function = '<domain: "local", opset_import: ["": 18]> F (a, s) => (b) { b = SplitToSequence(a,s) }'
    return model(text + function * through_function, wide=np.ones(count, np.int64)), {"x": normal(count)}


def one_hot():
    text = "(float[2] x) => (float[?,?,?] y) { y = OneHot(indices,depth,x) }"
    return model(text, 9, indices=np.arange(400).reshape(20, 20) % 3, depth=3), {"x": normal(2)}


def sparse_weight():
    proto = model("(float[100,100] x) => (float[100,100] y) { y = Add(x,w) }")
    places = np.stack(np.divmod(np.arange(0, 9000, 3), 100), 1)
    sparse = onnx.helper.make_sparse_tensor(tensor(normal(3000), "w"), tensor(places), [100, 100])
    proto.graph.sparse_initializer.append(sparse)
    return proto, {"x": normal(100, 100)}


def default_tensor():
    proto = model("""(float[500] x) => (float[500] y) { y = local.F(x) }
        <domain: "local", opset_import: ["": 18]> F (a) => (b) { k = Constant<value: tensor = @w>() b = Add(a,k) }""")
    proto.functions[0].attribute_proto.append(onnx.helper.make_attribute("w", tensor(normal(500))))
    return proto, {"x": normal(500)}


@pytest.mark.parametrize(
    "case",
    [split_sizes(300), split_sizes(20_000), split_sizes(20_000, True), one_hot(), sparse_weight(), default_tensor()],
)
@pytest.mark.parametrize("passes", [None, []])
def test_what_is_not_read_from_a_data_file_stays_inside(tmp_path, case, passes):
    proto, feed = case
    onnx.save(proto, tmp_path / "in.onnx")
    target = tmp_path / "new" / "out.onnx"
    ofn.fold_file(tmp_path / "in.onnx", target, external_data="always", passes=passes)
    assert_same(run(target, feed), run(proto, feed))
    loaded = onnx.load(target)
    shutil.rmtree(target.parent)
    assert b"location" not in loaded.SerializeToString()


def test_external_sizes_come_inside_when_inference_starts_to_read_them(tmp_path):
    text = "(float[1,1,2] x) => (float[?,?,?] y) { a = Neg(scales) b = Neg(a) y = Resize(x,,b) }"
    original = model(text, scales=[1.0, 1.0, 2.0])
    wanted = run(original, {"x": normal(1, 1, 2)})
    onnx.save(original, tmp_path / "in.onnx", save_as_external_data=True, size_threshold=0)
    ofn.fold_file(tmp_path / "in.onnx", tmp_path / "out.onnx")
    assert_same(run(tmp_path / "out.onnx", {"x": normal(1, 1, 2)}), wanted)
