"""Run by the Python that has MXNet: small symbols with seeded random attributes, by family.

Each function takes a Case and yields symbols.
"""

import math

import mxnet  # type: ignore[import-not-found]
import numpy as np

sym = mxnet.sym


class Case:
    """Seeded choices, and the arrays of the variables made so far."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.arrays = {}

    def int(self, low, high):
        return int(self.random.integers(low, high + 1))

    def ints(self, low, high, count):
        return tuple(self.int(low, high) for _ in range(count))

    def pick(self, *choices):
        return choices[self.int(0, len(choices) - 1)]

    def flag(self):
        return self.pick(False, True)

    def real(self, low=0.1, high=2.0):
        return float(self.random.uniform(low, high))

    def shape(self, least=1, most=4):
        return self.ints(1, 4, self.int(least, most))

    def axis(self, shape):
        return self.int(-len(shape), len(shape) - 1)

    def given(self, array):
        name = f"x{len(self.arrays)}"
        self.arrays[name] = array
        return sym.var(name, shape=array.shape, dtype=array.dtype)

    def x(self, shape, low=-2.0, high=2.0):
        return self.given(self.random.uniform(low, high, shape).astype(np.float32))

    def halves(self, shape, low=-6, high=6):
        return self.given((self.random.integers(low, high + 1, shape) / 2).astype(np.float32))


def convolution(c):
    count, groups = c.int(1, 3), c.int(1, 3)
    x = c.x((c.int(1, 2), groups * c.int(1, 3), *c.ints(5, 8, count)))
    window = {"kernel": c.ints(1, 3, count), "stride": c.ints(1, 3, count), "pad": c.ints(0, 2, count)}
    window |= {"dilate": c.ints(1, 2, count), "num_group": groups, "num_filter": groups * c.int(1, 3)}
    yield sym.Convolution(x, no_bias=c.flag(), **window)
    yield sym.BatchNorm(sym.Convolution(x, kernel=window["kernel"], num_filter=3), fix_gamma=c.flag())
    if count < 3:
        del window["dilate"]  # MXNet's own kernel mistakes some
        yield sym.Deconvolution(x, adj=tuple(c.int(0, step - 1) for step in window["stride"]), **window)
        yield sym.Deconvolution(x, no_bias=False, **window)
    yield sym.Deconvolution(
        c.x((2, 2, 4, 5)),
        kernel=(3, 4),
        stride=(2, 3),
        target_shape=(c.int(5, 9), c.int(11, 16)),
        num_filter=3,
    )


def dilated_deconvolution(c):
    window = {
        "kernel": c.ints(1, 3, 2),
        "stride": c.ints(1, 3, 2),
        "pad": c.ints(0, 1, 2),
        "dilate": c.ints(1, 3, 2),
    }
    yield sym.Deconvolution(
        c.x((2, 4, 5, 6)), num_filter=6, num_group=c.int(1, 2), no_bias=c.flag(), **window
    )


def products(c):
    yield sym.FullyConnected(c.x(c.shape()), num_hidden=c.int(1, 5), flatten=c.flag(), no_bias=c.flag())
    m, k, n = c.ints(1, 4, 3)
    flags = {"transpose_a": c.flag(), "transpose_b": c.flag()}
    left, right = c.shape(1, 2), c.shape(1, 2)
    a = c.x((k, *left) if flags["transpose_a"] else (*left, k))
    yield sym.dot(a, c.x((*right, k) if flags["transpose_b"] else (k, *right)), **flags)
    yield sym.dot(c.x((k,)), c.x((k,)))
    a = c.x((*left, k, m) if flags["transpose_a"] else (*left, m, k))
    b = c.x((*left, n, k) if flags["transpose_b"] else (*left, k, n))
    yield sym.batch_dot(a, b, **flags)
    yield sym.linalg.gemm2(a, b, alpha=c.real(), **flags)
    yield sym.linalg.gemm2(c.x((m, 2, k)), c.x((k, 2, n)), axis=0)


def linear_algebra(c):
    batch, (size, sides), on_right = c.shape(0, 2), c.ints(1, 4, 2), c.flag()
    noise = c.random.uniform(-0.1, 0.1, (*batch, size, size))
    symmetric = noise + noise.swapaxes(-1, -2) + np.diag(np.arange(1, size + 1))
    a = c.given(symmetric.astype(np.float32))
    b = c.x((*batch, sides, size) if on_right else (*batch, size, sides))
    yield sym.linalg.trsm(a, b, rightside=on_right, transpose=c.flag(), lower=c.flag(), alpha=c.real())
    yield sym.linalg.potrf(a, lower=c.flag())
    yield sym.linalg.inverse(a)
    yield sym.linalg.det(a)
    yield from sym.linalg.slogdet(-a)
    yield from sym.linalg.gelqf(c.x((*batch, size, size + sides)))
    vectors, values = sym.linalg.syevd(a)
    yield sym.abs(vectors)
    yield values


def pooling(c):
    count = c.int(1, 3)
    x = c.x((2, c.int(1, 3), *c.ints(4, 9, count)))
    kernel = c.ints(1, 4, count)
    for kind in ("max", "avg", "sum", "lp"):
        pad = tuple(c.int(0, size - 1) for size in kernel)
        yield sym.Pooling(
            x, kernel=kernel, stride=c.ints(1, 4, count), pad=pad, pool_type=kind,
            pooling_convention=c.pick("valid", "full"), count_include_pad=c.flag(), p_value=c.int(1, 3),
        )  # fmt: skip
        yield sym.Pooling(x, global_pool=True, pool_type=kind, p_value=2)
    yield sym.Pooling(x, kernel=kernel)
    yield sym.Pooling(
        c.x((2, 2, c.int(5, 9))),
        kernel=c.ints(1, 4, 1),
        stride=c.ints(1, 3, 1),
        pad=(0, 0, 0),
        pooling_convention="same",
    )
    yield sym.Pooling(
        c.x((2, 6, 7, 3)), kernel=(2, 3), stride=(2, 1), pool_type=c.pick("max", "avg"), layout="NHWC"
    )


def normalization(c):
    shape = c.ints(2, 4, c.int(3, 4))
    x = c.x(shape)
    yield sym.BatchNorm(x)
    yield sym.BatchNorm(x, axis=c.axis(shape), eps=c.real(), fix_gamma=c.flag(), output_mean_var=c.flag())
    yield sym.contrib.SyncBatchNorm(x, key="usual")
    yield sym.contrib.SyncBatchNorm(c.x(c.shape(2, 5)), key="any", eps=c.real(), fix_gamma=c.flag())
    yield sym.LayerNorm(x, axis=c.axis(shape), eps=c.real(), output_mean_var=c.flag())
    yield sym.InstanceNorm(x, eps=c.real())
    yield sym.GroupNorm(c.x((2, 6, 3, 2)), num_groups=c.int(1, 3), output_mean_var=c.flag())
    yield sym.L2Normalization(x, mode=c.pick("instance", "channel", "spatial"), eps=c.real())
    yield sym.LRN(
        c.x((2, c.int(5, 7), 3, 2)), nsize=c.pick(1, 3, 5), alpha=c.real(), beta=c.real(), knorm=c.real()
    )


def first_versions(c):
    x = c.x((2, 4, 6, 7))
    yield sym.BatchNorm_v1(x, eps=c.real(), fix_gamma=c.flag())
    window = {"kernel": c.ints(2, 3, 2), "stride": c.ints(1, 2, 2), "pad": c.ints(0, 1, 2)}
    yield sym.Convolution_v1(x, num_filter=6, num_group=c.int(1, 2), no_bias=c.flag(), **window)
    for kind in ("max", "avg", "sum"):
        yield sym.Pooling_v1(x, pool_type=kind, pooling_convention="full", **window)
        yield sym.Pooling_v1(x, pool_type=kind, **window)
        yield sym.Pooling_v1(x, pool_type=kind, global_pool=True, **window)


def activations(c):
    shape = c.shape(2)
    x = c.x(shape)
    yield sym.Group(
        [sym.Activation(x, act_type=kind) for kind in ("relu", "sigmoid", "tanh", "softrelu", "softsign")]
    )
    yield sym.Group(
        [sym.LeakyReLU(x, act_type=kind)[0] for kind in ("leaky", "rrelu", "prelu", "elu", "selu", "gelu")]
    )
    yield sym.LeakyReLU(x, act_type=c.pick("leaky", "elu"), slope=c.real())
    yield sym.LeakyReLU(x, c.x(c.pick((1,), shape[:2])), act_type="prelu")
    yield sym.hard_sigmoid(x, alpha=c.real(), beta=c.real())
    for op in (sym.softmax, sym.log_softmax, sym.softmin):
        yield op(x, axis=c.axis(shape), temperature=c.pick(None, c.real()))
    yield sym.softmax(c.x((3, 5)), c.given(np.int32(c.ints(1, 5, 3))), use_length=True)
    yield sym.SoftmaxActivation(c.x(c.shape(3)), mode=c.pick("instance", "channel"))
    yield sym.SoftmaxOutput(x, **c.pick({}, {"multi_output": True}, {"preserve_shape": True}))
    yield c.pick(sym.LinearRegressionOutput, sym.LogisticRegressionOutput, sym.MAERegressionOutput)(x)
    yield sym.IdentityAttachKLSparseReg(c.x((3, 4), 0.1, 0.9))
    yield sym.SVMOutput(c.x((3, 4)))
    yield sym.make_loss(sym.amp_cast(x, dtype=c.pick("float32", "float64")))
    yield sym.MakeLoss(sym.BlockGrad(sym.Dropout(sym.identity(c.x(shape)))))


def elementwise(c):
    shape = c.shape()
    x, y, positive = c.halves(shape), c.halves(shape), c.x(shape, 0.1, 1.4)
    anywhere = (
        "negative abs sign square floor ceil trunc fix round rint logical_not cbrt exp expm1 sin cos arctan"
    )
    anywhere += " sinh cosh tanh erf degrees radians relu sigmoid softsign zeros_like ones_like"
    yield sym.Group([getattr(sym, op)(x) for op in anywhere.split()])
    yield sym.Group(
        [
            getattr(sym, op)(positive)
            for op in ["reciprocal", "sqrt", "rsqrt", "log", "log1p", "log2", "log10", "tan"]
        ]
    )
    inside = c.x(shape, -0.9, 0.9)
    yield sym.Group([op(inside) for op in (sym.arcsin, sym.arccos, sym.arcsinh, sym.arctanh, sym.erfinv)])
    yield sym.Group([sym.arccosh(positive + 1), sym.gammaln(positive)])
    k = c.pick(-1.5, 0.5, 2)
    yield sym.Group(
        [x + y, x - y, x * y, x / positive, positive**x, x % y, sym.hypot(x, y), sym.add_n(x, y, x)]
    )
    yield sym.Group(
        [x + k, x - k, k - x, x * k, x / k, k / positive, positive**k, sym.power(2, x), x % k, k % x]
    )
    yield sym.Group([op(x, other) for op in (sym.maximum, sym.minimum) for other in (y, k)])
    yield sym.Group([test for z in (y, k) for test in (x == z, x != z, x < z, x <= z, x > z, x >= z)])
    yield sym.Group([sym.hypot(x, k), positive**positive, sym._internal._grad_add(x, y)])
    for name in ("_logical_and", "_logical_or", "_logical_xor"):
        with_array, with_scalar = (getattr(sym._internal, name + form) for form in ("", "_scalar"))
        yield sym.Group([with_array(x, y), with_scalar(x, scalar=c.pick(0, k))])
    narrow = c.halves(tuple(c.pick(1, extent) for extent in shape[c.int(0, len(shape) - 1) :]), 1, 4)
    binary = "add sub mul div mod power maximum minimum hypot equal not_equal greater greater_equal lesser"
    binary += " lesser_equal logical_and logical_or logical_xor"
    yield sym.Group([getattr(sym, "broadcast_" + op)(sym.abs(x), narrow) for op in binary.split()])
    yield sym.clip(x, -c.real(), c.real())
    yield sym.where(c.halves(c.pick(shape, shape[:1]), 0, 1), x, y)
    whole = sym.cast(x * 3, c.pick("int32", "int64", "float64"))
    yield sym.Group([whole + whole, whole * 2, sym.sum(whole), whole > 1])


def reductions(c):
    shape = c.shape(2)
    x = c.x(shape)
    some = tuple(int(axis) for axis in c.random.permutation(len(shape))[: c.int(1, len(shape) - 1)])
    for op in (sym.sum, sym.mean, sym.prod, sym.max, sym.min, sym.nansum):
        yield op(x, axis=c.pick(some, c.axis(shape), None), keepdims=c.flag(), exclude=c.flag())
    yield sym.norm(x, ord=c.int(1, 2), axis=c.axis(shape), keepdims=c.flag())
    yield sym.norm(x)
    yield c.pick(sym.argmax, sym.argmin)(x, axis=c.axis(shape), keepdims=c.flag())
    axis = c.axis(shape)
    yield sym.topk(
        x, axis=axis, k=c.int(0, shape[axis]), is_ascend=c.flag(), ret_typ=c.pick("value", "indices", "both")
    )


def shapes(c):
    codes = [
        (0, -1),
        (-1, 0),
        (-2,),
        (0, -3, -2),
        (-3, -3),
        (0, -4, 2, -1, -2),
        (-4, -1, 1, 0, -3),
        (4, 0, -1, 1),
    ]
    yield sym.reshape(c.x((2, 4, 3, 6)), c.pick(*codes))
    yield sym.reshape(c.x((2, 4, 3, 6)), c.pick(*codes[:3], (-3, -3), (-1, -3, 0)), reverse=True)
    yield sym.Reshape(c.x((2, 4, 3)), target_shape=c.pick((2, 0, 2), (2, 12)), keep_highest=c.flag())
    yield sym.reshape_like(c.x((6, 5)), c.x((7, 2, 3)), lhs_begin=0, lhs_end=-1, rhs_begin=1)
    shape = c.shape()
    x = c.x(shape)
    yield sym.Group(
        [sym.flatten(x), sym.transpose(x), sym.shape_array(x), sym.reshape_like(x, c.x((math.prod(shape),)))]
    )
    yield sym.transpose(x, tuple(int(axis) for axis in c.random.permutation(len(shape))))
    yield sym.swapaxes(x, c.axis(shape), c.axis(shape))
    yield sym.expand_dims(x, c.axis((*shape, 1)))
    yield sym.squeeze(c.x((1, *shape, 1)), axis=c.pick(None, 0, (0, -1)))
    yield sym.concat(x, c.x(shape), x, dim=c.axis(shape))
    yield sym._internal._rnn_param_concat(c.x((2,)), c.x((3,)), dim=0)
    yield sym.stack(x, c.x(shape), axis=c.axis((*shape, 1)))
    yield sym.tile(c.x(c.shape(1, 3)), c.shape(1, 2))
    yield sym.repeat(x, c.int(1, 3), axis=c.pick(None, c.axis(shape)))
    thin = c.x((2, 1, 3, 1))
    yield sym.Group([sym.broadcast_to(thin, (0, 4, 3, 2)), sym.broadcast_axis(thin, (1, 3), c.ints(1, 3, 2))])
    yield sym.broadcast_like(thin, c.x((2, 4, 3, 5)), **c.pick({}, {"lhs_axes": (1,), "rhs_axes": (3,)}))
    yield sym.Group([sym.depth_to_space(c.x((2, 8, 2, 3)), 2), sym.space_to_depth(c.x((2, 2, 6, 3)), 3)])
    made = [sym.zeros(shape), sym.ones(shape, "int32"), sym.full(shape, c.real()), sym.arange(c.int(1, 5))]
    yield sym.Group([*made, sym.arange(1, c.real(2, 6), c.pick(0.5, 2), repeat=c.int(1, 2)), -x])


def slicing(c):
    shape = c.ints(4, 6, c.int(2, 4))
    x, axis = c.x(shape), c.axis(shape)
    parts = [
        c.pick((None, None, None), (1, -1, 1), (-3, None, 2), (None, 0, -1), (3, None, -2)) for _ in shape[1:]
    ]
    yield sym.slice(x, *zip(*parts, strict=True))
    yield sym.slice_axis(x, axis, c.pick(0, 1, -3), c.pick(None, -1, 4))
    yield sym.slice_like(x, c.x(c.ints(1, 4, len(shape))), axes=c.pick((), (axis,)))
    yield sym.split(c.x((2, 6, 3)), c.pick(1, 2, 3))
    yield sym.split(x, shape[axis], axis=axis, squeeze_axis=True)
    yield sym.reverse(x, c.pick(0, (0, 1)))
    yield sym.diag(x, k=c.int(1 - shape[1], shape[0] - 1), axis1=1, axis2=0)
    yield sym.diag(sym.reshape(x, (-1,)), k=c.int(-2, 2))
    yield sym.take(x, c.halves(c.shape(1, 2), -16, 16), axis=axis, mode=c.pick("clip", "wrap"))
    yield sym.Embedding(c.halves(c.shape(1, 2), 0, 8), input_dim=5, output_dim=c.int(1, 4))
    places = c.halves(tuple(np.delete(shape, axis)), -16, 16)
    yield sym.pick(x, places, axis=axis, keepdims=c.flag(), mode=c.pick("clip", "wrap"))
    yield sym.one_hot(
        c.halves(c.shape(1, 2), -2, 10), 4, on_value=3, off_value=-1, dtype=c.pick("float32", "int32")
    )


def images(c):
    x = c.x((2, 3, *c.ints(4, 7, 2)))
    for mode in ("constant", "edge", "reflect"):
        yield sym.pad(x, mode=mode, pad_width=(0, 0, 0, 0, *c.ints(0, 3, 4)), constant_value=c.real())
    yield sym.pad(
        c.x((1, 2, 3, 4, 3)), mode=c.pick("constant", "reflect"), pad_width=(0, 0, 0, 0, *c.ints(0, 2, 6))
    )
    yield sym.Crop(x, h_w=c.ints(1, 3, 2), offset=c.ints(0, 1, 2), center_crop=c.flag())
    yield sym.Crop(x, c.x((2, 1, 3, 2)), offset=c.ints(0, 1, 2))
    yield sym.UpSampling(x, scale=c.int(1, 3), sample_type="nearest")
    yield sym.UpSampling(
        c.x((1, 2, 4, 4)),
        c.x((1, 2, 2, 2)),
        scale=2,
        sample_type="nearest",
        multi_input_mode=c.pick("concat", "sum"),
    )
    scale = c.int(2, 4)
    kernel = c.x((3, 1, *[2 * scale - scale % 2] * 2))
    yield sym.UpSampling(x, kernel, scale=scale, sample_type="bilinear", num_filter=3)
    resize = sym.contrib.BilinearResize2D
    yield resize(x, height=c.int(1, 12), width=c.int(1, 12), align_corners=c.flag())
    yield resize(x, scale_height=c.real(0.5), scale_width=c.real(0.5), mode=c.pick("size", "odd_scale"))
    yield resize(x, mode=c.pick("to_even_down", "to_even_up", "to_odd_down", "to_odd_up"))
    yield resize(x, c.x((1, 1, *c.ints(2, 9, 2))), mode="like")
    yield sym.contrib.AdaptiveAvgPooling2D(x, output_size=c.ints(1, 8, c.int(0, 2)))


def recurrence(c):
    for mode in ("rnn_relu", "rnn_tanh", "lstm", "gru"):
        layers, both, size = c.int(1, 2), c.flag(), c.int(1, 4)
        shape = (layers * (2 if both else 1), 2, size)
        states = {"state": c.pick(c.x(shape), sym.zeros((shape[0], 0, size)))}
        if mode == "lstm":
            states["state_cell"] = c.x(shape)
        yield sym.RNN(
            c.x((c.int(1, 4), 2, 3)), mode=mode, num_layers=layers, bidirectional=both, state_size=size,
            state_outputs=c.flag(), **states,
        )  # fmt: skip


def edges(c):
    """The ends of ranges, and the less usual attributes. These are compared element by element."""
    internal = sym._internal

    def given(values, dtype=np.float32):
        return c.given(np.array(values, dtype))

    for dtype in (np.int32, np.uint8):
        x = given([1, 2, 3, 7], dtype)
        for op in (internal._mul_scalar, internal._rdiv_scalar, internal._mod_scalar, internal._equal_scalar):
            yield sym.Group([op(x, scalar=2.5, is_int=is_int) for is_int in (False, True)])
    for values, dtype in [([3, -7, 0, 2**60 + 1], np.int64), ([0.3, -7, 0, 1e10, 1e30], np.float32)]:
        yield sym.broadcast_mod(given([[each] for each in values], dtype), given([values], dtype))
    yield sym.topk(c.x((2, 3)), axis="None", k=2, ret_typ="both")
    yield sym.topk(given([0, 3, -(2**31), 1], np.int32), k=2, is_ascend=True, ret_typ="both")
    yield sym.contrib.AdaptiveAvgPooling2D(
        given([[[[-np.inf, 1, 2, 3, 4]] + [[1] * 5] * 3]]), output_size=(2, 3)
    )
    yield sym.contrib.BilinearResize2D(given([[[[3e38, -3e38]]]]), height=1, width=3)
    yield sym.contrib.BilinearResize2D(given([[[[np.inf, 1]]]]), height=1, width=2)
    for dtype, size in [(np.float32, 1e30), (np.float64, 1e200)]:
        legs = [3 * size, 3 / size, 0], [4 * size, 4 / size, 0]
        yield sym.norm(given(legs, dtype), axis=0)
        yield sym.broadcast_hypot(given(legs[0], dtype), given(legs[1], dtype))
    yield sym.Group([op(given([89, -89.2, 1e-20, 3])) for op in (sym.sinh, sym.cosh)])
    yield sym.cbrt(given([1e30, -27, 1e-30, 0, np.inf]))
    yield sym.floor(sym.log2(given(2.0 ** np.arange(-60, 60))))
    yield sym.floor(sym.log10(given(10.0 ** np.arange(11))))
    yield sym.Cast(sym.Cast(given([1.0001, 7e4, 0.1]), dtype="float16"), dtype="float32")
    yield sym.softmax(given([[1e9, 1e9 + 1]], np.float64), dtype="float32")
    yield sym.arange(0.5, 6, 1.5, dtype="int32")
