"""TensorFlow runs what `export_graph_def` writes."""

import json

import numpy as np
import pytest
import tensorflow as tf
from tensorflow_graphs import assert_close, run_in_tensorflow, run_in_weft, v1


def read_graph(path):
    return v1.GraphDef.FromString(path.read_bytes())


@pytest.fixture(scope="module")
def exported(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    program("tensorflow_probe", "export", folder)
    return folder


@pytest.mark.parametrize("family", ["elementwise", "reductions", "shaping", "layers", "table"])
def test_own_ops_run_in_tensorflow_and_come_back(exported, family, tmp_path):
    names = [f"y{number}:0" for number in range(len(list(exported.glob(f"{family}*.npy"))))]
    assert names
    path, feeds = exported / f"{family}.pb", {"x:0": np.load(exported / "x.npy")}
    for results in (
        run_in_tensorflow(read_graph(path), feeds, names),
        run_in_weft(tmp_path, path, feeds, names),
    ):
        for number, result in enumerate(results):
            assert_close(np.load(exported / f"{family}{number}.npy"), result, 1e-5, names[number])


def test_an_expression(exported):
    (y,) = run_in_tensorflow(read_graph(exported / "expression.pb"), {"x:0": [-1, 3]}, ["y:0"])
    assert y.tolist() == [1, 8]


def test_a_model(exported):
    graph = read_graph(exported / "model.pb")
    (y,) = run_in_tensorflow(graph, {"data:0": np.load(exported / "x.npy")}, [f"{graph.node[-1].name}:0"])
    assert_close(np.load(exported / "model0.npy"), y, 1e-5)


def test_an_op_with_no_counterpart_is_named(program):
    assert "the op RandomUniform of node" in program("tensorflow_probe", "refuse")


@pytest.mark.parametrize("use_resource", [False, True])
def test_variables_are_frozen(use_resource, program, tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        w = v1.get_variable(
            "w", [3, 2], initializer=v1.glorot_normal_initializer(1), use_resource=use_resource
        )
        y = tf.add(tf.gather(w, [2, 0]), w[1:], "y")
        session.run(w.initializer)
        v1.train.Saver().save(session, str(tmp_path / "model"))
        expected = session.run(y)
    program(
        "tensorflow_probe", "freeze", tmp_path / "model.meta", tmp_path / "out.pb", tmp_path / "model", "y"
    )
    assert_close(run_in_tensorflow(read_graph(tmp_path / "out.pb"), {}, ["m/y:0"])[0], expected, 0)


@pytest.mark.parametrize("name", ["kws_gru", "assert_if", "face_mask_ssd", "split_v", "hey_snips"])
def test_imported_graphs_go_back(name, corpus, program, tmp_path):
    folder = corpus / "tensorflow/run" / name
    case = json.loads((folder / "case.json").read_text())
    program("tensorflow_probe", "freeze", folder / "graph.pb", tmp_path / "out.pb", "-", *case["fetches"])
    feeds = {f"m/{name}": np.load(folder / file) for name, file in case["feeds"].items()}
    results = run_in_tensorflow(
        read_graph(tmp_path / "out.pb"), feeds, [f"m/{name}" for name in case["fetches"]]
    )
    for result, file in zip(results, case["fetches"].values(), strict=True):
        assert_close(result, np.load(folder / file))
