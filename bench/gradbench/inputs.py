"""Seeded inputs for each eval, with the fields of its message. The headers in evals/ say what they mean."""

from typing import Any

import numpy as np
from numpy.random import Generator

Input = dict[str, Any]


def lse(random: Generator, n: int) -> Input:
    return {"x": random.random(n)}


def llsq(random: Generator, n: int, m: int) -> Input:
    return {"x": random.random(m), "n": n}


def gmm(random: Generator, d: int, k: int, n: int) -> Input:
    parameters = {
        "alpha": random.normal(size=k),
        "mu": random.random((k, d)),
        "q": random.normal(size=(k, d)),
        "l": random.normal(size=(k, d * (d - 1) // 2)),
    }
    return parameters | {"d": d, "k": k, "n": n, "x": random.normal(size=(n, d)), "m": 2, "gamma": 1.5}


def kmeans(random: Generator, k: int, n: int, d: int) -> Input:
    points = random.random((n, d))
    return {"points": points, "centroids": points[:k]}  # so that no cluster is empty


def ba(random: Generator, n: int, m: int, p: int) -> Input:
    """Cameras that stand well back from a cloud of points. The program repeats lists that are too short."""
    typical = np.array([0, 0, 0, 0, 0, -20, 500, 0, 0, 0, 0])
    spread = np.array([0.3, 0.3, 0.3, 2, 2, 2, 50, 10, 10, 0.1, 0.01])
    return {
        "n": n,
        "m": m,
        "p": p,
        "cam": (typical + spread * random.uniform(-1, 1, (n, 11))).ravel(),
        "x": random.uniform(-3, 3, 3 * 1009),
        "w": random.random(1013),
        "feat": random.uniform(-200, 200, 2 * 1019),
    }


def hand_model(random: Generator, vertices: int) -> Input:
    """A wrist, five fingers of four bones, and a forearm. Each vertex follows up to four bones."""
    parents = [-1, *(0 if bone % 4 == 1 else bone - 1 for bone in range(1, 22))]
    relatives = np.tile(np.eye(4), (len(parents), 1, 1))
    relatives[:, :3, :3] = np.linalg.qr(random.normal(size=(len(parents), 3, 3))).Q
    relatives[:, :3, 3] = random.uniform(-0.05, 0.05, (len(parents), 3))
    absolutes = relatives.copy()
    for bone in range(1, len(parents)):
        absolutes[bone] = absolutes[parents[bone]] @ relatives[bone]
    weights = np.zeros((vertices, len(parents)))
    np.put_along_axis(
        weights, random.integers(len(parents), size=(vertices, 4)), random.random((vertices, 4)), 1
    )
    return {
        "parents": parents,
        "base_relatives": relatives,
        "inverse_base_absolutes": np.linalg.inv(absolutes),
        "base_positions": np.column_stack([random.uniform(-0.1, 0.1, (vertices, 3)), np.ones(vertices)]),
        "weights": weights / weights.sum(axis=1, keepdims=True),
        "triangles": random.integers(vertices, size=(2 * vertices, 3)),
        "is_mirrored": False,
    }


def ht(random: Generator, vertices: int, points: int) -> Input:
    model = hand_model(random, vertices)
    data = {
        "model": model,
        "correspondences": random.integers(len(model["triangles"]), size=points),
        "points": random.uniform(-0.1, 0.1, (points, 3)),
    }
    return {"theta": random.uniform(-1, 1, 26), "data": data, "us": random.uniform(0, 0.5, (points, 2))}


def lstm(random: Generator, layers: int, length: int, bits: int) -> Input:
    return {
        "main_params": random.random((2 * layers, 4 * bits)),
        "extra_params": random.random((3, bits)),
        "state": random.random((2 * layers, bits)),
        "sequence": random.integers(2, size=(length, bits)).astype(float),
    }


def ode(random: Generator, n: int, s: int) -> Input:
    """Rates that keep the result near 1. With n over 4 s it is exactly 0, and CppAD does no work."""
    return {"x": np.arange(1, n + 1) / 2 * random.uniform(0.9, 1.1, n), "s": s}
