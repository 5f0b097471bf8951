"""One small model for each operator, and for each form of it that exporters write or that a lowering leaves."""

from __future__ import annotations

import numpy as np
import onnx
from onnx.parser import parse_graph

from converters.small_models import Call, fed, microsoft, op, typed, w

FLOAT, UINT8, INT32, INT64, BOOL, FLOAT16, DOUBLE = 1, 2, 6, 7, 9, 10, 11
END = 2**63 - 1

# The first axis is a batch of 1, and no two sizes are equal, so that a moved axis shows.
x2, x3, y3 = fed("x2", 1, 8), fed("x3", 1, 6, 8), fed("y3", 1, 6, 8)
x4, y4 = fed("x4", 1, 4, 6, 8), fed("y4", 1, 4, 6, 8)
x5 = fed("x5", 1, 4, 3, 6, 8)
positive, large = fed("positive", 1, 6, 8, low=1.1, high=3), fed("large", 1, 6, 8, low=-9, high=9)
ids, places = fed("ids", 1, 6, low=0, high=6, dtype=np.int64), fed("places", 1, 6, 8, low=0, high=6, dtype=np.int64)
grid = fed("grid", 1, 5, 7, 2, low=-1.5, high=1.5)
mask, other_mask = op.Greater(x3, 0.0), op.Less(y3, 0.0)
steps, rows = op.Transpose(x3, perm=[1, 0, 2]), op.Reshape(x3, [6, 8])
five_axes, six_axes = op.Reshape(x4, [1, 4, 2, 3, 8]), op.Reshape(x4, [1, 4, 2, 3, 2, 4])


def as_float(call: object) -> Call:
    return op.Cast(call, to=FLOAT)


def flat(call: Call) -> Call:
    return op.Reshape(call, [1, -1])


def _elementwise() -> list[Call]:
    unary = """Abs Acos Asin Asinh Atan Atanh Celu Cos Cosh Elu Erf Exp HardSigmoid HardSwish Identity LeakyRelu Neg
        Relu Selu Shrink Sigmoid Sin Sinh Softplus Softsign Tan Tanh Dropout Sign"""
    return [
        *(getattr(op, name)(x3) for name in unary.split()),
        *(getattr(op, name)(positive) for name in ("Acosh", "Log", "Reciprocal", "Sqrt")),
        *(getattr(op, name)(large) for name in ("Ceil", "Floor", "Round", "ThresholdedRelu")),
        *(getattr(op, name)(x3, positive) for name in ("Add", "Sub", "Mul", "Div", "Max", "Min", "Sum", "Mean")),
        op.Mish(x3).at(18),
        op.Gelu(x3).at(20),
        op.Gelu(x3, approximate="tanh").at(20),
        op.Swish(x3).at(24),
        op.Mul(op.Mul(x3, 0.5), op.Add(op.Erf(op.Div(x3, 2**0.5)), 1.0)),
        op.Add(x4, w(4, 1, 1)),
        op.Add(x4, w(8)),
        op.Add(x4, w(1, 1, 6, 8)),
        op.Add(x4, x3),
        op.Add(x3, x2),
        op.Sub(1.0, x3),
        op.Div(1.0, positive),
        op.Mul(op.ReduceMean(x4, axes=[1]), op.ReduceMean(x4, axes=[3])),
        op.Mul(x3, op.Reciprocal(op.Sqrt(op.ReduceMean(positive, axes=[-1])))),
        op.Pow(x3, 2.0),
        op.Pow(x3, 2),
        op.Pow(positive, -0.5),
        op.Pow(positive, x3),
        op.Max(x3, 0.1),
        op.Max(x3, y3, 0.1),
        op.Sum(x3, y3, positive),
        op.Clip(x3, -0.5, 0.5),
        op.Clip(x3, -0.5),
        op.Clip(x3, None, 0.5),
        op.PRelu(x4, w(4, 1, 1)),
        op.PRelu(x3, w(8)),
        op.Mod(positive, 4.0, fmod=1),
    ]


