"""Imported ops that make, rearrange, pick and keep elements, against TensorFlow."""

import numpy as np
import tensorflow as tf
from import_cases import any_axis, checked, number_type, raw, some_axes


@checked
def test_shapes(c):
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
def test_sources(c):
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
def test_joining(c):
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
def test_padding(c):
    shape, dtype, mode = c.shape(), number_type(c), c.pick("REFLECT", "SYMMETRIC")
    x, paddings = c.input(shape, dtype), c.given([c.ints(0, 3, 2) for _ in shape])
    mirrored = c.given([c.ints(0, extent - (mode == "REFLECT"), 2) for extent in shape])
    return [
        raw.Pad(input=x, paddings=paddings),
        raw.PadV2(input=x, paddings=paddings, constant_values=c.input([], dtype)),
        raw.MirrorPad(input=x, paddings=mirrored, mode=mode),
    ]


@checked
def test_slicing(c):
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
def test_gathering(c):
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
def test_scattering_and_searching(c):
    shape, dtype = c.shape(2, 4), number_type(c)
    x, depth, offset = c.input(shape, dtype), c.int(1, len(shape)), c.int(1 - shape[-2], shape[-1] - 1)
    indices = c.given(c.random.integers(shape[:depth], size=[5, depth]))
    updates = c.input([5, *shape[depth:]], dtype)
    diagonal = {"k": offset, "padding_value": c.given(c.int(0, 2), dtype)}
    rising = c.given(np.sort(c.random.integers(-3, 3, [2, 6])), dtype)
    return [
        raw.TensorScatterUpdate(tensor=x, indices=indices, updates=updates),
        raw.TensorScatterAdd(tensor=x, indices=indices, updates=updates),
        raw.Roll(
            input=x, shift=c.given(c.ints(-7, 7, 2)), axis=c.given([any_axis(c, len(shape)) for _ in "ab"])
        ),
        raw.Cumprod(x=x, axis=c.given(any_axis(c, len(shape))), exclusive=c.flag(), reverse=c.flag()),
        raw.MatrixDiagPartV3(input=x, **diagonal),
        raw.MatrixDiagV3(diagonal=x, num_rows=-1, num_cols=-1, **diagonal),
        raw.LowerBound(sorted_inputs=rising, values=c.input([2, 4], dtype)),
        raw.UpperBound(sorted_inputs=rising, values=rising, out_type=tf.int64),
    ]


@checked
def test_passing_on(c):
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
def test_lists(c):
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
def test_arrays(c):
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
def test_broadcast_arguments(c):
    shape, dtype = c.shape(0), c.pick(np.int32, np.int64)
    first, second = (
        c.given([c.pick(1, extent, extent) for extent in shape[c.int(0, len(shape)) * c.flag() :]], dtype)
        for _ in range(2)
    )
    return raw.BroadcastArgs(s0=first, s1=second), raw.BroadcastGradientArgs(s0=first, s1=second)
