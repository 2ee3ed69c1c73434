"""Graphviz draws the pictures for people, and Chromium runs their page."""

import json
import os
import re
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import BUILD
from playwright.sync_api import expect

ODD_NAMES = ['a "b" \\N <i>&amp; 中 {x|y}', "<script>alert(1)<\\script> <!-- ]]> `c` $$d$$ #e;"]
TIMES = "\N{MULTIPLICATION SIGN}"


def words_in(svg):
    return [text.text.strip() for text in ElementTree.parse(svg).iterfind(".//{*}text")]


def count_boxes(svg):
    return sum(
        group.get("class") in {"node", "cluster"} for group in ElementTree.parse(svg).iterfind(".//{*}g")
    )


@pytest.fixture
def open_page(page):
    """open_page(file) shows a page, which must then raise no error or dialog and ask for nothing."""
    trouble = []
    page.on("pageerror", trouble.append)
    page.on("console", lambda message: trouble.append(message.text))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))
    yield lambda file: page.goto(file.as_uri())
    assert not trouble


@pytest.fixture
def odd_graph(tmp_path):
    first, second = ODD_NAMES
    nodes = [("x", "Placeholder", []), (f"{first}/{second}", "\\", ["x"])]
    nodes.append((f"{first}/</script>", "<b>", [nodes[1][0]]))
    attribute = f'attr {{ key: "<u>" value {{ s: {json.dumps("</script>" + second)} }} }}'
    spell = lambda value: json.dumps(value, ensure_ascii=False)  # noqa: E731
    path = tmp_path / "odd.pbtxt"
    path.write_text(
        "".join(
            f"node {{ name: {spell(n)} op: {spell(op)} input: {spell(i)} {attribute} }}\n"
            for n, op, i in nodes
        )
    )
    return path


def test_numpy_computes_the_same_from_the_printed_formula(pictures):
    names = {name: np.load(pictures / f"{name}.npy") for name in "xw"}
    names |= {"relu": lambda a: np.maximum(a, 0), "exp": np.exp}
    names |= {
        "max": lambda a, axis: a.max(axis, keepdims=True),
        "sum": lambda a, axis: a.sum(axis, keepdims=True),
    }
    exec((pictures / "formula.txt").read_text(), names)
    np.testing.assert_allclose(names["result"], np.load(pictures / "y.npy"), rtol=1e-4)


def test_the_formula_is_drawn_by_pass(pictures):
    """The file is the README's picture."""
    assert set(words_in(pictures / "passes.svg")) >= {
        "pass 1",
        "loop 3",
        "x * w",
        "exp",
        f"float32 128{TIMES}256",
    }


def test_graphviz_shows_any_name_as_text(program, odd_graph, tmp_path):
    program("weft", "convert", odd_graph, tmp_path / "odd.svg")
    assert set(words_in(tmp_path / "odd.svg")) >= {*ODD_NAMES, "\\", "<b>", "</script>"}


def test_without_graphviz_the_error_says_how_to_get_it(odd_graph, tmp_path):
    (tmp_path / "old.html").write_text("precious")
    command = [BUILD / "weft", "convert", odd_graph, tmp_path / "old.html"]
    result = subprocess.run(
        command, env=os.environ | {"PATH": str(tmp_path)}, capture_output=True, text=True, check=False
    )
    assert result.returncode == 1
    assert "apt install graphviz" in result.stderr
    assert (tmp_path / "old.html").read_text() == "precious"


def test_the_page_shows_any_name_as_text(program, odd_graph, open_page, page, tmp_path):
    program("weft", "convert", odd_graph, tmp_path / "odd.html", "--depth", 1)
    open_page(tmp_path / "odd.html")
    page.locator(".node", has_text=ODD_NAMES[0]).click()
    expect(page.locator("#trail button")).to_have_text(["odd", ODD_NAMES[0]])
    page.locator(".node", has_text=ODD_NAMES[1]).click()
    for words in ["/".join(ODD_NAMES), "<u>", "</script>" + ODD_NAMES[1]]:
        expect(page.locator("#details")).to_contain_text(words)
    page.fill("#search", "/</script>")
    expect(page.locator("#found button")).to_have_text([ODD_NAMES[0] + "/</script>"])
    expect(page.locator("i, b, u, img")).to_have_count(0)
    expect(page.get_by_role("button", name="Passes")).to_be_disabled()


