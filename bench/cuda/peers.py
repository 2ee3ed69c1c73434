"""Time weft's formulas on a GPU beside torch.compile, JAX and CuPy, and print the tables of docs/cuda.md."""

import argparse
import functools
import json
import math
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from typing import Any

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import cupy
import cupyx.scipy.special
import jax
import jax.numpy as jnp
import torch

Array = Any
Formulas = dict[str, tuple[Callable[..., Any], str]]  # a function, and the letters of its operands
STEPS = {"a": 1237, "b": 2341, "c": 3457, "d": 4561, "e": 5683, "k": 677, "r": 787, "s": 907}


def seconds_of(call: Callable[[], Any], wait: Callable[[Any], Any], calls: int = 40) -> float:
    """As in main.cpp."""
    times = []
    for _ in range(3):
        wait(call())
    for _ in range(9):
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        wait(result)
        times.append((time.perf_counter() - start) / calls)
    return statistics.median(times)


def operands(rows: int, columns: int) -> dict[str, torch.Tensor]:
    shapes = {"k": (rows, 1), "r": (columns,), "s": (columns,)}
    made = {}
    for letter, step in STEPS.items():
        shape = shapes.get(letter, (rows, columns))
        made[letter] = (
            (torch.arange(math.prod(shape), device="cuda") * step % 8191).float() / 8191 + 0.5
        ).view(shape)
    return made


def price(
    xp: Any, erf: Any, spot: Array, strike: Array, years: Array, rate: Array, volatility: Array
) -> Array:
    spread = volatility * xp.sqrt(years)
    d1 = (xp.log(spot / strike) + (rate + 0.5 * volatility * volatility) * years) / spread
    first, second = (0.5 + 0.5 * erf(d * math.sqrt(0.5)) for d in (d1, d1 - spread))
    return spot * first - strike * xp.exp(-rate * years) * second


def adam(xp: Any, p: Array, m: Array, v: Array, g: Array) -> tuple[Array, ...]:
    m = 0.9 * m + 0.1 * g
    v = 0.999 * v + 0.001 * g * g
    return p - 1e-2 * m / (xp.sqrt(v) + 1e-8), m, v


def plain_formulas(xp: Any) -> Formulas:
    return {
        "multiply_add": (lambda a, b, c, d: a * b + c * d, "abcd"),
        "gelu": (lambda x: 0.5 * x * (1 + xp.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))), "a"),
        "broadcast": (lambda a, column, row: xp.clip(a * column + row, 0, math.inf), "akr"),
        "squared_distance": (lambda a, b: xp.sum((a - b) * (a - b)), "ab"),
        "column_dot": (lambda a, b: xp.sum(a * b, 0), "ab"),
        "adam": (lambda p, m, v, g: adam(xp, p, m, v, g), "cdea"),
    }


def differentiated(xp: Any, vjp: Any, erf: Any, softmax: Any, layer_norm: Any) -> Formulas:
    """The value and its gradient are one graph, so that the compiler sees both."""

    def greeks(*inputs: Array) -> tuple[Array, ...]:
        value, back = vjp(functools.partial(price, xp, erf), *inputs)
        return value, *back(xp.ones_like(value))

    return plain_formulas(xp) | {
        "softmax": (softmax, "a"),
        "layer_norm": (layer_norm, "ars"),
        "softmax_gradient": (lambda x, g: vjp(softmax, x)[1](g), "ab"),
        "layer_norm_gradient": (lambda x, r, s, g: vjp(lambda y: layer_norm(y, r, s), x)[1](g), "arsb"),
        "layer_norm_all_gradients": (lambda x, r, s, g: vjp(layer_norm, x, r, s)[1](g), "arsb"),
        "black_scholes_greeks": (greeks, "abcde"),
    }


def torch_formulas() -> Formulas:
    def in_place(p: Array, m: Array, v: Array, g: Array) -> tuple[Array, ...]:
        return tuple(old.copy_(new) for old, new in zip((p, m, v), adam(torch, p, m, v, g), strict=True))

    def layer_norm(x: Array, scale: Array, bias: Array) -> Array:
        return torch.nn.functional.layer_norm(x, x.shape[-1:], scale, bias)

    torch.compiler.reset()
    formulas = differentiated(torch, torch.func.vjp, torch.erf, lambda x: torch.softmax(x, -1), layer_norm)
    formulas["adam"] = (in_place, "cdea")
    return {
        name: (torch.compile(f, fullgraph=True, dynamic=False), letters)
        for name, (f, letters) in formulas.items()
    }


def jax_formulas() -> Formulas:
    def layer_norm(x: Array, scale: Array, bias: Array) -> Array:
        centred = x - x.mean(-1, keepdims=True)
        return centred * jax.lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * scale + bias

    formulas = differentiated(jnp, jax.vjp, jax.scipy.special.erf, jax.nn.softmax, layer_norm)
    return {name: (jax.jit(function), letters) for name, (function, letters) in formulas.items()}


