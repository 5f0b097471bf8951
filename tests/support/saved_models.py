"""Models on disk, for the tests of files and batches."""

import time

import onnx

from support import assert_same, model, normal, run, stored, tensor


def weighty(side=64):
    text = (
        f"(float[2,{side}] x) => (float[2,{side}] y) {{ t = Transpose(a) p = MatMul(x,t) k = Constant() "
        f"q = MatMul(p,k) y = MatMul(q,b) }}"
    )
    original = model(text, a=normal(side, side, seed=1), b=normal(side, side, seed=2))
    original.graph.node[2].attribute.append(
        onnx.helper.make_attribute("value", tensor(normal(side, side, seed=3), "k"))
    )
    return original


def save(path, location=None, side=64, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(
        weighty(side),
        path,
        save_as_external_data=True,
        location=location or f"{path.name}.data",
        convert_attribute=True,
        **options,
    )
    return path


def assert_whole(path, side=64):
    feed = {"x": normal(2, side)}
    assert_same(run(onnx.load(path), feed), run(weighty(side), feed), 1e-4, 1e-1)


def listing(folder):
    return sorted(path.name for path in folder.iterdir())


def places_in(proto):
    return [{entry.key: entry.value for entry in one.external_data} for one in proto.graph.initializer]


def places(path):
    return places_in(onnx.load(path, load_external_data=False))


def relocate(path, location):
    proto = onnx.load(path, load_external_data=False)
    for one in [*proto.graph.initializer, proto.graph.node[2].attribute[0].t]:
        one.external_data[0].value = location
    path.write_bytes(proto.SerializeToString())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_models(folder, count, slow=False):
    """Model i adds -i - 0.5. A slow one also runs a long constant loop."""
    loop = """l = Loop(turns,go,k) <body = b (int64 i, bool c, float v) => (bool d, float u) { d = Identity(c)
        u = Sin(v) }>"""
    text = f"(float x) => (float y{', float l' * slow}) {{ n = Neg(k) y = Add(x,n) {loop * slow} }}"
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(count):
        onnx.save(model(text, k=index + 0.5, turns=9000, go=True), folder / f"{index}.onnx")
    return [(folder / f"{index}.onnx", folder.parent / "out" / f"{index}.onnx") for index in range(count)]


def assert_folded(target):
    assert stored(onnx.load(target), "n") == -int(target.stem) - 0.5


def wait_for_a_result(folder):
    deadline = time.monotonic() + 120
    while not list(folder.glob("*.onnx")):
        assert time.monotonic() < deadline
        time.sleep(0.005)
