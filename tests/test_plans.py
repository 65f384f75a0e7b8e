"""The recorded plans, by which pyqa's readers answer without PyTorch."""

import json
import shutil
import sys

import numpy as np
import pytest

import pyqa
from pyqa.errors import PyqaError
from pyqa.nn.hardware import choose_hardware
from pyqa.nn.recording import plans_of
from pyqa.nn.saving import load_model
from pyqa.nn.scoring import EagerEngine
from pyqa.reader.inspection import inspect
from pyqa.reader.model_scorer import ModelScorer
from pyqa.reader.plan_engine import PlanEngine
from pyqa.reader.reader import Reader
from pyqa.store import folder as store
from pyqa.store.names import BUNDLED
from pyqa_kernels import native

PAIR = "Who won?", "Bo lost, and Ada won."


@pytest.mark.parametrize("instruction_set", native.INSTRUCTION_SETS)
@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_a_plan_gives_what_pytorch_does(
    model_folder, sample, instruction_set, precision, monkeypatch
):
    monkeypatch.setattr(native, "_instruction_set", instruction_set)
    planned, model = pyqa.load(model_folder, precision=precision), load_model(model_folder)
    assert isinstance(planned.scorer.engine, PlanEngine) == (model.config.arch in BUNDLED)
    engine = EagerEngine(model, choose_hardware("cpu", precision))
    eager = Reader(ModelScorer(model.config, model.vocabulary, engine))
    pairs = [(e.question, e.context) for e in sample[::5]]
    for ours, theirs in zip(planned.rank(pairs), eager.rank(pairs), strict=True):
        np.testing.assert_allclose(ours.word_logits(), theirs.word_logits(), atol=1e-5)
    ours, theirs = (inspect(reader, *pairs[0]).attention[0][1] for reader in (planned, eager))
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("folder", BUNDLED.values(), ids=BUNDLED)
def test_the_bundled_plans_are_those_of_todays_networks(folder):
    assert store.read_model(folder).plans == plans_of(load_model(folder)), "run tools/bundle"


@pytest.mark.parametrize("fault", ["missing", "cut off", "changed", "outdated"])
def test_a_plan_that_cannot_be_trusted_is_recorded_again(fault, tmp_path, monkeypatch):
    expected = pyqa.load("fast").answer(*PAIR)
    path = shutil.copytree(BUNDLED["fast"], tmp_path / "model") / store.PLAN
    text = path.read_text()
    if fault == "missing":
        path.unlink()
    elif fault == "outdated":
        monkeypatch.setattr(store, "RECORDING_VERSION", 99)
    else:
        path.write_text(text[:-9] if fault == "cut off" else text.replace("relu", "tanh"))
    assert pyqa.load(path.parent).answer(*PAIR) == expected

    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "pyqa.nn.hardware")
    with pytest.raises(PyqaError, match=r"has no plan\.json .* needs PyTorch"):
        pyqa.load(path.parent)


def test_weights_that_do_not_fit_the_plan_are_refused(tmp_path):
    folder = shutil.copytree(BUNDLED["fast"], tmp_path / "model")
    shutil.copy(BUNDLED["accurate"] / store.PLAN, folder)
    shutil.copy(BUNDLED["accurate"] / store.CONFIG, folder)
    with pytest.raises(PyqaError, match="do not fit together"):
        pyqa.load(folder)
    config = json.loads((BUNDLED["fast"] / store.CONFIG).read_text()) | {"width": 64}
    (folder / store.CONFIG).write_text(json.dumps(config))
    with pytest.raises(PyqaError, match="do not fit together"):
        pyqa.load(folder)
