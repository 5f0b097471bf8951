"""Builds the C++ core. The rest of the package is described in pyproject.toml."""

import os
import sys
import tempfile
from pathlib import Path

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, PlatformError

IS_WINDOWS = sys.platform == "win32"
NEEDS = """onnxfold-native is built from source here, which needs a C++20 compiler and Python's headers. Install them:
  Debian, Ubuntu   sudo apt install g++ python3-dev   (GCC 11 or newer)
  Fedora, RHEL     sudo dnf install gcc-c++ python3-devel
  macOS 14+        xcode-select --install
  Windows          Visual Studio Build Tools 2022, with "Desktop development with C++"
Or install a wheel, which needs no compiler."""
TRIAL = "#include <Python.h>\n#include <bit>\n#include <ranges>\nint one = std::bit_cast<int>(1u);\n"


class BuildCore(build_ext):
    def build_extensions(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "trial.cpp").write_text(TRIAL)
            try:
                self.compiler.compile([f"{folder}/trial.cpp"], folder, extra_postargs=core.extra_compile_args)
            except (CCompilerError, PlatformError, OSError) as error:
                raise PlatformError(f"{error}\n\n{NEEDS}") from None
        super().build_extensions()


# The C++ library of older systems lacks std::pmr, and pybind11 would aim at 10.14.
os.environ.setdefault("MACOSX_DEPLOYMENT_TARGET", "14.0")
ParallelCompile("ONNXFOLD_BUILD_JOBS").install()
left_out = {"fuzz", "cross", "posix" if IS_WINDOWS else "windows"}
core = Pybind11Extension(
    "onnxfold_native._core",
    sorted(str(path) for path in Path("csrc").rglob("*.cpp") if left_out.isdisjoint(path.parts)),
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