def _masks_and_integers() -> list[Call]:
    tests = ("Less", "Greater", "LessOrEqual", "GreaterOrEqual")
    return [
        *(as_float(getattr(op, name)(x3, y3)) for name in tests),
        *(as_float(getattr(op, name)(mask, other_mask)) for name in ("And", "Or", "Xor")),
        *(as_float(getattr(op, name)(ids, 3)) for name in ("Add", "Sub", "Mul", "Div", "Mod", "Max", "Equal", "Less")),
        *(as_float(getattr(op, name)(ids, 3).at(18)) for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor")),
        as_float(op.BitwiseNot(ids).at(18)),
        as_float(op.BitShift(op.Cast(ids, to=UINT8), typed(1, np.uint8), direction="LEFT")),
        as_float(op.Equal(op.Relu(x3), 0.0)),
        as_float(op.Not(mask)),
        op.Where(op.IsNaN(x3), 0.0, x3),
        op.Where(op.IsInf(x3), 0.0, x3),
        op.Where(mask, x3, y3),
        op.Where(mask, 0.0, -9.0),
        op.Where(op.Unsqueeze(mask, [1]), x4, -9.0),
        op.Where(w(6, 8, low=0, high=2, dtype=bool), x3, -9.0),
        as_float(op.Where(op.Less(ids, 3), ids, 0)),
        as_float(op.And(mask, w(6, 8, low=0, high=2, dtype=bool))),
        as_float(op.Expand(op.Unsqueeze(mask, [1]), [1, 4, 6, 8])),
        as_float(op.Gather(mask, [2, 0, 1], axis=1)),
        as_float(op.Slice(mask, [1], [4], [1])),
        as_float(op.Concat(mask, other_mask, axis=1)),
        as_float(op.Transpose(mask, perm=[0, 2, 1])),
        as_float(ids),
        as_float(op.Cast(ids, to=BOOL)),
        as_float(op.Cast(op.Relu(x3), to=BOOL)),
        as_float(op.Cast(ids, to=INT32)),
        as_float(op.Cast(large, to=INT64)),
        as_float(op.Cast(mask, to=INT64)),
        as_float(op.Relu(op.Cast(x3, to=FLOAT16))),
        as_float(op.Sqrt(op.Cast(positive, to=DOUBLE))),
        op.Add(x3, op.CastLike(places, x3)),
        as_float(op.Clip(ids, 1, 4)),
        as_float(op.Neg(ids)),
        as_float(op.Abs(ids)),
        as_float(op.ReduceSum(ids, [1])),
        as_float(op.CumSum(ids, 1)),
    ]


def _layouts() -> list[Call]:
    halves = op.Split(x4, [1, 3], axis=1).giving(2)
    return [
        op.Reshape(x4, [1, 24, 8]),
        op.Reshape(x4, [0, 0, -1]),
        op.Reshape(x4, [1, -1, 4], allowzero=1),
        op.Reshape(op.Tanh(op.Reshape(x4, [4, 6, 8])), [1, 24, 8]),
        op.Flatten(x4),
        flat(op.Tanh(op.Flatten(x4, axis=2))),
        op.Unsqueeze(x3, [1]),
        op.Unsqueeze(x3, [-1]),
        op.Unsqueeze(x2, [1, 2]),
        op.Squeeze(op.ReduceMax(x4, axes=[2]), [2]),
        flat(op.Squeeze(op.ReduceMax(x4, axes=[2]))),
        op.Transpose(x3, perm=[0, 2, 1]),
        op.Transpose(x4, perm=[0, 2, 1, 3]),
        flat(op.Transpose(x4, perm=[2, 0, 3, 1])),
        flat(op.Transpose(x3)),
        flat(op.Transpose(five_axes, perm=[0, 2, 1, 4, 3])),
        flat(op.Transpose(five_axes, perm=[2, 0, 3, 1, 4])),
        flat(op.Transpose(six_axes, perm=[0, 1, 4, 2, 5, 3])),
        flat(op.Transpose(op.Reshape(x4, [1, 2, 2, 2, 3, 2, 4]), perm=[0, 2, 1, 4, 3, 6, 5])),
        flat(op.Softmax(op.Add(five_axes, w(1, 4, 1, 3, 8)))),
        flat(op.Softmax(op.Add(six_axes, w(1, 4, 1, 3, 2, 4)))),
        op.Concat(x4, y4, axis=1),
        op.Concat(x3, y3, axis=-1),
        op.Concat(w(1, 1, 8), x3, axis=1),
        flat(op.Concat(x3, y3, axis=0)),
        op.Sub(halves[0], halves[1]),
        op.Split(x4, axis=1).giving(2),
        op.Split(x3, [3, 5], axis=-1).giving(2),
        op.Split(x4, axis=3, num_outputs=2).at(18).giving(2),
        op.Split(x4, axis=3, num_outputs=3).at(18).giving(3),
        op.Slice(x4, [1], [3], [1]),
        op.Slice(x4, [1], [3], [1], [1]),
        op.Slice(x3, [0, 1], [1, 4]),
        op.Slice(x4, [1, -3], [END, -1], [2, -1]),
        op.Slice(x4, [1], [END], [3], [2]),
        op.Slice(x4, [0, 1], [END, END], [2, 3], [2, 2]),
        op.Slice(x3, [-1], [-END], [1], [-1]),
        op.Expand(op.ReduceMax(x4, axes=[2]), [1, 4, 6, 8]),
        op.Expand(x2, [1, 6, 1]),
        op.Tile(x4, [1, 2, 1, 3]),
        op.Pad(x4, [0, 0, 1, 2, 0, 0, 3, 0]),
        op.Pad(x4, [0, 1, 0, 0, 0, 2, 0, 0], 0.5),
        op.Pad(x3, [0, 1, 0, 0, 2, 0]),
        op.Pad(x4, [0, 0, -1, 0, 0, 0, 0, 1]),
        op.Pad(x4, [1, 2], None, [3]).at(18),
        *(op.Pad(x4, [0, 0, 1, 2, 0, 0, 2, 1], mode=mode) for mode in ("reflect", "edge")),
        op.Pad(x4, [0, 0, 1, 2, 0, 0, 2, 1], mode="wrap").at(19),
        *(op.DepthToSpace(fed("deep", 1, 12, 5, 7), blocksize=2, mode=mode) for mode in ("DCR", "CRD")),
        op.SpaceToDepth(x4, blocksize=2),
        op.Trilu(x3),
        op.Trilu(x3, 1, upper=0),
        op.CenterCropPad(x4, [4, 4], axes=[2, 3]).at(18),
        op.Col2Im(op.Reshape(x4, [1, 8, 24]), [5, 7], [2, 2]).at(18),
        flat(op.ReverseSequence(steps, [4])),
        op.Add(x3, op.EyeLike(rows)),
        op.Reshape(x4, op.Shape(op.Transpose(x4, perm=[0, 2, 1, 3]))),
        op.Mul(x3, as_float(op.Size(x3))),
        op.Add(x3, op.ConstantOfShape(op.Shape(x3), value=onnx.numpy_helper.from_array(np.array([2], np.float32)))),
        op.Add(x3, as_float(op.Range(0, op.Gather(op.Shape(x3), 2), 1))),
    ]


def _indexing() -> list[Call]:
    pieces = op.SplitToSequence(x4, axis=1)
    return [
        op.Gather(w(200, 8), ids),
        op.Gather(w(200, 8), ids, axis=0),
        op.Gather(x3, 2, axis=1),
        op.Gather(x3, -1, axis=1),
        op.Gather(x4, 1, axis=-1),
        op.Gather(x3, [2], axis=1),
        op.Gather(x3, [4, 0, 1], axis=1),
        op.Gather(x3, [4, -1, 1], axis=2),
        op.Gather(x3, [[4, 0, 1], [2, 2, 5]], axis=1),
        flat(op.Gather(op.Reshape(x4, [4, 6, 8]), 1)),
        flat(op.Gather(op.Reshape(x4, [4, 6, 8]), 1, axis=0)),
        op.Gather(x3, op.Reshape(ids, [6]), axis=1),
        op.Gather(rows, ids, axis=0),
        op.GatherElements(x3, places, axis=1),
        op.GatherElements(x3, w(1, 6, 5, low=0, high=8, dtype=np.int64), axis=-1),
        op.GatherND(x3, [[[0, 4], [0, 1]]]),
        op.GatherND(x3, op.Unsqueeze(ids, [2]), batch_dims=1),
        op.ScatterND(x3, [[0, 4], [0, 1]], op.Slice(op.Reshape(y3, [6, 8]), [0], [2], [0])),
        op.ScatterND(x3, [[0, 4]], x2, reduction="add"),
        op.ScatterElements(x3, [[[4, 0]]], op.Slice(y3, [0, 0], [1, 2], [1, 2]), axis=1),
        op.ScatterElements(x3, places, y3, axis=1, reduction="add"),
        op.TensorScatter(x4, op.Slice(y4, [0], [2], [2]), [1]).at(24),
        op.OneHot(ids, 7, [0.0, 1.0]),
        op.Compress(x3, [True, False, True], axis=1),
        as_float(op.NonZero(op.Relu(x2))),
        as_float(op.Unique(ids)),
        op.TopK(x3, [3]).giving(2)[0],
        as_float(op.TopK(x3, [3], axis=1, largest=0).giving(2)[1]),
        as_float(op.NonMaxSuppression(op.Slice(x3, [0], [4], [2]), op.Slice(y3, [0, 0], [1, 6], [1, 2]), [2], [0.5])),
        op.SequenceAt(pieces, 1),
        op.ConcatFromSequence(op.SequenceInsert(op.SequenceConstruct(x3), y3), axis=1),
    ]


def _reductions() -> list[Call]:
    kinds = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "SumSquare")
    return [
        *(getattr(op, f"Reduce{kind}")(positive, axes=[-1]) for kind in kinds),
        op.ReduceSum(x3, [-1]),
        op.ReduceSum(x4, [1], keepdims=0),
        op.ReduceSum(x3),
        op.ReduceMean(x4, axes=[2, 3], keepdims=0),
        op.ReduceMean(x4, axes=[1, 3], keepdims=1),
        op.ReduceMean(x4, [-1, -2]).at(18),
        op.ReduceMax(x3, [1], keepdims=0).at(18),
        op.ReduceL2(x3, [2], keepdims=1, noop_with_empty_axes=0).at(18),
        as_float(op.ArgMax(x3, axis=-1, keepdims=0)),
        as_float(op.ArgMin(x3, axis=1)),
        op.CumSum(x3, 1),
        op.CumSum(x3, 2, exclusive=1, reverse=1),
        op.Softmax(x3),
        op.Softmax(x4, axis=-1),
        op.Softmax(x4, axis=1),
        op.Softmax(x4, axis=2),
        op.Softmax(x4, axis=2).at(11),
        op.LogSoftmax(x3, axis=-1),
        op.Hardmax(x3),
        op.BatchNormalization(x4, w(4), w(4), w(4), w(4, low=1, high=2)),
        op.BatchNormalization(x3, w(6), w(6), w(6), w(6, low=1, high=2), epsilon=1e-3),
        op.InstanceNormalization(x4, w(4), w(4)),
        op.InstanceNormalization(x3, w(6), w(6), epsilon=1e-5),
        op.LayerNormalization(x3, w(8), w(8)),
        op.LayerNormalization(x3, w(8), w(8), axis=-1, epsilon=1e-5),
        op.LayerNormalization(x3, w(8), axis=-1, epsilon=1e-5),
        op.LayerNormalization(x4, w(6, 8), w(6, 8), axis=2, epsilon=1e-5),
        op.GroupNormalization(x4, w(4), w(4), num_groups=2).at(21),
        op.RMSNormalization(x3, w(8)).at(23),
        op.RMSNormalization(x4, w(8), axis=-1, epsilon=1e-6).at(23),
        op.LpNormalization(x3),
        op.LpNormalization(x3, axis=1, p=1),
        op.MeanVarianceNormalization(x4),
        op.LRN(x4, size=3),
    ]


