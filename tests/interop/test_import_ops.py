"""Each imported op against TensorFlow, with seeded random attributes, layouts and weights."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow_graphs import compare

raw = tf.raw_ops
CASES = {}
TO_NCHW, TO_NHWC = [0, 3, 1, 2], [0, 2, 3, 1]


def checked(build):
    CASES[build.__name__] = build
    return build


def number_type(c):
    return c.pick(np.float32, np.float64, np.int32, np.int64)


def any_axis(c, rank):
    return c.int(-rank, rank - 1)


def some_axes(c, rank):
    return [axis - rank * c.flag() for axis in c.random.permutation(rank)[: c.int(0, rank)].tolist()]


@checked
def unary(c):
    values = c.values(c.shape(0), c.pick(np.float32, np.float64)) * 3
    x, positive = c.feed(values), c.feed(np.abs(values))
    names = (
        "Abs Neg Sign Floor Ceil Round Rint Square Reciprocal Inv Exp Expm1 Sin Cos Tan Tanh Erf Erfc Sigmoid"
    )
    results = [getattr(raw, name)(x=x) for name in names.split()]
    results += [getattr(raw, name)(x=positive) for name in ["Sqrt", "Rsqrt", "Log", "Log1p"]]
    results += [
        getattr(raw, name)(features=x) for name in ["Relu", "Relu6", "Softplus", "Softsign", "Elu", "Selu"]
    ]
    special = c.feed(np.float32([0, np.nan, np.inf, -np.inf]))
    results += [raw.IsNan(x=special), raw.IsInf(x=special), raw.IsFinite(x=special)]
    return [
        *results,
        raw.LeakyRelu(features=x, alpha=c.pick(0.2, -1, 3)),
        tf.zeros_like(x),
        raw.OnesLike(x=x),
    ]


@checked
def binary(c):
    shape, dtype = c.shape(), number_type(c)
    divisor = c.values([c.pick(1, extent) for extent in shape[c.int(0, len(shape)) :]], dtype)
    x, y = c.input(shape, dtype), c.feed(np.where(divisor == 0, dtype(3), divisor))
    names = "Add AddV2 Sub Mul Div FloorDiv TruncateDiv FloorMod Mod TruncateMod Minimum Maximum"
    names += " SquaredDifference Equal NotEqual Less LessEqual Greater GreaterEqual"
    results = [getattr(raw, name)(x=x, y=y) for name in names.split()]
    if np.dtype(dtype).kind == "f":
        results += [raw.RealDiv(x=x, y=y), raw.DivNoNan(x=x, y=tf.round(y)), raw.Atan2(y=y, x=x), abs(x) ** y]
    low, high = c.given(-1, dtype), c.given(2, dtype)
    return [
        *results,
        raw.AddN(inputs=[x, x, -x]),
        raw.ClipByValue(t=x, clip_value_min=low, clip_value_max=high),
    ]


@checked
def logic(c):
    shape = c.shape()
    p, q, x, y = c.input(shape, bool), c.input(shape[-1:], bool), c.input(shape), c.input(shape)
    condition = c.input(c.pick([], shape[:1], shape), bool)
    return p & q, p | q, ~p, raw.Select(condition=condition, x=x, y=y), tf.where(q, x, 1.0), tf.where(p)


@checked
def cast(c):
    x = c.feed(np.abs(c.values([7]) * 20).astype(c.pick(np.float32, np.float64, np.int32, np.uint8, bool)))
    wide = c.feed(c.values([50]) * np.float32(10) ** c.pick(-7, -4, 0, 5))
    for narrow in (tf.float16, tf.bfloat16):
        c.expect(tf.cast(tf.cast(wide, narrow), tf.float32) - wide)
    types = tf.float32, tf.float64, tf.int8, tf.int16, tf.int32, tf.int64, tf.uint8, tf.uint16, tf.bool
    return [raw.Cast(x=x, DstT=each) for each in types]


@checked
def reductions(c):
    shape = [c.pick(extent, extent, extent, 0) for extent in c.shape(0, 3)]
    x, p = c.input(shape, number_type(c)), c.input(shape, bool)
    options = {"axis": c.given(some_axes(c, len(shape)), c.pick(np.int32, np.int64)), "keep_dims": c.flag()}
    ops = [raw.Sum, raw.Prod, raw.Max, raw.Min] + [raw.Mean] * (x.dtype.is_floating or 0 not in shape)
    return [op(input=x, **options) for op in ops], raw.All(input=p, **options), raw.Any(input=p, **options)


@checked
def along_an_axis(c):
    shape = c.shape()
    x, axis = c.input(shape, number_type(c)), c.given(any_axis(c, len(shape)))
    c.expect(
        [
            op(input=x, dimension=axis, output_type=c.pick(tf.int32, tf.int64))
            for op in (raw.ArgMax, raw.ArgMin)
        ]
    )
    c.expect(raw.Cumsum(x=x, axis=axis, exclusive=c.flag(), reverse=c.flag()))
    c.expect(raw.TopKV2(input=x, k=c.given(c.int(1, shape[-1]))))


@checked
def softmax(c):
    x, logits = c.input(c.shape()), c.input([4, 5])
    c.expect([raw.Softmax(logits=x), raw.LogSoftmax(logits=x)])
    c.expect(raw.SoftmaxCrossEntropyWithLogits(features=logits, labels=tf.nn.softmax(c.input([4, 5]))))
    c.expect(raw.SparseSoftmaxCrossEntropyWithLogits(features=logits, labels=c.given(c.ints(0, 4, 4))))


@checked
def shapes(c):
    shape = c.shape()
    rank = len(shape)
    x = c.input(shape, c.pick(np.float32, np.int32, bool))
    out_type = c.pick(tf.int32, tf.int64)
    ones = [axis - rank * c.flag() for axis, extent in enumerate(shape) if extent == 1 and c.flag()]
    return [
        raw.Shape(input=x, out_type=out_type),
        raw.ShapeN(input=[x, x[0]], out_type=out_type),
        raw.Size(input=x, out_type=out_type),
        raw.Rank(input=x),
        tf.reshape(x, [tf.shape(x)[0], -1]),
        tf.reshape(x[:0], c.given([0, -1])),
        tf.reshape(x, c.given([-1, *shape[:0:-1]])),
        raw.ExpandDims(input=x, axis=c.given(any_axis(c, rank + 1))),
        raw.Squeeze(input=x, axis=ones),
        raw.Transpose(x=x, perm=c.given(c.random.permutation(rank))),
        raw.BroadcastTo(input=x, shape=c.given([2] + [3 if extent == 1 else extent for extent in shape])),
        raw.Tile(input=x, multiples=c.given(c.ints(0, 3, rank))),
        raw.ReverseV2(tensor=x, axis=c.given(some_axes(c, rank))),
    ]


@checked
def sources(c):
    dtype, shape = number_type(c), c.shape(0, 3)
    step = c.pick(1, 3, -2) * (0.3 if np.dtype(dtype).kind == "f" else 1)
    start = c.int(-5, 5)
    hot = {"on_value": c.given(5, dtype), "off_value": c.given(-1, dtype), "axis": c.int(-1, len(shape))}
    return [
        raw.Fill(dims=c.given(shape), value=c.input([], dtype)),
        tf.range(
            c.given(start, dtype), c.given(start + step * c.pick(0, 3.5, 7.5), dtype), c.given(step, dtype)
        ),
        raw.OneHot(indices=c.input(shape, np.int32), depth=c.given(6), **hot),
    ]


@checked
def joining(c):
    shape, dtype = c.shape(), number_type(c)
    axis, sizes = any_axis(c, len(shape)), c.ints(0, 3, 3)
    parts = [c.input([*shape[:axis], size, *shape[axis:][1:]], dtype) for size in sizes]
    whole, x = tf.concat(parts, c.given(axis)), c.input(shape, dtype)
    sizes[c.int(0, 2)] = -1
    return [
        whole,
        raw.Concat(concat_dim=c.given(axis), values=parts),
        raw.Pack(values=[x, -x, x], axis=any_axis(c, len(shape) + 1)),
        raw.Unpack(value=x, num=shape[axis], axis=axis),
        raw.Split(axis=c.given(axis), value=tf.concat([x, -x], axis), num_split=c.pick(1, 2, shape[axis])),
        raw.SplitV(value=whole, size_splits=c.feed(np.int32(sizes)), axis=c.given(axis), num_split=3),
    ]


@checked
def padding(c):
    shape, dtype, mode = c.shape(), number_type(c), c.pick("REFLECT", "SYMMETRIC")
    x, paddings = c.input(shape, dtype), c.given([c.ints(0, 3, 2) for _ in shape])
    mirrored = c.given([c.ints(0, extent - (mode == "REFLECT"), 2) for extent in shape])
    return [
        raw.Pad(input=x, paddings=paddings),
        raw.PadV2(input=x, paddings=paddings, constant_values=c.input([], dtype)),
        raw.MirrorPad(input=x, paddings=mirrored, mode=mode),
    ]


@checked
def slicing(c):
    shape = c.shape()
    x = c.input(shape)
    begin = [c.int(0, extent) for extent in shape]
    size = [c.pick(-1, c.int(0, extent - first)) for extent, first in zip(shape, begin, strict=True)]
    c.expect(raw.Slice(input=x, begin=c.given(begin), size=c.given(size)))

    def entry(extent):
        bounds = [c.pick(None, c.int(-7, 7)) for _ in range(2)]
        return c.pick(c.int(-extent, extent - 1), slice(*bounds, c.pick(1, 2, -1, -3)))

    for _ in range(4):
        first, last = sorted(c.ints(0, len(shape), 2))
        index = [entry(extent) for extent in shape[:first]]
        index += [..., *map(entry, shape[last:])] if c.flag() or not index else []
        for _ in range(c.int(0, 2)):
            index.insert(c.int(0, len(index)), None)
        c.expect(x[tuple(index)])


@checked
def gathering(c):
    shape = c.shape()
    x, axis = c.input(shape, number_type(c)), c.int(0, len(shape) - 1)
    batch, depth, picks = c.int(0, axis), c.int(1, len(shape)), c.shape(0, 2)
    indices = c.given(c.random.integers(shape[axis], size=shape[:batch] + picks), c.pick(np.int32, np.int64))
    return [
        raw.GatherV2(params=x, indices=indices, axis=c.given(axis - len(shape) * c.flag()), batch_dims=batch),
        raw.Gather(params=x, indices=c.given(c.random.integers(shape[0], size=picks))),
        raw.GatherNd(params=x, indices=c.given(c.random.integers(shape[:depth], size=[*picks, depth]))),
    ]


@checked
def products(c):
    (m, k, n), dtype, flip_a, flip_b = c.ints(1, 20, 3), number_type(c), c.flag(), c.flag()
    a, b = [m, k][:: -1 if flip_a else 1], [k, n][:: -1 if flip_b else 1]
    batch = c.shape(0, 2)
    other = [c.pick(1, extent) for extent in batch[c.flag() :]]
    weight = c.given(c.values(b, dtype), dtype)
    product = raw.MatMul(a=c.input(a, dtype), b=weight, transpose_a=flip_a, transpose_b=flip_b)
    x, y = c.values(batch + a, dtype), c.values(other + b, dtype)
    # NumPy is the reference: on some processors TensorFlow 2.19 gets broadcast batches wrong.
    c.expect(
        raw.BatchMatMulV2(x=c.feed(x), y=c.feed(y), adj_x=flip_a, adj_y=flip_b),
        tf.constant((x.swapaxes(-1, -2) if flip_a else x) @ (y.swapaxes(-1, -2) if flip_b else y)),
    )
    c.expect(raw.BatchMatMul(x=c.feed(x), y=c.input(batch + b, dtype), adj_x=flip_a, adj_y=flip_b))
    c.expect(raw.BiasAddV1(value=product, bias=c.input([n], dtype)))
    return (product + c.values([n], dtype)) * c.values([n], dtype) - c.values([1, n], dtype)


@checked
def widening_products(c):
    (m, k, n), batch = c.ints(1, 20, 3), c.shape(0, 2)
    x, y = (
        c.input([*batch, m, k], c.pick(np.int8, np.uint8)),
        c.input([*batch, k, n], c.pick(np.int8, np.uint8)),
    )
    return raw.BatchMatMulV3(x=x, y=y, Tout=tf.int32)


def in_both_layouts(c, op, x, **attributes):
    """TensorFlow's processor kernels mostly refuse NCHW, so its NHWC result is the reference for both."""
    reference = op(x, data_format="NHWC", **attributes)
    for key in attributes.keys() & {"strides", "dilations", "ksize", "explicit_paddings"}:
        attributes[key] = (
            np.reshape(attributes[key], (4, -1))[TO_NCHW].ravel().tolist() if attributes[key] else []
        )
    c.expect(reference)
    c.expect(tf.transpose(op(tf.transpose(x, TO_NCHW), data_format="NCHW", **attributes), TO_NHWC), reference)


