"""TensorBoard, Netron and Graphviz draw what weft writes."""

import json
import subprocess
from xml.etree import ElementTree

import netron
import pytest

ODD_NAME = 'a "b" \\N <i>&amp; 中 {x|y}'


@pytest.fixture
def symbol(tmp_path):
    """A small network with a repeated name, an illegal one and a second output."""
    nodes = [
        {"op": "null", "name": "data", "inputs": []},
        {"op": "null", "name": "fc_weight", "inputs": []},
        {"op": "FullyConnected", "name": "fc", "inputs": [[0, 0], [1, 0]]},
        {"op": "SliceChannel", "name": "split", "inputs": [[2, 0]], "attrs": {"num_outputs": "2"}},
        {"op": "SliceChannel", "name": "split", "inputs": [[3, 1]], "attrs": {"num_outputs": "2"}},
        {"op": "elemwise_add", "name": "_plus:0", "inputs": [[4, 0], [4, 1]]},
    ]
    nodes[2]["attrs"] = {"num_hidden": "8", "no_bias": "True"}
    path = tmp_path / "net-symbol.json"
    path.write_text(json.dumps({"nodes": nodes, "arg_nodes": [0, 1], "heads": [[5, 0]]}))
    return path


def render(dot_file):
    """The lines of text in Graphviz's picture."""
    result = subprocess.run(["dot", "-Tsvg", dot_file], capture_output=True, check=True)
    assert not result.stderr
    return [text.text.strip() for text in ElementTree.fromstring(result.stdout).iterfind(".//{*}text")]


def test_tensorboard_draws_a_symbol(program, symbol, draw_in_tensorboard, tmp_path):
    program("weft", "board", symbol, tmp_path / "logs", "--shape", "data=2,5")
    drawn = draw_in_tensorboard(tmp_path / "logs", expand=["fc"])
    assert drawn >= {"data", "fc/fc", "fc/fc_weight", "split", "split_1", "plus_0"}


@pytest.mark.parametrize("name", ["copy-symbol.json", "graph.pb", "graph.pbtxt"])
def test_netron_opens_it(program, symbol, page, tmp_path, name):
    program("weft", "convert", symbol, tmp_path / name)
    address = netron.start(str(tmp_path / name), address=("127.0.0.1", 0), browse=False)
    try:
        url = f"http://127.0.0.1:{address[1]}/"
        page.context.add_cookies([{"name": "consent", "value": "1", "url": url}])  # its cookie notice
        page.goto(url)
        page.locator("#nodes .node").first.wait_for(state="attached")
        assert "FullyConnected" in page.locator("#nodes").text_content()
    finally:
        netron.stop(address)


def test_graphviz_draws_a_symbol(program, symbol, tmp_path):
    program("weft", "convert", symbol, tmp_path / "net.dot", "--shape", "data=2,5")
    assert set(render(tmp_path / "net.dot")) >= {"FullyConnected", "weight", "8\u00d75", ":1 2\u00d74"}


def test_graphviz_shows_any_name_as_text(program, tmp_path):
    name = json.dumps(f"{ODD_NAME}/{ODD_NAME}!")
    (tmp_path / "odd.pbtxt").write_text(f'node {{ name: {name} op: "\\\\" }} node {{ name: "{"x" * 3000}" }}')
    program("weft", "convert", tmp_path / "odd.pbtxt", tmp_path / "odd.dot")
    assert sorted(render(tmp_path / "odd.dot")) == ["\\", ODD_NAME, ODD_NAME + "!", "x" * 3000]


def test_graphviz_draws_the_corpus(program, corpus, tmp_path):
    sources = sorted(corpus.glob("mxnet/*-symbol.json")) + sorted(corpus.glob("tensorflow/parse/*/graph.*"))
    for source in [*sources, corpus / "tensorflow/events/linear_regression"]:
        program("weft", "convert", source, tmp_path / "graph.dot")
        ops = json.loads(program("weft", "info", source, "--json"))["op_counts"]
        assert set(render(tmp_path / "graph.dot")) >= set(ops) - {"null"}, source
