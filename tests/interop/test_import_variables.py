"""Variables get the values that TensorFlow's loader gives them, and effects happen in its order."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow_graphs import WeftError, assert_close, compare, run_in_weft, v1

raw = tf.raw_ops
either_variable = pytest.mark.parametrize("use_resource", [False, True])


def variable(name, value, use_resource=True):
    return v1.get_variable(name, initializer=np.float32(value), use_resource=use_resource)


def save_checkpoint(folder, **values):
    names = [name.replace("__", "/") for name in values]
    tensors = [np.float32(value) for value in values.values()]
    raw.SaveV2(
        prefix=str(folder / "ck"), tensor_names=names, shape_and_slices=[""] * len(names), tensors=tensors
    )
    return "--params", folder / "ck"


@either_variable
def test_the_meta_graph_s_saver_decides_among_several(use_resource, tmp_path):
    params = save_checkpoint(tmp_path, w=[1, 2], w__average=[3, 4], other=[5, 6])
    with tf.Graph().as_default() as graph:
        w = variable("w", [0, 0], use_resource)
        tf.identity(w, "y")
        averages, _ = v1.train.Saver({"w/average": w}), v1.train.Saver({"other": w})
        with pytest.raises(WeftError, match="from both 'w/average' and 'other'"):
            run_in_weft(tmp_path, graph.as_graph_def(), {}, ["y"], *params)
        v1.train.Saver()
        averages.export_meta_graph(str(tmp_path / "eval.meta"))
    assert run_in_weft(tmp_path, tmp_path / "eval.meta", {}, ["y"], *params)[0].tolist() == [3, 4]
    assert run_in_weft(tmp_path, graph.as_graph_def(), {}, ["y"], *params)[0].tolist() == [1, 2]


def test_a_saver_may_swap_and_reshape(tmp_path):
    params = save_checkpoint(tmp_path, a=[1, 2], b=[[3], [4]])
    with tf.Graph().as_default() as graph:
        a, b = variable("a", [0, 0], False), variable("b", [0, 0], False)
        tf.concat([a, b], 0, "y")
        v1.train.Saver({"a": b, "b": a}, reshape=True)
    assert run_in_weft(tmp_path, graph.as_graph_def(), {}, ["y"], *params)[0].tolist() == [3, 4, 1, 2]


@either_variable
@pytest.mark.parametrize("axis", [0, 1])
def test_a_partitioned_variable_is_cut_from_the_whole(use_resource, axis, tmp_path):
    with tf.Graph().as_default() as graph, v1.Session() as session:
        parts = v1.fixed_size_partitioner(11, axis)
        y = tf.identity(v1.get_variable("w", [13, 12], partitioner=parts, use_resource=use_resource), "y")
        without_saver = graph.as_graph_def()
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(tmp_path / "model"))
        expected = session.run(y)
    for file in (without_saver, tmp_path / "model.meta"):
        assert_close(
            run_in_weft(tmp_path, file, {}, [y.name], "--params", tmp_path / "model")[0], expected, 0
        )


def test_handles_of_one_name_and_container_are_one_variable(tmp_path):
    def build(c):
        first, second, apart = (
            raw.VarHandleOp(dtype=tf.float32, shape=[2], shared_name="v", container=each) for each in "aab"
        )
        x = c.input([2])
        with tf.control_dependencies([raw.AssignVariableOp(resource=second, value=x)]):
            other = raw.AssignVariableOp(resource=apart, value=-x)
        reference = raw.VariableV2(shape=[2], dtype=tf.float32, name="r")
        alias = raw.VariableV2(shape=[2], dtype=tf.float32, shared_name="r")
        with tf.control_dependencies([other, raw.Assign(ref=alias, value=c.input([2]))]):
            return raw.ReadVariableOp(resource=first, dtype=tf.float32), raw.Neg(x=reference)

    compare(tmp_path, build)


def test_an_assignment_gives_the_variable_itself(tmp_path):
    def build(c):
        reference, x = raw.VariableV2(shape=[2], dtype=tf.float32), c.input([2])
        first = raw.Assign(ref=reference, value=x)
        with tf.control_dependencies(
            [raw.AssignAdd(ref=raw.AssignSub(ref=first, value=c.input([2])), value=x)]
        ):
            return raw.Neg(x=first), raw.Square(x=reference)

    compare(tmp_path, build)


@pytest.mark.parametrize("assign", [raw.Assign, raw.AssignAdd])
def test_an_earlier_read_of_a_reference_shares_its_memory(assign, tmp_path):
    def build(c):
        reference, x, y = raw.VariableV2(shape=[2], dtype=tf.float32), c.input([2]), c.input([2])
        with tf.control_dependencies([raw.Assign(ref=reference, value=x)]):
            read = raw.Identity(input=raw.Identity(input=reference))
        with tf.control_dependencies([before := read * 2]):
            change = assign(ref=reference, value=y)
        with tf.control_dependencies([change]):
            return before, read * 3

    compare(tmp_path, build)


def test_writes_to_a_tensor_array_need_not_share_a_flow(tmp_path):
    def build(c):
        handle, flow = raw.TensorArrayV3(size=0, dtype=tf.float32, dynamic_size=True)
        writes = [
            raw.TensorArrayWriteV3(handle=handle, index=index, value=c.input([2]), flow_in=flow)
            for index in range(3)
        ]
        with tf.control_dependencies(writes):
            size = raw.TensorArraySizeV3(handle=handle, flow_in=flow)
            return raw.TensorArrayGatherV3(
                handle=handle, indices=tf.range(size), flow_in=flow, dtype=tf.float32
            )

    compare(tmp_path, build)


def save_model(folder, initializer, as_text=False, key=None):
    """y is w, which is saved as [1, 2]. `initializer(w)` gives the op to run on loading."""
    with tf.Graph().as_default(), v1.Session() as session:
        w = variable("w", [1, 2])
        tf.identity(w, "y")
        session.run(w.initializer)
        builder, op = v1.saved_model.Builder(str(folder / "model")), initializer(w)
        if key:
            v1.add_to_collection(key, op)
        builder.add_meta_graph_and_variables(session, ["train"])
        builder.add_meta_graph(["serve"], main_op=None if key else op)
        builder.save(as_text)
    return folder / "model"


@pytest.mark.parametrize(("as_text", "key"), [(False, None), (True, None), (False, "legacy_init_op")])
def test_a_saved_model_s_initializer_runs_once_but_for_its_tables(as_text, key, tmp_path):
    def initializer(w):
        table = v1.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), 0)
        with tf.control_dependencies([w.assign_add([10, 10])]):
            return tf.group(table.initializer, w.assign(w * 2), tf.no_op())

    model = save_model(tmp_path, initializer, as_text, key)
    for path in (model, *model.glob("saved_model.*")):
        assert run_in_weft(tmp_path, path, {}, ["y"])[0].tolist() == [22, 24]


def test_an_initializer_may_be_named_by_a_signature(tmp_path):
    path = save_model(tmp_path, lambda w: w.assign([5, 6], name="set", read_value=False), True)
    file = path / "saved_model.pbtxt"
    key = 'key: "__saved_model_init_op"'
    signature = f'signature_def {{ {key} value {{ outputs {{ {key} value {{ name: "set" }} }} }} }}'
    text = file.read_text().replace("saved_model_main_op", "unused")
    file.write_text(text.replace("  saver_def {", signature + " saver_def {"))
    assert run_in_weft(tmp_path, path, {}, ["y"])[0].tolist() == [5, 6]


def test_an_initializer_that_weft_cannot_run_is_an_error(tmp_path):
    model = save_model(tmp_path, lambda w: tf.group(w.scatter_update(tf.IndexedSlices([7.0], [0]))))
    with pytest.raises(WeftError, match=r"initializer .* fails: .*ResourceScatterUpdate"):
        run_in_weft(tmp_path, model, {}, ["y"])
