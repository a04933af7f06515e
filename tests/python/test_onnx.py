"""ONNX models: the package's node tests, and what those leave out."""

import json
import runpy
import subprocess
from pathlib import Path

import isobit as ib
import numpy as np
import onnx
import pytest
from isobit.onnx import backend
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper, numpy_helper, parser
from onnx.reference import ReferenceEvaluator

NETWORK = """
net (float[n, 2, 9] x) => (float[n, 3] y) {
    wide = Conv <pads = [1, 1]> (x, kernel)
    active = Relu (wide)
    shape = Shape <end = 1> (active)
    rest = Constant <value_ints = [-1]> ()
    sizes = Concat <axis = 0> (shape, rest)
    rows = Reshape (active, sizes)
    y = Gemm <transB = 1> (rows, weight)
}"""


def drawn(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def model_of(text, opset=18, **initializers):
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}, "own" : 1]> {text}')
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in initializers.items())
    return model


def parsed(*arguments, **initializers):
    return ib.onnx.parse(model_of(*arguments, **initializers).SerializeToString())


def network():
    return model_of(NETWORK, kernel=drawn(4, 2, 3), weight=drawn(3, 36))


def test_the_node_tests():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/onnx_node_tests.py"))
    outcomes = {case.name: script["outcome"](case, "interp")[0] for case in script["cases"]()}
    # docs/guide/onnx.md says why each of these differs.
    differing = {
        "test_attention_4d_causal_fp16_expanded",
        "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
        "test_dft_inverse",
        "test_dft_inverse_opset19",
        *(name for name in outcomes if name.startswith("test_logsoftmax_small_log_probability") and "expanded" in name),
    }
    assert {name for name, kind in outcomes.items() if kind == "wrong"} <= differing
    assert list(outcomes.values()).count("passed") >= 1865


@pytest.mark.usefixtures("on_device")
def test_a_model_has_the_same_bits_whether_it_is_captured_or_not():
    model, reference = ib.onnx.parse(network().SerializeToString()), ReferenceEvaluator(network())
    assert [(it.name, it.dtype, it.shape) for it in model.inputs] == [("x", ib.float32, ["n", 2, 9])]
    for seed, batch in enumerate([2, 2, 2, 5, 2]):
        x = drawn(batch, 2, 9, seed=seed)
        with ib.numerics("reproducible"):
            y = model.run({"x": ib.asarray(x)})["y"]
            fresh = ib.onnx.parse(network().SerializeToString(), device="interp")
            assert ib.digest(y) == ib.digest(fresh.run({"x": ib.asarray(x, device="interp")})["y"])
        assert_allclose(y, reference.run(None, {"x": x})[0], 1e-4, 1e-4)


def test_a_model_follows_its_inputs_to_another_device():
    model, x = ib.onnx.parse(network().SerializeToString(), device="cpu"), drawn(2, 2, 9)
    y = model.run({"x": ib.asarray(x, device="interp")})["y"]
    assert y.device == ib.Device("interp")
    assert_allclose(y, ReferenceEvaluator(network()).run(None, {"x": x})[0], 1e-4, 1e-4)


@pytest.mark.usefixtures("on_interpreter")
def test_shapes_and_branches_that_depend_on_values_are_never_replayed():
    model = parsed("""
        f (float[3] x) => (int64[1, m] places, float[3] y) {
            places = NonZero (x)
            total = ReduceSum <keepdims = 0> (x)
            some = Cast <to = 9> (total)
            y = If (some) <then_branch = a () => (u) { u = Neg (x) }, else_branch = b () => (v) { v = Exp (x) }>
        }""")
    for x in ([1, 0, 2], [0, 3, 0], [0, 0, 0], [4, 5, 6]):
        found = model.run({"x": ib.asarray(x, dtype=ib.float32)})
        assert found["places"].tolist() == [np.flatnonzero(x).tolist()]
        assert found["y"].tolist() == ([-it for it in x] if any(x) else [1, 1, 1])


@pytest.mark.usefixtures("on_interpreter")
def test_a_model_has_gradients_by_its_parameters():
    model, x = ib.onnx.parse(network().SerializeToString()), ib.asarray(drawn(2, 2, 9))

    def by_hand(p):
        wide = ib.nn.conv2d(x[:, :, None], p["kernel"][:, :, None], padding=(0, 1))
        return ib.sum(ib.nn.linear(ib.reshape(ib.nn.relu(wide), (2, -1)), p["weight"]) ** 2)

    gradient = ib.grad(lambda p: ib.sum(model.run({"x": x, **p})["y"] ** 2))
    for function in (gradient, gradient, ib.capture(gradient)):
        found, wanted = function(model.parameters()), ib.grad(by_hand)(model.parameters())
        ib.tree.map(lambda a, b: assert_allclose(a, b, 1e-4, 1e-4), found, wanted)