def window(c, sizes, explicit=True):
    padding = c.pick("SAME", "VALID", *["EXPLICIT"] * explicit)
    attributes = {"strides": [1, *c.ints(1, 3, 2), 1], "padding": padding}
    if padding == "EXPLICIT":
        attributes["explicit_paddings"] = [
            0,
            0,
            *c.ints(0, sizes[0] - 1, 2),
            *c.ints(0, sizes[1] - 1, 2),
            0,
            0,
        ]
    return attributes


def images(c, channels):
    return c.input([c.int(1, 3), *c.ints(9, 14, 2), channels])


@checked
def convolution(c):
    sizes, groups, channels = c.ints(1, 4, 2), c.pick(1, 1, 2, 3), c.int(1, 9)
    filters = groups * c.int(1, 9)
    weight = c.given(c.values([*sizes, channels, filters]), np.float32)
    scale, shift, mean = (c.values([filters]) for _ in range(3))
    statistics = {"scale": scale, "offset": shift, "mean": mean, "variance": scale**2, "is_training": False}
    normalizes = c.flag()

    def layer(x, data_format, **attributes):
        y = raw.Conv2D(input=x, filter=weight, data_format=data_format, **attributes)
        y = raw.BiasAdd(value=y, bias=shift, data_format=data_format)
        return raw.FusedBatchNormV3(x=y, data_format=data_format, **statistics).y if normalizes else y

    in_both_layouts(
        c, layer, images(c, groups * channels), dilations=[1, *c.ints(1, 2, 2), 1], **window(c, sizes)
    )


