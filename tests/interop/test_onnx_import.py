"""What ONNX's node cases leave out, against ONNX Runtime: options, loops, functions, old opsets."""

import numpy as np
import onnx
import onnxruntime
import pytest

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def ints(*values):
    return np.int64(values)


def in_both(program, folder, model, feeds):
    model.ir_version = 10
    onnx.save(model, folder / "model.onnx")
    arguments = []
    for name, feed in feeds.items():
        np.save(folder / f"{name}.in.npy", feed)
        arguments += ["--feed", f"{name}={folder / name}.in.npy"]
    for output in model.graph.output:
        arguments += ["--fetch", f"{output.name}={folder / output.name}.npy"]
    program("weft", "run", folder / "model.onnx", *arguments)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    wanted = onnxruntime.InferenceSession(folder / "model.onnx", options).run(None, feeds)
    for output, value in zip(model.graph.output, wanted, strict=True):
        got = np.load(folder / f"{output.name}.npy")
        np.testing.assert_allclose(got, value, rtol=1e-4, atol=2e-5, strict=True, err_msg=output.name)


def one(op, *inputs, results=1, opset=21, **attributes):
    """A case of one node. An input of None is left out."""
    return pytest.param(op, inputs, results, opset, attributes, id=op)


def recurrent(op, gates, directions=1, lengths=None, **attributes):
    weights = (
        floats(directions, gates * 4, 3),
        floats(directions, gates * 4, 4),
        floats(directions, gates * 8),
    )
    states = [
        floats(directions, 2, 4),
        *([floats(directions, 2, 4), floats(directions, 12)] if op == "LSTM" else []),
    ]
    results = 3 if op == "LSTM" else 2
    return one(op, floats(5, 2, 3), *weights, lengths, *states, results=results, hidden_size=4, **attributes)


