"""Imported arithmetic, reductions and products, against TensorFlow."""

import numpy as np
import tensorflow as tf
from import_cases import any_axis, checked, number_type, raw, some_axes


@checked
def test_unary(c):
    values = c.values(c.shape(0), c.pick(np.float32, np.float64)) * 3
    x, positive = c.feed(values), c.feed(np.abs(values))
    names = (
        "Abs Neg Sign Floor Ceil Round Rint Square Reciprocal Inv Exp Expm1 Sin Cos Tan Tanh Erf Erfc Sigmoid"
    )
    results = [getattr(raw, name)(x=x) for name in names.split()]
    results += [getattr(raw, name)(x=positive) for name in ["Sqrt", "Rsqrt", "Log", "Log1p"]]
    results += [
        getattr(raw, name)(features=x) for name in ["Relu", "Relu6", "Softplus", "Softsign", "Elu", "Selu"]
    ]
    special = c.feed(np.float32([0, np.nan, np.inf, -np.inf]))
    results += [raw.IsNan(x=special), raw.IsInf(x=special), raw.IsFinite(x=special)]
    return [
        *results,
        raw.LeakyRelu(features=x, alpha=c.pick(0.2, -1, 3)),
        tf.zeros_like(x),
        raw.OnesLike(x=x),
    ]


@checked
def test_special_functions(c):
    values = c.values(c.shape(), c.pick(np.float32, np.float64))
    x, inside, above_one = c.feed(values), c.feed(np.tanh(values) * 0.9), c.feed(np.abs(values) + 1.5)
    return [
        *(op(x=x) for op in (raw.Atan, raw.Sinh, raw.Cosh, raw.Asinh)),
        *(op(x=inside) for op in (raw.Asin, raw.Acos, raw.Atanh, raw.Erfinv)),
        *(op(x=above_one) for op in (raw.Acosh, raw.Lgamma, raw.Digamma)),
        raw.Polygamma(a=values.dtype.type(c.pick(0, 1, 2)), x=above_one),
        raw.Ndtri(x=1 / above_one),
        raw.Xlogy(x=tf.round(x), y=tf.abs(tf.round(x)) * above_one),
        raw.NextAfter(x1=x, x2=inside) > x,
    ]


@checked
def test_bitwise(c):
    shape, dtype = c.shape(), c.pick(np.int8, np.uint8, np.int32, np.int64)
    x, y = (c.feed((c.values(shape) * 40).astype(np.int64).astype(dtype)) for _ in "xy")
    ops = raw.BitwiseAnd, raw.BitwiseOr, raw.BitwiseXor, raw.LeftShift, raw.RightShift
    return [raw.Invert(x=x), *(op(x=x, y=y) for op in ops)]


@checked
def test_binary(c):
    shape, dtype = c.shape(), number_type(c)
    divisor = c.values([c.pick(1, extent) for extent in shape[c.int(0, len(shape)) :]], dtype)
    x, y = c.input(shape, dtype), c.feed(np.where(divisor == 0, dtype(3), divisor))
    names = "Add AddV2 Sub Mul Div FloorDiv TruncateDiv FloorMod Mod TruncateMod Minimum Maximum"
    names += " SquaredDifference Equal NotEqual Less LessEqual Greater GreaterEqual"
    results = [getattr(raw, name)(x=x, y=y) for name in names.split()]
    if np.dtype(dtype).kind == "f":
        results += [raw.RealDiv(x=x, y=y), raw.DivNoNan(x=x, y=tf.round(y)), raw.Atan2(y=y, x=x), abs(x) ** y]
    low, high = c.given(-1, dtype), c.given(2, dtype)
    return [
        *results,
        raw.AddN(inputs=[x, x, -x]),
        raw.ClipByValue(t=x, clip_value_min=low, clip_value_max=high),
    ]


@checked
def test_logic(c):
    shape = c.shape()
    p, q, x, y = c.input(shape, bool), c.input(shape[-1:], bool), c.input(shape), c.input(shape)
    condition = c.input(c.pick([], shape[:1], shape), bool)
    return p & q, p | q, ~p, raw.Select(condition=condition, x=x, y=y), tf.where(q, x, 1.0), tf.where(p)


@checked
def test_cast(c):
    x = c.feed(np.abs(c.values([7]) * 20).astype(c.pick(np.float32, np.float64, np.int32, np.uint8, bool)))
    wide = c.feed(c.values([50]) * np.float32(10) ** c.pick(-7, -4, 0, 5))
    for narrow in (tf.float16, tf.bfloat16):
        c.expect(tf.cast(tf.cast(wide, narrow), tf.float32) - wide)
    types = tf.float32, tf.float64, tf.int8, tf.int16, tf.int32, tf.int64, tf.uint8, tf.uint16, tf.bool
    return [raw.Cast(x=x, DstT=each) for each in types]


@checked
def test_reductions(c):
    shape = [c.pick(extent, extent, extent, 0) for extent in c.shape(0, 3)]
    x, p = c.input(shape, number_type(c)), c.input(shape, bool)
    options = {"axis": c.given(some_axes(c, len(shape)), c.pick(np.int32, np.int64)), "keep_dims": c.flag()}
    ops = [raw.Sum, raw.Prod, raw.Max, raw.Min] + [raw.Mean] * (x.dtype.is_floating or 0 not in shape)
    return [op(input=x, **options) for op in ops], raw.All(input=p, **options), raw.Any(input=p, **options)