@checked
def padded_convolution(c):
    paddings = [c.pick([0, 0], [0, 0], [0, 1]), c.ints(0, 4, 2), c.ints(0, 4, 2), [0, 0]]
    weight = c.values([*c.ints(1, 3, 2), 3, c.int(1, 20)])
    x = tf.pad(images(c, 3), paddings, constant_values=c.pick(0, 0, 1))
    return tf.nn.conv2d(x, weight, 2, c.pick("VALID", "VALID", "SAME")), tf.nn.depthwise_conv2d(
        x, weight[..., :1], [1] * 4, "VALID"
    )


@checked
def depthwise(c):
    sizes, channels = c.ints(1, 4, 2), c.int(1, 20)
    weight = c.given(c.values([*sizes, channels, c.int(1, 3)]), np.float32)
    attributes = window(c, sizes) | {"strides": [1, *[c.int(1, 3)] * 2, 1]}
    in_both_layouts(
        c,
        lambda x, **rest: raw.DepthwiseConv2dNative(input=x, filter=weight, **rest),
        images(c, channels),
        **attributes,
    )


@checked
def transposed_convolution(c):
    sizes, shape = c.ints(1, 4, 2), [2, *c.ints(9, 14, 2), c.int(1, 5)]
    weight = c.input([*sizes, shape[3], c.int(1, 5)])
    attributes = window(c, sizes)
    small = raw.Conv2D(input=c.input(shape), filter=weight, **attributes)

    def layer(x, data_format, **rest):
        sizes = c.pick(shape[1:3], shape if data_format == "NHWC" else [shape[axis] for axis in TO_NCHW])
        return raw.Conv2DBackpropInput(
            input_sizes=sizes, filter=weight, out_backprop=x, data_format=data_format, **rest
        )

    in_both_layouts(c, layer, small, **attributes)
    taps = c.values([2, 3, shape[3], 2])
    spread = np.zeros([3, 7, shape[3], 2], np.float32)
    spread[::2, ::3] = taps
    common = {
        "input_sizes": shape,
        "out_backprop": c.input([*shape[:3], 2]),
        "strides": [1] * 4,
        "padding": "SAME",
    }
    dilated = raw.Conv2DBackpropInput(filter=taps, dilations=[1, 2, 3, 1], **common)
    c.expect(dilated, raw.Conv2DBackpropInput(filter=spread, **common))


