"""What the checks of single imported ops share. A case builds a graph with seeded random attributes."""

import numpy as np
import tensorflow as tf
from tensorflow_graphs import compare

raw = tf.raw_ops


def checked(build):
    """Makes a test of a case, which weft must compute as TensorFlow does."""
    seed = list(build.__name__.removeprefix("test_").encode())

    def test(tmp_path):
        compare(tmp_path, build, seed=seed, repeats=24, tolerance=1e-5)

    return test


def number_type(c):
    return c.pick(np.float32, np.float64, np.int32, np.int64)


def any_axis(c, rank):
    return c.int(-rank, rank - 1)


def some_axes(c, rank):
    return [axis - rank * c.flag() for axis in c.random.permutation(rank)[: c.int(0, rank)].tolist()]
