"""Imported convolution, pooling, normalisation, resizing and quantization, against TensorFlow."""

import numpy as np
import tensorflow as tf
from import_cases import checked, raw

TO_NCHW, TO_NHWC = [0, 3, 1, 2], [0, 2, 3, 1]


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
def test_convolution(c):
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
def test_padded_convolution(c):
    paddings = [c.pick([0, 0], [0, 0], [0, 1]), c.ints(0, 4, 2), c.ints(0, 4, 2), [0, 0]]
    weight = c.values([*c.ints(1, 3, 2), 3, c.int(1, 20)])
    x = tf.pad(images(c, 3), paddings, constant_values=c.pick(0, 0, 1))
    return tf.nn.conv2d(x, weight, 2, c.pick("VALID", "VALID", "SAME")), tf.nn.depthwise_conv2d(
        x, weight[..., :1], [1] * 4, "VALID"
    )


@checked
def test_depthwise(c):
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
def test_transposed_convolution(c):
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
def test_pooling(c):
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
def test_batch_norm(c):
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
def test_blocks(c):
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
def test_resizing(c):
    options = c.pick({}, {"align_corners": True}, {"half_pixel_centers": True})
    x, size = c.input([2, *c.ints(1, 9, 2), 3], c.pick(np.float32, np.int32)), c.given(c.ints(1, 17, 2))
    return [op(images=x, size=size, **options) for op in (raw.ResizeBilinear, raw.ResizeNearestNeighbor)]


@checked
def test_quantizing(c):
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
def test_later_quantizing(c):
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
