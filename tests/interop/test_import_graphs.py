"""Whole graphs through `weft run`: real files, control flow, variables and refusals."""

import json
import re

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import control_flow_v2_toggles
from tensorflow_graphs import (
    WeftError,
    assert_close,
    compare,
    run_in_tensorflow,
    run_in_weft,
    timed_nodes,
    v1,
)

raw = tf.raw_ops


@pytest.fixture(params=["dataflow", "functions"])
def either_control_flow(request):
    if request.param == "dataflow":
        control_flow_v2_toggles.disable_control_flow_v2()
    yield
    control_flow_v2_toggles.enable_control_flow_v2()


def test_corpus(corpus, tmp_path):
    folders = sorted(path.parent for path in corpus.glob("tensorflow/run/*/case.json"))
    assert folders
    for folder in folders:
        case = json.loads((folder / "case.json").read_text())
        feeds = {name: np.load(folder / file) for name, file in case["feeds"].items()}
        if folder.name == "mtcnn":
            with pytest.raises(
                WeftError, match=r"not support: CropAndResize \(node .*NonMaxSuppressionV2 \(node"
            ):
                run_in_weft(tmp_path, folder / "graph.pb", feeds, case["fetches"])
            continue
        for graph in folder.glob("graph.pb*"):
            results = run_in_weft(tmp_path, graph, feeds, case["fetches"])
            for result, file in zip(results, case["fetches"].values(), strict=True):
                assert_close(result, np.load(folder / file), label=folder.name)


def test_corpus_checkpoint(corpus, tmp_path):
    folder = corpus / "tensorflow/parse/meta_regression"
    saved = tf.train.load_checkpoint(str(folder / "model"))
    names = list(saved.get_variable_to_shape_map())
    results = run_in_weft(tmp_path, folder / "model.meta", {}, names, "--params", folder / "model")
    for name, result in zip(names, results, strict=True):
        assert_close(result, saved.get_tensor(name), 0)


def test_branches(either_control_flow, tmp_path):
    def build(c):
        x = c.input([3])

        def inner():
            return tf.cond(tf.reduce_sum(x) > 0, lambda: x * 2, lambda: tf.constant([7.0]))

        c.expect(tf.cond(c.feed(c.flag()), inner, lambda: tf.concat([x, -x], 0)))
        return tf.switch_case(c.given(c.int(-1, 3)), [lambda: x, lambda: -x, lambda: x * x])

    compare(tmp_path, build, repeats=12)


def test_loops(either_control_flow, tmp_path):
    def build(c):
        steps, weight = c.input([c.int(1, 6), 2, 3]), c.values([3, 3])
        start, count = tf.abs(c.input([])) + 0.1, c.given(c.int(0, 4))

        def halve_repeatedly(i, total):
            inner = tf.while_loop(lambda x: x > 0.01, lambda x: [x / 2], [start * tf.cast(i, tf.float32)])
            return i + 1, tf.cond(i % 2 > 0, lambda: total + tf.nest.flatten(inner)[0], lambda: total * 2)

        return [
            tf.scan(lambda state, x: tf.tanh(state @ weight + x), steps, tf.zeros_like(steps[0])),
            tf.map_fn(tf.reduce_sum, steps),
            tf.while_loop(lambda i, _: i < count, halve_repeatedly, [0, start]),
        ]

    compare(tmp_path, build, repeats=6)


def test_a_long_scan(either_control_flow, tmp_path):
    def build(c):
        steps = tf.ensure_shape(c.input([16000, 2]), [None, 2])
        return tf.scan(lambda state, x: tf.tanh(state + x), steps, tf.zeros(2))

    compare(tmp_path, build)


def test_growing_lists(either_control_flow, tmp_path):
    def build(c):
        x, empty = c.input([2]), tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[2])
        squares = tf.while_loop(
            lambda i, _: i < 3, lambda i, items: (i + 1, items.write(2 * i, x * x)), [0, empty]
        )[1]
        return squares.stack(), squares.size(), tf.TensorArray(tf.float32, 0, element_shape=[2]).stack()

    compare(tmp_path, build)


