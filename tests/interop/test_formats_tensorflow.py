"""TensorFlow, TensorBoard's loader and NumPy read what weft writes, and the other way round."""

import collections
import json
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorflow.python.framework import ops

tf1 = tf.compat.v1


def assert_converts_unchanged(program, source, graph, folder):
    program("weft", "convert", source, folder / "out.pb")
    assert tf1.GraphDef.FromString((folder / "out.pb").read_bytes()) == graph
    program("weft", "convert", source, folder / "out.pbtxt")
    ours = text_format.Parse((folder / "out.pbtxt").read_text(), tf1.GraphDef())
    assert ours == text_format.Parse(text_format.MessageToString(graph), tf1.GraphDef())  # drops a NaN's sign


@pytest.fixture(scope="module")
def modern_graph():
    """Functions, control flow, resources, full types, debug information and constants of many types."""
    weight = tf.Variable([1.0, 2.0])

    @tf.function
    def model(x):
        constants = [
            tf.constant([1, 0], dtype) for dtype in ("half", "bfloat16", "uint64", "int8", "complex128")
        ]
        constants += [tf.constant([b"\xff\0", b"\"'"]), tf.constant(True), tf.constant(1j), tf.constant(-0.0)]
        for value in tf.data.Dataset.range(3):
            x = tf.cond(value > 1, lambda x=x: x * weight, lambda x=x: x - 7.038531e-26)
        return x, constants

    graph = model.get_concrete_function(tf.TensorSpec([2])).graph.as_graph_def(add_shapes=True)
    graph.debug_info.frames_by_id[2**63].line = 0
    graph.debug_info.traces_by_id[1].frame_id.extend([2**63, 4])
    graph.node[0].experimental_debug_info.original_node_names.append("x")
    return graph


@pytest.mark.parametrize("encode", [lambda graph: graph.SerializeToString(), text_format.MessageToBytes])
def test_a_modern_graph_converts_unchanged(program, modern_graph, tmp_path, encode):
    (tmp_path / "in.pb").write_bytes(encode(modern_graph))
    assert_converts_unchanged(program, tmp_path / "in.pb", modern_graph, tmp_path)


def test_corpus_graphs_convert_unchanged(program, corpus, tmp_path):
    binary = sorted(corpus.glob("tensorflow/*/*/graph.pb"))
    text = sorted(corpus.glob("tensorflow/*/*/graph.pbtxt"))
    assert binary and text
    for source in binary:
        assert_converts_unchanged(program, source, tf1.GraphDef.FromString(source.read_bytes()), tmp_path)
    for source in text:
        assert_converts_unchanged(
            program, source, text_format.Parse(source.read_text(), tf1.GraphDef()), tmp_path
        )


def test_corpus_meta_graphs_convert_unchanged(program, corpus, tmp_path):
    sources = sorted(corpus.glob("tensorflow/parse/*/model.meta"))
    assert sources
    for source in sources:
        original = tf1.MetaGraphDef.FromString(source.read_bytes())
        program("formats_probe", "copy-meta", source, tmp_path / "out.pbtxt")
        assert text_format.Parse((tmp_path / "out.pbtxt").read_text(), tf1.MetaGraphDef()) == original
        for given in source, tmp_path / "out.pbtxt":
            program("formats_probe", "copy-meta", given, tmp_path / "out.meta")
            assert tf1.MetaGraphDef.FromString((tmp_path / "out.meta").read_bytes()) == original


def test_a_saved_model_is_read(program, tmp_path):
    model = tf.Module()
    model.call = tf.function(tf.math.erf, input_signature=[tf.TensorSpec([2])])
    tf.saved_model.save(model, tmp_path)
    assert "Erf" in program("weft", "ops", tmp_path).split()


@pytest.fixture(scope="module")
def network():
    def weights(*shape):
        return tf.constant(np.ones(shape, np.float32))

    with tf.Graph().as_default() as graph:
        x = tf.pad(tf1.placeholder(tf.float32, [2, 15, 16, 3], name="x"), [[0, 0], [1, 2], [0, 0], [0, 0]])
        x = tf.nn.relu6(tf.nn.bias_add(tf.nn.conv2d(x, weights(3, 2, 3, 4), 2, "SAME"), weights(4)))
        x = tf.nn.depthwise_conv2d(x, weights(2, 2, 4, 2), [1, 1, 1, 1], "VALID")
        x = tf.concat([tf.nn.max_pool2d(x, 3, 2, "VALID"), tf.nn.avg_pool2d(x, 3, 2, "VALID")], -1)
        x = tf.reduce_mean(tf.transpose(x * tf.math.rsqrt(weights(16)), [0, 3, 1, 2]), [2], keepdims=True)
        x = tf.matmul(tf.reshape(tf.squeeze(x, [2]), [2, -1]), weights(10, 48), transpose_b=True)
        tf.reduce_sum(tf.expand_dims(tf.nn.softmax(x + x), 0), 1)
    return graph