@checked
def pooling(c):
    sizes, x = c.ints(1, 5, 2), images(c, 6)
    ksize = [1, *sizes, 1]
    in_both_layouts(c, lambda x, **rest: raw.MaxPool(input=x, **rest), x, ksize=ksize, **window(c, sizes))
    in_both_layouts(
        c, lambda x, **rest: raw.AvgPool(value=x, **rest), x, ksize=ksize, **window(c, sizes, False)
    )
    c.expect(raw.MaxPoolV2(input=x, ksize=c.given(ksize), strides=c.given([1, 2, 1, 1]), padding="SAME"))
    c.expect(
        raw.MaxPool(input=c.input([1, 5, 5, 2], np.int32), ksize=ksize, strides=[1, 2, 2, 1], padding="SAME")
    )
    c.expect(
        raw.MaxPool(input=tf.cast(x, tf.float64), ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="VALID")
    )


@checked
def batch_norm(c):
    vectors = {key: c.input([3]) for key in ("scale", "offset", "mean")} | {"variance": abs(c.input([3]))}
    options = {
        "is_training": c.flag(),
        "epsilon": c.pick(1e-4, 0.1),
        "exponential_avg_factor": c.pick(1.0, 0.25),
    }
    op = c.pick(raw.FusedBatchNorm, raw.FusedBatchNormV2, raw.FusedBatchNormV3)
    x = images(c, 3)
    in_both_layouts(c, lambda x, **rest: op(x=x, **vectors, **options, **rest).y, x)
    return op(x=x, **vectors, **options)[1:3] if options["is_training"] else None