def cupy_formulas() -> Formulas:
    """CuPy has no gradients."""
    fuse = cupy.fuse(kernel_name="fused")

    def layer_norm(x: Array, scale: Array, bias: Array) -> Array:
        return normalise(x, x.mean(-1, keepdims=True), x.var(-1, keepdims=True), scale, bias)

    normalise = fuse(
        lambda x, mean, variance, scale, bias: (x - mean) / cupy.sqrt(variance + 1e-5) * scale + bias
    )
    squares, products = fuse(lambda a, b: (a - b) * (a - b)), cupy.multiply
    fused = {name: (fuse(function), letters) for name, (function, letters) in plain_formulas(cupy).items()}
    return fused | {
        "broadcast": (fuse(lambda a, column, row: cupy.maximum(a * column + row, 0)), "akr"),
        "squared_distance": (lambda a, b: squares(a, b).sum(), "ab"),
        "column_dot": (lambda a, b: products(a, b).sum(0), "ab"),
        "softmax": (lambda x: cupyx.scipy.special.softmax(x, -1), "a"),
        "layer_norm": (layer_norm, "ars"),
    }


def time_peer(peer: str, given: dict[str, torch.Tensor], own: list[dict[str, Any]]) -> dict[str, float]:
    """Each result is first held against weft's, by the sum of its magnitudes."""
    make, convert, wait = {
        "torch.compile": (torch_formulas, torch.clone, lambda _: torch.cuda.synchronize()),
        "JAX": (jax_formulas, jnp.from_dlpack, jax.block_until_ready),
        "CuPy": (cupy_formulas, cupy.from_dlpack, lambda _: cupy.cuda.Device().synchronize()),
    }[peer]
    formulas, times = make(), {}
    for line in (line for line in own if line["name"] in formulas):
        function, letters = formulas[line["name"]]
        call = functools.partial(function, *[convert(given[letter]) for letter in letters])
        results = call()
        wait(results)
        parts = results if isinstance(results, tuple) else (results,)
        checksum = sum(float(torch.from_dlpack(part).double().abs().sum()) for part in parts)
        if not math.isclose(checksum, line["checksum"], rel_tol=1e-4):
            raise SystemExit(
                f"{line['name']}: weft's results add up to {line['checksum']}, and {peer}'s to {checksum}"
            )
        times[line["name"]] = seconds_of(call, wait)
    return times


def time_autograd(given: dict[str, torch.Tensor]) -> float:
    """The Greeks by backward() of a compiled price, which is how most programs get them."""
    inputs = [given[letter].clone().requires_grad_() for letter in "abcde"]
    compiled, ones = torch.compile(lambda *each: price(torch, torch.erf, *each)), torch.ones_like(inputs[0])
    return seconds_of(
        lambda: torch.autograd.grad(compiled(*inputs), inputs, ones), lambda _: torch.cuda.synchronize()
    )


def run_weft(program: list[str], rows: int, columns: int, mode: str) -> list[dict[str, Any]]:
    printed = subprocess.run(
        [*program, str(rows), str(columns), mode], check=True, stdout=subprocess.PIPE, text=True
    )
    return [json.loads(line) for line in printed.stdout.splitlines()]


def report(program: list[str], rows: int, columns: int, peers: list[str]) -> None:
    own = run_weft(program, rows, columns, "device")
    given = operands(rows, columns)
    target = torch.empty_like(given["a"])
    matrix = seconds_of(lambda: target.copy_(given["a"]), lambda _: torch.cuda.synchronize()) / 2
    times = [time_peer(peer, given, own) for peer in peers]
    print(f"\n{rows} x {columns}: a copy moves {4e-12 * rows * columns / matrix:.2f} TB/s\n")
    print("| formula | launches | microseconds | of a copy's bandwidth |", *(f"{peer} |" for peer in peers))
    print("|---" * (4 + len(peers)) + "|")
    for line in own:
        name, seconds = line["name"], line["seconds"]
        ratios = (f"{seconds / each[name]:.2f} |" if name in each else "|" for each in times)
        share = line["matrices"] * matrix / seconds
        print(f"| {name} | {line['launches']} | {1e6 * seconds:.0f} | {share:.0%} |", *ratios, flush=True)
    if "torch.compile" in peers:
        greeks = next(line["seconds"] for line in own if line["name"] == "black_scholes_greeks")
        print(f"\nThe Greeks, over torch.compile with autograd: {greeks / time_autograd(given):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", nargs="+", help="the command that runs the build of main.cpp")
    parser.add_argument("--shapes", nargs="*", default=["8192x4096", "131072x256"])
    parser.add_argument("--peers", nargs="*", default=["torch.compile", "JAX", "CuPy"])
    arguments = parser.parse_args()
    print(
        torch.cuda.get_device_name(),
        "PyTorch",
        torch.__version__,
        "JAX",
        jax.__version__,
        "CuPy",
        cupy.__version__,
    )
    print("A peer's column is weft's time over that peer's.")
    for shape in arguments.shapes:
        rows, columns = map(int, shape.split("x"))
        report(arguments.program, rows, columns, arguments.peers)
    print("\nHost microseconds a call, at 64 x 64:")
    print(
        ", ".join(
            f"{each['name']} {1e6 * each['seconds']:.1f}"
            for each in run_weft(arguments.program, 64, 64, "host")
        )
    )


if __name__ == "__main__":
    main()
