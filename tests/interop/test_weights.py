"""safetensors, NumPy, MXNet and TensorFlow read the weights that weft writes, and the other way round."""

import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import tensorflow as tf
import torch

HERE = Path(__file__).resolve().parent
NUMPY_TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]
MXNET_TYPES = ["f2", "f4", "f8", "i1", "i4", "i8", "u1", "?"]

tf1 = tf.compat.v1


def arrays_of(dtypes, shapes):
    random = np.random.default_rng(0)
    return {
        f"arg:{np.dtype(dtype)}_{len(shape)}": np.asarray(random.uniform(0, 100, shape) // 3).astype(dtype)
        for dtype in dtypes
        for shape in shapes
    }


def assert_same(actual, expected):
    assert set(actual) == set(expected)
    for name, array in expected.items():
        np.testing.assert_array_equal(actual[name], array, err_msg=name, strict=True)


def metadata_of(path):
    with safetensors.safe_open(path, "numpy") as file:
        return file.metadata()


def mxnet(*arguments):
    python = HERE.parents[1] / ".deps/mxnet/bin/python"
    subprocess.run([python, HERE / "mxnet_params.py", *arguments], check=True)


@pytest.fixture
def convert(program, tmp_path):
    """convert(command, source) gives the safetensors file that weft makes of `source`."""

    def run(command, source):
        program("weights_probe", command, source, tmp_path / "ours.safetensors")
        return tmp_path / "ours.safetensors"

    return run


def test_safetensors_go_both_ways(convert, tmp_path):
    arrays = arrays_of(NUMPY_TYPES, [(), (3, 0), (2, 1, 3)]) | {'é "\n': np.ones(1, "f4")}
    metadata = {"format": "pt", "é": "\\\t", "weft.undefined:nothing": ""}
    safetensors.numpy.save_file(arrays, tmp_path / "theirs", metadata)
    ours = convert("copy", tmp_path / "theirs")
    assert_same(safetensors.numpy.load_file(ours), arrays)
    assert metadata_of(ours) == metadata


def test_every_16_bit_float_is_kept_and_widens_as_in_torch(convert, tmp_path):
    bits = torch.arange(-(2**15), 2**15, dtype=torch.int16)
    halves = {str(dtype): bits.clone().view(dtype) for dtype in (torch.float16, torch.bfloat16)}
    safetensors.torch.save_file(halves, tmp_path / "theirs")
    copies = safetensors.torch.load(convert("copy", tmp_path / "theirs").read_bytes())
    wide = safetensors.torch.load_file(convert("widen", tmp_path / "theirs"))
    for name, half in halves.items():
        assert copies[name].dtype == half.dtype and torch.equal(copies[name].view(torch.int16), bits)
        torch.testing.assert_close(wide[name], half.float(), rtol=0, atol=0, equal_nan=True)
        assert torch.equal(wide[name].signbit(), bits < 0)


@pytest.mark.parametrize(
    ("mode", "shapes"), [("classic", [(5,), (2, 1, 3)]), ("numpy", [(), (3, 0), (2, 1, 3)])]
)
def test_params_go_both_ways(program, convert, tmp_path, mode, shapes):
    arrays = arrays_of(MXNET_TYPES, shapes)
    np.savez(tmp_path / "arrays.npz", **arrays)
    mxnet("save", tmp_path / "arrays.npz", mode, tmp_path / "theirs.params")
    ours = convert("from_params", tmp_path / "theirs.params")
    assert_same(safetensors.numpy.load_file(ours), arrays)
    program("weights_probe", "to_params", ours, tmp_path / "ours.params")
    mxnet("load", tmp_path / "ours.params", mode, tmp_path / "back.npz")
    assert_same(np.load(tmp_path / "back.npz"), arrays)


def test_sparse_params_become_dense(convert, tmp_path):
    matrix = np.array([[0, 1, 0], [0, 0, 0], [2, 0, 3], [0, 0, 0]], "f4")
    arrays = {"row_sparse_cube": np.stack([matrix, 0 * matrix, -matrix]).astype("f8")}
    for kind in ("csr", "row_sparse"):
        arrays |= {kind: matrix, f"{kind}_zeros": 0 * matrix}
    np.savez(tmp_path / "arrays.npz", **arrays)
    mxnet("save", tmp_path / "arrays.npz", "classic", tmp_path / "theirs.params")
    assert_same(safetensors.numpy.load_file(convert("from_params", tmp_path / "theirs.params")), arrays)


@pytest.mark.parametrize("zip64_limit", [zipfile.ZIP64_LIMIT, 100])
def test_npz(convert, tmp_path, monkeypatch, zip64_limit):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", zip64_limit)
    arrays = arrays_of(NUMPY_TYPES, [(), (3, 0), (2, 1, 3)]) | {"a/b": np.arange(6).reshape(2, 3).T}
    np.savez(tmp_path / "arrays.npz", **arrays)
    assert_same(safetensors.numpy.load_file(convert("from_params", tmp_path / "arrays.npz")), arrays)


def test_compressed_archives_are_read(convert, tmp_path):
    arrays = arrays_of(NUMPY_TYPES, [(), (3, 0), (200, 1, 300)]) | {"zeros": np.zeros(10**6)}
    np.savez_compressed(tmp_path / "small.npz", **arrays)
    assert_same(safetensors.numpy.load_file(convert("from_params", tmp_path / "small.npz")), arrays)


def test_other_zip_archives_are_refused(convert, tmp_path):
    with zipfile.ZipFile(tmp_path / "bzip2.npz", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("w.npy", "anything")
    with pytest.raises(AssertionError, match=r"'w\.npy' is compressed by method 12"):
        convert("from_params", tmp_path / "bzip2.npz")
    torch.save({"w": torch.ones(3)}, tmp_path / "torch.params")
    with pytest.raises(AssertionError, match="PyTorch"):
        convert("from_params", tmp_path / "torch.params")


def test_checkpoint_of_every_dtype_and_many_index_blocks(convert, tmp_path):
    arrays = arrays_of(NUMPY_TYPES, [(), (3, 0), (2, 1, 3)])
    arrays |= {f"{number}/{'long' * 100}": np.array(number) for number in range(1500)}
    others = {"arg:a string": [b"a", b"bc"], "complex": np.array(1j), "deep": np.ones([1] * 9)}
    saved = arrays | others
    prefix = str(tmp_path / "model")
    tf.raw_ops.SaveV2(
        prefix=prefix,
        tensor_names=list(saved),
        shape_and_slices=[""] * len(saved),
        tensors=list(saved.values()),
    )
    ours = convert("from_checkpoint", prefix)
    assert_same(safetensors.numpy.load_file(ours), arrays)
    assert metadata_of(ours) == {
        "arg:a string": "a Tensor cannot hold DT_STRING",
        "complex": "a Tensor cannot hold DT_COMPLEX128",
        "deep": "a Tensor cannot hold more than 8 axes",
    }


def test_checkpoint_with_shards_and_partitioned_variables(convert, tmp_path):
    with tf.Graph().as_default(), tf1.Session(config=tf1.ConfigProto(device_count={"CPU": 2})) as session:
        for number, (shape, axis) in enumerate([((20000, 2), 0), ((3, 200, 2), 1), ((2, 5), 1)]):
            with tf.device(f"/cpu:{number % 2}"):
                tf1.get_variable(f"v{number}", shape, partitioner=tf1.fixed_size_partitioner(3, axis))
                tf1.get_variable(f"whole{number}", shape)
        session.run(tf1.global_variables_initializer())
        prefix = tf1.train.Saver(sharded=True).save(session, str(tmp_path / "model"))
    assert (tmp_path / "model.data-00001-of-00002").exists()
    reader = tf.train.load_checkpoint(prefix)
    expected = {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}
    assert_same(safetensors.numpy.load_file(convert("from_checkpoint", prefix)), expected)


def test_checkpoint_with_whole_axes_and_missing_slices(convert, tmp_path):
    prefix = str(tmp_path / "model")
    matrix = np.arange(8.0).reshape(4, 2)
    tf.raw_ops.SaveV2(
        prefix=prefix,
        tensor_names=["all", "all", "some"],
        shape_and_slices=["4 2 1,3:-", "4 2 0,1:-", "4 2 0,1:-"],
        tensors=[matrix[1:], matrix[:1], matrix[:1]],
    )
    ours = convert("from_checkpoint", prefix)
    assert_same(safetensors.numpy.load_file(ours), {"all": matrix})
    assert metadata_of(ours) == {"some": "the checkpoint holds only some of its slices"}


def test_object_checkpoint(convert, tmp_path):
    prefix = tf.train.Checkpoint(w=tf.Variable([1.0, 2.0])).write(str(tmp_path / "model"))
    ours = convert("from_checkpoint", prefix)
    assert_same(safetensors.numpy.load_file(ours), {"w/.ATTRIBUTES/VARIABLE_VALUE": np.array([1, 2], "f4")})
    assert list(metadata_of(ours)) == ["_CHECKPOINTABLE_OBJECT_GRAPH"]
