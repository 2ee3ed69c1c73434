"""`weft run` computes what MXNet 1.9.1 does, and MXNet computes from weft's exports what weft does."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow_graphs import run_in_tensorflow

HERE = Path(__file__).resolve().parent
ROUNDS = int(os.environ.get("WEFT_ROUNDS", "6"))

# MXNet's oneDNN kernels refuse or mistake some unusual attributes, and its own kernels a few others.
OWN_FAMILIES = [
    "convolution",
    "products",
    "linear_algebra",
    "pooling",
    "normalization",
    "first_versions",
    "activations",
    "elementwise",
    "reductions",
    "shapes",
    "slicing",
    "images",
]
ONEDNN_FAMILIES = ["dilated_deconvolution", "recurrence"]

ZOO = {
    "alexnet": 63,
    "densenet121": 224,
    "inceptionv3": 299,
    "mobilenet0.25": 64,
    "mobilenetv2_0.25": 64,
    "resnet18_v2": 64,
    "resnet50_v1": 64,
    "squeezenet1.0": 224,
    "vgg11_bn": 32,
}

# Every corpus model that has both a symbol and weights.
CORPUS_INPUTS = {
    "cifar_resnet20_v1": (2, 3, 32, 32),
    "lffd_plate_small": (1, 3, 159, 200),
    "linear_regression": (4, 2),
    "mnist_mlp": (2, 1, 28, 28),
    "mobileface_v3": (2, 3, 112, 112),
    "mtcnn_det1": (1, 3, 31, 50),
    "mtcnn_det2": (2, 3, 24, 24),
    "numpy_mlp": (3, 512),
    "tiny_conv_fc": (2, 1, 3, 3),
    "tiny_reshape": (3, 2),
}


# Some that have none, and get seeded ones.
CORPUS_SYMBOLS = {
    "mlp_000800": "2,200",
    "mobilenet_age_gender": "1,3,112,112",
    "mtcnn_det4": "2,15,24,24",
    "squeezenet_v1_1": "1,3,99,99",
}


def run_mxnet(job, folder, *arguments, onednn=True):
    command = [
        HERE.parents[1] / ".deps/mxnet/bin/python",
        HERE / "mxnet_run.py",
        job,
        folder,
        *map(str, arguments),
    ]
    environment = os.environ | {"MXNET_MKLDNN_ENABLED": str(int(onednn))}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


def assert_close(actual, expected, label):
    """Within 1e-4 of the largest finite magnitude."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
    ordinary = np.abs(expected[np.abs(expected) < 1e38]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * ordinary, err_msg=str(label))


def array_options(option, folder, names):
    return [
        word
        for number, name in enumerate(names)
        for word in (option, f"{name}={folder}/{option[2:]}{number}.npy")
    ]


def run_weft(program, folder, graph, inputs, fetches, *options):
    for number, array in enumerate(inputs.values()):
        np.save(folder / f"feed{number}.npy", array)
    program(
        "weft",
        "run",
        graph,
        *options,
        *array_options("--feed", folder, inputs),
        *array_options("--fetch", folder, fetches),
    )
    return [np.load(folder / f"fetch{number}.npy") for number in range(len(fetches))]


def check_recording(program, stem):
    expected = np.load(f"{stem}.out.npz")
    inputs = np.load(f"{stem}.in.npz")
    results = run_weft(
        program, stem.parent, f"{stem}-symbol.json", inputs, list(expected), "--params", f"{stem}.params"
    )
    for result, (name, array) in zip(results, expected.items(), strict=True):
        assert_close(result, array, (stem, name))
    return results


def stems_in(folder, pattern):
    stems = sorted(Path(str(path).removesuffix(".in.npz")) for path in folder.glob(pattern + ".in.npz"))
    assert stems
    return stems


@pytest.fixture(scope="module")
def op_recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ops")
    run_mxnet("ops", folder, ROUNDS, *OWN_FAMILIES, onednn=False)
    run_mxnet("ops", folder, ROUNDS, *ONEDNN_FAMILIES)
    return folder


@pytest.mark.parametrize("family", OWN_FAMILIES + ONEDNN_FAMILIES)
def test_ops_with_random_attributes(program, op_recordings, family):
    for stem in stems_in(op_recordings, family + "_*"):
        check_recording(program, stem)


def test_ops_at_their_edges(program, tmp_path):
    run_mxnet("ops", tmp_path, 1, "edges", onednn=False)
    for stem in stems_in(tmp_path, "edges_*"):
        inputs, expected = np.load(f"{stem}.in.npz"), np.load(f"{stem}.out.npz")
        results = run_weft(program, tmp_path, f"{stem}-symbol.json", inputs, list(expected))
        for ours, theirs in zip(results, expected.values(), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-6, err_msg=str(stem), strict=True)


def test_model_zoo(program, tmp_path):
    run_mxnet("zoo", tmp_path, *(f"{name}@{size}" for name, size in ZOO.items()))
    for name in ZOO:
        (logits,) = check_recording(program, tmp_path / name)
        assert logits.std() > 1e-3 * np.abs(logits).max() > 0, name
        (tmp_path / f"{name}.params").unlink()


