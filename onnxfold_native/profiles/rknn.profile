profile 1
converter RKNN-Toolkit2 2.5.0

source doc/RKNNToolKit2_OP_Support-2.3.0.md of rknn-toolkit2
opsets 7 to 19
shapes static
takes Add And ArgMax ArgMin AveragePool BatchNormalization Cast Clip Concat ConstantOfShape Conv ConvTranspose Cos
  DepthToSpace DequantizeLinear Div Dropout Elu Equal Erf Exp Expand Flatten Floor GRU Gather GatherElements Gemm
  GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual HardSigmoid HardSwish Identity InstanceNormalization LRN LSTM
  LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax LpNormalization MatMul Max MaxPool MaxRoiPool MaxUnpool
  MeanVarianceNormalization Min Mish Mod Mul PRelu Pad Pow QuantizeLinear ReduceMax ReduceMean ReduceMin ReduceSum
  Relu Reshape Resize ReverseSequence RoiAlign ScatterND Shape Sigmoid Sin Size Slice Softmax Softplus SpaceToDepth
  Split Sqrt Squeeze Sub Tanh Tile Transpose Unsqueeze Where
refuses Resize if mode is cubic

source tried with small models
# It builds these, and its simulator runs them, but its maker does not list them for a device.
avoids Abs Acos Acosh Asin Asinh Atan Atanh BitwiseAnd BitwiseNot BitwiseOr BitwiseXor CastLike Ceil Celu
  CenterCropPad Col2Im Compress Cosh CumSum DFT DeformConv Det Einsum EyeLike GatherND GlobalLpPool Hardmax IsInf
  IsNaN LpPool Mean Neg Not OneHot Or RNN Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceProd
  ReduceSumSquare Round STFT Scan Selu Shrink Sign Sinh Softsign Sum Tan ThresholdedRelu TopK Trilu Xor
takes GridSample ScatterElements  # their lowerings fare worse
refuses ReverseSequence
needs axis epsilon on LayerNormalization
refuses DequantizeLinear if input2 is absent
avoids * if rank over 4
refuses Slice Softmax if rank over 5
# Its own rewrites raise errors on these, in some surroundings.
avoids Split if output2 is written and output3 is absent and axis.from_end is -1 and input0.source is Add Gemm MatMul
  and input0.input is constant
avoids Softmax if input0.source is MatMul and input0.rank is 4
avoids Slice Split if input0.rank is 3 and input0.source is Reshape and input0.input0.source is Conv
avoids Split if input1 is absent and num_outputs is not absent
refuses MatMul if type is int32 int64
