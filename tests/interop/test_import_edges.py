"""Imported TensorFlow ops at the ends of their ranges, and with their less usual attributes."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from tensorflow_graphs import Case, WeftError, compare, run_in_tensorflow, run_in_weft, v1

raw = tf.raw_ops


def compare_each_element(folder, build, tolerance=0):
    case = Case(0)
    with tf.Graph().as_default() as graph:
        fetches = [result.name for result in build(case)]
    arguments = graph.as_graph_def(), case.feeds, fetches
    for ours, theirs in zip(run_in_weft(folder, *arguments), run_in_tensorflow(*arguments), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_remainders_are_exact(dtype, tmp_path):
    sizes = [0, 0.1, 0.3, 1, 3, 2 * np.pi, 1e-20, 1e10, 1e30, np.inf, np.nan]
    values = np.array(sizes + [-size for size in sizes], dtype)

    def build(c):
        x, y = c.feed(values[:, None]), c.feed(values)
        return [op(x=x, y=y) for op in (raw.Mod, raw.TruncateMod, raw.FloorMod)]

    compare_each_element(tmp_path, build)


def test_erfc_keeps_its_tail(tmp_path):
    compare_each_element(tmp_path, lambda c: [raw.Erfc(x=c.feed(np.float32([-3, 0, 4, 6, 9])))], 1e-5)


def test_a_range_does_not_drift(tmp_path):
    bounds = [(1e7, 1e7 + 10, 0.5), (0.3, 1e3, 0.1), (5.0, -5.0, -0.7)]
    compare_each_element(tmp_path, lambda c: [tf.range(*each) for each in bounds])


def test_a_resize_to_the_same_size_keeps_an_infinity(tmp_path):
    image = np.float32([np.inf, 1, 2, 3]).reshape(1, 2, 2, 1)
    compare_each_element(tmp_path, lambda c: [raw.ResizeBilinear(images=c.feed(image), size=[2, 2])])


def test_equality_of_shapes_that_do_not_broadcast(tmp_path):
    def build(c):
        pairs = [([2], [3]), ([2, 1], [3]), ([], [2]), ([4, 2], [3, 2])]
        return [
            op(x=c.input(a), y=c.input(b), incompatible_shape_error=False)
            for op in (raw.Equal, raw.NotEqual)
            for a, b in pairs
        ]

    compare(tmp_path, build, repeats=4)


def test_cross_entropy_broadcasts_both_ways(tmp_path):
    pairs = [([3, 1], [3, 4]), ([1, 4], [3, 4]), ([3, 4], [3, 1]), ([3, 4], [1, 4])]
    op = raw.SoftmaxCrossEntropyWithLogits
    compare(tmp_path, lambda c: [op(features=c.input(a), labels=c.input(b)) for a, b in pairs])


def test_unwritten_items_have_the_shape_that_their_list_was_given(tmp_path):
    def build(c):
        floats = {"element_dtype": tf.float32}
        items = raw.TensorListReserve(element_shape=[2, -1], num_elements=3, **floats)
        known = raw.TensorListReserve(element_shape=[2], num_elements=3, **floats)
        handle, flow = raw.TensorArrayV3(size=2, dtype=tf.float32, element_shape=[3])
        return [
            raw.TensorListStack(input_handle=items, element_shape=[-1, 4], num_elements=3, **floats),
            raw.TensorListGetItem(input_handle=known, index=c.given(1), element_shape=-1, **floats),
            raw.TensorArrayReadV3(handle=handle, index=1, flow_in=flow, dtype=tf.float32),
        ]

    compare(tmp_path, build)


def test_bands_and_ignored_indices(tmp_path):
    def build(c):
        x = c.input(c.ints(2, 5, c.int(2, 4)), c.pick(np.float32, np.int32, bool))
        c.expect(
            raw.MatrixBandPart(input=x, num_lower=c.given(c.int(-1, 2)), num_upper=c.given(c.int(-1, 2)))
        )
        indices = c.feed(np.int32([[0, 1], [3, 0], [1, -1], [2, 3], [0, 4]]))
        return raw.GatherNd(params=c.input([3, 4, 2]), indices=indices, bad_indices_policy="IGNORE")

    compare(tmp_path, build, repeats=8)


@pytest.mark.parametrize("mode", ["MIN_COMBINED", "MIN_FIRST", "SCALED"])
def test_dequantize(mode, tmp_path):
    def build(c):
        types = tf.quint8, tf.qint8, tf.quint16, tf.qint16, tf.qint32
        axes = [-1] if mode == "MIN_FIRST" else [-1, 0, 1]
        for dtype, narrow, axis in itertools.product(types, [False, True], axes):
            stored = np.dtype(dtype.name[1:])
            values = c.random.integers(np.iinfo(stored).min, np.iinfo(stored).max, (3, 4), stored, True)
            shape = values.shape[axis] if axis >= 0 else ()
            low, high = (c.given(c.random.uniform(*each, shape), np.float32) for each in [(-5, 0.5), (1, 4)])
            x = tf.constant(values.view(dtype.as_numpy_dtype), dtype)
            options = {"mode": mode, "narrow_range": narrow, "axis": axis}
            c.expect(raw.Dequantize(input=x, min_range=low, max_range=high, **options))
        if mode == "MIN_COMBINED":
            narrow = raw.Dequantize(input=x, min_range=-1, max_range=2, dtype=tf.bfloat16)
            c.expect(tf.cast(narrow, tf.float32))

    compare(tmp_path, build, tolerance=1e-6)


def test_a_function_that_takes_a_gradient(tmp_path):
    @tf.function(input_signature=[tf.TensorSpec([None, None, 3]), tf.TensorSpec([None]), tf.TensorSpec(None)])
    def slopes(x, bias, scale):
        with tf.GradientTape() as tape:
            tape.watch([x, bias, scale])
            y = tf.transpose(tf.nn.bias_add(x * scale, bias), [1, 2, 0])
            terms = [
                f(y) for f in (tf.nn.relu, tf.nn.relu6, tf.nn.leaky_relu, tf.nn.elu, tf.tanh, tf.sigmoid)
            ]
            terms += [f(y * y + 1) for f in (tf.sqrt, tf.math.rsqrt, tf.math.reciprocal)]
            loss = tf.reduce_mean(tf.reduce_sum(tf.add_n(terms), 1) ** 2)
        return tape.gradient(loss, [x, bias, scale])

    compare(tmp_path, lambda c: slopes(c.input([2, 4, 3]), c.input([3]), c.input([4, 1])), tolerance=1e-5)


@pytest.mark.parametrize(
    ("key", "why"),
    [("axis", "weft does not support the attribute 'axis'"), ("alpha", "alpha must be a float")],
)
def test_an_attribute_that_would_be_ignored_is_an_error(key, why, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.nn.leaky_relu(v1.placeholder(tf.float32, name="x"), name="y")
    graph_def = graph.as_graph_def()
    graph_def.node[-1].attr["_note"].i = 1
    assert run_in_weft(tmp_path, graph_def, {"x": np.float32(2)}, ["y"]) == [2]
    graph_def.node[-1].attr[key].i = 1
    with pytest.raises(WeftError, match=why):
        run_in_weft(tmp_path, graph_def, {"x": np.float32(2)}, ["y"])


def test_integers_that_pooling_would_round_are_refused(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.nn.max_pool2d(v1.placeholder(tf.int64, name="x"), 1, 1, "VALID", name="y")
    assert run_in_weft(tmp_path, graph.as_graph_def(), {"x": np.full([1] * 4, 2**52 + 1)}, ["y"]) == [
        2**52 + 1
    ]
    with pytest.raises(WeftError, match="more than 53 bits"):
        run_in_weft(tmp_path, graph.as_graph_def(), {"x": np.full([1] * 4, 2**53 + 1)}, ["y"])