def _products() -> list[Call]:
    keys, fewer_heads = op.Transpose(y4, perm=[0, 1, 3, 2]), op.Slice(y4, [0], [2], [1])
    return [
        op.MatMul(x3, w(8, 5)),
        op.MatMul(x4, w(8, 5)),
        op.MatMul(w(5, 6), x3),
        op.MatMul(x3, w(8)),
        op.MatMul(x4, keys),
        op.MatMul(x4, w(4, 8, 5)),
        op.MatMul(x4, op.ReduceMax(keys, axes=[1])),
        flat(op.MatMul(five_axes, op.Transpose(five_axes, perm=[0, 1, 2, 4, 3]))),
        op.Gemm(x2, w(5, 8), w(5), transB=1),
        op.Gemm(x2, w(5, 8), w(5), alpha=1.0, beta=1.0, transA=0, transB=1),
        op.Gemm(x2, w(8, 5)),
        flat(op.Gemm(rows, w(8, 5), w(5))),
        flat(op.Gemm(rows, op.Reshape(y3, [6, 8]), w(8, 8), alpha=0.5, beta=2.0, transA=1)),
        op.Einsum(x4, y4, equation="bhid,bhjd->bhij"),
        op.Einsum(x3, w(8, 5), equation="...i,ij->...j"),
        op.Det(op.Slice(x4, [0, 0], [2, 2], [2, 3])),
        op.Attention(x4, y4, y4).at(23),
        op.Attention(x4, y4, y4, w(1, 1, 6, 6), scale=0.3).at(23),
        op.Attention(x4, y4, y4, op.Unsqueeze(op.Less(op.Slice(x3, [0], [6], [2]), 0.7), [1])).at(23),
        op.Attention(x4, y4, y4, is_causal=1).at(23),
        op.Attention(x4, fewer_heads, fewer_heads).at(23),
        op.Attention(x3, y3, y3, q_num_heads=2, kv_num_heads=2).at(23),
        op.Attention(x4, y4, y4, None, x4, x4).at(23).giving(3),
        op.RotaryEmbedding(x4, w(1, 6, 4), w(1, 6, 4, low=0)).at(23),
        op.RotaryEmbedding(x4, w(6, 4), w(6, 4, low=0), ids, interleaved=1).at(23),
    ]


