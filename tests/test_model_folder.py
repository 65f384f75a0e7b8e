import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch

import pyqa
from pyqa.errors import PyqaError
from pyqa.nn.hardware import choose_hardware
from pyqa.nn.saving import load_model, save_model
from pyqa.nn.scoring import scorer_of
from pyqa.reader.ranking import _wording
from pyqa.reader.reader import Reader

SAVED = Path(__file__).with_name("saved")


def test_answers_alike_after_saving_and_loading(model_folder, sample, tmp_path):
    pairs = [(example.question, example.context) for example in sample]
    model = load_model(model_folder)
    with torch.no_grad():  # So that the weights are not merely those of a file.
        for parameter in model.parameters():
            parameter *= 1.01
    save_model(model, tmp_path)
    reader = Reader(scorer_of(model, choose_hardware("cpu")))
    assert pyqa.load(tmp_path).answer_many(pairs, top_k=3) == reader.answer_many(pairs, top_k=3)


@pytest.fixture
def copy(small_model, tmp_path):
    return shutil.copytree(small_model, tmp_path / "copy")


@pytest.mark.parametrize("name", ["config.json", "vocabulary.json", "model.safetensors"])
def test_a_cut_off_or_missing_file_is_named(copy, name):
    path = copy / name
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(PyqaError, match=name):
        pyqa.load(copy)
    path.unlink()
    with pytest.raises(PyqaError, match=name):
        pyqa.load(copy)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 3}, "upgrade pyqa"),
        ({"format_version": None}, "not a pyqa model"),
        ({"arch": "other"}, "'arch'"),
        ({"width": 6}, "do not fit together"),
        ({"overlap_words": 400}, "cannot overlap"),
    ],
)
def test_a_wrong_configuration_is_refused(copy, change, cause):
    path = copy / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(PyqaError, match=cause):
        pyqa.load(copy)


def test_one_changed_bit_is_noticed(copy):
    content = bytearray((copy / "model.safetensors").read_bytes())
    content[-100] ^= 1
    (copy / "model.safetensors").write_bytes(content)
    with pytest.raises(PyqaError, match=r"model\.safetensors: .*checksum"):
        pyqa.load(copy)


def test_weights_that_are_not_numbers_are_refused(copy):
    weights = safetensors.torch.load((copy / "model.safetensors").read_bytes())
    weights["words.mean"][0] = torch.nan
    safetensors.torch.save_file(weights, copy / "model.safetensors")
    with pytest.raises(PyqaError, match="damaged"):
        pyqa.load(copy)


def test_a_device_that_is_not_there_is_refused(model_folder):
    with pytest.raises(PyqaError, match="choose from cpu"):
        pyqa.load(model_folder, device="cuda:99")


@pytest.mark.parametrize("name", sorted(path.name for path in SAVED.glob("format-*")))
def test_models_of_every_format_keep_their_answers(name):
    case = json.loads((SAVED / "answers.json").read_text())
    reader = pyqa.load(SAVED / name, device="cpu", precision="float32")
    for context, expected in zip(case["contexts"], case["answers"][name], strict=True):
        ranking = next(reader.rank([(case["question"], context)]))
        assert ranking.answers(1)[0].text == next(iter(expected))
        # The next best overlap it, so they are among the spans but not the answers.
        _, _, _, starts, ends, scores = ranking.windows[0]
        spans = {context[a:b]: x for a, b, x in zip(starts, ends, scores, strict=True)}
        texts = {
            text: sum(x for k, x in spans.items() if _wording(k) == _wording(text))
            for text in expected
        }
        assert texts == pytest.approx(expected, rel=1e-3)
