"""The derivatives of GradBench's evals with weft, JAX's jit and the fastest C++ peer, in double on one core.

Usage: gradbench.py PROGRAM, where PROGRAM is built from gradbench/. Prints a JSON object per case.
"""

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gradbench import inputs, jax_gradients, jax_jacobians
from gradbench.inputs import Input
from gradbench.jax_job import Job

GROUP = "gradbench"
ROUNDS = 3
TURN = {"min_runs": 3, "min_seconds": 0.1}
TOLERANCE = 1e-6  # relative to the largest magnitude in a result

Size = dict[str, int]


@dataclass(frozen=True)
class Eval:
    make_input: Callable[..., Input]  # it has the module's name
    function: str
    with_jax: Callable[[Input], Job]
    peer: str  # the fastest of adept, ceres and cppad
    sizes: list[Size]

    @property
    def module(self) -> str:
        return self.make_input.__name__


EVALS = [
    Eval(inputs.lse, "gradient", jax_gradients.lse, "adept", [{"n": 40_000}, {"n": 1_280_000}]),
    Eval(
        inputs.llsq, "gradient", jax_gradients.llsq, "cppad", [{"n": 512, "m": 128}, {"n": 16_384, "m": 128}]
    ),
    Eval(
        inputs.gmm,
        "jacobian",
        jax_gradients.gmm,
        "adept",
        [{"d": 10, "k": 25, "n": 1000}, {"d": 32, "k": 50, "n": 1000}],
    ),
    Eval(
        inputs.kmeans,
        "dir",
        jax_gradients.kmeans,
        "cppad",
        [{"k": 100, "n": 1000, "d": 8}, {"k": 1000, "n": 10_000, "d": 16}],
    ),
    Eval(
        inputs.ba,
        "blocks",
        jax_jacobians.ba,
        "ceres",
        [{"n": 50, "m": 8000, "p": 32_000}, {"n": 500, "m": 80_000, "p": 400_000}],
    ),
    Eval(
        inputs.ht,
        "jacobian",
        jax_jacobians.ht,
        "ceres",
        [{"vertices": 544, "points": 800}, {"vertices": 10_000, "points": 12_800}],
    ),
    Eval(
        inputs.lstm,
        "jacobian",
        jax_gradients.lstm,
        "adept",
        [{"layers": 2, "length": 1024, "bits": 14}, {"layers": 4, "length": 4096, "bits": 14}],
    ),
    Eval(inputs.ode, "gradient", jax_gradients.ode, "adept", [{"n": 300, "s": 300}, {"n": 1000, "s": 1000}]),
]


def ask(command: list[str], message: str) -> tuple[Any, float]:
    """The output and the best seconds of one turn."""
    response = json.loads(subprocess.check_output(command, input=message, text=True))
    if not response["success"]:
        sys.exit(f"{' '.join(command)}: {response['error']}")
    return response["output"], min(timing["nanoseconds"] for timing in response["timings"]) / 1e9


def time_job(job: Job) -> tuple[Any, float]:
    """The output and the best seconds of one turn."""
    output = job.as_output(job.run())
    seconds: list[float] = []
    while len(seconds) < TURN["min_runs"] or sum(seconds) < TURN["min_seconds"]:
        start = time.perf_counter()
        job.run()
        seconds.append(time.perf_counter() - start)
    return output, min(seconds)


def check_agreement(theirs: Any, ours: Any, label: str) -> None:
    if isinstance(ours, dict):
        for key in ours:
            check_agreement(theirs[key], ours[key], f"{label}, {key}")
    else:
        theirs, ours = np.asarray(theirs, float), np.asarray(ours, float)
        allowed = TOLERANCE * np.abs(ours).max()
        np.testing.assert_allclose(theirs, ours, 0, allowed, equal_nan=False, err_msg=label, strict=True)


def compare(program: str, task: Eval, size: Size) -> dict[str, float]:
    """The best seconds of each contender. They take turns, and must agree."""
    given = task.make_input(np.random.default_rng(1), **size)
    request = {"id": 0, "kind": "evaluate", "module": task.module, "function": task.function}
    message = json.dumps(request | {"input": given | TURN}, default=np.ndarray.tolist) + "\n"
    job = task.with_jax(given)
    best = dict.fromkeys(["weft", "jax", task.peer], math.inf)
    for _ in range(ROUNDS):
        turn = {name: time_job(job) if name == "jax" else ask([program, name], message) for name in best}
        for name, (output, seconds) in turn.items():
            check_agreement(output, turn["weft"][0], f"{task.module} {size} by {name}")
            best[name] = min(best[name], seconds)
    return best


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    # Before JAX first computes, so that its threads stay on this core too.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for task in EVALS:
        for size in task.sizes:
            case = " ".join([task.module, *(f"{name}={count}" for name, count in size.items())])
            if os.environ.get("WEFT_BENCH_FILTER", "") in f"{GROUP}/{case}":
                seconds = compare(sys.argv[1], task, size)
                print(json.dumps({"group": GROUP, "case": case, "seconds": seconds}), flush=True)


if __name__ == "__main__":
    main()
