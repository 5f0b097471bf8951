#!/usr/bin/env bash
# install.sh FOLDER: the converters that have a profile, in four environments, on Linux. onnx2tf needs Python 3.12.
set -euo pipefail
folder=$1

# within ENVIRONMENT PYTHON PIP'S ARGUMENTS...
within() {
  [ -d "$folder/$1" ] || "$2" -m venv "$folder/$1"
  "$folder/$1/bin/pip" install --quiet "${@:3}"
}

# The versions are those of the profiles. --no-deps leaves out the frameworks that only other front ends need.
within light python3 numpy onnxruntime==1.32.* opencv-python-headless==5.1.* tract==0.23.9
within light python3 --no-deps openvino==2026.5.* ncnn pnnx==20261020

within common python3 --only-binary :all: onnxruntime-qnn==2.9.0 MNN==3.6.1 \
  {'iree-base-compiler[onnx]',iree-base-runtime}==3.14.0 tensorrt-rtx-cu13-{libs,bindings}==1.7.1.116

within rknn python3 --no-deps rknn-toolkit2==2.5.0
within rknn python3 'numpy<2' 'protobuf<4.26' 'setuptools<81' onnx==1.18.0 torch==2.13.0 \
  fast-histogram onnxruntime opencv-python-headless psutil ruamel.yaml scipy tqdm

within tflite "${PYTHON_3_12:-python3.12}" --no-deps onnx2tf==2.6.9
within tflite python3 ai-edge-litert==2.1.2 numpy==2.2.6 onnx==1.20.1 onnxruntime==1.26.0 onnxscript==0.6.2 \
  'setuptools<82' flatbuffers h5py ml-dtypes onnxoptimizer opencv-python-headless psutil sne4onnx sng4onnx tqdm