@pytest.mark.usefixtures("on_interpreter")
def test_random_operators_follow_the_seed():
    model = parsed("f (float[999] x) => (a, b) { a = RandomNormalLike (x)\n b = RandomNormalLike <seed = 1.5> (x) }")
    runs = [model.run({"x": ib.zeros(999)}, seed=seed) for seed in (1, 1, 2, 1)]
    assert [ib.digest(it) == ib.digest(runs[0]) for it in runs] == [True, True, False, True]
    assert_allclose(np.cov(np.asarray(runs[0]["a"]), np.asarray(runs[0]["b"])), np.eye(2), atol=0.15)


@pytest.mark.usefixtures("on_interpreter")
def test_functions_expand_with_their_attributes():
    model = parsed("""
        f (float[2] x) => (y) { h = own.leak <slope = 0.5> (x)\n y = own.leak (h) }
        <domain: "own", opset_import: ["" : 18]> leak <slope: float = 0.25> (x) => (y) {
            y = LeakyRelu <alpha: float = @slope> (x)
        }""")
    assert model.run({"x": ib.asarray([-8.0, 3.0])})["y"].tolist() == [-1, 3]


def test_all_that_is_lacking_is_refused_at_once():
    text = "f (string[2] s, float[2] x) => (y) { a = own.Magic (x)\n b = Relu <wit = 1> (a)\n y = Cast <to = 22> (b) }"
    with pytest.raises(ValueError, match="Relu with wit, the operator own.Magic, the type int4, the type string"):
        parsed(text)
    with pytest.raises(ValueError, match="opset 30"):
        parsed("f (x) => (y) { y = Relu (x) }", 30)
    assert not backend.is_compatible(model_of(text))


def test_wrong_inputs_are_named():
    model, x = ib.onnx.parse(network().SerializeToString()), ib.zeros((1, 2, 9))
    for error, message, inputs in [
        (ValueError, '"x" is missing', {}),
        (ValueError, '"z" is no input', {"x": x, "z": x}),
        (TypeError, "takes float32", {"x": ib.astype(x, ib.float64)}),
        (ValueError, r"takes \(n, 2, 9\)", {"x": x[0]}),
        (ValueError, r"takes \(3, 36\)", {"x": x, "weight": x}),
    ]:
        with pytest.raises(error, match=message):
            model.run(inputs)
    with pytest.raises(ValueError, match="MaxPool: its stride is 0"):
        parsed("f (x) => (y) { y = MaxPool <kernel_shape = [2], strides = [0]> (x) }").run({"x": x})


def test_damaged_and_endless_files_are_refused():
    whole = model_of("f (x) => (y) { y = Add (x, w) }", w=drawn(5))
    for length in range(len(whole.SerializeToString()) - 20):
        with pytest.raises(OSError, match="onnx.parse"):
            ib.onnx.parse(whole.SerializeToString()[:length])
    whole.graph.initializer[0].dims[0] = 1 << 40
    with pytest.raises(OSError, match='"w": it has 20 bytes'):
        ib.onnx.parse(whole.SerializeToString())

    def calling(name, *callees):
        nodes = "\n".join(f"y{i} = own.{callee} (x)" for i, callee in enumerate(callees))
        return f'<domain: "own", opset_import: ["" : 18]> {name} (x) => (x) {{ {nodes} }}'

    with pytest.raises(OSError, match="nested more than"):
        parsed("f (x) => (y) { y = own.g (x) }" + calling("g", "g"))
    with pytest.raises(OSError, match="nodes and operands"):
        doubling = "".join(calling(f"g{i}", *[f"g{i + 1}"] * 2) for i in range(40)) + calling("g40")
        parsed("f (x) => (y) { y = own.g0 (x) }" + doubling)
    with pytest.raises(OSError, match='"ghost" is read before'):
        parsed("f (x) => (y) { y = Add (x, ghost) }")


