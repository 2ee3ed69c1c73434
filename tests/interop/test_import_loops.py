"""TensorFlow's loops become loop nodes where their shapes are steady: a long one needs few nodes."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow_graphs import assert_close, run_in_tensorflow, run_in_weft, v1

STEPS = 3000
FEW_NODES = str(2 * STEPS)  # unrolled, a step takes ten or more
X = np.random.default_rng(0).normal(size=(2, STEPS, 3)).astype(np.float32)


def check(folder, graph_def, feed, fetches, *options):
    results = run_in_weft(folder, graph_def, {feed: X}, fetches, *options)
    for ours, theirs in zip(results, run_in_tensorflow(graph_def, {feed: X}, fetches), strict=True):
        assert_close(ours, theirs)


@pytest.mark.parametrize("as_dataflow", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda: tf.keras.layers.LSTM(4, return_sequences=True),
        lambda: tf.keras.layers.Bidirectional(tf.keras.layers.GRU(4)),
    ],
)
def test_keras_layers(tmp_path, make, as_dataflow):
    tf.keras.utils.set_random_seed(0)
    layer = make()
    layer(X[:, :2])
    function = tf.function(layer).get_concrete_function(tf.TensorSpec([2, None, 3]))
    frozen = convert_variables_to_constants_v2(function, lower_control_flow=as_dataflow)
    fetches = [output.name for output in frozen.outputs]
    check(tmp_path, frozen.graph.as_graph_def(), frozen.inputs[0].name, fetches, "--max-nodes", FEW_NODES)


@pytest.fixture(params=["functions", "dataflow"])
def graph(request):
    if request.param == "dataflow":
        v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            yield graph
    finally:
        v1.enable_control_flow_v2()


def test_scan(tmp_path, graph):
    x = v1.placeholder(tf.float32, X.shape)
    y = tf.scan(lambda state, item: tf.tanh(state / 2 + item), tf.transpose(x, [1, 0, 2]), reverse=True)
    check(tmp_path, graph.as_graph_def(), x.name, [y.name], "--max-nodes", FEW_NODES)


def test_a_loop_that_reads_what_it_wrote(tmp_path, graph):
    x = v1.placeholder(tf.float32, X.shape)
    start = tf.TensorArray(tf.float32, 6, clear_after_read=False, element_shape=[3]).write(0, x[0, 0])
    _, filled = tf.while_loop(
        lambda i, _: i < 6, lambda i, items: (i + 1, items.write(i, items.read(i - 1) * x[1, i])), (1, start)
    )
    y = filled.stack()
    check(tmp_path, graph.as_graph_def(), x.name, [y.name])


def test_a_loop_that_writes_only_some_items(tmp_path, graph):
    x = v1.placeholder(tf.float32, X.shape)
    start = tf.TensorArray(tf.float32, 9, element_shape=[3]).write(0, x[0, 0])
    _, last, filled = tf.while_loop(
        lambda i, state, _: i < 4,
        lambda i, state, items: (i + 1, tf.sin(state), items.write(2 * i + 1, state)),
        (0, x[1, 0], start),
    )
    y = filled.stack()
    check(tmp_path, graph.as_graph_def(), x.name, [last.name, y.name])