def test_shapes_and_flops_are_tensorflows(program, network, tmp_path):
    (tmp_path / "bare.pb").write_bytes(network.as_graph_def().SerializeToString())
    program("weft", "convert", tmp_path / "bare.pb", tmp_path / "shaped.pb", "--shape", "x=2,15,16,3")
    shaped = tf1.GraphDef.FromString((tmp_path / "shaped.pb").read_bytes())
    assert list(shaped.node) == list(network.as_graph_def(add_shapes=True).node)
    theirs = {node.name: ops.get_stats_for_node_def(network, node, "flops").value for node in shaped.node}
    ours = dict(
        line.split() for line in program("formats_probe", "flops", tmp_path / "shaped.pb").splitlines()
    )
    assert ours == {name: str(flops) for name, flops in theirs.items() if flops is not None}

    expected = collections.Counter()
    for name, flops in ours.items():
        expected[network.get_operation_by_name(name).type] += int(flops)
    # Where weft's rules differ: a root is one flop, a sum counts its first term too, and Relu6 counts.
    expected["Rsqrt"] //= 2
    expected["Sum"] += network.get_tensor_by_name("Sum:0").shape.num_elements()
    expected["Relu6"] = network.get_tensor_by_name("Relu6:0").shape.num_elements()
    info = json.loads(program("weft", "info", tmp_path / "bare.pb", "--json"))
    assert {op: tally["flops"] for op, tally in info["ops"].items() if tally["flops"]} == expected
    assert (info["flops"], info["flops_uncounted_nodes"]) == (sum(expected.values()), 0)


def test_the_registration_header_compiles(program, network, tmp_path):
    (tmp_path / "graph.pb").write_bytes(network.as_graph_def().SerializeToString())
    source = program("weft", "ops", tmp_path / "graph.pb", "--header")
    source += """
        static_assert(SHOULD_REGISTER_OP("Conv2D") && SHOULD_REGISTER_OP("_Send"));
        static_assert(!SHOULD_REGISTER_OP("Conv"));
        static_assert(SHOULD_REGISTER_OP_KERNEL("Conv2D Op") && !SHOULD_REGISTER_OP_KERNEL("SinOp"));
        static_assert(!SHOULD_REGISTER_OP_GRADIENT);
    """
    command = ["c++", "-std=c++20", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-xc++", "-"]
    assert subprocess.run(command, input=source, text=True, check=False).returncode == 0


def test_tensorboard_loads_our_summaries(program, tmp_path):
    program("formats_probe", "log", tmp_path)
    log = EventAccumulator(str(tmp_path)).Reload()
    assert [(event.step, event.value) for event in log.Scalars("train/loss")] == [(0, 1), (1, 0.5), (2, 0.25)]
    histogram = log.Histograms("weights")[0].histogram_value
    counts, edges = np.histogram(np.arange(-100, 900), 64)
    assert (histogram.min, histogram.max, histogram.num, histogram.sum) == (-100, 899, 1000, 399500)
    assert histogram.bucket == list(counts)
    np.testing.assert_allclose(histogram.bucket_limit, edges[1:])
    assert tf.make_ndarray(log.Tensors("note")[0].tensor_proto).item().decode() == "**bold** café"
    assert log.RunMetadata("step 1").step_stats.dev_stats[0].node_stats[1].all_end_rel_micros == 40


def test_we_read_tensorflows_scalars(program, tmp_path):
    writer = tf.summary.create_file_writer(str(tmp_path))
    with writer.as_default():
        tf.summary.scalar("loss", 0.5, step=3)
        tf.summary.histogram("weights", [1.0, 2.0], step=3)
    writer.close()
    assert program("formats_probe", "scalars", tmp_path) == "loss 3 0.5\n"


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", ">i2", "u2", "i4", ">u4", "i8", "u8", ">f2", "f4", ">f8"])
@pytest.mark.parametrize(("order", "version"), [("C", (1, 0)), ("F", (2, 0)), ("C", (3, 0))])
def test_npy_files_agree_with_numpy(program, tmp_path, dtype, order, version):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    with (tmp_path / "in.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version)
    program("formats_probe", "copy-npy", tmp_path / "in.npy", tmp_path / "out.npy")
    expected = array.astype(array.dtype.newbyteorder("="))
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected, strict=True)