def test_external_data_stays_inside_the_models_folder(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    onnx.save(network(), folder / "m.onnx", save_as_external_data=True, location="data", size_threshold=0)
    assert_array_equal(ib.onnx.load(folder / "m.onnx").parameters()["weight"], drawn(3, 36))
    (tmp_path / "other").write_bytes((folder / "data").read_bytes())
    (folder / "link").symlink_to(tmp_path / "other")
    (folder / "short").write_bytes(b"1234")
    model = onnx.load(folder / "m.onnx", load_external_data=False)
    outside = dict.fromkeys(["../other", str(tmp_path / "other"), "link"], "outside the model's folder")
    for location, message in {**outside, "short": "cut short", "absent": "No such file"}.items():
        model.graph.initializer[0].external_data[0].value = location
        (folder / "m.onnx").write_bytes(model.SerializeToString())
        with pytest.raises(OSError, match=message):
            ib.onnx.load(folder / "m.onnx")


def test_the_backend_runs_a_model_and_a_node():
    x = drawn(2, 2, 9)
    assert_allclose(
        backend.run_model(network(), x)["y"], ReferenceEvaluator(network()).run(None, {"x": x})[0], 1e-4, 1e-4
    )
    assert_array_equal(backend.run_node(helper.make_node("Neg", ["x"], ["y"]), [x])[0], -x)
    assert (backend.supports_device("CPU"), backend.supports_device("TPU")) == (True, False)


def test_the_command_prints_digests_and_saves_the_outputs(tmp_path):
    onnx.save(network(), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", drawn(2, 2, 9))

    def run(options):
        command = [Path(ib._core.__file__).parents[2] / "isobit", "run", "m.onnx", *options.split()]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    report = json.loads(run("--input x=x.npy --output y.npz --device cpu,interp --numerics reproducible --json").stdout)
    digest = ib.digest(ib.load_npz(tmp_path / "y.npz")["y"])
    assert [it["outputs"][0]["digest"] for it in report["devices"]] == [digest] * 2
    assert digest in run("--input x=x.npy --device interp --numerics reproducible").stdout
    assert [run(it).returncode for it in ("--input x.npy", "--input x=x.npy --output m.onnx", "--device cpu")] == [
        2,
        2,
        1,
    ]


def test_nearest_resizing_takes_the_pixels_that_a_float32_scale_means():
    text = """f (x) => (y) {
        y = Resize <mode = "nearest", nearest_mode = "floor", coordinate_transformation_mode = "asymmetric"> (x, , s) }"""
    for scale, wanted in {1 / 3: 3 * np.arange(74), 0.8: 5 * np.arange(179) // 4}.items():
        assert_array_equal(parsed(text, s=np.float32([scale])).run({"x": ib.arange(224.0)})["y"], wanted)


def test_what_fills_a_pad_or_starts_a_range_has_a_gradient():
    text = "f (x) => (y) { r = Range (x, limit, step)\n y = Pad (r, pads, x) }"
    model = parsed(text, limit=np.float32([4]).reshape(()), step=np.ones((), np.float32), pads=np.array([1, 1]))
    assert ib.grad(lambda x: ib.sum(model.run({"x": x})["y"]))(ib.asarray(1.0)).item() == 5


def test_nan_is_the_largest_in_top_k():
    model = parsed("f (x) => (y, i) { y, i = TopK (x, k) }", k=np.array([3]))
    assert model.run({"x": ib.asarray([1, np.inf, np.nan, 3])})["i"].tolist() == [2, 1, 3]


@pytest.mark.parametrize(
    ("node", "other"),
    [
        ("Resize (x, , a)", np.ones(4, np.float32)),
        ("Pad (x, a)", np.array([1, 1])),
        ("Tile (x, a)", np.array([2])),
        ("Conv <kernel_shape = [2]> (x, a)", drawn(1, 1, 3)),
        ("Slice (x, a, a, a)", np.array([0, 0])),
    ],
)
def test_a_node_whose_lists_do_not_suit_its_input_is_an_error(node, other):
    with pytest.raises(ValueError, match="it needs"):
        parsed(f"f (x) => (y) {{ y = {node} }}", a=other).run({"x": ib.zeros((1, 1, 5))})


def test_a_name_that_is_no_text_still_gets_its_message():
    with pytest.raises(ValueError, match="lacks: the operator Rel"):
        ib.onnx.parse(model_of("f (x) => (y) { y = Relu (x) }").SerializeToString().replace(b"Relu", b"Rel\xff"))


def test_packed_weights_give_the_plain_products():
    x, weight = drawn(2, 9, 300), drawn(300, 70)
    model = parsed("net (float[n, m, 300] x) => (float[n, m, 70] y) { y = MatMul (x, weight) }", weight=weight)
    assert all(
        ib.digest(model.run({"x": ib.asarray(x)})["y"]) == ib.digest(ib.asarray(x) @ ib.asarray(weight))
        for _ in range(3)
    )
    random = np.random.default_rng(1)
    x, weight = random.choice(np.uint8([0, 9, 255]), (17, 600)), random.choice(np.int8([-128, 3, 127]), (600, 70))
    text = "net (uint8[n, 600] x, uint8 zero) => (int32[n, 70] y) { y = MatMulInteger (x, weight, zero, points) }"
    model = parsed(text, weight=weight, points=weight[0])
    for zero in (0, 255, 7):
        y = model.run({"x": ib.asarray(x), "zero": ib.asarray(np.uint8(zero))})["y"]
        assert_array_equal(y, (x.astype(np.int32) - zero) @ (weight.astype(np.int32) - weight[0]), strict=True)


def test_stft_takes_a_real_signal_with_no_last_axis():
    text = (
        "net (float[1, 24] x) => (float[1, 3, 9, 2] y) <int64 step = {4}, int64 n = {16}> { y = STFT (x, step, , n) }"
    )
    x = drawn(1, 24)
    y = np.asarray(parsed(text).run({"x": ib.asarray(x)})["y"])
    assert_allclose(y[0, 2] @ [1, 1j], np.fft.rfft(x[0, 8:]), atol=1e-5)
