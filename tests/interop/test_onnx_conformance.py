"""ONNX's own node cases, through `weft run`. Each is right, or is refused with its op's name."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import BUILD, ROOT
from onnx import numpy_helper

CASES = Path(onnx.__file__).parent / "backend/test/data/node"
PLAIN_TYPES = {
    onnx.helper.np_dtype_to_tensor_dtype(np.dtype(name))
    for name in ["bool", "f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
}
RANDOM = re.compile(r"test_(bernoulli|training_dropout)")


def is_plain(case):
    graph = onnx.load(case / "model.onnx").graph
    values = [*graph.input, *graph.output]
    return not RANDOM.match(case.name) and all(v.type.tensor_type.elem_type in PLAIN_TYPES for v in values)


def saved(case, name):
    return numpy_helper.to_array(onnx.load_tensor(case / f"test_data_set_0/{name}.pb"))


def expected(case, result):
    if not re.fullmatch(r"test_dft_inverse(_opset19)?", case.name):
        return saved(case, f"output_{result}")
    # The saved result was computed in float32, and holds 2e-7 where the transform is 0.
    exact = np.fft.ifft(saved(case, "input_0").astype(float) @ [1, 1j], axis=1)
    return np.stack([exact.real, exact.imag], -1).astype(np.float32)


def outcome(case, folder):
    """("right", ""), ("refused", the op's name) or ("wrong", why)."""
    model = onnx.load(case / "model.onnx")
    command = [BUILD / "weft", "run", case / "model.onnx"]
    for i, value in enumerate(model.graph.input):
        np.save(folder / f"{case.name}.in{i}.npy", saved(case, f"input_{i}"))
        command += ["--feed", f"{value.name}={folder / case.name}.in{i}.npy"]
    for i, value in enumerate(model.graph.output):
        command += ["--fetch", f"{value.name}={folder / case.name}.out{i}.npy"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        refusal = re.search(r"does not support: ([\w.]+)|\(([\w.]+)\): .*\bweft\b", done.stderr)
        return ("refused", refusal[1] or refusal[2]) if refusal else ("wrong", done.stderr.strip())
    for i in range(len(model.graph.output)):
        got, wanted = np.load(folder / f"{case.name}.out{i}.npy"), expected(case, i)
        dtype = np.float32 if wanted.dtype == np.float16 else wanted.dtype
        if (got.dtype, got.shape) != (dtype, wanted.shape):
            return "wrong", f"result {i} is {got.dtype} {got.shape}, not {wanted.dtype} {wanted.shape}"
        if wanted.dtype.kind == "f":
            is_right = np.allclose(got, wanted.astype(dtype), rtol=1e-3, atol=1e-7, equal_nan=True)
        else:
            is_right = np.array_equal(got, wanted)
        if not is_right:
            return "wrong", f"result {i} differs by {np.nanmax(np.abs(got.astype(float) - wanted))}"
    return "right", ""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    cases = [case for case in sorted(CASES.iterdir()) if is_plain(case)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(
            zip(
                (case.name for case in cases),
                pool.map(lambda case: outcome(case, folder), cases),
                strict=True,
            )
        )


def test_no_case_is_wrong(outcomes):
    assert {name: why for name, (kind, why) in outcomes.items() if kind == "wrong"} == {}


def test_the_manual_gives_the_count_and_names_what_is_refused(outcomes):
    manual = " ".join((ROOT / "docs/onnx.md").read_text().split())
    passed = sum(kind == "right" for kind, _ in outcomes.values())
    assert passed >= 1400
    assert f"{passed:,} of the {len(outcomes):,}" in manual
    refused = {op.split(".")[-1] for kind, op in outcomes.values() if kind == "refused"}
    assert {op for op in refused if f"`{op}`" not in manual} == set()