def bytes_of(dtype, *shape):
    return RANDOM.integers(np.iinfo(dtype).min // 2, np.iinfo(dtype).max // 2, shape).astype(dtype)


def runtime_op(op, *inputs, **attributes):
    return one(op, *inputs, domain="com.microsoft", **attributes)


def scales(*shape):
    return np.abs(floats(*shape)) / 50


def boxes(count):
    corners = RANDOM.random((2, count, 2), np.float32)
    return np.concatenate([corners, corners + RANDOM.random((2, count, 2), np.float32) / 2], -1)


NODES = [
    recurrent("LSTM", 4, 2, np.int32([5, 3]), direction="bidirectional"),
    recurrent("LSTM", 4, clip=0.7, input_forget=1),
    recurrent(
        "LSTM",
        4,
        activations=["HardSigmoid", "Softsign", "Relu"],
        activation_alpha=[0.3],
        activation_beta=[0.4],
    ),
    recurrent("GRU", 3, 2, np.int32([2, 5]), direction="bidirectional", linear_before_reset=1),
    recurrent("GRU", 3, direction="reverse"),
    recurrent("RNN", 1, 2, np.int32([4, 1]), direction="bidirectional", activations=["Relu", "Tanh"]),
    one("Conv", floats(2, 4, 9), floats(6, 2, 4), floats(6), group=2, strides=[2], auto_pad="SAME_LOWER"),
    one(
        "Conv",
        floats(1, 2, 5, 6, 7),
        floats(3, 2, 2, 3, 2),
        floats(3),
        pads=[1, 0, 2, 0, 1, 1],
        dilations=[2, 1, 1],
    ),
    one("Conv", floats(0, 2, 5, 5), floats(3, 2, 3, 3)),
    one(
        "ConvTranspose",
        floats(2, 4, 5),
        floats(4, 3, 4),
        floats(6),
        group=2,
        strides=[3],
        pads=[1, 0],
        output_padding=[2],
    ),
    one("ConvTranspose", floats(1, 2, 4, 5), floats(2, 3, 3, 4), strides=[2, 2], auto_pad="SAME_LOWER"),
    one(
        "ConvTranspose",
        floats(1, 4, 3, 2, 3),
        floats(4, 2, 2, 3, 2),
        floats(4),
        group=2,
        strides=[2, 1, 3],
        pads=[1, 0, 0, 0, 1, 1],
    ),
    one(
        "MaxPool",
        floats(2, 3, 7, 8),
        results=2,
        kernel_shape=[3, 2],
        strides=[2, 3],
        pads=[1, 0, 1, 1],
        ceil_mode=1,
    ),
    one("MaxPool", floats(1, 2, 4, 5, 6), results=2, kernel_shape=[2, 2, 3], storage_order=1),
    one(
        "AveragePool",
        floats(1, 2, 8, 7),
        kernel_shape=[3, 3],
        strides=[2, 3],
        pads=[1, 1, 0, 1],
        ceil_mode=1,
        count_include_pad=1,
    ),
    one("AveragePool", floats(1, 2, 9), kernel_shape=[3], dilations=[2], pads=[2, 1], strides=[2]),
    one("GlobalLpPool", floats(2, 3, 4, 5), p=3),
    one("Resize", floats(1, 2, 5, 7), None, np.float32([1, 1, 2.5, 0.7]), mode="linear"),
    one(
        "Resize",
        floats(1, 2, 5, 7),
        None,
        None,
        ints(1, 2, 13, 1),
        mode="linear",
        coordinate_transformation_mode="pytorch_half_pixel",
    ),
    one(
        "Resize",
        floats(1, 2, 6, 7),
        None,
        None,
        ints(1, 2, 9, 20),
        mode="cubic",
        coordinate_transformation_mode="align_corners",
    ),
    one(
        "Resize",
        floats(1, 2, 3, 4),
        None,
        np.float32([1, 1, 2, 3]),
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    ),
    one("Resize", floats(1, 2, 26, 14), None, None, ints(1, 2, 64, 9)),
    one("Resize", floats(1, 1, 7, 9), np.float32([1, 1, 0.6, 1.7]), opset=10),
    one("Upsample", floats(1, 1, 3, 4), opset=7, scales=[1.0, 1.0, 2.0, 1.5], mode="linear"),
    *(
        one(
            "GridSample",
            floats(2, 2, 4, 5),
            floats(2, 3, 6, 2) * 1.5,
            mode=mode,
            padding_mode=padding,
            align_corners=aligns,
        )
        for mode in ["linear", "nearest", "cubic"]
        for padding, aligns in [("zeros", 0), ("border", 1), ("reflection", 0), ("reflection", 1)]
    ),
    one(
        "RoiAlign",
        floats(2, 3, 9, 8),
        np.float32([[0, 1, 7, 8], [2.5, 2, 3, 12]]),
        ints(1, 0),
        output_height=2,
        output_width=3,
    ),
    one("NonMaxSuppression", boxes(40), floats(2, 3, 40), ints(2**62), np.float32([0.3]), np.float32([0.1])),
    one("NonMaxSuppression", boxes(4), floats(2, 1, 4), ints(3), np.float32([0.3]), np.float32([9])),
    one("Unique", ints(3, 1, 3, 2, 1, 1, 7), results=4, sorted=0),
    one("NonZero", np.zeros((2, 3), np.float32)),
    one("TopK", floats(3, 5), ints(0), results=2),
    one("Slice", floats(5, 6), ints(-100, 4), ints(-(2**63), 2**63 - 1), ints(0, -1), ints(-1, 2**63 - 1)),
    one("Slice", floats(5, 6), opset=9, starts=[1], ends=[-1], axes=[1]),
    one("Pad", floats(5, 6), ints(2, -1, -1, 2), mode="reflect"),
    one("Pad", ints(1, 2), ints(1, 1), np.int64(2**62 + 1)),
    one("Pad", floats(2, 2), opset=7, pads=[0, 1, 2, 0], value=1.5),
    one("Clip", floats(9), opset=7, min=-0.5),
    one("Softmax", floats(2, 3, 4), opset=11),
    one("Hardmax", floats(2, 3, 4), opset=11),
    one("Split", floats(2, 7), results=2, opset=7, axis=1, split=[3, 4]),
    one("Concat", floats(2, 0), floats(2, 3), floats(2, 1), axis=-1),
    one("Expand", floats(3, 1), ints(2, 1, 0)),
    one("MatMul", floats(2, 0), floats(0, 3)),
    one("Gather", floats(4, 3), np.zeros((0, 2), np.int64)),
    one("GatherElements", floats(4, 5), ints(-1, 0, 2, 2, 1, -4).reshape(3, 2)),
    one("GatherND", floats(2, 3, 4, 2), ints(-1, 3, 0, -2, 1, 1, 2, 0).reshape(2, 2, 2), batch_dims=1),
    one("ScatterND", floats(3, 2), ints(1, -2, 0, 1, 1)[:, None], floats(5, 2), reduction="mul"),
    one(
        "ScatterElements",
        floats(3, 4),
        ints(1, 1, -3, 1, 0, 0).reshape(2, 3),
        floats(2, 3),
        axis=1,
        reduction="max",
    ),
    one("Div", ints(7, -7, 7, -7), ints(2, 2, -2, -2)),
    one("Pow", ints(2, -3), ints(40, 3)),
    one("Pow", np.float32([-1, 2]), ints(2**24 + 1, -3)),
    one("Slice", floats(5), ints(-2), ints(2**63 - 1), ints(0), ints(-1)),
    one(
        "Attention",
        floats(1, 1, 2, 8),
        floats(1, 1, 3, 8),
        floats(1, 1, 3, 8),
        np.bool_([[0, 0, 0], [1, 0, 1]]),
        opset=23,
    ),
    one(
        "Attention",
        floats(2, 1, 2, 8),
        floats(2, 1, 5, 8),
        floats(2, 1, 5, 8),
        *[None] * 3,
        ints(4, 2),
        opset=24,
        is_causal=1,
    ),
    one("ReduceMean", np.int32([[1, 2], [-3, -4]]), ints(1)),
    one("ReduceSum", floats(2, 3), opset=11, axes=[-1], keepdims=0),
    one("Einsum", floats(2, 3, 4), floats(2, 4, 5), floats(5), equation="...ij, ...jk, k -> ...i"),
    one("LRN", floats(2, 6, 3, 3), size=5, alpha=0.3),
    one("DFT", floats(2, 360, 2).astype(np.float64), np.int64(400)),
    one("STFT", floats(2, 700, 1), np.int64(100), floats(256) / 8),
    one(
        "MatMulInteger",
        bytes_of(np.uint8, 2, 5, 70),
        bytes_of(np.int8, 70, 9),
        np.uint8(9),
        bytes_of(np.int8, 9),
    ),
    one(
        "ConvInteger",
        bytes_of(np.uint8, 1, 40, 5, 5),
        bytes_of(np.uint8, 3, 40, 3, 3),
        np.uint8(3),
        np.uint8(7),
        pads=[1] * 4,
    ),
    runtime_op("BiasGelu", floats(2, 5), floats(5)),
    runtime_op("FastGelu", floats(2, 5), floats(5)),
    runtime_op("QuickGelu", floats(2, 5)),
    runtime_op("FusedMatMul", floats(2, 3, 4), floats(2, 5, 4), transB=1, alpha=0.5),
    runtime_op("SkipLayerNormalization", floats(2, 3, 8), floats(2, 3, 8), floats(8), floats(8), floats(8)),
    runtime_op("SkipSimplifiedLayerNormalization", floats(2, 3, 8), floats(2, 3, 8), floats(8), epsilon=0.1),
    runtime_op(
        "DynamicQuantizeMatMul",
        floats(2, 3, 8),
        bytes_of(np.int8, 8, 5),
        scales(5),
        bytes_of(np.int8, 5),
        floats(5),
    ),
    runtime_op(
        "MatMulIntegerToFloat",
        bytes_of(np.uint8, 3, 8),
        bytes_of(np.int8, 8, 5),
        scales(1),
        scales(5),
        np.uint8([9]),
    ),
    runtime_op(
        "MatMulNBits",
        floats(2, 40),
        bytes_of(np.uint8, 5, 3, 8) * 2,
        scales(15),
        K=40,
        N=5,
        bits=4,
        block_size=16,
    ),
    runtime_op(
        "MatMulNBits",
        floats(2, 40),
        bytes_of(np.uint8, 5, 3, 8),
        scales(15),
        bytes_of(np.uint8, 10),
        K=40,
        N=5,
        bits=4,
        block_size=16,
    ),
    runtime_op(
        "DynamicQuantizeLSTM",
        *(
            floats(5, 1, 3),
            bytes_of(np.int8, 2, 3, 16),
            bytes_of(np.int8, 2, 4, 16),
            floats(2, 32),
            *[None] * 4,
        ),
        *(scales(2), np.int8([0, 0]), scales(2, 16), np.zeros((2, 16), np.int8)),
        results=3,
        hidden_size=4,
        direction="bidirectional",
    ),
]


@pytest.mark.parametrize(("op", "inputs", "results", "opset", "attributes"), NODES)
@pytest.mark.parametrize("constants", [False, True])
def test_one_node(program, tmp_path, op, inputs, results, opset, attributes, constants):
    """With `constants`, only the first input is fed."""
    helper = onnx.helper
    given = {f"x{i}": np.asarray(value) for i, value in enumerate(inputs) if value is not None}
    feeds = {"x0": given["x0"]} if constants else given
    outputs = [f"y{i}" for i in range(results)]
    names = [f"x{i}" if f"x{i}" in given else "" for i in range(len(inputs))]
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, **attributes)],
        "one",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), None)
            for name, x in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [onnx.numpy_helper.from_array(x, name) for name, x in given.items() if name not in feeds],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    in_both(program, tmp_path, helper.make_model(graph, opset_imports=opsets), feeds)


