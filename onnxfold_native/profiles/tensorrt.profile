profile 1
converter TensorRT 10.15, for RTX 1.7.1

source docs/operators.md of onnx-tensorrt
opsets 9 to 24
max_rank 8
takes Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh Attention AveragePool BatchNormalization
  BlackmanWindow Cast CastLike Ceil Celu Clip Concat ConstantOfShape Conv ConvTranspose Cos Cosh CumSum DeformConv
  DepthToSpace DequantizeLinear Div Dropout Einsum Elu Equal Erf Exp Expand EyeLike Flatten Floor GRU Gather
  GatherElements GatherND Gelu Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool Greater GreaterOrEqual GridSample
  GroupNormalization HammingWindow HannWindow HardSigmoid HardSwish Hardmax Identity If InstanceNormalization IsInf
  IsNaN LRN LSTM LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax Loop LpNormalization LpPool MatMul Max
  MaxPool Mean MeanVarianceNormalization Min Mish Mod Mul Neg NonMaxSuppression NonZero Not OneHot Or PRelu Pad Pow
  QuantizeLinear RMSNormalization RNN RandomNormal RandomNormalLike RandomUniform RandomUniformLike Range Reciprocal
  ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare
  Relu Reshape Resize ReverseSequence RoiAlign RotaryEmbedding Round STFT Scan Scatter ScatterElements ScatterND Selu
  Shape Shrink Sigmoid Sign Sin Sinh Size Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Tan
  Tanh TensorScatter ThresholdedRelu Tile TopK Transpose Trilu Unsqueeze Upsample Where Xor
refuses Attention if input4 is not absent
refuses Attention if input6 is not absent
refuses Attention if softcap is not 0
refuses AveragePool LpPool MaxPool if dilations is not 1
refuses CumSum if input1 is computed
refuses DequantizeLinear QuantizeLinear if input2.value is not 0
refuses GridSample if input0.rank is not 4
refuses LayerNormalization MaxPool if output1 is written
refuses LSTM if input_forget is 1
refuses LSTM if layout is 1
refuses OneHot if input1 is computed
refuses ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
  ReduceSumSquare Squeeze Unsqueeze if input1 is computed
refuses Resize if antialias is 1
refuses Resize if keep_aspect_ratio_policy is not stretch
refuses ScatterND if reduction is not none
refuses TopK if input1.value over 3839

source tried with small models
takes Swish com.microsoft.Gelu com.microsoft.MultiHeadAttention com.microsoft.SimplifiedLayerNormalization
takes functions
# It has kernels only for some shapes and types, and no fallback.
refuses Attention if input0.type is float32 and input0.rank is 4
avoids Attention if input0.rank is 4
refuses DequantizeLinear QuantizeLinear if type is uint8
refuses ScatterElements if reduction is not none
avoids Slice if input3 is absent
refuses Cast if input0.source is not input and input0.type is uint8
refuses MatMul if type is int32 int64
# With no GPU, it builds no DeformConv, NonMaxSuppression, NonZero or RoiAlign. The list above is believed.
