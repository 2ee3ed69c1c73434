"""JAX on the evals that ask for a Jacobian. Each function takes an input, and gives a Job."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .inputs import Input
from .jax_job import Job, jitted


def rotate(rotation: Array, points: Array) -> Array:
    squared_angle = jnp.sum(rotation**2)
    angle = jnp.sqrt(jnp.where(squared_angle > 0, squared_angle, 1))
    unit = rotation / angle
    along = unit * jnp.sum(unit * points, axis=-1, keepdims=True)
    turned = along + (points - along) * jnp.cos(angle) + jnp.cross(unit, points) * jnp.sin(angle)
    return jnp.where(squared_angle > 0, turned, points + jnp.cross(rotation, points))


def reprojection_error(camera: Array, point: Array, weight: Array, feature: Array) -> Array:
    seen = rotate(camera[:3], point - camera[3:6])
    flat = seen[:2] / seen[2]
    r2 = jnp.sum(flat**2)
    return weight * (flat * (1 + r2 * (camera[9] + r2 * camera[10])) * camera[6] + camera[7:9] - feature)


def ba(given: Input) -> Job:
    def blocks(
        cameras: Array, points: Array, weights: Array, features: Array, pairs: Array
    ) -> tuple[Array, Array]:
        by_camera, by_point, by_weight = jax.vmap(jax.jacrev(reprojection_error, (0, 1, 2)))(
            cameras[pairs[0]], points[pairs[1]], weights, features
        )
        of_weights = jax.vmap(jax.grad(lambda weight: 1 - weight**2))(weights)
        return jnp.concatenate([by_camera, by_point, by_weight[..., None]], axis=2), of_weights

    n, m, p = given["n"], given["m"], given["p"]
    shapes = {"cam": (n, 11), "x": (m, 3), "w": (p,), "feat": (p, 2)}
    return jitted(
        blocks,
        *(np.resize(given[name], shape) for name, shape in shapes.items()),
        np.arange(p, dtype=np.int32) % np.int32([[n], [m]]),
        as_output=lambda result: np.column_stack([np.reshape(result[0], (p, -1)), result[1]])[::101],
    )


def bone_transforms(theta: Array, model: Input, parents: list[int]) -> Array:
    fingers = theta[6:].reshape(5, 4)
    x = jnp.pad(jnp.pad(fingers[:, [0, 2, 3]], ((0, 0), (1, 0))).ravel(), 1)
    z = jnp.pad(jnp.pad(fingers[:, 1:2], ((0, 0), (1, 2))).ravel(), 1)
    sx, cx, sz, cz, zero = jnp.sin(x), jnp.cos(x), jnp.sin(z), jnp.cos(z), jnp.zeros_like(x)
    joints = jnp.array(
        [
            [cz, -sz * cx, sz * sx, zero],
            [sz, cz * cx, -cz * sx, zero],
            [zero, sx, cx, zero],
            [zero, zero, zero, zero + 1],
        ]
    )
    absolutes = []
    for parent, relative in zip(parents, model["base_relatives"] @ joints.transpose(2, 0, 1), strict=True):
        absolutes.append(relative if parent < 0 else absolutes[parent] @ relative)
    return jnp.stack(absolutes) @ model["inverse_base_absolutes"]


def triangle_error(u: Array, corners: Array, point: Array) -> Array:
    return point - (u[0] * corners[0] + u[1] * corners[1] + (1 - u[0] - u[1]) * corners[2])


def ht(given: Input) -> Job:
    """For a model that is not mirrored, and points that are matched to triangles."""
    parents = given["data"]["model"]["parents"]

    def jacobian(theta: Array, us: Array, data: Input) -> Array:
        model = data["model"]
        influences = model["weights"][:, :, None] * model["base_positions"][:, None]
        influences = influences.reshape(len(influences), -1)

        def errors(pose: Array) -> tuple[Array, Array]:
            columns = bone_transforms(pose, model, parents).transpose(0, 2, 1).reshape(-1, 4)
            posed = influences @ (rotate(pose[:3], columns[:, :3]) + columns[:, 3:] * pose[3:6])
            corners = posed[model["triangles"][data["correspondences"]]]
            return jax.vmap(triangle_error)(us, corners, data["points"]), corners

        by_pose, corners = jax.jacfwd(errors, has_aux=True)(theta)
        by_us = jax.vmap(jax.jacfwd(triangle_error))(us, corners, data["points"])
        return jnp.concatenate([by_us, by_pose], axis=2).reshape(3 * len(us), -1)

    return jitted(jacobian, given["theta"], given["us"], given["data"])
