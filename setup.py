"""Builds the C++ core. The rest of the package is described in pyproject.toml."""

from pathlib import Path

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import setup

ParallelCompile("ONNXFOLD_BUILD_JOBS").install()

core = Pybind11Extension(
    "onnxfold_native._core",
    sorted(str(path) for path in Path("csrc").rglob("*.cpp") if "fuzz" not in path.parts),
    depends=sorted(str(path) for path in Path("csrc").rglob("*") if path.suffix in (".h", ".inc")),
    include_dirs=["csrc"],
    cxx_std=20,
    # Without contraction, a fold gives the same bits on every processor.
    extra_compile_args=["-ffp-contract=off", "-fno-math-errno", "-pthread"],
    extra_link_args=["-pthread"],
)

setup(ext_modules=[core])