def _windows() -> list[Call]:
    stated = {"kernel_shape": [3, 3], "strides": [1, 1], "pads": [1, 1, 1, 1]}
    pooled = op.MaxPool(x4, kernel_shape=[2, 2], strides=[2, 2]).giving(2)
    twice = [1.0, 1.0, 2.0, 2.0]
    nearest = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return [
        op.Conv(x4, w(5, 4, 3, 3)),
        op.Conv(x4, w(5, 4, 3, 3), kernel_shape=[3, 3]),
        op.Conv(x4, w(5, 4, 3, 3), w(5), **stated, dilations=[1, 1], group=1),
        op.Conv(x4, w(5, 4, 3, 3), w(5), **stated, dilations=[2, 2], group=1, auto_pad="NOTSET"),
        op.Conv(x4, w(4, 1, 3, 3), **stated, dilations=[1, 1], group=4),
        op.Conv(x4, w(6, 2, 3, 3), **stated | {"pads": [0, 0, 1, 1]}, dilations=[1, 1], group=2),
        op.Conv(x4, w(5, 4, 3, 3), kernel_shape=[3, 3], strides=[2, 2], auto_pad="SAME_UPPER"),
        op.Conv(x3, w(5, 6, 3), kernel_shape=[3], strides=[2], pads=[1, 1], dilations=[1], group=1),
        op.Conv(x5, w(5, 4, 2, 2, 2), kernel_shape=[2] * 3, strides=[1] * 3, pads=[0] * 6, dilations=[1] * 3, group=1),
        op.Conv(x4, op.Reshape(y4, [12, 4, 2, 2]), kernel_shape=[2, 2]),
        op.ConvTranspose(x4, w(4, 5, 2, 2), kernel_shape=[2, 2], strides=[2, 2]),
        op.ConvTranspose(x4, w(4, 5, 3, 3), w(5), **stated | {"strides": [2, 2]}, output_padding=[1, 1], group=1),
        op.ConvTranspose(x3, w(6, 5, 4), kernel_shape=[4], strides=[2], pads=[1, 1], dilations=[1], group=1),
        op.DeformConv(x4, w(5, 4, 2, 2), fed("offsets", 1, 8, 5, 7), kernel_shape=[2, 2]).at(19),
        *(pool(x4, kernel_shape=[2, 2]) for pool in (op.MaxPool, op.AveragePool, op.LpPool)),
        *(pool(x4, **stated, ceil_mode=0) for pool in (op.MaxPool, op.AveragePool)),
        *(pool(x4, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1) for pool in (op.MaxPool, op.AveragePool)),
        *(pool(x3, kernel_shape=[2], strides=[2]) for pool in (op.MaxPool, op.AveragePool)),
        op.AveragePool(x4, **stated, count_include_pad=1),
        op.MaxPool(x4, kernel_shape=[2, 2], dilations=[2, 2]),
        as_float(pooled[1]),
        op.MaxUnpool(pooled[0], pooled[1], kernel_shape=[2, 2], strides=[2, 2]),
        *(pool(x4) for pool in (op.GlobalAveragePool, op.GlobalMaxPool, op.GlobalLpPool)),
        op.GlobalAveragePool(x3),
        op.Resize(x4, None, twice),
        op.Resize(x4, None, twice, **nearest),
        op.Resize(x4, None, None, [1, 4, 9, 11], **nearest),
        op.Resize(x3, None, [1.0, 1.0, 2.0], **nearest),
        op.Resize(x4, None, [2.0, 2.0], **nearest, axes=[2, 3]).at(18),
        op.Resize(x4, None, twice, mode="linear"),
        *(
            op.Resize(x4, None, None, [1, 4, 9, 11], mode="linear", coordinate_transformation_mode=mode)
            for mode in ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
        ),
        op.Resize(x4, None, twice, mode="cubic"),
        op.Resize(x4, None, [1.0, 1.0, 0.5, 0.5], mode="linear", antialias=1).at(18),
        op.GridSample(x4, grid),
        op.GridSample(x4, grid, mode="bilinear", padding_mode="zeros", align_corners=0),
        op.GridSample(x4, grid, mode="linear", padding_mode="border", align_corners=1).at(20),
        op.GridSample(x4, grid, mode="nearest", padding_mode="zeros", align_corners=0),
        op.AffineGrid(fed("theta", 1, 2, 3), [1, 4, 6, 8]).at(20),
        op.RoiAlign(x4, [[1.0, 1.0, 5.0, 4.0]], [0], output_height=2, output_width=3, sampling_ratio=2),
        op.MaxRoiPool(x4, [[0.0, 1.0, 1.0, 5.0, 4.0]], pooled_shape=[2, 3]),
        op.DFT(op.Unsqueeze(x2, [2])),
        op.STFT(op.Reshape(x3, [1, 48, 1]), 8, w(16)),
    ]


