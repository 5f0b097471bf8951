profile 1
converter ncnn through pnnx 20261020

source the patterns in the passes of pnnx
takes ArgMax ArgMin AveragePool BatchNormalization Cast Celu Clip Concat ConstantOfShape Conv ConvTranspose
  DepthToSpace Elu Expand Flatten GRU Gather GatherND Gelu Gemm GlobalAveragePool GlobalMaxPool GridSample
  GroupNormalization HardSigmoid HardSwish InstanceNormalization LRN LSTM LayerNormalization LeakyRelu LogSoftmax
  MatMul MaxPool Mish PRelu Pad RMSNormalization RNN Range ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax
  ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize Selu Shrink Sigmoid Slice Softmax
  Softplus SpaceToDepth Squeeze Tile Transpose Unsqueeze Upsample

source tried with small models
opsets 7 to 26
preferred_opsets 13 to 17
max_rank 5
avoids * if rank over 4  # a fifth can only be the batch
takes Abs Acos Acosh Add Asin Asinh Atan Atanh Ceil Cos Cosh Div Einsum Erf Exp Floor Log Max Min Mod Mul Neg Pow
  Reciprocal Round Shape Sign Sin Sinh Split Sqrt Sub Sum Swish Tan Tanh
takes Identity
refuses ArgMax ArgMin Cast GatherND SpaceToDepth Tile
refuses Add Clip Div Max Min Mod Mul Neg ReduceSum Sub if type is int32 int64
refuses DepthToSpace if mode is DCR
avoids Einsum
needs axis on Gather if input0 is computed
omits axis on Gather if input0 is constant
refuses Gather if input0 is computed and input1.rank over 0
refuses Gather if input0 is computed and input1 is computed
refuses Gather if input0 is constant and input0.rank is not 2
refuses GRU if linear_before_reset is 0
refuses InstanceNormalization if input0.rank is not 4
refuses LayerNormalization if input2 is absent
refuses LSTM if direction is reverse
refuses Max Min if input2 is not absent
refuses MaxPool if dilations is not 1
refuses MaxPool if output1 is written
needs mode on Pad Resize
refuses Pad if input1.value under 0
refuses Pad if input3 is not absent
refuses Pad if mode is wrap
refuses PRelu if input1.rank is 1 and input0.rank over 2 and input1.size over 1
# A list of one axis, given as an input, is taken for all axes.
refuses ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum if input1.size is 1
refuses Resize if antialias is 1
refuses Resize if axes is not absent
refuses Resize if mode is nearest and coordinate_transformation_mode is not asymmetric
refuses Resize if mode is linear and coordinate_transformation_mode is asymmetric
refuses Slice if input3 is absent and starts is absent
refuses Slice if input4.value over 1
refuses Split if input1 is absent and split is absent and num_outputs is absent
needs perm on Transpose
refuses BatchNormalization if input0.rank is 2 and input0.size0 over 1
refuses AveragePool if ceil_mode is 1 and count_include_pad is 1
