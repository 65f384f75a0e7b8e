import pytest

from pyqa.datasets.examples import Dataset, Example, Label
from pyqa.datasets.reading import read_dataset
from pyqa.evaluation.metrics import match_answer, score, score_examples
from pyqa.evaluation.prediction_files import read_predictions


def example(id_, labels):
    return Example(id_, "Who won?", "Ada won.", labels, "Race")


ADA = (Label("Ada", 0),)


@pytest.mark.parametrize(
    ("prediction", "golds", "version1", "version2"),
    [
        ("The  U.S.", ["us"], (1, 1), (1, 1)),
        ("red red fox", ["red", "cat"], (0, 0.5), (0, 0.5)),
        ("“Ada”", ["Ada"], (0, 0), (0, 0)),
        ("the", ["."], (1, 0), (1, 1)),
        ("", [".", "Ada"], (1, 0), (0, 0)),
    ],
)
def test_matching(prediction, golds, version1, version2):
    assert match_answer(prediction, golds, is_squad2=False) == version1
    assert match_answer(prediction, golds, is_squad2=True) == version2


def test_questions_with_one_text_are_scored_apart():
    examples = [example("a", ADA), example("b", ADA)]
    assert score_examples(examples, {"a": "Ada", "b": "won"}) == {"exact_match": 50, "f1": 50}


def test_abstaining_is_right_but_a_missing_prediction_is_not(caplog):
    examples = [example("a", ()), example("b", ())]
    assert score_examples(examples, {"a": ""}) == {"exact_match": 50, "f1": 50}
    assert "1 of 2 questions have no prediction" in caplog.text


def test_empty_groups_are_left_out():
    metrics = score(Dataset("dev.json", [example("a", ADA)], True), {"a": "Ada"})
    assert list(metrics) == ["exact", "f1", "total", "HasAns_exact", "HasAns_f1", "HasAns_total"]


PUBLISHED = {
    "v1.1-bert-ensemble": {"exact_match": 86.206, "f1": 92.196},
    "v1.1-match-lstm": {"exact_match": 67.635, "f1": 76.756},
    "v1.1-logistic-regression": {"exact_match": 40.142, "f1": 50.982},
    "v2.0-bert": {
        "exact": 78.742,
        "f1": 81.775,
        "total": 11_873,
        "HasAns_exact": 74.106,
        "HasAns_f1": 80.182,
        "HasAns_total": 5928,
        "NoAns_exact": 83.364,
        "NoAns_f1": 83.364,
        "NoAns_total": 5945,
    },
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_scores(real_data, name):
    dataset = read_dataset(real_data / f"squad/dev-{name[:4]}.json.gz")
    metrics = score(dataset, read_predictions(real_data / f"predictions/{name}.json.gz"))
    assert {key: round(value, 3) for key, value in metrics.items()} == PUBLISHED[name]
