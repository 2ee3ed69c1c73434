"""One real TensorBoard serves each kind of summary, and the values match PyTorch's or NumPy's."""

import json
import time
from urllib.error import HTTPError
from urllib.parse import parse_qsl, urlencode
from urllib.request import urlopen

import numpy as np
import pytest
import tensorflow as tf
from torch.utils.tensorboard import summary as torch_summary

RANDOM = np.random.default_rng(0)
INPUTS = {
    "hw": RANDOM.uniform(-0.2, 1.2, (5, 7)),
    "chw": RANDOM.random((3, 5, 7), np.float32),
    "hwc": RANDOM.integers(256, size=(5, 7, 4), dtype=np.uint8),
    "large": RANDOM.integers(256, size=(3, 200, 300), dtype=np.uint8),  # several deflate blocks
    "batch": RANDOM.random((11, 1, 5, 7)).astype(np.float16),
    "nhw": RANDOM.random((3, 5, 7)) > 0.5,
    "nhwc": RANDOM.integers(256, size=(3, 5, 7, 3), dtype=np.uint8),
    "mono": 1.5 * np.sin(np.arange(22050, dtype=np.float32) / 16),
    "stereo": RANDOM.uniform(-1, 1, (2, 801)),
    "pcm": RANDOM.integers(-32768, 32768, (500, 3), dtype=np.int16),
    "truths": RANDOM.random(1000) > 0.6,
    "scores": RANDOM.integers(101, size=1000).astype(np.float32) / 100,  # many lie on a threshold
    "weights": RANDOM.uniform(0, 3, 1000),
    "points": RANDOM.standard_normal((5, 4), np.float32),
    "thumbnails": RANDOM.integers(256, size=(5, 3, 6, 8), dtype=np.uint8),
}
# In microseconds, in the order that they ran.
TIMINGS = {"a/b/c": 3, "a.k": 900, "a": 7, "a_1": 500, "a/b.k": 40, "a-1/z": 300, "a/b/d": 6, "a/b": 11}
TIMINGS |= {f"tiny/n{i}x": 0.3 for i in range(100)} | {f"add_{i}": 10 for i in range(8, 13)} | {"add_20": 700}


@pytest.fixture(scope="module")
def url(program, module_tensorboard, tmp_path_factory):
    inputs, logs = tmp_path_factory.mktemp("inputs"), tmp_path_factory.mktemp("logs")
    for name, array in INPUTS.items():
        np.save(inputs / name, array)
    program("formats_probe", "log", logs / "basics")
    program("formats_probe", "summaries", inputs, logs / "run")
    program("formats_probe", "timings", logs / "a", *(word for pair in TIMINGS.items() for word in pair))
    return module_tensorboard(logs)


@pytest.fixture(scope="module")
def get(url):
    """get(route, **query) gives a plugin's reply, once TensorBoard has read the log."""

    def request(route, **query):
        with urlopen(f"{url}data/plugin/{route}?{urlencode({'run': 'run'} | query)}") as reply:
            body = reply.read()
            return json.loads(body) if reply.headers.get_content_type() == "application/json" else body

    wanted = [("text/text", "basics", "note"), ("pr_curves/pr_curves", "run", "weighted")]
    wanted += [("scalars/scalars", "run/second", "loss"), ("graphs/run_metadata", "a", "timed")]
    deadline = time.monotonic() + 120
    while True:
        try:
            metrics = request("hparams/experiment", request="{}")["metricInfos"]
            if len(metrics) == 2 and all(request(route, run=run, tag=tag) for route, run, tag in wanted):
                return request
        except HTTPError:
            pass
        assert time.monotonic() < deadline, "TensorBoard did not read the whole log"
        time.sleep(0.2)


def pixels(png):
    return tf.io.decode_png(png).numpy().astype(int)


def grid(images, rows, columns):
    """NHWC images, row by row."""
    cells = [*images, *[np.zeros_like(images[0])] * (rows * columns - len(images))]
    return np.vstack([np.hstack(cells[row * columns : (row + 1) * columns]) for row in range(rows)])


def served_image(get, tag):
    (image,) = get("images/images", tag=tag)
    assert image["step"] == 3
    return pixels(get("images/individualImage", **dict(parse_qsl(image["query"]))))


def test_scalars_histograms_and_text(get):
    assert [value for _, _, value in get("scalars/scalars", run="basics", tag="train/loss")] == [1, 0.5, 0.25]
    for tag, count in ("weights", 1000), ("constant", 3):
        assert sum(bucket[2] for bucket in get("histograms/histograms", run="basics", tag=tag)[0][2]) == count
    assert get("text/text", run="basics", tag="note")[0]["text"] == "<p><strong>bold</strong> café</p>"


@pytest.mark.parametrize(
    ("tag", "axes"),
    [("hw", "HW"), ("chw", "CHW"), ("hwc", "HWC"), ("large", "CHW"), ("batch", "NCHW"), ("nhwc", "NHWC")],
)
def test_images_are_laid_out_as_pytorchs(get, tag, axes):
    expected = torch_summary.convert_to_HWC(INPUTS[tag], axes)
    if expected.dtype != np.uint8:
        expected = np.rint(255 * expected.astype(float).clip(0, 1))
    image = served_image(get, tag)
    if tag in {"hw", "batch"}:
        image = image.repeat(3, axis=2)  # PyTorch stores grey as RGB
    np.testing.assert_array_equal(image, expected)


