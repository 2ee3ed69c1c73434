"""Each row of tests/ops/table against NumPy or SciPy, on seeded shapes, types, layouts and special values."""

import ctypes
import zlib
from ctypes import c_char_p, c_int, c_void_p

import numpy as np
import pytest
from conftest import BUILD
from scipy import linalg, special
from test_dlpack import PLAIN, capsule_pointer, new_capsule

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["float32", "float64", *INTEGERS, "bool"]
LACKS_SPECIAL_VALUES, TAKES_FLOATS, TAKES_INTEGERS = 8, 1, 2

library = ctypes.CDLL(BUILD / "numpy_probe.so")
library.describe_rows.restype = library.last_error.restype = c_char_p
library.run_row.restype = library.run_at_once.restype = c_void_p


class Row:
    def __init__(self, index, line):
        self.index = index
        self.kind, self.formula, self.numpy, *numbers = line.split("\t")
        self.low, self.high = map(float, numbers[:2])
        self.lacks, self.takes = map(int, numbers[2:])

    def dtypes(self):
        return DTYPES[:2] * bool(self.takes & TAKES_FLOATS) + INTEGERS * bool(self.takes & TAKES_INTEGERS)

    def in_weft(self, operands):
        capsules = [operand.__dlpack__() for operand in operands]
        pointers = (c_void_p * len(operands))(*(capsule_pointer(capsule, PLAIN) for capsule in capsules))
        dtypes = (c_int * len(operands))(*(DTYPES.index(operand.dtype.name) for operand in operands))
        result = library.run_row(self.index, pointers, dtypes, len(operands))
        assert result, library.last_error().decode()
        return np.from_dlpack(Result(result))

    def in_numpy(self, operands):
        """Computed in double, whatever the floating type, which the row may name as `dtype`."""
        dtype = next(iter(operands.values())).dtype
        wide = {name: x.astype(float) if x.dtype.kind == "f" else x for name, x in operands.items()}
        with np.errstate(all="ignore"):
            return np.asarray(
                eval(self.numpy, {"np": np, "special": special, "linalg": linalg, "dtype": dtype, **wide})
            )


class Result:
    def __init__(self, pointer):
        self.capsule = new_capsule(pointer, PLAIN, None)

    def __dlpack__(self, **_):
        return self.capsule

    def __dlpack_device__(self):
        return 1, 0


def drawn(random, row, shape, dtype):
    low = max(row.low, 0) if dtype.startswith("u") else row.low
    scale = 1 if dtype.startswith("float") else 3
    return np.asarray(random.uniform(low, row.high, shape) * scale).astype(dtype)


def laid_out(random, x):
    """The same values: row-major, column-major, with gaps, or backwards."""
    if x.ndim == 0:
        return x
    layouts = [x, np.asfortranarray(x), np.repeat(x, 2, axis=-1)[..., ::2], np.flip(np.flip(x).copy())]
    return layouts[random.integers(len(layouts))]


def special_numbers(dtype):
    if not dtype.startswith("float"):
        limits = np.iinfo(dtype)
        return np.array([0, 1, 2, limits.max, limits.min, *[-1] * (limits.min < 0)], dtype)
    sizes = np.array([0, 1e-12, 0.5, 1, 2, 3, 1e12, np.inf], dtype)
    return np.array([*sizes, *-sizes, np.nan], dtype)


def unary_operands(random, row, dtype, is_special):
    shape = random.integers(1, 12, random.integers(4))
    return {"x": special_numbers(dtype) if is_special else drawn(random, row, shape, dtype)}


def binary_operands(random, row, dtype, is_special):
    if is_special:
        return {"a": special_numbers(dtype)[:, None], "b": special_numbers(dtype)}
    shape = random.integers(1, 12, random.integers(4))
    return {
        name: drawn(random, row, np.where(random.random(len(shape)) < 0.3, 1, shape), dtype) for name in "ab"
    }


