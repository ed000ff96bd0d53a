"""ONNX files as workloads."""

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import TensorProto, helper, numpy_helper

from paceline_collectors.suites import model_inputs


def graph(repeats=1, scale=1.0, batch="batch"):
    weights = np.random.default_rng(0).standard_normal((7, 64), np.float32) * scale
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["x0"])]
    nodes += [helper.make_node("Softmax", [f"x{n}"], [f"x{n + 1}"]) for n in range(repeats)]
    nodes += [helper.make_node("Add", ["x0", f"x{repeats}"], ["y"])]
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, [batch, "sequence"])
        for name in ("input_ids", "attention_mask")
    ]
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    return helper.make_graph(
        nodes, "g", inputs, [output], [numpy_helper.from_array(weights, "table")]
    )


def save(path, **options):
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph(**options), opset_imports=opsets, ir_version=8), path)


def test_ids_fit_their_table_and_masks_are_open():
    inputs = model_inputs.read(graph())
    assert model_inputs.defaults(inputs) == {"batch": 1, "sequence": 128}
    feed = model_inputs.feed(inputs, {"batch": 2, "sequence": 99}, {})
    assert {*feed["input_ids"].array.ravel()} == {*range(7)}
    assert feed["attention_mask"].array.tolist() == [[1] * 99] * 2


def test_a_model_needs_no_repository_and_its_dimensions_can_be_set(folder):
    save(folder.path / "m.onnx")
    folder.paceline("run", "m.onnx", "--quick", "--device", "cpu", "--param", "batch=2,3")
    found = [row["series"].split()[0] for row in folder.export()]
    assert found == ["m[batch=2,sequence=128]", "m[batch=3,sequence=128]"]


@pytest.mark.slow
def test_two_files_get_the_same_inputs_a_verdict_and_an_operator(folder):
    folder.write({"paceline.toml": "threads = 1"})
    save(folder.path / "old.onnx", batch=4)
    save(folder.path / "new.onnx", repeats=100, scale=2)
    (result,) = folder.compared("old.onnx", "new.onnx", "--device", "cpu", code=1)
    assert result["series"].startswith("new[sequence=128]")
    assert result["operators"][0]["name"] == "Softmax"
    assert result["output_difference"] == pytest.approx(0.5, abs=0.1)


def parsed(text):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]> g ' + text)


@pytest.mark.parametrize(
    ("inputs", "length"),
    [
        ("float[b,phonemes] x, int64[b] x_lengths", 128),
        ("float[b,5] other, float[b,t,80] speech, int32[b] speech_lens", 128),
        ("float[1,80,3000] audio, int64[1] length", 3000),
    ],
)
def test_a_length_is_that_of_the_dimension_that_it_measures(inputs, length):
    found = model_inputs.read(parsed(f"({inputs}) => (float y) {{y = Relu(x)}}").graph)
    feed = model_inputs.feed(found, model_inputs.defaults(found), {})
    assert feed[found[-1].name].array.tolist() == [length]


@pytest.mark.slow
def test_valid_inputs_are_fed_and_one_models_failure_leaves_the_others(folder):
    model = parsed(
        "(bfloat16[1,s0] a, float[1,s1] b, float[1,both] c, float[1,0] e, optional(float[4]) o)"
        " => (float[1,n] y, bool has, bfloat16[1,s0] same) {f = Cast<to=1>(a) same = Identity(a)"
        " j = Concat<axis=1>(f, b, e) y = Add(j, c) has = OptionalHasElement(o)}"
    )
    model.graph.input[2].type.tensor_type.shape.dim[1].dim_param = "s0 + s1"
    onnx.save(model, folder.path / "odd.onnx")
    onnx.save(parsed("(string[1] x) => (string[1] y) {y = Identity(x)}"), folder.path / "text.onnx")
    done = folder.paceline("run", "text.onnx", "odd.onnx", "--quick", "--device=cpu", code=3)
    assert "input c: float32 1×256, random" in done.stdout
    assert sorted(case.status for case in folder.cases()) == ["failed", "ok"]


@pytest.mark.slow
def test_real_inputs_show_a_wrong_output_and_a_random_one_is_never_the_same(folder):
    for name, operator in (("old", "Abs"), ("new", "Identity")):
        text = "(float[n] x) => (float[n] y, float[n] z) "
        text += f"{{y = {operator}(x) z = RandomNormalLike(x)}}"
        onnx.save(parsed(text), folder.path / f"{name}.onnx")
    np.savez(folder.path / "feed.npz", x=np.array([3.0, -4.0]))
    arguments = "old.onnx", "new.onnx", "--inputs=feed.npz", "--device=cpu", "--budget=20"
    found = folder.metrics(*arguments, code=1)
    outputs = {each["name"]: each for each in found[None]["outputs"]}
    assert (outputs["y"]["largest_error"], outputs["z"]["is_random"]) == (8, True)
    assert (found["cosine"]["verdict"], found["cosine"]["after"]) == ("regression", -0.28)


@pytest.mark.slow
def test_one_number_that_is_far_off_is_a_regression_though_its_cosine_is_one(folder):
    for name, operator in (("old", "Sigmoid"), ("new", "Softplus")):
        onnx.save(
            parsed(f"(float[1] x) => (float[1] y) {{y = {operator}(x)}}"),
            folder.path / f"{name}.onnx",
        )
    np.savez(folder.path / "feed.npz", x=[10.0])
    found = folder.metrics(
        "old.onnx", "new.onnx", "--inputs=feed.npz", "--device=cpu", "--budget=20", code=1
    )
    assert found["output error"]["after"] == pytest.approx(0.9, abs=0.01)


@pytest.mark.slow
def test_a_tracked_model_is_followed_per_commit(repo):
    repo.commit({"paceline.toml": 'workloads = "m.onnx"\ndevices = "cpu"'})
    for batch in (1, 64):
        save(repo.path / "m.onnx", batch=batch)
        repo.commit()
    repo.paceline("run", "--commits", "..HEAD", "--quick")
    old, new = (float(row["value"]) for row in repo.export("memory"))
    assert new > old + 2e6
    assert sorted(case.status for case in repo.cases()) == ["ok", "ok", "skipped"]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["run", "absent.onnx"], 2, "'absent.onnx'"),
        (["run", "m.onnx", "--param", "bacth=2", "--device", "cpu"], 2, "'bacth'"),
        (["compare", "m.onnx"], 2, "old.onnx new.onnx"),
        (["run", "m.onnx", "--inputs", "text.onnx"], 2, "numpy.savez"),
        (["run", "text.onnx"], 3, "no ONNX model"),
    ],
)
def test_what_matches_nothing_is_named(folder, arguments, code, message):
    save(folder.path / "m.onnx")
    folder.write({"text.onnx": "version https://git-lfs.github.com/spec/v1"})
    done = folder.paceline(*arguments, code=code)
    assert message in done.stdout + done.stderr
