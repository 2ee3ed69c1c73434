"""Real ONNX models, through `weft run`, against ONNX Runtime."""

import numpy as np
import onnx_models
import onnxruntime
import pytest
from conftest import BUILD

EXPORTS = BUILD / "onnx_models"


@pytest.fixture
def both_results(program, tmp_path):
    """both_results(model) gives weft's and ONNX Runtime's value of each output."""

    def run(model):
        session = onnxruntime.InferenceSession(model.path)
        arguments = []
        for i, (name, feed) in enumerate(model.feeds.items()):
            np.save(tmp_path / f"in{i}.npy", feed)
            arguments += ["--feed", f"{name}={tmp_path}/in{i}.npy"]
        for i, output in enumerate(session.get_outputs()):
            arguments += ["--fetch", f"{output.name}={tmp_path}/out{i}.npy"]
        program("weft", "run", model.path, *arguments)
        pairs = [
            (np.load(tmp_path / f"out{i}.npy"), wanted)
            for i, wanted in enumerate(session.run(None, model.feeds))
        ]
        for got, wanted in pairs:
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        return pairs

    return run


def error(got, wanted):
    return np.abs(got - wanted).max() / np.abs(wanted).max()


@pytest.mark.parametrize("tokens", [4, 128])
def test_minilm(both_results, tokens):
    model = onnx_models.minilm(tokens)
    model.feeds["attention_mask"][0, tokens * 3 // 4 :] = 0
    assert error(*both_results(model)[0]) < 1e-4


@pytest.mark.parametrize("export", [onnx_models.resnet18, onnx_models.vit, onnx_models.distilgpt2])
def test_what_pytorch_exports(both_results, export):
    assert max(error(*pair) for pair in both_results(export(EXPORTS))) < 1e-4


def test_quantized_minilm_is_as_near_to_the_float_model(both_results):
    """A last bit can move a value to the next of 256 levels, so the two runtimes drift apart as from the original."""
    got, wanted = both_results(onnx_models.minilm(32, quantized=True))[0]
    _, original = both_results(onnx_models.minilm(32))[0]
    assert np.linalg.norm(got - wanted) < np.linalg.norm(wanted - original)
    assert np.linalg.norm(got - original) < 1.1 * np.linalg.norm(wanted - original)


def test_piper(both_results):
    assert error(*both_results(onnx_models.piper())[0]) < 1e-3
