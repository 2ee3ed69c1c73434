"""A function under JAX's jit, bound to its arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)


@dataclass(frozen=True)
class Job:
    run: Callable[[], Any]
    as_output: Callable[[Any], Any]  # gives what `run` returns the form of the program's output, untimed


def jitted(
    function: Callable[..., Any], *arguments: Any, as_output: Callable[[Any], Any] = jax.device_get
) -> Job:
    compiled, on_device = jax.jit(function), jax.device_put(arguments)
    return Job(lambda: jax.block_until_ready(compiled(*on_device)), as_output)
