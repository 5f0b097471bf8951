profile 1
converter MNN 3.6.1

source the converter's --OP
takes Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization BitShift Cast CastLike
  Ceil Celu Clip Compress Concat ConcatFromSequence ConstantOfShape Conv ConvTranspose Cos Cosh CumSum DepthToSpace
  DequantizeLinear Det Div Dropout DynamicQuantizeLinear Einsum Elu Equal Erf Exp Expand Expm1 EyeLike Flatten Floor
  GRU Gather GatherElements GatherND Gelu Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool Greater GreaterOrEqual
  GridSample HardSigmoid HardSwish Identity If InstanceNormalization LRN LSTM LayerNormalization LeakyRelu Less
  LessOrEqual Log Log1p LogSoftmax Loop LpNormalization LpPool MatMul Max MaxPool MaxRoiPool MaxUnpool Mean
  MeanVarianceNormalization Min Mod Mul Neg NegativeLogLikelihoodLoss NonMaxSuppression NonZero Not OneHot Or PRelu
  Pad Pow QuantizeLinear RNN RandomNormal RandomNormalLike RandomUniform RandomUniformLike Range Reciprocal ReduceL1
  ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu
  Reshape Resize ReverseSequence RoiAlign Round STFT Scatter ScatterElements ScatterND Selu SequenceAt
  SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength Shape Shrink Sigmoid Sign Sin Sinh Size
  Slice Softmax SoftmaxCrossEntropyLoss Softplus Softsign SpaceToDepth Split SplitToSequence Sqrt Squeeze Sub Sum Tan
  Tanh ThresholdedRelu Tile TopK Transpose Trilu Unique Unsqueeze Upsample Where Xor

source tried with small models
opsets 7 to 28
preferred_opsets 7 to 17
takes com.microsoft.Gelu
refuses BitShift DynamicQuantizeLinear MaxUnpool Mean QuantizeLinear Shrink
needs strides on AveragePool LpPool MaxPool
needs axis on OneHot
needs mode on Resize
avoids Cast if output0.type is bool  # it leaves the numbers as they are
refuses DequantizeLinear if block_size is not 0
refuses DequantizeLinear if input1.rank is 1 and input1.size over 1 and axis.from_end is not -1
refuses DequantizeLinear if input0 is computed
refuses GRU if linear_before_reset is 0
refuses Less if input0.source is input and input1.source is input
refuses LSTM if output2 is absent
refuses LSTM if direction is reverse
refuses MatMul if type is int32 int64
refuses MatMul if input.rank is 1
refuses Max Min if input2 is not absent
refuses MaxPool if dilations is not 1
refuses MaxPool if output1 is written
refuses Pad if input3 is not absent
refuses Pad if mode is wrap
refuses PRelu if input1.rank is 1 and input0.rank over 2 and input1.size over 1
refuses ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare if input1 is not absent
refuses Resize if antialias is 1
refuses Resize if axes is not absent
refuses Resize if mode is cubic
refuses ScatterElements ScatterND if reduction is not none
refuses ScatterND if input1.rank is 2 and input1.size-1 over 1
avoids Split if input1 is absent and num_outputs is not absent
