"""python -m converters.table MODEL...: which converters refuse each model, folded by default, aimed, and by onnxsim.

Open sizes are pinned. The answers of the original in ONNX Runtime count as right.
"""

from __future__ import annotations

import argparse
import tempfile
from contextlib import closing
from pathlib import Path

import onnx
from common import save
from corpus import sample_feed

import onnxfold_native as ofn
from converters.adapters import ADAPTERS
from converters.converter import Converter
from onnxfold_native._verify.sessions import Session

TOOLS = ("default", "aimed", "onnxsim")


def refusal(converter: Converter, path: Path, tool: str) -> str:
    feed = sample_feed(path)
    with Session(str(path)) as session:
        wanted = session.run(feed)
    shapes = {name: list(array.shape) for name, array in feed.items()}
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.onnx")
        if tool == "onnxsim":
            import onnxsim

            onnx.save(onnxsim.simplify(str(path), overwrite_input_shapes=shapes)[0], result)
        else:
            ofn.fold_file(path, result, input_shapes=shapes, consumer=converter.name if tool == "aimed" else None)
        return converter.refusal(result, feed, wanted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--converters", nargs="+", choices=ADAPTERS, default=list(ADAPTERS))
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    arguments = parser.parse_args()
    table = {}
    print(f"| Converter | {' | '.join(arguments.tools)} |")
    for name in arguments.converters:
        with closing(Converter(name)) as converter:
            table[name] = {
                tool: {path.stem: why for path in arguments.models if (why := refusal(converter, path, tool))}
                for tool in arguments.tools
            }
        print(f"| {name} | {' | '.join(', '.join(refused) for refused in table[name].values())} |", flush=True)
    save("converters", table)


if __name__ == "__main__":
    main()