def _recurrence_and_flow() -> list[Call]:
    def layer(name: str, gates: int, *states: object, ways: int = 1, **attributes: object) -> Call:
        weights = w(ways, 4 * gates, 8), w(ways, 4 * gates, 4), w(ways, 8 * gates)
        result = getattr(op, name)(steps, *weights, *states, hidden_size=4, **attributes)
        if ways == 1:
            return op.Transpose(op.Squeeze(result, [1]), perm=[1, 0, 2])
        return op.Transpose(op.Reshape(op.Transpose(result, perm=[0, 2, 1, 3]), [0, 0, -1]), perm=[1, 0, 2])

    def branch(op_type: str) -> onnx.GraphProto:
        return parse_graph(f"branch () => (float[1,6,8] {op_type}ed) {{ {op_type}ed = {op_type}(x3) }}")

    turn = parse_graph("""turn (int64 i, bool go, float[1,6,8] old) => (bool on, float[1,6,8] new) {
        on = Identity(go) new = Tanh(old) }""")
    step = parse_graph("""step (float[1,8] old, float[1,8] row) => (float[1,8] new) { new = Add(old, row) }""")
    return [
        layer("LSTM", 4),
        layer("LSTM", 4, activations=["Sigmoid", "Tanh", "Tanh"], direction="forward"),
        layer("LSTM", 4, None, w(1, 1, 4), w(1, 1, 4)),
        layer("LSTM", 4, ways=2, direction="bidirectional"),
        layer("LSTM", 4, direction="reverse"),
        layer("GRU", 3),
        layer("GRU", 3, linear_before_reset=1),
        layer("GRU", 3, None, w(1, 1, 4), linear_before_reset=1),
        layer("RNN", 1),
        op.If(op.Greater(op.ReduceMax(x3, keepdims=0), 0.0), then_branch=branch("Tanh"), else_branch=branch("Relu")),
        op.Loop(3, True, x3, body=turn),
        op.Scan(x2, steps, body=step, num_scan_inputs=1),
    ]