def test_the_page_opens_searches_zooms_and_switches(pictures, open_page, page):
    open_page(pictures / "model.html")
    boxes = page.locator("#sheet .node")
    expect(boxes).to_have_count(3)
    expect(boxes.first).to_contain_text("<img src=x onerror=alert(1)>")

    boxes.filter(has_text=f"{TIMES}3").click()
    boxes.filter(has_text="matmul").click()
    expect(page.locator("#details")).to_contain_text(f"weight: 256{TIMES}256")
    expect(page.locator("#details")).to_contain_text(re.compile(r"s \(\d+%\)"))
    page.go_back()
    expect(boxes).to_have_count(3)

    page.fill("#search", "--2/softmax0/exp")
    page.press("#search", "Enter")
    expect(page.locator("#trail button").last).to_have_text("softmax")
    expect(page.locator("#sheet .chosen")).to_contain_text("exp")

    width = lambda: page.locator("#sheet svg").bounding_box()["width"]  # noqa: E731
    before = width()
    page.get_by_role("button", name="Zoom in").click()
    assert width() == pytest.approx(1.25 * before, abs=1)
    page.get_by_role("button", name="Fit").click()
    assert width() == pytest.approx(before, abs=1)

    page.get_by_role("button", name="Passes").click()
    boxes.filter(has_text="pass 1").click()
    page.fill("#search", "matmul(")
    page.press("#search", "Enter")
    expect(page.locator("#details")).to_contain_text("t1 = matmul(<img src=x onerror=alert(1)>, weight)")
    page.get_by_role("button", name="Scopes").click()
    expect(boxes.filter(has_text='"layer" & <!--0')).to_have_count(1)


def test_every_graph_of_the_corpus_fits_80_boxes(program, corpus, tmp_path):
    sources = [*corpus.glob("mxnet/*-symbol.json"), corpus / "tensorflow/events/linear_regression"]
    sources += [*corpus.glob("tensorflow/parse/*/graph.*"), *corpus.glob("tensorflow/parse/*/*.meta")]
    for source in sorted(sources):
        program("weft", "convert", source, tmp_path / "graph.dot")
        result = subprocess.run(
            ["dot", "-Tsvg", "-O", tmp_path / "graph.dot"], capture_output=True, check=True
        )
        assert not result.stderr, source
        assert 0 < count_boxes(tmp_path / "graph.dot.svg") <= 80, source


def test_resnet_20_is_three_stages_of_repeated_blocks(program, corpus, tmp_path):
    symbol = corpus / "mxnet/cifar_resnet20_v1-symbol.json"
    program("weft", "convert", symbol, tmp_path / "net.svg", "--shape", "data=1,3,32,32")
    words = words_in(tmp_path / "net.svg")
    counts = [int(found[1]) for line in words if (found := re.search(rf"\s{TIMES}(\d)$", line))]
    assert counts == [3, 2, 2]
    assert words.count("convolution") + sum(2 * (count - 1) for count in counts) == 21


def test_the_largest_graph_of_the_corpus_is_one_page(program, corpus, open_page, page, tmp_path):
    program(
        "weft", "convert", corpus / "tensorflow/parse/meta_inception_v3/model.meta", tmp_path / "net.html"
    )
    open_page(tmp_path / "net.html")
    page.fill("#search", "Mixed_7c/Branch_3/AvgPool")
    page.press("#search", "Enter")
    expect(page.locator("#details")).to_contain_text("ksize=(1, 3, 3, 1)")
