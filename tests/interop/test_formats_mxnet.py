"""MXNet 1.9.1 loads the symbols that weft writes, upgrades as weft does, and infers the same shapes."""

import json
import math
import re
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]

# The corpus symbols that a stock MXNet 1.9.1 can load, with an input shape where it can infer the rest.
CORPUS_INPUTS = {
    "cifar_resnet20_v1": [1, 3, 32, 32],
    "fcn8s": None,
    "inception_bn": None,
    "lffd_plate_small": [1, 3, 480, 640],
    "linear_regression": [4, 2],
    "lstm_ptb": None,
    "mlp_000800": [2, 200],
    "mnist_mlp": [2, 1, 28, 28],
    "mobileface_v3": [1, 3, 112, 112],
    "mobilefacedet_yolo": None,
    "mobilenet_age_gender": [1, 3, 112, 112],
    "mtcnn_det1": [1, 3, 31, 50],
    "mtcnn_det2": [2, 3, 24, 24],
    "mtcnn_det4": [2, 15, 24, 24],
    "squeezenet_finetuned": [1, 3, 224, 224],
    "squeezenet_v1_1": [1, 3, 227, 227],
    "text_cnn": None,
    "tiny_conv_fc": [1, 3, 5, 5],
    "tiny_reshape": None,
}


def describe(jobs):
    command = [ROOT / ".deps/mxnet/bin/python", HERE / "mxnet_describe.py"]
    result = subprocess.run(
        command, input=json.dumps(jobs, default=str), capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def assert_mxnet_agrees(program, folder, shapes):
    """`shapes` gives each symbol file the shape of its input `data`, or None."""
    jobs = []
    for source, shape in shapes.items():
        program("weft", "convert", source, folder / f"weft-{source.name}")
        jobs += [(path, shape and {"data": shape}) for path in (source, folder / f"weft-{source.name}")]
    results = describe(jobs)
    for (source, shape), theirs, ours in zip(shapes.items(), results[::2], results[1::2], strict=True):
        assert ours == theirs, source
        assert json.loads((folder / f"weft-{source.name}").read_text())["nodes"] == theirs["json"]["nodes"], (
            source
        )
        if shape:
            info = json.loads(program("weft", "info", source, "--json", "--shape", f"data={shape}"))
            assert [port["shape"] for port in info["outputs"]] == theirs["outputs"], source
            inputs = {port["name"] for port in info["inputs"]}
            weights = [shape for name, shape in theirs["variables"].items() if name not in inputs]
            assert info["parameters"] == sum(map(math.prod, weights)), source


def old_node(op, name, inputs=(), **param):
    return {
        "op": op,
        "name": name,
        "param": param,
        "inputs": [[i, 0] for i in inputs],
        "backward_source_id": -1,
    }


def test_an_old_symbol_of_our_own(program, tmp_path):
    nodes = [
        old_node("null", "data"),
        old_node("Convolution", "cönv", [0], kernel="(3,3)", stride="(2,2)", num_filter="4", no_bias="False"),
        old_node("BatchNorm", "bn", [1], eps="0.001") | {"attr": {"lr_mult": "2"}},
        old_node("LeakyReLU", "act", [2], act_type="prelu"),
        old_node("Deconvolution", "up", [3], kernel="(2,2)", stride="(2,2)", num_filter="2"),
        old_node("_Plus", "sum", [4, 4]),
        old_node("Reshape", "rows", [5], shape="(-3,-4,2,-1,-2)"),
        old_node("FullyConnected", "fc", [6], num_hidden="5"),
    ]
    source = tmp_path / "old.json"
    source.write_text(
        json.dumps({"nodes": nodes, "arg_nodes": [0], "heads": [[7, 0], [3, 0]]}, ensure_ascii=False)
    )
    assert_mxnet_agrees(program, tmp_path, {source: [2, 3, 9, 9]})


def test_aliases_are_mxnets(program, tmp_path):
    table = (
        (ROOT / "include/weft/interchange/mxnet/format/ops.hpp")
        .read_text()
        .split("aliases[]")[1]
        .split(";")[0]
    )
    required = {"num_args": "1", "num_outputs": "1", "dtype": "float32", "axis": "0", "scalar": "1"}
    required |= {"mode": "edge", "pad_width": "(0,0)", "begin": "(0,)", "end": "(1,)"}
    keys = {"add_n": "num_args", "Concat": "num_args", "SliceChannel": "num_outputs", "Cast": "dtype"}
    keys |= {"reverse": "axis", "Pad": "mode pad_width", "slice": "begin end"}
    nodes = [old_node("null", "data")]
    for alias, op in re.findall(r'\{"(\w+)", "(\w+)"\}', table):
        param = {
            key: required[key] for key in keys.get(op, "scalar" if op.endswith("_scalar") else "").split()
        }
        nodes.append(old_node(alias, alias, [len(nodes) - 1, 0], **param))
    assert len(nodes) > 30
    symbol = {"nodes": nodes, "arg_nodes": [0], "heads": [[len(nodes) - 1, 0]]}
    source = tmp_path / "aliases.json"
    source.write_text(json.dumps(symbol | {"attrs": {"mxnet_version": ["int", 10901]}}))
    assert_mxnet_agrees(program, tmp_path, {source: None})


def test_corpus_symbols(program, corpus, tmp_path):
    shapes = {corpus / f"mxnet/{name}-symbol.json": shape for name, shape in CORPUS_INPUTS.items()}
    assert_mxnet_agrees(program, tmp_path, shapes)
