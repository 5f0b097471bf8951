profile 1
converter onnx2tf 2.6.9

source tflite_builder/op_registry.py of onnx2tf
takes Abs Acos Acosh Add AffineGrid And ArgMax ArgMin Asin Asinh Atan Atanh Attention AveragePool BatchNormalization
  Bernoulli BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor BlackmanWindow Cast CastLike Ceil Celu CenterCropPad
  Clip Col2Im Compress Concat ConstantOfShape Conv ConvInteger ConvTranspose Cos Cosh CumProd CumSum DFT DeformConv
  DepthToSpace DequantizeLinear Det Div Dropout DynamicQuantizeLinear Einsum Elu Equal Erf Exp Expand EyeLike Flatten
  Floor GRU Gather GatherElements GatherND Gelu Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool Greater
  GreaterOrEqual GridSample GroupNormalization HammingWindow HannWindow HardSigmoid HardSwish Hardmax Identity If
  InstanceNormalization IsInf IsNaN LRN LSTM LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax Loop
  LpNormalization LpPool MatMul MatMulInteger Max MaxPool MaxRoiPool MaxUnpool Mean MeanVarianceNormalization
  MelWeightMatrix Min Mish Mod Mul Neg NegativeLogLikelihoodLoss NonMaxSuppression NonZero Not OneHot
  OptionalHasElement Or PRelu Pad Pow QLinearConv QLinearMatMul QuantizeLinear RNN RandomNormal RandomNormalLike
  RandomUniform RandomUniformLike Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean
  ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize ReverseSequence RoiAlign RotaryEmbedding Round
  STFT Scatter ScatterElements ScatterND Selu Shape Shrink Sigmoid Sign Sin Sinh Size Slice Softmax
  SoftmaxCrossEntropyLoss Softplus Softsign SpaceToDepth Split Sqrt Squeeze StringNormalizer Sub Sum Tan Tanh
  TensorScatter ThresholdedRelu Tile TopK Transpose Trilu Unique Unsqueeze Upsample Where Xor
takes com.microsoft.QGemm com.microsoft.QLinearAdd com.microsoft.QLinearAveragePool com.microsoft.QLinearConcat
  com.microsoft.QLinearGlobalAveragePool com.microsoft.QLinearLeakyRelu com.microsoft.QLinearMul
  com.microsoft.QLinearSigmoid com.microsoft.QLinearSoftmax

source tried with small models
opsets 7 to 28
preferred_opsets 13 to 28
takes com.microsoft.FusedConv com.microsoft.FusedMatMul com.microsoft.Gelu com.microsoft.MultiHeadAttention
refuses BitShift BitwiseAnd BitwiseOr Compress ConvInteger DFT Hardmax MatMulInteger QLinearMatMul RoiAlign
  RotaryEmbedding STFT Unique
refuses Abs if type is int64
refuses Attention if input0.rank is 4
refuses Conv if input1 is computed
avoids Einsum
refuses Gemm if transA is 1
avoids Loop
refuses LpNormalization if p is not 2
refuses MaxPool if dilations is not 1
refuses Mod if fmod is 1
refuses Pad if input3 is not absent
refuses Pad if mode is wrap
refuses PRelu if input1.rank is 1 and input0.rank over 2 and input1.size over 1
refuses Resize if antialias is 1
refuses ScatterND if reduction is not none
avoids Split if input1 is absent and num_outputs is not absent
refuses Sqrt if type is float64
refuses Where if output0.type is int64 and input2.rank is 0
refuses Conv if input0.rank is 3 and group over 1 and input1.size1 over 1
avoids Slice if input0.rank is 4 and input3.value is 1 and input3.size is 1  # it loses track of the channels
avoids AveragePool if ceil_mode is 1
