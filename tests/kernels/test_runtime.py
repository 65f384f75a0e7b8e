"""Recording a function, and running the recording on NumPy arrays."""

import json
import os
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import pyqa_kernels as K
from pyqa_kernels.ops.recorder import CannotRecordError, record
from pyqa_kernels.runtime import Plan, Weights

INPUTS = {"x": (torch.float32, ["B", "n", 32]), "lengths": (torch.int64, ["B"])}
torch.manual_seed(0)
LAYERS = torch.nn.ModuleList([K.LSTM(32, 16, True), K.Linear(64, 32, activation="gelu")])


def network(given):
    x, n = given["x"], given["lengths"]
    y = LAYERS[0](x, n)
    y = K.add_norm([x, LAYERS[1]([y, (x, y)], n) * 2], n)
    return {"scores": K.point(y, K.attention(y, x, x, n, n), n)}


def plan_from(recording):
    weights = {name: x.numpy() for name, x in LAYERS.state_dict().items()}
    return Plan(recording, Weights(weights, bfloat16=False, int8=False), ["scores"])


@pytest.fixture(scope="module")
def recording():
    return json.loads(json.dumps(record(network, INPUTS, LAYERS.state_dict())))


def batches(count):
    draw = np.random.default_rng(0)
    sizes = draw.integers(1, 40, (count, 2))
    return [
        [draw.standard_normal((b, n, 32), np.float32), draw.integers(0, n + 1, b)] for b, n in sizes
    ]


def assert_right(inputs, outputs):
    for given, (scores,) in zip(inputs, outputs, strict=True):
        with torch.no_grad():
            expected = network(dict(zip(INPUTS, map(torch.from_numpy, given), strict=True)))
        np.testing.assert_array_equal(scores, expected["scores"])


@pytest.mark.parametrize(("count", "threads"), [(0, 2), (1, 1), (1, 3), (2, 5), (9, 2)])
def test_gives_the_functions_results_at_any_size(instruction_set, recording, count, threads):
    assert_right(batches(count), plan_from(recording).start(batches(count), threads).finish())


def test_threads_may_share_a_plan_and_drop_their_runs(recording):
    plan, inputs = plan_from(recording), batches(4)

    def run(count):
        plan.start(inputs, 3)
        return plan.start(inputs[:count], 3).finish()

    with ThreadPoolExecutor(3) as pool:
        for outputs in pool.map(run, [1, 2, 4] * 10):
            assert_right(inputs[: len(outputs)], outputs)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_finishes_a_run_that_its_parent_began(recording):
    inputs = batches(30)
    run = plan_from(recording).start(inputs, 2)
    if (child := os.fork()) == 0:
        try:
            assert_right(inputs, run.finish())
            plan, large = (
                plan_from(recording),
                [np.tile(inputs[0][0], (99, 1, 1)), np.tile(inputs[0][1], 99)],
            )
            (expected,) = plan.start([large], 1).finish()
            for _ in range(10):  # Its own threads are waited for.
                found = [x[0][-1].copy() for x in plan.start([inputs[0], large], 2).finish()]
                np.testing.assert_array_equal(found[1], expected[0][-1])
            os._exit(0)
        finally:
            os._exit(1)
    assert_right(inputs, run.finish())
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    "step",
    [
        lambda x: x.sin(),
        lambda x: x + x,
        lambda x: x.mul_(2),
        lambda x: x * len(x),
        lambda x: x[:, :1],
        lambda x: x[:, :, :8].contiguous(),
        lambda x: x * 2 if x[0, 0, 0] else x,
        torch.empty_like,
    ],
)
def test_anything_but_a_kernel_is_refused(step):
    with pytest.raises(CannotRecordError):
        record(lambda given: {"y": K.add_norm([step(given["x"])], given["lengths"])}, INPUTS, {})


def test_bad_inputs_are_refused(recording):
    plan, (x, n) = plan_from(recording), batches(1)[0]
    for bad in [x], [x, n[1:]], [x, n + 99], [x[..., ::-1], n], [x.astype(float), n], [x[0], n]:
        with pytest.raises(ValueError):
            plan.start([[x, n], bad], 2).finish()


def test_a_changed_recording_is_refused_or_runs_safely(recording):
    text, draw, refused = json.dumps(recording), random.Random(0), 0
    places = [at for at, letter in enumerate(text) if letter in "0123456789Bn"]
    for at in draw.choices(places, k=300):
        try:
            changed = json.loads(
                text[:at] + draw.choice(["1", "7", "-1", "n", "B"]) + text[at + 1 :]
            )
            plan_from(changed).start(batches(1), 1).finish()
        except (LookupError, RuntimeError, ValueError):
            refused += 1
    assert refused > 200
