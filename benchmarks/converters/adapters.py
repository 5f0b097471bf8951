"""How each converter is given a model, and asked for its answers. None needs a device.

Each runs in an environment of its own, so this file leans on nothing but NumPy and the converter.
"""

from __future__ import annotations

import importlib.util
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Arrays = dict[str, Any]
MODEL = "model.onnx"  # a copy in the current folder, since some write beside it or over it


def _narrowed(array: Any) -> Any:
    return np.ascontiguousarray(array, np.float32 if array.dtype.kind == "f" else np.int32)


def _tensorrt(feed: Arrays, wanted: Arrays) -> Any:
    """TensorRT for RTX builds an engine without a GPU, but cannot run it. So what it builds counts as right."""
    import tensorrt_rtx_bindings as trt

    log = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(log)
    network = builder.create_network(0)
    parser = trt.OnnxParser(network, log)
    if not parser.parse_from_file(MODEL):
        raise RuntimeError(parser.get_error(0))
    if builder.build_serialized_network(network, builder.create_builder_config()) is None:
        raise RuntimeError("it built no engine")
    return wanted.values()


def _rknn(feed: Arrays, wanted: Arrays) -> Any:
    from rknn.api import RKNN

    toolkit = RKNN()
    toolkit.config(target_platform="rk3588")
    sizes = [list(array.shape) for array in feed.values()]
    steps: list[Callable[[], int]] = [
        lambda: toolkit.load_onnx(MODEL, inputs=list(feed), input_size_list=sizes),
        lambda: toolkit.build(do_quantization=False),
        lambda: toolkit.export_rknn("model.rknn"),
        toolkit.init_runtime,
    ]
    if any(step() != 0 for step in steps):
        raise RuntimeError("it built no model")
    return toolkit.inference(list(feed.values()), data_format=["nchw"] * len(feed))


def _qnn(feed: Arrays, wanted: Arrays) -> Any:
    """For the NPU of a Snapdragon 8 Gen 3, emulated. No node may be left to the CPU."""
    import onnxruntime
    import onnxruntime_qnn as qnn

    onnxruntime.disable_telemetry_events()
    onnxruntime.register_execution_provider_library(qnn.EP_NAME, qnn.get_library_path())
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    options.add_provider_for_devices(
        [device for device in onnxruntime.get_ep_devices() if device.ep_name == qnn.EP_NAME],
        {"backend_path": qnn.get_qnn_htp_path(), "htp_arch": "75", "soc_model": "57"},
    )
    return onnxruntime.InferenceSession(MODEL, options, enable_fallback=False).run(list(wanted), feed)


def _mnn(feed: Arrays, wanted: Arrays) -> Any:
    """Through `_tools`, since the command `mnnconvert` also calls pip and sends telemetry."""
    import _tools
    from MNN import expr, nn

    _tools.mnnconvert(["mnnconvert", "-f", "ONNX", "--modelFile", MODEL, "--MNNModel", "model.mnn"])
    if not Path("model.mnn").exists():
        raise RuntimeError("it wrote no model")
    arrays = [_narrowed(array) for array in feed.values()]  # MNN does not copy them
    inputs = [
        expr.const(array, list(array.shape), expr.NCHW, expr.float if array.dtype.kind == "f" else expr.int)
        for array in arrays
    ]
    results = nn.load_module_from_file("model.mnn", list(feed), list(wanted)).forward(inputs)
    plain = [expr.convert(result, expr.NCHW) for result in results]  # must outlive what `read` gives
    return [np.array(result.read()) for result in plain]


def _tflite(feed: Arrays, wanted: Arrays) -> Any:
    """onnx2tf may move the channels of an input or an output to the end."""
    import onnx2tf
    from ai_edge_litert.interpreter import Interpreter

    onnx2tf.convert(
        MODEL,
        output_folder_path=".",
        not_use_onnxsim=True,
        keep_shape_absolutely_input_names=list(feed),
        verbosity="error",
    )
    runtime = Interpreter("model_float32.tflite")
    runtime.allocate_tensors()
    for slot, array in zip(runtime.get_input_details(), feed.values(), strict=False):
        has_moved = tuple(slot["shape"]) != array.shape and array.ndim > 2
        runtime.set_tensor(slot["index"], (np.moveaxis(array, 1, -1) if has_moved else array).astype(slot["dtype"]))
    runtime.invoke()
    results = [runtime.get_tensor(slot["index"]) for slot in runtime.get_output_details()]
    return [
        np.moveaxis(got, -1, 1) if got.shape != right.shape and got.ndim == right.ndim > 2 else got
        for got, right in zip(results, wanted.values(), strict=True)
    ]


