"""Keras's models, frozen or saved, give TensorFlow's results."""

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from keras_applications import SIDES, frozen_application, images
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_graphs import WeftError, assert_close, run_in_tensorflow, run_in_weft, timed_nodes


@pytest.mark.parametrize("name", SIDES)
def test_a_frozen_application_runs_with_its_batch_norms_folded(name, tmp_path):
    graph = frozen_application(name)
    feeds = {"x:0": images(name, 2, seed=2)}
    (expected,) = run_in_tensorflow(graph, feeds, ["Identity:0"])
    assert np.abs(expected[0] - expected[1]).max() > 0.05 * np.abs(expected).max(), (
        "the logits ignore the image"
    )
    (actual,) = run_in_weft(tmp_path, graph, feeds, ["Identity:0"])
    print(f"{name}: error {np.abs(actual - expected).max() / np.abs(expected).max():.1e}")
    assert_close(actual, expected, 1e-3)

    run_in_weft(tmp_path, tmp_path / "graph.pb", feeds, ["Identity:0"], "--profile", tmp_path / "logs")
    ops = {node.name: node.op for node in graph.node}
    assert not {ops[node] for node in timed_nodes(tmp_path / "logs")} & {"Mul", "Sub", "Rsqrt"}


@pytest.fixture(scope="module")
def classifier():
    layers = tf.keras.layers
    tf.keras.utils.set_random_seed(0)
    words = tf.keras.Input([6], dtype="int32")
    x = layers.Conv1D(4, 2, padding="causal", activation="gelu")(layers.Embedding(9, 4)(words))
    x = layers.GRU(4)(layers.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True))
    return tf.keras.Model(words, layers.Dense(4)(layers.Dense(4, "swish")(x)))


@pytest.mark.parametrize("as_text", [False, True])
def test_a_saved_model_finds_its_variables(classifier, as_text, tmp_path):
    classifier.export(tmp_path / "model", verbose=False)
    x = np.random.default_rng(0).integers(9, size=(3, 6), dtype=np.int32)
    saved = SavedModel.FromString((tmp_path / "model/saved_model.pb").read_bytes())
    if as_text:
        (tmp_path / "model/saved_model.pb").unlink()
        (tmp_path / "model/saved_model.pbtxt").write_text(text_format.MessageToString(saved))
    signature = saved.meta_graphs[0].signature_def["serving_default"]
    (feed,), (fetch,) = signature.inputs.values(), signature.outputs.values()
    (actual,) = run_in_weft(tmp_path, tmp_path / "model", {feed.name: x}, [fetch.name])
    assert_close(actual, classifier(x), 1e-5)


@pytest.mark.parametrize(("name", "kind"), [("model.keras", "a zip archive"), ("model.h5", "an HDF5 file")])
def test_keras_s_own_files_are_refused_by_name(classifier, name, kind, tmp_path):
    classifier.save(tmp_path / name)
    with pytest.raises(WeftError, match=f"this is {kind}.*model.export"):
        run_in_weft(tmp_path, tmp_path / name, {}, ["y"])
