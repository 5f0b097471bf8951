"""python benchmarks/consumers.py FOLDER: which runtimes and converters take each real model, before and after folding.

pip install --no-deps openvino opencv-python-headless tract ncnn pnnx
"""

from __future__ import annotations

import argparse
import importlib.util
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from common import save
from corpus import fetch, sample_feed

import onnxfold_native as ofn
from onnxfold_native._verify.feeds import Feed
from onnxfold_native._verify.sessions import Session

SECONDS = 90


def _onnxruntime(path: str, feed: Feed) -> Any:
    import onnxruntime

    return onnxruntime.InferenceSession(path).run(None, feed)


def _openvino(path: str, feed: Feed) -> Any:
    import openvino

    return openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(feed).to_tuple()


def _opencv(path: str, feed: Feed) -> Any:
    import cv2

    network = cv2.dnn.readNetFromONNX(path)
    for name in feed:
        network.setInput(feed[name], name)
    return network.forward([output.name for output in ofn.inspect(path).outputs])


def _tract(path: str, feed: Feed) -> Any:
    import tract

    plan = tract.onnx().load(path).into_model().into_runnable()
    return [result.to_numpy() for result in plan.run([*feed.values()])]


def _ncnn(path: str, feed: Feed) -> Any:
    """Through its converter, pnnx. ncnn has no batch axis and no int64, and we ask only for the first output."""
    import ncnn

    converter = Path(importlib.util.find_spec("pnnx").origin).with_name("pnnx")  # type: ignore[union-attr, arg-type]
    kinds = {"i": "i64", "f": "f32", "b": "bool"}
    shapes = [str(list(array.shape)).replace(" ", "") + kinds[array.dtype.kind] for array in feed.values()]
    command = [str(converter), shutil.copy(path, "model.onnx"), "fp16=0", "inputshape=" + ",".join(shapes)]
    subprocess.run(command, check=True, timeout=SECONDS - 10)
    network = ncnn.Net()
    for shortcut in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
        setattr(network.opt, f"use_{shortcut}", False)
    if network.load_param("model.ncnn.param") != 0 or network.load_model("model.ncnn.bin") != 0:
        return []
    extractor = network.create_extractor()
    for place, array in enumerate(feed.values()):
        narrow = array.astype(np.int32 if array.dtype.kind == "i" else np.float32)
        extractor.input(f"in{place}", ncnn.Mat(narrow[0] if narrow.ndim > 1 else narrow).clone())
    return [np.array(extractor.extract("out0")[1])]


# With the modules that each needs.
CONSUMERS: dict[str, tuple[Callable[[str, Feed], Any], list[str]]] = {
    "ONNX Runtime": (_onnxruntime, ["onnxruntime"]),
    "OpenVINO": (_openvino, ["openvino"]),
    "OpenCV": (_opencv, ["cv2"]),
    "tract": (_tract, ["tract"]),
    "ncnn": (_ncnn, ["ncnn", "pnnx"]),
}


def is_installed(consumer: str) -> bool:
    return all(map(importlib.util.find_spec, CONSUMERS[consumer][1]))


def _exit_with_verdict(consumer: str, path: str, feed: Feed, wanted: list[Any], folder: str) -> None:
    os.chdir(folder)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    answers = CONSUMERS[consumer][0](path, feed)
    for got, right in zip(answers, wanted, strict=False):
        np.testing.assert_allclose(got.reshape(right.shape), right, 0, 5e-3 * np.abs(right).max(initial=0))
    sys.exit(len(answers) == 0)


def takes(consumer: str, path: Path, feed: Feed, wanted: list[Any]) -> bool:
    """Whether it loads the model and answers rightly. It runs in a process of its own, since it may crash or hang."""
    with tempfile.TemporaryDirectory() as folder:
        arguments = consumer, str(path.resolve()), feed, wanted, folder
        child = multiprocessing.get_context("spawn").Process(target=_exit_with_verdict, args=arguments)
        child.start()
        child.join(SECONDS)
        child.kill()
        child.join()
        return child.exitcode == 0


def takers(path: Path) -> dict[str, list[str]]:
    feed = sample_feed(path)
    with Session(str(path)) as session:
        wanted = list(session.run(feed).values())
    with tempfile.TemporaryDirectory() as folder:
        forms = {"original": path, "folded": Path(folder, "folded.onnx"), "pinned": Path(folder, "pinned.onnx")}
        ofn.fold_file(path, forms["folded"])
        ofn.fold_file(path, forms["pinned"], input_shapes={name: array.shape for name, array in feed.items()})
        return {
            form: [name for name in filter(is_installed, CONSUMERS) if takes(name, file, feed, wanted)]
            for form, file in forms.items()
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    table = {}
    print("| Model | Refuse the original | Refuse it folded | Refuse it pinned |\n|---|---|---|---|")
    for path in fetch(parser.parse_args().folder):
        table[path.stem] = row = takers(path)
        refusers = [[name for name in filter(is_installed, CONSUMERS) if name not in taken] for taken in row.values()]
        print(f"| {path.stem} | {' | '.join(map(', '.join, refusers))} |", flush=True)
    save("consumers", table)


if __name__ == "__main__":
    main()