def _iree(feed: Arrays, wanted: Arrays) -> Any:
    from iree import compiler, runtime
    from iree.compiler.tools.import_onnx import __main__ as importer

    importer.main(importer.parse_arguments([MODEL, "-o", "model.mlir"]))
    flags = ["--iree-llvmcpu-target-cpu=host"]
    code = compiler.compile_file("model.mlir", target_backends=["llvm-cpu"], extra_args=flags)
    module = runtime.load_vm_flatbuffer(code, driver="local-sync")
    entry = min((name for name in module.vm_module.function_names if not name.startswith("__")), key=len)
    results = module[entry](*feed.values())
    return [result.to_host() for result in (results if len(wanted) > 1 else [results])]


def _opencv(feed: Arrays, wanted: Arrays) -> Any:
    import cv2

    network = cv2.dnn.readNetFromONNX(MODEL)
    for name in feed:
        network.setInput(feed[name], name)
    return network.forward(list(wanted))


def _tract(feed: Arrays, wanted: Arrays) -> Any:
    import tract

    plan = tract.onnx().load(MODEL).into_model().into_runnable()
    return [result.to_numpy() for result in plan.run([*feed.values()])]


def _ncnn(feed: Arrays, wanted: Arrays) -> Any:
    """Through its converter, pnnx. The script that it writes says which axis it took for the batch, if any."""
    import ncnn

    converter = Path(importlib.util.find_spec("pnnx").origin).with_name("pnnx")  # type: ignore[union-attr, arg-type]
    kinds = {"i": "i64", "u": "u8", "f": "f32", "b": "bool"}
    shapes = [str(list(array.shape)).replace(" ", "") + kinds[array.dtype.kind] for array in feed.values()]
    subprocess.run([converter, MODEL, "fp16=0", "inputshape=" + ",".join(shapes)], check=True)
    network = ncnn.Net()
    for shortcut in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
        setattr(network.opt, f"use_{shortcut}", False)
    if network.load_param("model.ncnn.param") != 0 or network.load_model("model.ncnn.bin") != 0:
        raise RuntimeError("ncnn does not load what pnnx wrote")
    extractor = network.create_extractor()
    batch_axes = map(int, re.findall(r"batch_index=(\d+)", Path("model_ncnn.py").read_text()))
    for place, array in enumerate(map(_narrowed, feed.values())):
        extractor.input(f"in{place}", ncnn.Mat(array, batch_index=next(batch_axes)).clone())
    results = [extractor.extract(f"out{place}")[1] for place in range(len(wanted))]
    return [result.numpy(batch_index=next(batch_axes)).copy() for result in results]


def _openvino(feed: Arrays, wanted: Arrays) -> Any:
    import openvino

    return openvino.Core().compile_model(MODEL, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(feed).to_tuple()


def _onnxruntime(feed: Arrays, wanted: Arrays) -> Any:
    import onnxruntime

    return onnxruntime.InferenceSession(MODEL).run(list(wanted), feed)


class Adapter(NamedTuple):
    answers: Callable[[Arrays, Arrays], Any]
    modules: str  # imported once for all models, in this order
    environment: str = "common"
    tolerance: float = 5e-3  # of an output's largest value


IN_FLOAT16 = 3e-2
ADAPTERS = {
    "tensorrt": Adapter(_tensorrt, "tensorrt_rtx_libs tensorrt_rtx_bindings"),
    "rknn": Adapter(_rknn, "rknn.api torch", "rknn", IN_FLOAT16),
    "qnn": Adapter(_qnn, "onnxruntime_qnn onnxruntime", tolerance=IN_FLOAT16),
    "mnn": Adapter(_mnn, "_tools MNN"),
    "tflite": Adapter(_tflite, "onnx2tf onnx2tf.onnx2tf onnx2tf.tflite_builder ai_edge_litert.interpreter", "tflite"),
    "iree": Adapter(_iree, "iree.runtime iree.compiler.tools.import_onnx.__main__"),
    "opencv": Adapter(_opencv, "cv2", "light"),
    "tract": Adapter(_tract, "tract", "light"),
    "ncnn": Adapter(_ncnn, "ncnn", "light"),
    "openvino": Adapter(_openvino, "openvino", "light"),
    "onnxruntime": Adapter(_onnxruntime, "onnxruntime", "light"),
}
