"""ONNX's checker accepts what `export_onnx` writes, and ONNX Runtime computes from it what weft does."""

import collections
from dataclasses import dataclass
from pathlib import Path

import netron
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator
from safetensors import safe_open

TABLES = ["float32", "float32 open", "float64", "int16", "uint8 open", "int64"]
FAMILIES = ["elementwise", "reductions", "shaping", "layers", "loops", "odd"]
GROUPS = [*(f"table {name}" for name in TABLES), *FAMILIES, *(f"{name} open" for name in FAMILIES), "model"]
# ONNX Runtime has these only for float32, so ONNX's own evaluator runs them on doubles.
SINGLE_ONLY = {"Conv", "ConvTranspose", "AveragePool"}


@dataclass
class Case:
    title: str
    path: Path
    arrays: dict
    error: str | None


@pytest.fixture(scope="module")
def exported(program, tmp_path_factory):
    """The cases by group, and the ops that none of them holds."""
    folder = tmp_path_factory.mktemp("onnx_export")
    missing = program("onnx_export_probe", folder).split()
    groups = collections.defaultdict(list)
    for path in sorted(folder.glob("*.safetensors"), key=lambda each: int(each.stem)):
        with safe_open(path, "np") as file:
            about, names = file.metadata(), file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
        groups[about["group"]].append(
            Case(about["title"], path.with_suffix(".onnx"), arrays, about.get("error"))
        )
    return groups, missing


def ops_in(model):
    return [node.op_type for node in model.graph.node]


def run(model, arrays):
    feeds = {each.name: arrays[each.name] for each in model.graph.input}
    if any(each.dtype == np.float64 for each in feeds.values()) and SINGLE_ONLY & set(ops_in(model)):
        return ReferenceEvaluator(model).run(None, feeds)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def check(case):
    assert case.error is None, case.error
    model = onnx.load(case.path)
    onnx.checker.check_model(model, full_check=True)
    results = run(model, case.arrays)
    assert len(results) == sum(name.startswith("result ") for name in case.arrays)
    is_single = any(each.dtype == np.float32 for each in case.arrays.values())
    for number, result in enumerate(results):
        expected = case.arrays[f"result {number}"]
        if expected.dtype.kind != "f":
            np.testing.assert_array_equal(result, expected, strict=True, err_msg=f"result {number}")
            continue
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
        tolerance = (1e-5 if number == 0 else 1e-4) if is_single else 1e-11
        np.testing.assert_allclose(
            result, expected, rtol=0, atol=tolerance * scale, strict=True, err_msg=f"result {number}"
        )


@pytest.mark.parametrize("group", GROUPS)
def test_values_and_derivatives_run_in_onnx_runtime(exported, group):
    cases, failures = exported[0][group], []
    assert cases
    for case in cases:
        try:
            check(case)
        except Exception as error:
            failures.append(f"{case.path.name}, {case.title}: {' '.join(str(error).split())[:330]}")
    assert not failures, "\n".join(failures)


def test_every_op_is_in_a_case(exported):
    # No Graph can hold the first, and the others stand in where a rank is unknown.
    assert set(exported[1]) == {"RefusedGradient", "AsColumns", "FromColumns"}


def case_of(exported, group, title):
    return next(case for case in exported[0][group] if case.title == title)


def test_open_extents_take_another_batch(exported):
    case = case_of(exported, "model", "a network")
    model = onnx.load(case.path)
    assert [dim.dim_param or dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim] == [
        "data_axis0",
        4,
        9,
        8,
    ]
    first_two = run(model, {"data": case.arrays["data"][:2]})[0]
    np.testing.assert_allclose(first_two, case.arrays["result 0"][:2], atol=1e-6, strict=True)


def test_netron_draws_a_model(exported, page, tmp_path):
    path = tmp_path / "network.onnx"
    model = onnx.load(case_of(exported, "model", "a network").path)
    onnx.save(onnx.utils.Extractor(model).extract_model(["data"], [model.graph.output[0].name]), path)
    address = netron.start(str(path), address=("127.0.0.1", 0), browse=False)
    try:
        url = f"http://127.0.0.1:{address[1]}/"
        page.context.add_cookies([{"name": "consent", "value": "1", "url": url}])  # or it asks first
        page.goto(url)
        page.locator(".graph-node").first.wait_for(state="attached")
        titles = [each.text_content() for each in page.locator(".node-item-type text").all()]
        edges = [each.text_content() for each in page.locator(".edge-label").all()]
        page.screenshot(path=tmp_path / "netron.png")
    finally:
        netron.stop()
    assert titles == ["Conv", "Relu", "BatchNormalization", "MaxPool", "Flatten", "Gemm", "Sigmoid"]
    assert "?\N{MULTIPLICATION SIGN}54" in edges