def test_float16_weights_compute_as_float32(program, tmp_path):
    run_mxnet("half", tmp_path)
    assert '"__dtype__": "2"' in (tmp_path / "half-symbol.json").read_text()
    check_recording(program, tmp_path / "half")


def test_corpus_models(program, corpus, tmp_path, monkeypatch):
    # On lffd_plate_small, MXNet with its fusion pass disagrees with MXNet without it.
    monkeypatch.setenv("MXNET_SUBGRAPH_BACKEND", "NONE")
    folder = corpus / "mxnet"
    assert set(CORPUS_INPUTS) == {
        path.stem for path in folder.glob("*.params") if (folder / f"{path.stem}-symbol.json").exists()
    }
    random = np.random.default_rng(0)
    for name, shape in CORPUS_INPUTS.items():
        for suffix in ("-symbol.json", ".params"):
            (tmp_path / (name + suffix)).symlink_to((folder / (name + suffix)).resolve())
        brightest = 255 if name.startswith(("lffd", "mobileface")) else 1
        np.savez(tmp_path / f"{name}.in.npz", data=random.uniform(0, brightest, shape).astype(np.float32))
    run_mxnet("files", tmp_path)
    for name in CORPUS_INPUTS:
        check_recording(program, tmp_path / name)


def test_corpus_symbols(program, corpus, tmp_path):
    run_mxnet(
        "symbols",
        tmp_path,
        *(f"{corpus}/mxnet/{name}-symbol.json@{shape}" for name, shape in CORPUS_SYMBOLS.items()),
    )
    for name in CORPUS_SYMBOLS:
        check_recording(program, tmp_path / name)


def test_exports(program, tmp_path):
    program("mxnet_probe", tmp_path)
    for folder in tmp_path.iterdir():
        for part in ("-symbol.json", ".params"):
            (folder / f"model{part}").rename(tmp_path / (folder.name + part))
        np.savez(
            tmp_path / f"{folder.name}.in.npz",
            **{path.stem[3:]: np.load(path) for path in folder.glob("in_*.npy")},
        )
    for onednn in (True, False):
        run_mxnet("files", tmp_path, onednn=onednn)
        for stem in stems_in(tmp_path, "*"):
            for number, (name, result) in enumerate(np.load(f"{stem}.out.npz").items()):
                expected = np.atleast_1d(np.load(stem / f"out_{number}.npy"))
                assert_close(
                    result, expected.astype(np.float32) if expected.dtype == bool else expected, (stem, name)
                )
    for stem in stems_in(tmp_path, "model*"):
        check_recording(program, stem)


def test_translation_to_tensorflow(program, tmp_path):
    run_mxnet("zoo", tmp_path, "mobilenetv2_0.25@64", "squeezenet1.1@224")
    for stem in stems_in(tmp_path, "*"):
        data, expected = np.load(f"{stem}.in.npz")["data"], np.load(f"{stem}.out.npz")
        options = [
            "--translate",
            "--params",
            f"{stem}.params",
            "--shape",
            "data=" + ",".join(map(str, data.shape)),
        ]
        program("weft", "convert", f"{stem}-symbol.json", tmp_path / "frozen.pb", *options)
        graph = tf.compat.v1.GraphDef.FromString((tmp_path / "frozen.pb").read_bytes())
        for name, array in expected.items():
            (result,) = run_in_tensorflow(graph, {"data:0": data}, [name.removesuffix("_output") + ":0"])
            assert_close(result, array, stem)


def test_translation_from_tensorflow(program, tmp_path):
    random = np.random.default_rng(0)

    def drawn(*shape):
        return random.uniform(-1, 1, shape).astype(np.float32)

    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, (None, 12, 10, 3), "image")
        x = tf.nn.conv2d(x, drawn(3, 3, 3, 4), 2, "SAME")
        x = tf.compat.v1.nn.fused_batch_norm(
            x, drawn(4), drawn(4), drawn(4), drawn(4) + 2, is_training=False
        )[0]
        x = tf.nn.depthwise_conv2d(tf.nn.relu6(x), drawn(3, 3, 4, 2), (1, 1, 1, 1), "SAME")
        x = tf.concat([tf.nn.avg_pool2d(x, 3, 2, "SAME"), tf.nn.max_pool2d(x, 2, 2, "SAME")], 3)
        x = tf.reshape(x, (tf.shape(x)[0], -1), "features")
        tf.nn.softmax(tf.nn.bias_add(x @ (drawn(144, 5) / 20), drawn(5)), name="classes")
    (tmp_path / "frozen.pb").write_bytes(graph.as_graph_def().SerializeToString())
    options = ["--translate", "--shape", "image=2,12,10,3", "--output", "features", "--output", "classes"]
    program("weft", "convert", tmp_path / "frozen.pb", tmp_path / "net-symbol.json", *options)
    image = drawn(2, 12, 10, 3)
    np.savez(tmp_path / "net.in.npz", image=image)
    run_mxnet("files", tmp_path)
    results = np.load(tmp_path / "net.out.npz")
    for name in ("features", "classes"):
        (expected,) = run_in_tensorflow(graph.as_graph_def(), {"image:0": image}, [name + ":0"])
        assert_close(results[name + "_output"], expected, name)
