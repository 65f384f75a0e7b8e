"""The bundled readers."""

import dataclasses
import json
import textwrap
from statistics import fmean

import pytest

import pyqa
from pyqa.datasets.reading import read_dataset
from pyqa.errors import PyqaError
from pyqa.nn.hardware import choose_hardware
from pyqa.nn.saving import load_model
from pyqa.store.bundle import SHARED_WORDS
from pyqa.store.names import BUNDLED, local_folder
from pyqa.training.config import TrainConfig
from pyqa.training.loop import train
from pyqa.training.validation import calibrate, validate


@pytest.fixture(scope="module")
def reader():
    return pyqa.load()


def test_they_fit_in_40_megabytes_with_their_cards():
    assert sum(path.stat().st_size for path in SHARED_WORDS.parent.glob("*/*")) <= 40e6
    assert all((folder / "README.md").is_file() for folder in BUNDLED.values())


@pytest.mark.parametrize(("name", "least"), [("fast", 83), ("accurate", 86)])
def test_scores_on_squad(real_data, name, least):
    dev = read_dataset(real_data / "squad/dev-v1.1.json.gz").examples[:1000]
    assert validate(load_model(BUNDLED[name]), choose_hardware(), dev)["always_answer_f1"] > least


def test_answers_its_own_passage_and_not_another_articles(reader, sample):
    pairs = [(e.question, e.context) for e in sample]
    swapped = [(e.question, sample[at - 80].context) for at, e in enumerate(sample)]
    assert reader.answer_many(pairs).count([]) < 0.1 * len(sample)
    assert reader.answer_many(swapped).count([]) > 0.9 * len(sample)


@pytest.mark.parametrize("scrap", ["TODO\n", "---", "Acknowledgements", "John Smith"])
def test_a_scrap_of_text_is_no_answer(reader, scrap):
    assert reader.answer("Who designed it?", ["Bananas are yellow.", scrap]) == []
    assert reader.answer("Who won?", [scrap, "Ada won."])[0].text == "Ada"


def test_unrelated_paragraphs_leave_the_answer(reader, sample):
    others = list(dict.fromkeys(e.context for e in sample if e.article != sample[0].article))[:20]
    question, context = sample[0].question, sample[0].context
    for crowded in ([*others, context], "\n\n".join([*others[:10], context, *others[10:]])):
        assert reader.answer(question, crowded)[0].text == reader.answer(question, context)[0].text


def test_capitals_throughout_and_windows_line_ends_change_no_score(reader, sample):
    def scores(pairs):
        return [answers[0].score for answers in reader.answer_many(pairs, always_answer=True)]

    tidy = [(e.question.lower(), textwrap.fill(e.context, 30)) for e in sample]
    untidy = ((f" {q.upper()}\n", text.replace("\n", " \r\n")) for q, text in tidy)
    assert scores(untidy) == pytest.approx(scores(tidy), abs=0.02)


@pytest.mark.parametrize("name", BUNDLED)
def test_hard_wrapping_costs_little(real_data, name):
    dev = read_dataset(real_data / "squad/dev-v1.1.json.gz").examples[:2000]
    wrapped = [dataclasses.replace(e, context=textwrap.fill(e.context, 60)) for e in dev]
    model, hardware = load_model(BUNDLED[name]), choose_hardware()
    assert validate(model, hardware, wrapped)["f1"] > validate(model, hardware, dev)["f1"] - 1.5


def test_calibration_brings_scores_to_the_share_that_are_right(sample):
    # A quarter of the labels are made wrong, so the reader's scores are too high.
    examples = [
        dataclasses.replace(
            e, id=str(at), labels=(sample[at % 160 - 50] if at % 4 == 0 else e).labels
        )
        for at, e in enumerate(sample * 2)
    ]
    model, hardware = load_model(BUNDLED["fast"]), choose_hardware()
    assert not calibrate(model, hardware, examples[:50])
    assert calibrate(model, hardware, examples)
    reader = pyqa.load("fast")
    reader.scorer.temperature = model.config.temperature
    found = reader.answer_many(((e.question, e.context) for e in examples), always_answer=True)
    right = validate(model, hardware, examples)["exact_match"] / 100
    assert fmean(answers[0].score for answers in found) == pytest.approx(right, abs=0.04)


def test_unanswerable_questions_do_not_flatten_the_scores(sample):
    unanswerable = [dataclasses.replace(e, labels=()) for e in sample]
    temperatures = []
    for examples in (sample * 2, sample * 2 + unanswerable):
        model = load_model(BUNDLED["fast"])
        assert calibrate(model, choose_hardware(), examples)
        temperatures.append(model.config.temperature)
    assert temperatures[1] == pytest.approx(temperatures[0], rel=0.3)


def test_fine_tuning_learns_longer_answers_from_the_labels(sample, tmp_path):
    def with_long_answer(example):
        text = " ".join(example.context.split(" ")[:25])
        return dataclasses.replace(example, labels=(type(example.labels[0])(text, 0),))

    examples = [with_long_answer(example) for example in sample]
    config = TrainConfig(init="fast", epochs=8, learning_rate=0.01)
    result = train(config, examples[:130], examples[130:], tmp_path)
    assert result["f1"] > result["before"]["f1"] + 30
    assert json.loads((tmp_path / "config.json").read_text())["max_answer_words"] >= 25


@pytest.mark.parametrize("scored", [16, 160])
def test_fine_tuning_that_does_harm_keeps_the_starting_model(sample, tmp_path, scored):
    config = TrainConfig(init="fast", epochs=1, learning_rate=3)
    result = train(config, sample, sample[:scored], tmp_path)
    assert result["epoch"] == 0
    pair = sample[0].question, sample[0].context
    assert pyqa.load(tmp_path).answer(*pair) == pyqa.load("fast").answer(*pair)


def test_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("fast", "runs"):
        (tmp_path / name).mkdir()
    assert local_folder("fast") == BUNDLED["fast"]
    assert local_folder("./fast").resolve() == (tmp_path / "fast").resolve()
    (tmp_path / "fast/config.json").touch()
    assert local_folder("fast").resolve() == (tmp_path / "fast").resolve()
    assert local_folder(None) == BUNDLED["accurate"]
    assert local_folder("owner/name") is None
    for slip in ("runs/mine", "./mine", "/a/b", "a/b/c", tmp_path / "mine"):
        with pytest.raises(PyqaError, match="no such model folder"):
            local_folder(slip)