@checked
def test_along_an_axis(c):
    shape = c.shape()
    x, axis = c.input(shape, number_type(c)), c.given(any_axis(c, len(shape)))
    c.expect(
        [
            op(input=x, dimension=axis, output_type=c.pick(tf.int32, tf.int64))
            for op in (raw.ArgMax, raw.ArgMin)
        ]
    )
    c.expect(raw.Cumsum(x=x, axis=axis, exclusive=c.flag(), reverse=c.flag()))
    c.expect(raw.TopKV2(input=x, k=c.given(c.int(1, shape[-1]))))


@checked
def test_softmax(c):
    x, logits = c.input(c.shape()), c.input([4, 5])
    c.expect([raw.Softmax(logits=x), raw.LogSoftmax(logits=x)])
    c.expect(raw.SoftmaxCrossEntropyWithLogits(features=logits, labels=tf.nn.softmax(c.input([4, 5]))))
    c.expect(raw.SparseSoftmaxCrossEntropyWithLogits(features=logits, labels=c.given(c.ints(0, 4, 4))))


@checked
def test_products(c):
    (m, k, n), dtype, flip_a, flip_b = c.ints(1, 20, 3), number_type(c), c.flag(), c.flag()
    a, b = [m, k][:: -1 if flip_a else 1], [k, n][:: -1 if flip_b else 1]
    batch = c.shape(0, 2)
    other = [c.pick(1, extent) for extent in batch[c.flag() :]]
    weight = c.given(c.values(b, dtype), dtype)
    product = raw.MatMul(a=c.input(a, dtype), b=weight, transpose_a=flip_a, transpose_b=flip_b)
    x, y = c.values(batch + a, dtype), c.values(other + b, dtype)
    # NumPy is the reference: on some processors TensorFlow 2.19 gets broadcast batches wrong.
    c.expect(
        raw.BatchMatMulV2(x=c.feed(x), y=c.feed(y), adj_x=flip_a, adj_y=flip_b),
        tf.constant((x.swapaxes(-1, -2) if flip_a else x) @ (y.swapaxes(-1, -2) if flip_b else y)),
    )
    c.expect(raw.BatchMatMul(x=c.feed(x), y=c.input(batch + b, dtype), adj_x=flip_a, adj_y=flip_b))
    c.expect(raw.BiasAddV1(value=product, bias=c.input([n], dtype)))
    return (product + c.values([n], dtype)) * c.values([n], dtype) - c.values([1, n], dtype)


@checked
def test_linear_algebra(c):
    (rows, size, sides), batch, dtype = c.ints(1, 20, 3), c.shape(0, 2), np.float64
    near_identity = c.values([*batch, size, size], dtype) / (4 * size) + np.eye(size)
    a, b = c.feed(near_identity), c.input([*batch, size, sides], dtype)
    oblong = c.input([*batch, rows, size], dtype)
    values, vectors = raw.SelfAdjointEigV2(input=a)
    singular, u, v = raw.Svd(input=oblong)
    results = [
        raw.MatrixSolve(matrix=a, rhs=b, adjoint=c.flag()),
        raw.MatrixTriangularSolve(matrix=a, rhs=b, lower=c.flag(), adjoint=c.flag()),
        raw.MatrixInverse(input=a, adjoint=c.flag()),
        raw.Cholesky(input=a),
        raw.MatrixDeterminant(input=a),
        *raw.LogMatrixDeterminant(input=-a),
        *raw.Qr(input=oblong),
        values,
        singular,
        raw.SelfAdjointEigV2(input=a, compute_v=False)[0],
        raw.Svd(input=oblong, compute_uv=False)[0],
        *(tf.abs(signed) for signed in (vectors, u, v)),
    ]
    for result in results:
        c.expect(result)
    return tf.matmul(u, v, transpose_b=True)


@checked
def test_widening_products(c):
    (m, k, n), batch = c.ints(1, 20, 3), c.shape(0, 2)
    x, y = (
        c.input([*batch, m, k], c.pick(np.int8, np.uint8)),
        c.input([*batch, k, n], c.pick(np.int8, np.uint8)),
    )
    return raw.BatchMatMulV3(x=x, y=y, Tout=tf.int32)


@checked
def test_einsum(c):
    extents = dict(zip("abcde", c.ints(1, 4, 5), strict=True))
    dtype, batch = number_type(c), c.pick(None, c.shape(0, 2))

    def term(labels):
        place = c.int(0, len(labels))
        return "".join(labels[:place]) + ("" if batch is None else "...") + "".join(labels[place:])

    def operand(labels):
        before, _, after = labels.partition("...")
        unnamed = [c.pick(1, extent) for extent in (batch or [])[c.int(0, 1) :]]
        return c.values([*map(extents.get, before), *unnamed, *map(extents.get, after)], dtype)

    terms = [term(c.random.permutation(list(extents))[: c.int(0, 4)]) for _ in range(c.pick(1, 2, 2, 2))]
    used = sorted(set("".join(terms)) - {"."})
    equation = ",".join(terms) + "->" + term(c.random.permutation(used)[: c.int(0, len(used))])
    operands = [operand(labels) for labels in terms]
    result = raw.Einsum(inputs=[c.feed(each) for each in operands], equation=equation)
    c.expect(result, tf.constant(np.einsum(equation, *operands)))
