"""Run by the Python that has MXNet: `mxnet_run.py JOB FOLDER [ARGUMENT...]` records what MXNet computes.

A recording is NAME-symbol.json, NAME.params, NAME.in.npz and NAME.out.npz, the last by MXNet's output names.
"""

import sys
from pathlib import Path

import mxnet  # type: ignore[import-not-found]
import mxnet_op_cases
import numpy as np


def as_ndarray(array):
    return mxnet.nd.array(array, dtype=array.dtype)


def forward(symbol, arrays):
    """Only labels may lack an array."""
    names = symbol.list_arguments()
    shapes = symbol.infer_shape_partial(**{name: arrays[name].shape for name in names if name in arrays})[0]
    labels = {
        name: np.zeros(shape or arrays["data"].shape, np.float32)
        for name, shape in zip(names, shapes, strict=True)
        if name.endswith("label")
    }
    arguments = {name: as_ndarray((labels | arrays)[name]) for name in names}
    states = {name: as_ndarray(arrays[name]) for name in symbol.list_auxiliary_states()}
    outputs = symbol.bind(mxnet.cpu(), arguments, grad_req="null", aux_states=states).forward()
    return {name: output.asnumpy() for name, output in zip(symbol.list_outputs(), outputs, strict=True)}


def record(stem, symbol, inputs, random):
    """Draws the weights, at a scale that keeps activations alive."""
    states = symbol.list_auxiliary_states()
    shapes = symbol.infer_shape(**{name: array.shape for name, array in inputs.items()})
    weights = {}
    for name, shape in zip(symbol.list_arguments() + states, shapes[0] + shapes[2], strict=True):
        if name.endswith(("_var", "_gamma")):
            weights[name] = random.uniform(0.7, 1.3, shape).astype(np.float32)
        elif name not in inputs and not name.endswith("label"):
            spread = (2 / np.prod(shape[1:])) ** 0.5 if len(shape) > 1 else 0.3
            weights[name] = random.standard_normal(shape, np.float32) * np.float32(spread)
    symbol.save(f"{stem}-symbol.json", remove_amp_cast=False)
    saved = {
        ("aux:" if name in states else "arg:") + name: as_ndarray(array) for name, array in weights.items()
    }
    mxnet.nd.save(f"{stem}.params", saved)
    np.savez(f"{stem}.in.npz", **inputs)
    np.savez(f"{stem}.out.npz", **forward(symbol, inputs | weights))


def ops(folder, rounds, *families):
    for family in families:
        for seed in range(int(rounds)):
            case = mxnet_op_cases.Case(seed)
            for number, symbol in enumerate(getattr(mxnet_op_cases, family)(case)):
                inputs = {name: case.arrays[name] for name in symbol.list_inputs() if name in case.arrays}
                record(folder / f"{family}_{number}_{seed}", symbol, inputs, case.random)


def zoo(folder, *models):
    random = np.random.default_rng(0)
    for model in models:
        name, size = model.split("@")
        symbol = mxnet.gluon.model_zoo.vision.get_model(name, classes=10)(mxnet.sym.var("data"))
        data = random.standard_normal((1, 3, int(size), int(size)), np.float32)
        record(folder / name, symbol, {"data": data}, random)


def half(folder):
    """A Gluon model that is cast to float16, with what its rounded weights give in float32."""
    nn = mxnet.gluon.nn
    mxnet.random.seed(0)
    model = nn.HybridSequential()
    model.add(nn.Conv2D(4, 3, in_channels=2), nn.BatchNorm(in_channels=4), nn.Dense(3, in_units=36))
    model.initialize(mxnet.init.Normal(0.5))
    model.cast("float16")
    model(mxnet.sym.var("data", dtype="float16")).save(f"{folder}/half-symbol.json")
    weights = {name: each.data() for name, each in model.collect_params().items()}
    mxnet.nd.save(
        f"{folder}/half.params",
        {("aux:" if "running" in name else "arg:") + name: array for name, array in weights.items()},
    )
    data = np.random.default_rng(0).standard_normal((2, 2, 5, 5)).astype(np.float16)
    np.savez(folder / "half.in.npz", data=data)
    arrays = {name: array.asnumpy() for name, array in weights.items()} | {"data": data}
    wide = {name: array.astype(np.float32) for name, array in arrays.items()}
    np.savez(folder / "half.out.npz", **forward(mxnet.sym.load(f"{folder}/half-symbol.json"), wide))


def symbols(folder, *paths):
    random = np.random.default_rng(0)
    for each in paths:
        path, shape = each.rsplit("@", 1)
        data = random.standard_normal([int(extent) for extent in shape.split(",")], np.float32)
        record(
            folder / Path(path).name.removesuffix("-symbol.json"),
            mxnet.sym.load(path),
            {"data": data},
            random,
        )


def files(folder):
    """Runs each symbol that has weights and inputs beside it."""
    for path in folder.glob("*.in.npz"):
        stem = str(path).removesuffix(".in.npz")
        symbol = mxnet.sym.load(f"{stem}-symbol.json")
        with mxnet.np_shape("is_np_shape" in Path(f"{stem}-symbol.json").read_text()):
            saved = mxnet.nd.load(f"{stem}.params") or {}
            arrays = {name.split(":", 1)[1]: array.asnumpy() for name, array in saved.items()}
            assert {name[4:] for name in saved if name.startswith("aux:")} == set(
                symbol.list_auxiliary_states()
            )
            assert set(arrays) <= set(symbol.list_inputs()), stem
            try:
                np.savez(f"{stem}.out.npz", **forward(symbol, arrays | dict(np.load(path))))
            except mxnet.MXNetError as error:
                sys.exit(f"{stem}: {error}")


if __name__ == "__main__":
    {"ops": ops, "zoo": zoo, "half": half, "symbols": symbols, "files": files}[sys.argv[1]](
        Path(sys.argv[2]), *sys.argv[3:]
    )
