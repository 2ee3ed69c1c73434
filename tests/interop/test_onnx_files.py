"""The command reads, counts, draws, copies and translates files that the onnx package makes and checks."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from tensorflow_graphs import assert_close, run_in_tensorflow, v1

RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.normal(size=(2, 3, 8, 8)).astype(np.float32)


def network():
    """A convolution, a reshape to a computed shape, and a product. Its batch is open."""
    weights = {"filters": RANDOM.normal(size=(16, 3, 3, 3)), "matrix": RANDOM.normal(size=(256, 5)) / 16}
    nodes = [
        helper.make_node("Conv", ["x", "filters"], ["conv"], "/features/Conv", pads=[1] * 4, strides=[2, 2]),
        helper.make_node("Relu", ["conv"], ["active"], "/features/Relu", doc_string="kept"),
        helper.make_node("Shape", ["active"], ["batch"], end=1),
        helper.make_node("Constant", [], ["rest"], value_ints=[-1]),
        helper.make_node("Concat", ["batch", "rest"], ["shape"], axis=0),
        helper.make_node("Reshape", ["active", "shape"], ["flat"]),
        helper.make_node("MatMul", ["flat", "matrix"], ["logits"]),
        helper.make_node("Constant", [], ["twice"], value_ints=[2, 1, 1]),
        helper.make_node("Expand", ["logits", "twice"], ["copies"]),
        helper.make_node("Softmax", ["copies"], ["y"]),
    ]
    graph = helper.make_graph(
        nodes,
        "network",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 3, 8, 8])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [2, "batch", 5])],
        [numpy_helper.from_array(value.astype(np.float32), name) for name, value in weights.items()],
    )
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8, doc_string="too"
    )


def run(path):
    onnx.checker.check_model(path, full_check=True)
    return onnxruntime.InferenceSession(path).run(["y"], {"x": IMAGES})[0]


@pytest.fixture
def path(tmp_path):
    """With external data."""
    onnx.save(network(), tmp_path / "net.onnx", save_as_external_data=True, location="net.weights")
    return tmp_path / "net.onnx"


@pytest.mark.parametrize("options", [[], ["--external-data"]])
def test_a_copy_is_the_same_model(program, path, tmp_path_factory, options):
    copy = tmp_path_factory.mktemp("copy") / "copy.onnx"
    program("weft", "convert", path, copy, *options)
    assert copy.with_suffix(".onnx.data").exists() == bool(options)
    models = [onnx.load(each) for each in (path, copy)]
    for model in models:
        for weight in model.graph.initializer:
            weight.ClearField("data_location")
    assert models[0] == models[1]
    np.testing.assert_array_equal(run(copy), run(path))


def test_a_model_without_its_data_is_counted_and_drawn(program, path):
    path.with_suffix(".weights").unlink()
    info = json.loads(program("weft", "info", "--json", path))
    assert info["inputs"][0]["extent_names"] == ["batch", "", "", ""]
    assert (info["opset"], info["parameters"], info["flops_uncounted_nodes"] > 0) == (
        17,
        16 * 27 + 256 * 5,
        True,
    )
    info = json.loads(program("weft", "info", "--json", path, "--shape", "x=2,3,8,8"))
    assert info["outputs"][0]["shape"] == [2, 2, 5]
    assert info["ops"]["Conv"]["flops"] == 2 * (2 * 16 * 4 * 4) * 27
    assert info["ops"]["MatMul"]["flops"] == 2 * 2 * 256 * 5
    assert program("weft", "ops", path).split() == sorted({node.op_type for node in network().graph.node})
    program("weft", "convert", path, path.with_suffix(".html"), "--shape", "x=2,3,8,8")
    assert "net.weights" in path.with_suffix(".html").read_text()  # which is why it has no passes
    program("weft", "convert", path, path.with_suffix(".pb"), "--shape", "x=2,3,8,8")
    nodes = {node.name: node for node in v1.GraphDef.FromString(path.with_suffix(".pb").read_bytes()).node}
    assert list(nodes["features/Conv"].input) == ["x", "filters"]
    assert [dim.size for dim in nodes["Reshape"].attr["_output_shapes"].list.shape[0].dim] == [2, 256]


def test_through_tensorflow_and_back(program, path):
    frozen, back = path.with_suffix(".pb"), path.with_name("back.onnx")
    program("weft", "convert", path, frozen, "--translate", "--shape", "x=2,3,8,8")
    (y,) = run_in_tensorflow(v1.GraphDef.FromString(frozen.read_bytes()), {"x:0": IMAGES}, ["y:0"])
    assert_close(y, run(path), 1e-5)
    program("weft", "convert", frozen, back, "--translate")
    assert_close(run(back), run(path), 1e-5)


def test_through_mxnet_and_back(program, path):
    symbol, back = path.with_name("net-symbol.json"), path.with_name("back.onnx")
    shape = ["--translate", "--shape", "x=2,3,8,8"]
    program("weft", "convert", path, symbol, *shape)
    program("weft", "convert", symbol, back, *shape, "--params", path.with_suffix(".params"))
    assert_close(run(back), run(path), 1e-5)
