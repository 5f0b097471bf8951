profile 1
converter tract 0.23.9

source the README of tract
takes Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization BitShift BitwiseAnd
  BitwiseNot BitwiseOr BitwiseXor BlackmanWindow Cast CastLike Ceil Clip Compress Concat ConstantOfShape Conv
  ConvInteger ConvTranspose Cos Cosh CumSum DFT DepthToSpace DequantizeLinear Div Dropout DynamicQuantizeLinear Einsum
  Elu Equal Erf Exp Expand EyeLike Flatten Floor GRU Gather GatherElements GatherND Gemm GlobalAveragePool
  GlobalLpPool GlobalMaxPool Greater GreaterOrEqual HammingWindow HannWindow HardSigmoid Hardmax Identity If
  InstanceNormalization IsInf IsNaN LRN LSTM LeakyRelu Less LessOrEqual Log LogSoftmax MatMul MatMulInteger Max
  MaxPool Mean MelWeightMatrix Min Mod Mul Multinomial Neg NonMaxSuppression NonZero Not OneHot Or PRelu Pad Pow
  QLinearConv QLinearMatMul QuantizeLinear RNN RandomNormal RandomNormalLike RandomUniform RandomUniformLike Range
  Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
  ReduceSumSquare Relu Reshape Resize Round STFT Scan Scatter ScatterElements ScatterND Selu Shape Shrink Sigmoid Sign
  Sin Sinh Size Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Tan Tanh ThresholdedRelu Tile
  Transpose Unsqueeze Where Xor

source tried with small models
opsets 7 to 28
takes Attention Celu Gelu GridSample GroupNormalization HardSwish LayerNormalization LpNormalization
  MeanVarianceNormalization Mish RMSNormalization RotaryEmbedding Swish TopK Trilu com.microsoft.BiasGelu
  com.microsoft.FastGelu com.microsoft.Gelu com.microsoft.MatMulNBits com.microsoft.MultiHeadAttention
  com.microsoft.QuickGelu com.microsoft.SimplifiedLayerNormalization com.microsoft.SkipLayerNormalization
refuses Compress GlobalLpPool RandomNormalLike RandomUniformLike
refuses Attention if input3.type is bool
refuses DequantizeLinear if block_size is not 0
refuses LSTM if direction is reverse
refuses Pad if input1.value under 0
refuses Pad if mode is wrap
avoids Slice if input0.source is Reshape Slice Squeeze and input4.value over 1
