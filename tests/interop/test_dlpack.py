"""NumPy and PyTorch exchange DLPack tensors with weft, in one process."""

import ctypes
from ctypes import PYFUNCTYPE, c_char_p, c_void_p, py_object, pythonapi

import numpy as np
import pytest
import torch
from conftest import BUILD

new_capsule = PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", pythonapi))
capsule_pointer = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))
PLAIN, VERSIONED = b"dltensor", b"dltensor_versioned"

each_struct = pytest.mark.parametrize("struct", [PLAIN, VERSIONED])
each_peer = pytest.mark.parametrize("peer", [np, torch], ids=["numpy", "torch"])


def function(name, result):
    found = ctypes.CDLL(BUILD / "dlpack_probe.so")[name]
    found.restype = result
    return found


def negate(struct, *arrays):
    version = (1, 0) if struct == VERSIONED else None
    capsules = [array.__dlpack__(max_version=version) for array in arrays]
    pointers = [c_void_p(capsule_pointer(capsule, struct)) for capsule in capsules]
    return function("negate_" + struct.decode(), c_char_p)(*pointers)


class FromWeft:
    def __init__(self, struct, name, *arguments):
        self.capsule = new_capsule(function(name, c_void_p)(*arguments), struct, None)

    def __dlpack__(self, **_):
        return self.capsule

    def __dlpack_device__(self):
        return 1, 0


@each_peer
@each_struct
def test_weft_reads_and_writes_in_place(peer, struct):
    source = peer.arange(24, dtype=peer.float32).reshape(4, 6)[1:, ::2].T
    whole = peer.zeros((3, 5), dtype=peer.float32)
    assert negate(struct, whole[:, 1:4], source) is None
    assert whole.tolist() == [[0, *row, 0] for row in (-source).tolist()]


def test_weft_checks_what_numpy_gives():
    out = np.zeros((2, 2), np.float32)
    frozen = np.arange(4, dtype=np.float32).reshape(2, 2)[::-1]
    frozen.flags.writeable = False
    assert negate(VERSIONED, out, frozen) is None
    assert out.tolist() == [[-2, -3], [0, -1]]
    assert b"read-only" in negate(VERSIONED, frozen, out)
    assert b"holds bool, not float32" in negate(VERSIONED, out, out > 0)
    assert b"rank 2" in negate(VERSIONED, out, out[0])


@each_peer
@each_struct
def test_a_moved_container_lives_as_long_as_the_peers_array(peer, struct):
    live_arrays = function("count_live_arrays", ctypes.c_int)
    points = peer.from_dlpack(FromWeft(struct, "points_" + struct.decode()))
    assert points.dtype == peer.float64 and points.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert live_arrays() == 1
    del points
    assert live_arrays() == 0


def test_numpy_sees_each_type_and_a_read_only_view():
    names = "float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool"
    for index, name in enumerate(names.split()):
        one = np.from_dlpack(FromWeft(VERSIONED, "ones", index))
        assert one.dtype == name and one.shape == () and one == 1
    columns = np.from_dlpack(FromWeft(VERSIONED, "constant_columns"))
    assert columns.tolist() == [[1, 3, 5], [2, 4, 6]] and not columns.flags.writeable