GRAPHS = {
    "a loop that ends by its data": """(float[3] x) => (float[3] y, float[N, 3] steps) {
        go = Constant <value = bool {1}> ()
        y, steps = Loop ("", go, x) <body = b (int64 i, bool c, float[3] v)
            => (bool more, float[3] w, float[3] s) {
            k = Cast <to = 1> (i)  a = Abs (x)  u = Add (v, a)  w = Add (u, k)  s = Neg (w)
            total = ReduceSum <keepdims = 0> (w)  most = Constant <value_float = 90.0> ()
                more = Less (total, most)
        }>
    }""",
    "a loop whose state grows": """(float[3] x) => (float[N] y) {
        n = Constant <value_int = 4> ()
        y = Loop (n, "", x) <body = b (int64 i, bool c, float[M] v) => (bool d, float[K] w) {
            d = Identity (c)  t = Tanh (v)  w = Concat <axis = 0> (v, t)
        }>
    }""",
    "a loop that takes no turn": """(float[3] x) => (float[3] y, float[N, 3] steps) {
        n = Constant <value_int = 0> ()
        y, steps = Loop (n, "", x) <body = b (int64 i, bool c, float[3] v)
            => (bool d, float[3] w, float[3] s) {
            d = Identity (c)  w = Tanh (v)  s = Neg (w)
        }>
    }""",
    "a branch on the turn, and a loop as long as the turn": """(float[3] x) => (float[3] y) {
        n = Constant <value_int = 5> ()  two = Constant <value_int = 2> ()
        y = Loop (n, "", x) <body = b (int64 i, bool c, float[3] v) => (bool d, float[3] z) {
            d = Identity (c)  early = Less (i, two)
            w = If (early) <then_branch = t () => (float[3] p) { p = Sin (v) },
                else_branch = e () => (float[3] q) { q = Add (v, x) }>
            z = Loop (i, "", w) <body = inner (int64 j, bool f, float[3] r) => (bool g, float[3] s) {
                g = Identity (f)  s = Mul (r, x) }>
        }>
    }""",
    "loops within loops, which swap their states": """(float[3] x)
        => (float[3] y, float[3] z, float[N, M, 3] all) {
        n = Constant <value_int = 3> ()  e = Exp (x)
        y, z, all = Loop (n, "", x, e) <body = b (int64 i, bool c, float[3] u, float[3] v)
            => (bool d, float[3] p, float[3] q, float[M, 3] each) {
            d = Identity (c)  p = Identity (v)  own = Gather (x, i)
            q, each = Loop (n, "", u) <body = inner (int64 j, bool f, float[3] r)
                => (bool g, float[3] s, float[3] t) {
                g = Identity (f)  s = Add (r, own)  t = Mul (r, v)
            }>
        }>
    }""",
    "a loop that a branch ends, after passing its condition on": """(float[3] x) => (float[3] y) {
        n = Constant <value_int = 3> ()  go = Constant <value = bool {1}> ()
        y = Loop ("", go, x) <body = b (int64 i, bool c, float[3] v) => (bool d, float[3] w) {
            early = Less (i, n)  w = Add (v, x)
            d = If (early) <then_branch = t () => (bool p) { p = Identity (c) },
                else_branch = e () => (bool q) { q = Not (c) }>
        }>
    }""",
    "an inner loop that is longest in the first turn": """(float[3] x) => (float[3] y) {
        n = Constant <value_int = 250> ()
        y = Loop (n, "", x) <body = b (int64 i, bool c, float[3] v) => (bool d, float[3] w) {
            d = Identity (c)  left = Sub (n, i)
            w = Loop (left, "", v) <body = inner (int64 j, bool f, float[3] r) => (bool g, float[3] s) {
                g = Identity (f)  s = Add (r, x)
            }>
        }>
    }""",
    "a loop that fills a sequence": """(float[3] x) => (float[N, 3] y) {
        n = Constant <value_int = 4> ()  none = SequenceEmpty ()
        full = Loop (n, "", none) <body = b (int64 i, bool c, seq(float[3]) s) => (bool d, seq(float[3]) t) {
            d = Identity (c)  k = Cast <to = 1> (i)  v = Mul (x, k)  t = SequenceInsert (s, v)
        }>
        zero = Constant <value_int = 0> ()  rest = SequenceErase (full, zero)
            front = SequenceInsert (rest, x, zero)
        y = ConcatFromSequence <axis = 0, new_axis = 1> (front)
    }""",
    "a scan along other axes, both ways": """(float[3] x) => (float[3] y, float[3, 3] steps) {
        axis = Constant <value_ints = [1]> ()  column = Unsqueeze (x, axis)  e = Exp (x)  m = Mul (column, e)
        y, steps = Scan (x, m, m) <num_scan_inputs = 2, scan_input_axes = [1, 0],
            scan_input_directions = [1, 0], scan_output_axes = [-1], scan_output_directions = [1],
            body = b (float[3] s, float[3] p, float[3] q) => (float[3] t, float[3] o) {
                r = Mul (s, p)  t = Add (r, q)  o = Tanh (t) }>
    }""",
    "functions that call functions": """(float[3] x) => (float[3] y, float[3] z) {
        y = mine.Twice <slope = 0.3> (x)  z = mine.Twice (y)
    }
    <domain: "mine", opset_import: ["" : 21, "mine" : 1]>
    Twice <slope: float = 0.5> (a) => (c) {
        b = mine.Leak <by: float = @slope> (a)  c = mine.Leak <by: float = @slope> (b) }
    <domain: "mine", opset_import: ["" : 21]>
    Leak <by> (a) => (c) {
        one = Constant <value_float = 1.0> ()  b = Sub (a, one)  c = LeakyRelu <alpha: float = @by> (b) }""",
}


@pytest.mark.parametrize("name", GRAPHS)
def test_graph(program, tmp_path, name):
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : 21, "mine" : 1]> main {GRAPHS[name]}'
    )
    in_both(program, tmp_path, model, {"x": np.float32([0.5, -1.25, 0.75])})
