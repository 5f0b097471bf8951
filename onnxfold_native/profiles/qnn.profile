profile 1
converter QNN in onnxruntime-qnn 2.9.0

source the QNN execution provider's page in onnxruntime-qnn
shapes static
takes Abs Add And ArgMax ArgMin Asin Atan Attention AveragePool BatchNormalization Bernoulli Cast CastLike Ceil Clip
  Concat Conv ConvTranspose Cos CumSum DepthToSpace DequantizeLinear Div Einsum Elu Equal Exp Expand Flatten Floor GRU
  Gather GatherElements GatherND Gelu Gemm GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual GridSample
  GroupNormalization HardSigmoid HardSwish Identity If InstanceNormalization IsNaN LRN LSTM LayerNormalization
  LeakyRelu Less LessOrEqual Log LogSoftmax LpNormalization LpPool MatMul Max MaxPool MaxRoiPool Mean Min Mod Mul Neg
  NonMaxSuppression NonZero Not OneHot Or PRelu Pad Pow QLinearConv QLinearMatMul QuantizeLinear RMSNormalization
  RandomNormalLike RandomUniformLike Reciprocal ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
  ReduceSum Relu Reshape Resize RoiAlign RotaryEmbedding Round STFT ScatterElements ScatterND Selu Shape Sigmoid Sign
  Sin Slice Softmax Softplus SpaceToDepth Split Sqrt Squeeze Sub Sum Tan Tanh ThresholdedRelu Tile TopK Transpose
  Unsqueeze Upsample Where Xor
refuses Gather if input1.value under 0 and input1.rank over 0
takes ConvInteger DynamicQuantizeLinear MatMulInteger
refuses ConvInteger MatMulInteger if input0.source is not DynamicQuantizeLinear
refuses GRU if layout is 1
refuses LpNormalization if p is not 2
refuses OneHot if input1 is computed
refuses OneHot if input2 is computed

source tried with small models
opsets 7 to 28
takes Erf Mish Swish com.microsoft.FusedMatMul com.microsoft.Gelu com.microsoft.MatMulNBits com.microsoft.QuickGelu
  com.microsoft.SimplifiedLayerNormalization
takes functions
# It computes in float16, in which the squares of a norm overflow unless it is one operator.
preferred_opsets 23 to 24
fuses LayerNormalization RMSNormalization
refuses Asin NonMaxSuppression NonZero ReduceProd
refuses * if rank over 6
avoids * if rank over 5
refuses Softmax if rank over 5
refuses Erf if input0.source is not Div Mul  # as in a spelled-out Gelu
refuses Attention if input3.type is bool
avoids AveragePool if ceil_mode is 1
avoids Cast if input0.type is float32 float16 and output0.type is int32 int64 and input0.source is not Floor Ceil Round
refuses CumSum if exclusive is 1
refuses CumSum if reverse is 1
refuses DequantizeLinear if block_size is not 0
avoids Einsum
refuses GatherND if batch_dims is not 0
refuses Gemm if alpha is not 1
refuses Gemm if beta is not 1
omits activations on GRU LSTM
refuses MaxPool if dilations is not 1
refuses MaxPool if output1 is written
refuses Mod if fmod is 1
refuses Neg if type is int64
refuses Pad if input3 is not absent
refuses Pad if mode is edge wrap
refuses Pow if input0.type is float32 and input1.type is int32 int64
refuses Resize if antialias is 1
refuses RMSNormalization if rank over 3
refuses ScatterElements if reduction is not none
refuses MatMul if type is int32 int64