def _quantized_and_random() -> list[Call]:
    middle, zero = typed(128, np.uint8), typed(0, np.int8)
    small, image = op.QuantizeLinear(x3, 0.002, middle), op.QuantizeLinear(x4, 0.002, middle)
    # With larger weights, ONNX Runtime's own sums saturate on some processors.
    matrix, kernel = w(8, 5, low=-60, high=60, dtype=np.int8), w(5, 4, 1, 1, low=-60, high=60, dtype=np.int8)
    scaling = 0.01, zero, 0.003, middle
    return [
        op.DequantizeLinear(small, 0.002, middle),
        op.DequantizeLinear(op.QuantizeLinear(x3, 0.002, zero), 0.002, zero),
        op.MatMul(x3, op.DequantizeLinear(matrix, 0.01, zero)),
        op.MatMul(x3, op.DequantizeLinear(matrix, w(5, low=0.01, high=0.02), axis=1)),
        op.MatMul(x3, op.DequantizeLinear(matrix, w(8, low=0.01, high=0.02), typed([0] * 8, np.int8), axis=0)),
        op.MatMul(x3, op.DequantizeLinear(matrix, w(2, 5, low=0.01, high=0.02), axis=0, block_size=4).at(21)),
        op.MatMul(x3, op.Mul(as_float(matrix), w(8, 5))),
        op.DequantizeLinear(op.QLinearMatMul(small, 0.002, middle, matrix, *scaling), 0.003, middle),
        op.DequantizeLinear(op.QLinearConv(image, 0.002, middle, kernel, *scaling), 0.003, middle),
        as_float(op.MatMulInteger(small, matrix, middle)),
        as_float(op.ConvInteger(image, w(5, 4, 1, 1, low=0, high=99, dtype=np.uint8), middle)),
        as_float(op.DynamicQuantizeLinear(x3).giving(3)[0]),
        # No two runtimes draw the same numbers, so these are drawn from a range too narrow to matter.
        op.Add(x3, op.RandomNormalLike(x3, scale=1e-5)),
        op.Add(x3, op.RandomUniformLike(x3, high=1e-5)),
        op.Add(x3, op.RandomNormal(shape=[8], scale=1e-5)),
        op.Add(x3, op.RandomUniform(shape=[8], high=1e-5)),
    ]