def test_random_numbers(tmp_path):
    with tf.Graph().as_default() as graph:
        names = [
            tf.random.uniform([9999]).name,
            tf.random.uniform([9999]).name,
            tf.random.normal([9999]).name,
        ]
    first, second, normal = run_in_weft(tmp_path, graph.as_graph_def(), {}, names)
    assert 0 <= first.min() <= first.max() < 1
    found = [first.mean(), np.corrcoef(first, second)[0, 1], normal.mean(), normal.std()]
    np.testing.assert_allclose(found, [0.5, 0, 0, 1], atol=0.04)


def test_the_iteration_limit_can_be_raised(either_control_flow, tmp_path):
    with tf.Graph().as_default() as graph:
        limit = v1.placeholder(tf.int32, [], "limit")
        tf.identity(tf.while_loop(lambda i, _: i < limit, lambda i, j: (i + 1, j + i), [0, 0])[1], "total")
    arguments = tmp_path, graph.as_graph_def(), {"limit": np.int32(200)}, ["total"]
    with pytest.raises(WeftError, match=r"(?s)more than 199 iterations .*\(--max-iterations\)"):
        run_in_weft(*arguments, "--max-iterations=199")
    assert run_in_weft(*arguments, "--max-iterations=200") == [19900]


def test_functions(tmp_path):
    @tf.function
    def inner(x):
        values, indices = tf.math.top_k(x, 2)
        return tf.split(values, 2, axis=-1)[1], indices

    @tf.function
    def outer(x):
        return inner(x), inner(-x)[0] + tf.cast(tf.shape(x)[0], tf.float32)

    compare(tmp_path, lambda c: outer(c.input([3, 5])), repeats=3)


def test_a_failed_assertion_gives_its_message(tmp_path):
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [2], "x")
        with tf.control_dependencies([tf.debugging.assert_less(x, 2.0, message="too large")]):
            tf.identity(x, "y")
    with pytest.raises(WeftError, match=r"assertion failed: \[too large.*\[1 3\]"):
        run_in_weft(tmp_path, graph.as_graph_def(), {"x": np.float32([1, 3])}, ["y"])