def array_operands(random, row, dtype, is_special):
    shape = random.integers((2, 3, 4), (6, 9, 70))
    x = drawn(random, row, shape, dtype)
    if is_special and dtype.startswith("float"):
        chosen = random.random(shape) < 0.05
        x[chosen] = random.choice([np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1], chosen.sum())
    return {"x": x, "labels": random.integers(0, 4, shape[:2], dtype=np.int32)}


def matrix_operands(random, row, dtype, is_special):
    """Sizes that are unrolled, that go across the lanes and that are blocked, each as often."""
    low, high = [(2, 5), (5, 17), (17, 60), (100, 260)][random.choice(4, p=[0.3, 0.3, 0.3, 0.1])]
    least, most = sorted(random.integers(low, high, 2))
    rows, columns = {"tall": (most, least), "wide": (least, most)}.get(row.kind, (most, most))
    count = random.integers(1, 40 if most < 17 else 3)
    a = drawn(random, row, (count, rows, columns), dtype) / most**0.5 + np.eye(rows, columns)
    if row.kind == "square":
        a = np.array([random.permutation(each) for each in a])
    return {"a": a.astype(dtype), "b": drawn(random, row, (count, rows, random.integers(1, 20)), dtype)}


MATRICES = dict.fromkeys(["square", "definite", "tall", "wide"], matrix_operands)
OPERANDS = {**MATRICES, "unary": unary_operands, "binary": binary_operands, "array": array_operands}
ROWS = [Row(*each) for each in enumerate(library.describe_rows().decode().splitlines())]


@pytest.mark.parametrize("row", [row for row in ROWS if row.numpy], ids=lambda row: row.formula)
def test_row_matches_numpy(row):
    random = np.random.default_rng(zlib.crc32(row.formula.encode()))
    for dtype in row.dtypes():
        for is_special in [False] * 6 + [True] * (0 if row.lacks & LACKS_SPECIAL_VALUES else 2):
            operands = OPERANDS[row.kind](random, row, dtype, is_special)
            actual = row.in_weft([laid_out(random, x) for x in operands.values()])
            expected = row.in_numpy(operands)
            assert actual.shape == expected.shape, dtype
            if actual.dtype.kind != "f":
                np.testing.assert_array_equal(actual, expected, err_msg=dtype)
                continue
            with np.errstate(over="ignore"):
                expected = expected.astype(actual.dtype)
            # An array op's element may be a difference of others, so its error is relative to the largest.
            tolerance = 16 * np.finfo(actual.dtype).eps
            if row.kind in MATRICES:  # rounding errors add up along a row
                tolerance *= max(operands["a"].shape[1:]) ** 0.5
            largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
            floor = np.finfo(actual.dtype).tiny if row.kind in ("unary", "binary") else tolerance * largest
            np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=floor, err_msg=dtype)


AT_ONCE = {
    "flatnonzero": lambda x, labels: np.flatnonzero(x),
    "nonzero": lambda x, labels: np.stack(np.nonzero(x)),
    "extract": lambda x, labels: x[x > 0],
    "compress": lambda x, labels: x[labels > 1],
    "repeat": lambda x, labels: x.repeat(labels, 0),
    "bincount": lambda x, labels: np.bincount(labels),
    "unique": lambda x, labels: np.unique(x),
    "counts": lambda x, labels: np.unique_counts(x).counts,
    "indices": lambda x, labels: np.unique_all(x).indices,
    "inverse": lambda x, labels: np.unique_all(x).inverse_indices,
    "concat": lambda x, labels: np.concat([x] * 3, 1),
}


@pytest.mark.parametrize("name", AT_ONCE)
def test_size_from_data_matches_numpy(name):
    random = np.random.default_rng(zlib.crc32(name.encode()))
    for _ in range(20):
        x = random.choice(special_numbers("float64"), random.integers(1, 40, 2))
        labels = random.integers(0, 4, len(x), dtype=np.int32)
        capsules = [laid_out(random, operand).__dlpack__() for operand in (x, labels)]
        result = library.run_at_once(
            name.encode(), *(c_void_p(capsule_pointer(each, PLAIN)) for each in capsules)
        )
        np.testing.assert_array_equal(np.from_dlpack(Result(result)), AT_ONCE[name](x, labels), strict=True)
