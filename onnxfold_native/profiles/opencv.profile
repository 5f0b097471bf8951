profile 1
converter OpenCV 5.1

source tried with small models
opsets 7 to 28
takes Abs Acos Acosh Add AffineGrid And ArgMax ArgMin Asin Asinh Atan Atanh Attention AveragePool BatchNormalization
  BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast CastLike Ceil Celu CenterCropPad Clip Compress Concat
  ConstantOfShape Conv ConvInteger ConvTranspose Cos Cosh CumSum DFT DepthToSpace DequantizeLinear Det Div Dropout
  DynamicQuantizeLinear Einsum Elu Equal Erf Exp Expand EyeLike Flatten Floor GRU Gather GatherElements GatherND Gelu
  Gemm GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual GridSample GroupNormalization HardSigmoid HardSwish
  Hardmax Identity If InstanceNormalization IsInf IsNaN LRN LSTM LayerNormalization LeakyRelu Less LessOrEqual Log
  LogSoftmax LpNormalization LpPool MatMul MatMulInteger Max MaxPool Mean Min Mish Mod Mul Neg NonMaxSuppression
  NonZero Not OneHot Or PRelu Pad Pow QLinearConv QLinearMatMul QuantizeLinear RMSNormalization RNN RandomNormalLike
  Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
  ReduceSumSquare Relu Reshape Resize RoiAlign RotaryEmbedding Round Scan ScatterElements ScatterND Selu Shape Shrink
  Sigmoid Sign Sin Sinh Size Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Swish Tan Tanh
  ThresholdedRelu Tile TopK Transpose Trilu Unique Unsqueeze Where Xor com.microsoft.Gelu com.microsoft.MatMulNBits
  com.microsoft.MultiHeadAttention com.microsoft.SimplifiedLayerNormalization
refuses Resize if axes is not absent
refuses Resize if input0.rank is not 4
refuses RotaryEmbedding if input3 is absent
needs mode on Resize
avoids InstanceNormalization if input0.rank is 3 and input0.input0.rank is 3
# Its own fusions crash on these, or take them for something else: x * (0.5 * (Erf + 1)), a HardSigmoid that scales
# another tensor, and heads whose number is -1.
refuses Mul if input0 is computed and input1 is computed and input.input.value is 0.5
  and input.input.input.source is Erf
avoids HardSigmoid if alpha over 0.16 and alpha under 0.17
avoids Reshape if output0.rank is 4 and input1.value under 1
avoids Loop