@pytest.mark.parametrize("summarize", [-1, 0, 2, 3])
def test_a_failed_assertion_shows_its_data_as_tensorflow_does(summarize, tmp_path):
    data = [
        "why",
        "",
        ["a", "bcd", "ef"],
        np.float32([0.1, -2, 1e-9, 4]),
        np.int64([2**60 + 1]),
        np.int8([65]),
    ]
    with tf.Graph().as_default() as graph:
        check = raw.Assert(condition=v1.placeholder(tf.bool, [], "holds"), data=data, summarize=summarize)
        with tf.control_dependencies([check]):
            tf.constant(1, name="y")
    arguments = graph.as_graph_def(), {"holds:0": False}, ["y:0"]
    with pytest.raises(tf.errors.InvalidArgumentError) as theirs:
        run_in_tensorflow(*arguments)
    with pytest.raises(WeftError) as ours:
        run_in_weft(tmp_path, *arguments)
    message = re.compile("assertion failed:.*")
    assert message.findall(str(ours.value))[0] == message.findall(theirs.value.message)[0]


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_check_numerics_refuses_what_is_not_finite(bad, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.debugging.check_numerics(v1.placeholder(tf.float64, name="x"), "the loss", "y")
    assert run_in_weft(tmp_path, graph.as_graph_def(), {"x": 1e300}, ["y"]) == [1e300]
    with pytest.raises(WeftError, match="the loss: the tensor holds an infinity or a NaN"):
        run_in_weft(tmp_path, graph.as_graph_def(), {"x": [1, bad]}, ["y"])


def test_a_resource_variable_changes_in_order(tmp_path):
    def build(c):
        resource, x, y = raw.VarHandleOp(dtype=tf.float32, shape=[2, 3]), c.input([2, 3]), c.input([2, 3])
        with tf.control_dependencies([before := raw.VarIsInitializedOp(resource=resource)]):
            first = raw.AssignVariableOp(resource=resource, value=x)
        with tf.control_dependencies([first]):
            second = raw.AssignSubVariableOp(resource=resource, value=y)
        with tf.control_dependencies([second]):
            after, shape = raw.VarIsInitializedOp(resource=resource), raw.VariableShape(input=resource)
            value = raw.ReadVariableOp(resource=resource, dtype=tf.float32)
            return (
                before,
                after,
                shape,
                tf.switch_case(tf.identity(1), [lambda: value, lambda: assigned(resource)]),
            )

    def assigned(resource):
        with tf.control_dependencies([raw.AssignAddVariableOp(resource=resource, value=tf.ones([2, 3]))]):
            return raw.ReadVariableOp(resource=resource, dtype=tf.float32)

    compare(tmp_path, build)


def test_a_reference_variable_changes_in_order(tmp_path):
    def build(c):
        variable, x = raw.VariableV2(shape=[2, 3], dtype=tf.float32), c.input([2, 3])
        with tf.control_dependencies([before := raw.IsVariableInitialized(ref=variable)]):
            first = raw.Assign(ref=variable, value=x)
        with tf.control_dependencies([first]):
            taken = raw.RefSwitch(data=raw.RefIdentity(input=variable), pred=True)[1]
        return before, tf.identity(raw.AssignSub(ref=taken, value=c.input([2, 3])))

    compare(tmp_path, build)


def test_a_fetched_reference_holds_what_was_assigned_before(tmp_path):
    def build(c):
        variable = raw.VariableV2(shape=[2], dtype=tf.float32)
        with tf.control_dependencies([raw.Assign(ref=variable, value=c.input([2]))]):
            return raw.RefIdentity(input=variable)

    compare(tmp_path, build)


@pytest.mark.parametrize("use_resource", [False, True])
def test_variables_come_from_a_checkpoint(use_resource, tmp_path):
    x_value = np.random.default_rng(0).normal(size=(4, 3)).astype(np.float32)
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 3], "x")
        w = v1.get_variable(
            "layer/w", [3, 2], initializer=v1.glorot_normal_initializer(1), use_resource=use_resource
        )
        with tf.control_dependencies([v1.assign_add(w, tf.ones([3, 2]))]):
            y = tf.add(x @ w.read_value(), tf.gather(w if use_resource else w.read_value(), [2]), "y")
        session.run(w.initializer)
        v1.train.Saver().save(session, str(tmp_path / "model"))
        expected = session.run(y, {x: x_value})
    arguments = tmp_path, tmp_path / "model.meta", {"x": x_value}, ["y"]
    assert_close(run_in_weft(*arguments, "--params", tmp_path / "model.index")[0], expected)
    with pytest.raises(WeftError, match='the variable "layer/w" has no value'):
        run_in_weft(*arguments)


def test_inner_tensors_of_a_folded_batch_norm_can_be_fed_and_fetched(tmp_path):
    random = np.random.default_rng(0)

    def normal(*shape):
        return random.normal(size=shape).astype(np.float32)

    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None, 5, 5, 3], "x")
        convolved = tf.nn.conv2d(x, normal(3, 3, 3, 4), 1, "SAME", name="convolved")
        variance = tf.constant(normal(4) ** 2, name="variance")
        y = tf.nn.batch_normalization(convolved, normal(4), variance, normal(4), normal(4), 1e-3, "norm")
    for feeds, fetches in [
        ({"x:0": normal(2, 5, 5, 3)}, [y.name, "convolved:0", "norm/mul_1:0"]),
        ({"x:0": normal(1, 5, 5, 3), "variance:0": normal(4) ** 2}, [y.name]),
        ({"convolved:0": normal(3, 5, 5, 4)}, [y.name]),
    ]:
        expected = run_in_tensorflow(graph.as_graph_def(), feeds, fetches)
        actual = run_in_weft(tmp_path, graph.as_graph_def(), feeds, fetches)
        for ours, theirs in zip(actual, expected, strict=True):
            assert_close(ours, theirs, 1e-5)


def test_a_profile_names_the_file_s_nodes(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.nn.softmax(
            tf.matmul(v1.placeholder(tf.float32, name="x"), tf.ones([3, 2]), name="product"), name="y"
        )
    run_in_weft(
        tmp_path,
        graph.as_graph_def(),
        {"x": np.ones((1, 3), np.float32)},
        ["y"],
        "--profile",
        tmp_path / "logs",
    )
    assert timed_nodes(tmp_path / "logs") == ["product", "y"]