def test_masks_in_a_grid_of_two_columns(get):
    np.testing.assert_array_equal(served_image(get, "nhw"), 255 * grid(INPUTS["nhw"][..., None], 2, 2))


@pytest.mark.parametrize(
    ("tag", "rate", "expected"),
    [
        ("mono", 44100, 32767 * INPUTS["mono"][:, None].clip(-1, 1).astype(float)),
        ("stereo", 8000, 32767 * INPUTS["stereo"].T),
        ("pcm", 16000, INPUTS["pcm"]),
    ],
)
def test_audio_decodes(get, tag, rate, expected):
    (clip,) = get("audio/audio", tag=tag)
    assert (clip["step"], clip["contentType"]) == (3, "audio/wav")
    sound = tf.audio.decode_wav(get("audio/individualAudio", **dict(parse_qsl(clip["query"]))))
    assert sound.sample_rate == rate
    np.testing.assert_allclose(sound.audio.numpy() * 32768, expected, atol=0.5, rtol=0)


@pytest.mark.parametrize(
    ("tag", "count", "weights"), [("plain", 127, None), ("weighted", 11, INPUTS["weights"])]
)
def test_pr_curves_are_pytorchs(get, tag, count, weights):
    (curve,) = get("pr_curves/pr_curves", tag=tag)["run"]
    rows = ["true_positives", "false_positives", "true_negatives", "false_negatives", "precision", "recall"]
    expected = torch_summary.compute_curve(INPUTS["truths"], INPUTS["scores"], count, weights)
    expected[:4] = expected[:4].astype(int)  # TensorBoard serves whole counts
    np.testing.assert_allclose([curve[row] for row in rows], expected, rtol=1e-6)
    np.testing.assert_allclose(curve["thresholds"], np.linspace(0, 1, count))


def test_embeddings_of_two_writers(get):
    odd, digits = get("projector/info")["embeddings"]
    assert odd["tensorName"] == r'../a\x09"b"\x0a\x23\x26\x2b\x2541 中:00003'
    assert digits["tensorName"] == "digits:00004"
    for embedding in odd, digits:
        assert embedding["tensorShape"] == [5, 4]
        assert get("projector/tensor", name=embedding["tensorName"]) == INPUTS["points"].tobytes()
    labels = get("projector/metadata", name=odd["tensorName"]).decode()
    assert labels.split("\n") == [r"a\x09b", '""', r"c\x0ad", '"\u3000"', '"é"', ""]
    assert get("projector/metadata", name="digits:00004") == b"label\tword\n7\tv\n8\tw\n9\tx\n7\ty\n8\tz\n"
    assert digits["sprite"]["singleImageDim"] == [8, 6]
    sprite = pixels(get("projector/sprite_image", name="digits:00004"))
    np.testing.assert_array_equal(sprite, grid(INPUTS["thumbnails"].transpose(0, 2, 3, 1), 3, 3))


def test_hparams_have_a_row_for_each_trial_and_the_columns_of_all(get):
    columns = get("hparams/experiment", request="{}")["hparamInfos"]
    types = {column["name"]: column["type"].removeprefix("DATA_TYPE_") for column in columns}
    assert types == {
        "rate": "FLOAT64",
        "layers": "FLOAT64",
        "bias": "BOOL",
        "optimizer": "STRING",
        "note": "STRING",
    }
    query = {"sliceSize": 10, "allowedStatuses": ["STATUS_SUCCESS"]}
    second, first = get("hparams/session_groups", request=json.dumps(query))["sessionGroups"]
    assert first["name"].startswith("run/trial-") and second["name"] == "run/second"
    assert first["hparams"] == {"rate": 0.5, "layers": 0, "bias": False, "optimizer": "adam"}
    assert second["hparams"] == {"rate": 0.25, "bias": True, "note": ""}
    for trial, expected in (first, ("accuracy", 0.75, 0)), (second, ("loss", 2, 9)):
        (metric,) = trial["metricValues"]
        assert (metric["name"]["tag"], metric["value"], metric["trainingStep"]) == expected


@pytest.mark.usefixtures("get")
def test_a_scope_shows_the_sum_of_its_nodes(url, page):
    page.goto(url + "#graphs")  # the first run by name
    page.locator("tf-graph-scene g.node").first.wait_for(state="attached")
    page.locator("tf-graph-controls paper-dropdown-menu", has_text="timed").click()
    page.locator("tf-graph-controls paper-item", has_text="timed").click()
    micros = page.wait_for_function(
        """graph => {
          const nodes = Object.entries(graph.renderHierarchy?.hierarchy.getNodeMap() ?? {});
          const times = nodes.map(([name, node]) => [name, node.stats?.getTotalMicros()]);
          return times.some(([, time]) => time) && Object.fromEntries(times);
        }""",
        arg=page.locator("tf-graph").element_handle(),
    ).json_value()
    assert [micros[name] for name in ("a", "a/b", "a/(a)", "a.k", "a_1", "a-1")] == [67, 20, 7, 900, 500, 300]
    assert micros["add_[8-12]"] == 50
    assert micros["tiny"] == pytest.approx(30, abs=1)
