"""The program of the process in which ONNX Runtime runs. It answers each pickled request with a pickled reply.

It imports nothing of this package, so that it starts quickly, and it ends as soon as its parent does.
"""

import os
import pickle
import queue
import signal
import sys
import threading
from typing import Any


class _Runtime:
    def __init__(self) -> None:
        self._session: Any = None

    def open(self, model: str | bytes, libraries: list[str]) -> list[list[tuple[str, str, list[Any]]]]:
        """Answers with the inputs, the initializers that may be replaced, and the outputs."""
        import onnxruntime

        onnxruntime.set_default_logger_severity(4)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        options.enable_cpu_mem_arena = False  # so that a run holds no more than its tensors
        for library in libraries:
            try:
                options.register_custom_ops_library(library)
            except Exception as error:
                raise ImportError(f"ONNX Runtime cannot load {library}: {error}", path=library) from None
        session = self._session = onnxruntime.InferenceSession(
            model, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
        sides = session.get_inputs(), session.get_overridable_initializers(), session.get_outputs()
        return [[(one.name, one.type, one.shape) for one in side] for side in sides]

    def run(self, feed: dict[str, Any]) -> Any:
        return self._session.run(None, feed)

    def close(self) -> None:
        self._session = None


def _listen(requests: queue.SimpleQueue[Any]) -> None:
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)  # also in the middle of a run that would never end


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what ONNX Runtime prints must not mix with the replies
    sys.path[:] = pickle.load(sys.stdin.buffer)
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[requests], daemon=True).start()
    runtime = _Runtime()
    while True:
        action, arguments = requests.get()
        try:
            reply = "done", getattr(runtime, action)(*arguments)
        except Exception as error:  # ONNX Runtime's errors share no base class
            is_about_a_library = isinstance(error, ImportError) and action == "open" and error.path in arguments[1]
            reply = "library" if is_about_a_library else "failed", " ".join(str(error).split())
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()
        del arguments, reply


if __name__ == "__main__":
    main()
