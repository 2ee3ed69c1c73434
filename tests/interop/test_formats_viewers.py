"""TensorBoard and Netron draw what weft writes."""

import json

import netron
import pytest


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