@checked
def blocks(c):
    size = c.int(2, 3)
    x = c.input([2, size * 2, size * 3, size * size * c.int(1, 2)])
    for op in (raw.DepthToSpace, raw.SpaceToDepth):
        in_both_layouts(c, lambda x, op=op, **rest: op(input=x, block_size=size, **rest), x)
    block = c.ints(1, 3, c.int(1, 3))
    paddings = [c.ints(0, 2, 2) for _ in block]
    x = c.input(
        [2, *(each * 5 - sum(pair) for each, pair in zip(block, paddings, strict=True)), *c.shape(0, 1)]
    )
    spread = raw.SpaceToBatchND(input=x, block_shape=block, paddings=c.given(paddings))
    return spread, raw.BatchToSpaceND(
        input=spread, block_shape=block, crops=c.given([c.ints(0, 2, 2) for _ in block])
    )


@checked
def resizing(c):
    options = c.pick({}, {"align_corners": True}, {"half_pixel_centers": True})
    x, size = c.input([2, *c.ints(1, 9, 2), 3], c.pick(np.float32, np.int32)), c.given(c.ints(1, 17, 2))
    return [op(images=x, size=size, **options) for op in (raw.ResizeBilinear, raw.ResizeNearestNeighbor)]


@checked
def quantizing(c):
    axis, signed = c.pick(-1, 0, 1), c.flag()
    low, high = -np.abs(c.values([])) * signed, np.abs(c.values([]))
    return raw.QuantizeAndDequantizeV2(
        input=c.input([4, 4, 9]),
        input_min=c.given(low if axis < 0 else [0] * 4, np.float32),
        input_max=c.given(high if axis < 0 else [0] * 4, np.float32),
        signed_input=signed,
        num_bits=c.pick(2, 4, 8, 30),
        range_given=axis < 0 and c.flag(),
        round_mode=c.pick("HALF_TO_EVEN", "HALF_UP"),
        narrow_range=c.flag(),
        axis=axis,
    )


@checked
def later_quantizing(c):
    axis, signed, bits = c.pick(-1, 0, 1), c.flag(), c.pick(2, 4, 8)
    ranges = [] if axis < 0 else [4]
    common = {
        "input": c.input([4, 4, 9]),
        "input_min": c.given(-np.abs(c.values(ranges)) * signed, np.float32),
        "input_max": c.given(np.abs(c.values(ranges)), np.float32),
        "signed_input": signed,
        "narrow_range": c.flag(),
        "axis": axis,
    }
    return [
        raw.QuantizeAndDequantizeV3(num_bits=c.given(bits), range_given=c.flag(), **common),
        raw.QuantizeAndDequantizeV4(
            num_bits=bits,
            range_given=axis < 0 and c.flag(),
            round_mode=c.pick("HALF_TO_EVEN", "HALF_UP"),
            **common,
        ),
    ]


