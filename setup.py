"""Builds the C++ core. The rest of the package is described in pyproject.toml."""

import copy
import functools
import os
import re
import sys
import tempfile
from pathlib import Path

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, PlatformError

IS_WINDOWS = sys.platform == "win32"
BATCH_FILES = 14
NEEDS = """onnxfold-native is built from source here, which needs a C++20 compiler and Python's headers. Install them:
  Debian, Ubuntu   sudo apt install g++ python3-dev   (GCC 11 or newer)
  Fedora, RHEL     sudo dnf install gcc-c++ python3-devel
  macOS 14+        xcode-select --install
  Windows          Visual Studio Build Tools 2022, with "Desktop development with C++"
Or install a wheel, which needs no compiler."""
TRIAL = "#include <Python.h>\n#include <bit>\n#include <ranges>\nint one = std::bit_cast<int>(1u);\n"


def write_batches(sources: list[str], folder: Path, command: str) -> list[str]:
    """Files that each include some sources, since the headers that they share take longer than most of them do.

    So no two sources may have a private name in common.
    """
    files = [Path(source).relative_to("csrc") for source in sources]
    bindings = [file for file in files if file.parts[0] == "python"]  # only these pay for pybind11
    rest = [file for file in files if file not in bindings]
    groups = [bindings, *(rest[start : start + BATCH_FILES] for start in range(0, len(rest), BATCH_FILES))]
    batches = []
    for number, group in enumerate(groups):
        # With the command in it, a batch changes when the flags do.
        text = f"// {command}\n" + "".join(f'#include "{file.as_posix()}"\n' for file in group)
        batch = folder / f"{number}.cpp"
        if not batch.exists() or batch.read_text("utf-8") != text:
            batch.parent.mkdir(parents=True, exist_ok=True)
            batch.write_text(text, "utf-8")
        batches.append(str(batch))
    return batches


@functools.cache
def last_change(file: Path) -> float:
    """Of the file, or of any of ours that it includes."""
    included = re.findall(r'^#include "(.*)"', file.read_text("utf-8"), re.MULTILINE)
    return max([file.stat().st_mtime, *(last_change(Path("csrc", name)) for name in included)])


def needs_compiling(compiled: str, source: str) -> bool:
    return last_change(Path(source)) >= os.stat(compiled).st_mtime


class BuildCore(build_ext):
    def build_extensions(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "trial.cpp").write_text(TRIAL)
            try:
                self.compiler.compile([f"{folder}/trial.cpp"], folder, extra_postargs=core.extra_compile_args)
            except (CCompilerError, PlatformError, OSError) as error:
                raise PlatformError(f"{error}\n\n{NEEDS}") from None
        command = repr([[os.environ.get(name) for name in ("CXX", "CPPFLAGS", "CXXFLAGS")], core.extra_compile_args])
        batched = copy.copy(core)
        batched.sources = write_batches(SOURCES, Path("build", "batches"), command)
        batched.depends = [*core.depends, *SOURCES]
        self.build_extension(batched)


# The C++ library of older systems lacks std::pmr, and pybind11 would aim at 10.14.
os.environ.setdefault("MACOSX_DEPLOYMENT_TARGET", "14.0")
ParallelCompile("ONNXFOLD_BUILD_JOBS", needs_recompile=needs_compiling).install()
left_out = {"fuzz", "cross", "posix" if IS_WINDOWS else "windows"}
SOURCES = sorted(str(path) for path in Path("csrc").rglob("*.cpp") if left_out.isdisjoint(path.parts))
core = Pybind11Extension(
    "onnxfold_native._core",
    SOURCES,
    depends=sorted(str(path) for path in Path("csrc").rglob("*") if path.suffix in (".h", ".inc")),
    include_dirs=["csrc"],
    cxx_std=20,
    # Without contraction, a fold gives the same bits on every processor.
    extra_compile_args=["/fp:precise", "/utf-8"]
    if IS_WINDOWS
    else ["-ffp-contract=off", "-fno-math-errno", "-pthread"],
    extra_link_args=[] if IS_WINDOWS else ["-pthread"],
    libraries=["advapi32"] if IS_WINDOWS else [],
)

setup(ext_modules=[core], cmdclass={"build_ext": BuildCore})
