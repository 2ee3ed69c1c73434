"""Real viewers and MXNet take the pictures of expressions."""

import json

from test_formats_mxnet import describe


def test_tensorboard_draws_a_convolution_with_its_weights(pictures, draw_in_tensorboard):
    drawn = draw_in_tensorboard(pictures / "convolution", expand=["convolution0"])
    inside = {f"convolution0/convolution0{suffix}" for suffix in ("", "_weight", "_bias")}
    assert drawn == {"data", "convolution0"} | inside


def test_a_composite_is_a_scope_that_folds(pictures, draw_in_tensorboard):
    assert draw_in_tensorboard(pictures / "formula") == {"x", "w", "mul0", "add0", "relu0", "softmax0"}


def test_edges_show_shapes(pictures, draw_in_tensorboard, page):

    drawn = draw_in_tensorboard(pictures / "formula", ["softmax0"])
    assert {"softmax0/max0", "softmax0/exp0", "softmax0/sum0", "softmax0/div0"} <= drawn
    assert (
        "128\N{MULTIPLICATION SIGN}256" in page.locator("tf-graph-scene g.edge textPath").all_text_contents()
    )


def test_backward_nodes_lie_under_their_forward_nodes(pictures, draw_in_tensorboard):
    drawn = draw_in_tensorboard(pictures / "backward", expand=["gradients"])
    assert {"gradients/softmax0", "gradients/relu0", "gradients/mul0"} <= drawn


def test_mxnet_infers_the_shapes_that_weft_does(pictures, program):
    [theirs] = describe([(pictures / "network-symbol.json", {"image": [2, 4, 9, 9]})])
    ours = json.loads(program("weft", "info", pictures / "network.pb", "--json"))
    assert theirs["outputs"] == [port["shape"] for port in ours["outputs"]] == [[2, 12]]