@checked
def passing_on(c):
    shape = c.shape()
    x = c.input(shape, c.pick(np.float32, np.float64))
    return [
        [op(input=x) for op in (raw.Snapshot, raw.StopGradient, raw.PreventGradient)],
        raw.EnsureShape(input=x, shape=[c.pick(None, extent) for extent in shape]),
        raw.PlaceholderWithDefault(input=x, shape=None),
        raw.CheckNumerics(tensor=x, message="x"),
        raw.IdentityN(input=[x, c.input([2], np.int32)]),
    ]


@checked
def lists(c):
    shape, dtype, count = c.shape(0, 2), number_type(c), c.int(0, 4)
    rows, item = c.input([count, *shape], dtype), c.input(shape, dtype)
    like = {"element_shape": np.int32(shape), "element_dtype": dtype}
    longer = raw.TensorListPushBack(
        input_handle=raw.TensorListFromTensor(tensor=rows, element_shape=np.int32(shape)), tensor=item
    )
    single = raw.TensorListPushBack(
        input_handle=raw.EmptyTensorList(max_num_elements=-1, **like), tensor=item
    )
    blank = raw.TensorListReserve(num_elements=count + 1, **like)
    sparse = raw.TensorListSetItem(input_handle=blank, index=c.given(c.int(0, count)), item=item)
    picks = c.given(c.ints(0, count, c.int(0, 5)))
    return [
        [raw.TensorListGather(input_handle=each, indices=picks, **like) for each in (longer, blank, sparse)],
        [raw.TensorListStack(input_handle=each, **like) for each in (longer, single)],
        raw.TensorListLength(input_handle=longer),
    ]


@checked
def arrays(c):
    shape, dtype, count = c.shape(0, 2), number_type(c), c.int(1, 4)
    handle, flow = raw.TensorArrayV3(size=count + 1, dtype=dtype, element_shape=shape, clear_after_read=False)
    places = c.given(c.random.permutation(count + 1)[:count])
    flow = raw.TensorArrayScatterV3(
        handle=handle, indices=places, value=c.input([count, *shape], dtype), flow_in=flow
    )
    picks = c.given(c.ints(0, count, c.int(0, 5)))
    found = raw.TensorArrayGatherV3(
        handle=handle, indices=picks, flow_in=flow, dtype=dtype, element_shape=shape
    )
    with tf.control_dependencies([found]), tf.control_dependencies([raw.TensorArrayCloseV3(handle=handle)]):
        return tf.identity(found)


@checked
def broadcast_arguments(c):
    shape, dtype = c.shape(0), c.pick(np.int32, np.int64)
    first, second = (
        c.given([c.pick(1, extent, extent) for extent in shape[c.int(0, len(shape)) * c.flag() :]], dtype)
        for _ in range(2)
    )
    return raw.BroadcastArgs(s0=first, s1=second), raw.BroadcastGradientArgs(s0=first, s1=second)


@checked
def einsum(c):
    extents = dict(zip("abcde", c.ints(1, 4, 5), strict=True))
    dtype, batch = number_type(c), c.pick(None, c.shape(0, 2))

    def term(labels):
        place = c.int(0, len(labels))
        return "".join(labels[:place]) + ("" if batch is None else "...") + "".join(labels[place:])

    def operand(labels):
        before, _, after = labels.partition("...")
        unnamed = [c.pick(1, extent) for extent in (batch or [])[c.int(0, 1) :]]
        return c.values([*map(extents.get, before), *unnamed, *map(extents.get, after)], dtype)

    terms = [term(c.random.permutation(list(extents))[: c.int(0, 4)]) for _ in range(c.pick(1, 2, 2, 2))]
    used = sorted(set("".join(terms)) - {"."})
    equation = ",".join(terms) + "->" + term(c.random.permutation(used)[: c.int(0, len(used))])
    operands = [operand(labels) for labels in terms]
    result = raw.Einsum(inputs=[c.feed(each) for each in operands], equation=equation)
    c.expect(result, tf.constant(np.einsum(equation, *operands)))


@pytest.mark.parametrize("name", CASES)
def test_op(name, tmp_path):
    compare(tmp_path, CASES[name], seed=list(name.encode()), repeats=24, tolerance=1e-5)
