"""Real ONNX models, through `weft run`, against ONNX Runtime."""

import numpy as np
import onnx_models
import onnxruntime
import pytest
import scipy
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
    model = export(EXPORTS)
    pairs = both_results(model)
    assert max(error(*pair) for pair in pairs) < 1e-4
    # Ill-scaled random weights would give results that ignore the input, and prove nothing.
    first = next(iter(model.feeds))
    model.feeds[first] = model.feeds[first] + 1
    assert error(both_results(model)[0][0], pairs[0][1]) > 1e-2


def test_quantized_minilm_is_as_near_to_the_float_model(both_results):
    """A last bit can move a value to the next of 256 levels, so the two runtimes may drift apart."""
    got, wanted = both_results(onnx_models.minilm(32, quantized=True))[0]
    _, original = both_results(onnx_models.minilm(32))[0]
    assert np.linalg.norm(got - wanted) < np.linalg.norm(wanted - original)
    assert np.linalg.norm(got - original) < 1.1 * np.linalg.norm(wanted - original)


def test_piper(both_results):
    assert error(*both_results(onnx_models.piper())[0]) < 1e-3


def test_the_voice_detector_streams_without_allocating(program, corpus, tmp_path):
    voice = onnx_models.piper()
    speech = onnxruntime.InferenceSession(voice.path).run(None, voice.feeds)[0].ravel()
    speech = scipy.signal.resample_poly(speech / np.abs(speech).max(), 320, 441)
    samples = (np.concatenate([np.zeros(16000), speech, np.zeros(16000)]) * 20000).astype(np.int16)
    scipy.io.wavfile.write(tmp_path / "sound.wav", 16000, np.stack([samples, samples], 1))

    model = corpus / "onnx/silero_vad/model.onnx"
    session = onnxruntime.InferenceSession(model)
    padded = np.pad(samples / np.float32(32768), (64, -len(samples) % 512))
    state, is_speech, lines = np.zeros((2, 1, 128), np.float32), False, []
    for block in range(len(padded) // 512):
        feeds = {"input": padded[None, 512 * block :][:, :576], "state": state, "sr": np.array(16000)}
        probability, state = session.run(None, feeds)
        if (probability.item() >= (0.35 if is_speech else 0.5)) != is_speech:
            is_speech = not is_speech
            lines.append(f"{'speech' if is_speech else 'silence'} from {32 * block} ms")
    assert len(lines) >= 2
    printed = program("examples/voice_activity", model, tmp_path / "sound.wav")
    assert printed.splitlines() == [*lines, f"{block + 1} blocks, 0 allocations"]
