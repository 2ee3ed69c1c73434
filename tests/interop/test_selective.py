"""A program built with the header from `weft ops --header` has the listed ops, and no others."""

import re
import subprocess
from pathlib import Path

import numpy as np
from tensorflow_graphs import WEFT

GRAPH = Path(__file__).parent / "selective/dense.pbtxt"
CLASSIFY = WEFT.with_name("classify")


def test_it_runs_its_graph(program, tmp_path):
    np.save(tmp_path / "x.npy", np.float32([[1, 2]]))
    program("classify", GRAPH, "x", tmp_path / "x.npy", "y", tmp_path / "y.npy")
    assert np.load(tmp_path / "y.npy").tolist() == [[7, 0]]


def test_it_runs_an_onnx_model(program, tmp_path):
    np.save(tmp_path / "x.npy", np.float32([[1, 2]]))
    program("policy", GRAPH.with_suffix(".onnx"), tmp_path / "x.npy", tmp_path / "y.npy")
    assert np.load(tmp_path / "y.npy").tolist() == [[7, 0]]


def test_other_ops_are_unsupported(tmp_path):
    np.save(tmp_path / "x.npy", np.float32([[1, 2]]))
    (tmp_path / "other.pbtxt").write_text(GRAPH.read_text().replace("Relu", "Tanh"))
    command = [CLASSIFY, tmp_path / "other.pbtxt", "x", tmp_path / "x.npy", "y", tmp_path / "y.npy"]
    assert (
        'not support: Tanh (node "y")'
        in subprocess.run(command, capture_output=True, text=True, check=False).stderr
    )


def test_other_kernels_are_absent():
    def kernels(program):
        symbols = subprocess.run(
            ["nm", "--demangle", program], capture_output=True, text=True, check=True
        ).stdout
        return set(re.findall(r"(?:run|compute)_erased<weft::detail::(\w+)", symbols))

    assert {"MatMul", "Relu", "Convolving", "Tanh"} <= kernels(WEFT)
    assert {"MatMul", "Relu"} <= kernels(CLASSIFY)
    assert not {"Convolving", "Pooling", "Tanh", "Exp", "Gather"} & kernels(CLASSIFY)
    assert {"MatMul", "Relu"} <= kernels(WEFT.with_name("policy"))
    assert not {"Convolving", "Pooling", "Tanh", "Exp", "Gather"} & kernels(WEFT.with_name("policy"))
