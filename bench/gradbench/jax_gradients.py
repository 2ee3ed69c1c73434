"""JAX on the evals that differentiate a scalar. Each function takes an input, and gives a Job."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .inputs import Input
from .jax_job import Job, jitted


def lse(given: Input) -> Job:
    return jitted(jax.grad(jax.nn.logsumexp), given["x"])


def llsq(given: Input) -> Job:
    def objective(x: Array, t: Array) -> Array:
        return 0.5 * jnp.sum((jnp.sign(t) - jnp.polyval(x[::-1], t)) ** 2)

    return jitted(jax.grad(objective), given["x"], np.arange(given["n"]) * 2 / (given["n"] - 1) - 1)


def gmm(given: Input) -> Job:
    k, d = given["mu"].shape
    columns, rows = np.triu_indices(d, 1)

    def objective(parameters: dict[str, Array], x: Array) -> Array:
        alpha, mu, q, below = (parameters[name] for name in ("alpha", "mu", "q", "l"))
        roots = jnp.zeros((k, d, d)).at[:, rows, columns].set(below) + jnp.exp(q)[:, None] * jnp.eye(d)
        whitened = roots @ (x.T - mu[:, :, None])
        beta = (alpha + q.sum(axis=1))[:, None] - 0.5 * jnp.sum(whitened**2, axis=1)
        likelihood = jax.nn.logsumexp(beta, axis=0).sum() - len(x) * jax.nn.logsumexp(alpha)
        return likelihood + given["m"] * q.sum() - 0.5 * given["gamma"] ** 2 * jnp.sum(roots**2)

    return jitted(jax.grad(objective), {name: given[name] for name in ("alpha", "mu", "q", "l")}, given["x"])


def kmeans(given: Input) -> Job:
    def objective(centroids: Array, points: Array) -> Array:
        scores = jnp.sum(centroids**2, axis=1) - 2 * points @ centroids.T
        return jnp.sum((points - centroids[scores.argmin(axis=1)]) ** 2)

    def newton_step(centroids: Array, points: Array) -> Array:
        slope, curvature = jax.jvp(
            lambda c: jax.grad(objective)(c, points), [centroids], [jnp.ones_like(centroids)]
        )
        return slope / curvature

    return jitted(newton_step, given["centroids"], given["points"])


def lstm(given: Input) -> Job:
    bits = given["sequence"].shape[1]

    def through_layer(x: Array, item: tuple[Array, Array]) -> tuple[Array, Array]:
        (weight, bias), (hidden, cell) = item
        forget, into, out, change = jnp.stack([x, hidden, x, hidden]) * weight + bias
        cell = cell * jax.nn.sigmoid(forget) + jax.nn.sigmoid(into) * jnp.tanh(change)
        hidden = jax.nn.sigmoid(out) * jnp.tanh(cell)
        return hidden, jnp.stack([hidden, cell])

    def objective(main: Array, extra: Array, state: Array, sequence: Array) -> Array:
        def through_time(states: Array, x: Array) -> tuple[Array, Array]:
            top, states = jax.lax.scan(through_layer, x, (main.reshape(-1, 2, 4, bits), states), unroll=True)
            return states, top

        _, tops = jax.lax.scan(through_time, state.reshape(-1, 2, bits), sequence[:-1] * extra[0])
        scores = tops * extra[1] + extra[2]
        return -jnp.mean(sequence[1:] * (scores - jnp.log(jnp.exp(scores).sum(axis=1, keepdims=True) + 2)))

    def gradient(*arguments: Array) -> Array:
        return jnp.concatenate([part.ravel() for part in jax.grad(objective, (0, 1))(*arguments)])

    return jitted(gradient, *(given[name] for name in ("main_params", "extra_params", "state", "sequence")))


def ode(given: Input) -> Job:
    h = 2 / given["s"]

    def objective(x: Array) -> Array:
        def slope(y: Array) -> Array:
            return x * jnp.pad(y[:-1], (1, 0), constant_values=1)

        def step(_: int, y: Array) -> Array:
            k1 = slope(y)
            k2 = slope(y + h / 2 * k1)
            k3 = slope(y + h / 2 * k2)
            k4 = slope(y + h * k3)
            return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)

        return jax.lax.fori_loop(0, given["s"], step, jnp.zeros_like(x))[-1]

    return jitted(jax.grad(objective), given["x"])