def _of_onnx_runtime() -> list[Call]:
    nibbles = w(5, 1, 8, low=0, high=256, dtype=np.uint8)
    return [
        microsoft.Gelu(x3),
        microsoft.FastGelu(x3),
        microsoft.QuickGelu(x3),
        microsoft.BiasGelu(x3, w(8)),
        microsoft.FusedConv(x4, w(5, 4, 3, 3), kernel_shape=[3, 3], activation="Relu"),
        microsoft.FusedMatMul(x4, y4, transB=1, alpha=0.5),
        microsoft.SkipLayerNormalization(x3, y3, w(8), w(8), epsilon=1e-5),
        microsoft.MultiHeadAttention(x3, y3, y3, num_heads=2),
        microsoft.MatMulNBits(op.Reshape(x3, [1, 3, 16]), nibbles, w(5), K=16, N=5, bits=4, block_size=16),
        op.SimplifiedLayerNormalization(x3, w(8), axis=-1, epsilon=1e-5),
    ]


def _patterns() -> list[Call]:
    """Nodes on which a converter's own rewrites have failed."""

    def heads(packed: Call, order: list[int]) -> Call:
        return op.Transpose(op.Reshape(packed, [1, 6, -1, 4]), perm=order)

    def attention(queries: Call, keys: Call, values: Call) -> Call:
        scores = op.Mul(op.MatMul(heads(queries, [0, 2, 1, 3]), heads(keys, [0, 2, 3, 1])), 0.5)
        mixed = op.MatMul(op.Softmax(scores, axis=-1), heads(values, [0, 2, 1, 3]))
        return op.Reshape(op.Transpose(mixed, perm=[0, 2, 1, 3]), [1, 6, 8])

    def turned(call: object) -> Call:
        return op.Transpose(call, perm=[0, 1, 3, 2])

    packed = op.Split(op.MatMul(x3, w(8, 24)), [8, 8, 8], axis=2).giving(3)
    return [
        attention(packed[0], packed[1], packed[2]),
        attention(*(op.Add(op.MatMul(x, w(8, 8)), w(8)) for x in (x3, y3, y3))),
        op.Relu(op.MatMul(turned(y4), turned(op.Softmax(op.MatMul(op.Mul(x4, 0.3), turned(y4)), axis=-1)))),
        op.Mul(x3, op.Mul(0.5, op.Add(op.Erf(op.Div(x3, 2**0.5)), 1.0))),
        op.Mul(op.HardSigmoid(x3, alpha=1 / 6, beta=0.5), y3),
        op.InstanceNormalization(op.Reshape(op.Conv(x3, w(4, 6, 3)), [0, 4, -1]), w(4), w(4), epsilon=1e-5),
        op.Conv(x3, w(4, 3, 3), kernel_shape=[3], group=2),
        op.Slice(op.Reshape(x3, [1, 2, 6, 4]), [0], [6], [2], [2]),
        op.RMSNormalization(fed("tokens", 1, 20, 4, 8), w(8)).at(23),
        op.AveragePool(fed("odd", 1, 4, 5, 7), kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1, count_include_pad=1),
        as_float(op.MatMul(op.Cast(ids, to=INT32), w(6, 5, low=0, high=2, dtype=np.int32))),
    ]


def _opsets() -> list[Call]:
    return [op.Softmax(op.Tanh(op.MatMul(x3, w(8, 5))), axis=2).at(opset) for opset in (7, 9, 11, 12, *range(18, 29))]


FORMS = [
    *_elementwise(),
    *_masks_and_integers(),
    *_layouts(),
    *_indexing(),
    *_reductions(),
    *_products(),
    *_windows(),
    *_recurrence_and_flow(),
    *_quantized_and_random(),
    *_of_onnx_runtime(),
    *_patterns(),
    *_opsets(),
]
