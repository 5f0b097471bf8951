profile 1
converter ONNX Runtime 1.32

source tried with small models
opsets 7 to 28
takes * ai.onnx.ml.* com.microsoft.* functions
refuses DequantizePacked Expm1 GeGLU GroupedMatMul ImageDecoder Log1p LogCumSumExp Pack SwiGLU Unpack
