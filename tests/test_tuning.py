import json
import sys
import tomllib

import pytest

from pyqa.datasets.builtin import SAMPLE_PATH
from pyqa.training import tuning


@pytest.fixture
def tune(run, vectors):
    given = ["--train", SAMPLE_PATH, "--vectors", vectors, "--arch", "linear", "--device", "cpu"]
    return lambda *more, **options: run("tune", *given, "--out", "a?b %41", *more, **options)


def test_train_takes_the_best_settings_and_repeats_their_score(tune, run):
    result = json.loads(tune("--trials", 3, "--dropout", 0.05).out)
    assert set(result["settings"]) == {"learning_rate", "batch_size", "width"}
    with open(result["config"], "rb") as file:  # noqa: PTH123
        assert tomllib.load(file).items() >= (result["settings"] | {"dropout": 0.05}).items()
    trained = run("train", "--train", SAMPLE_PATH, "--config", result["config"], "--device", "cpu")
    assert json.loads(trained.out)["f1"] == result["f1"]


def test_resumes_at_the_interrupted_trial_and_prunes_poor_ones(tune, monkeypatch):
    started, build = [], tuning.build_trainer

    def start(config, *others, **options):
        started.append(config)
        if len(started) == 3:
            raise KeyboardInterrupt
        return build(config, *others, **options)

    monkeypatch.setattr(tuning, "build_trainer", start)
    monkeypatch.setattr(tuning, "validate", lambda *_: {"f1": 50.0 - len(started)})
    tune("--trials", 5, status=130)
    result = json.loads(tune("--trials", 5).out)
    assert (result["trials"], result["pruned"], result["f1"]) == (5, 2, 49)
    assert started[2] == started[3] and len(set(started)) == 5 == len(started) - 1
    assert "other epochs" in tune("--epochs", 2, status=1).err


def test_a_study_with_no_result_starts_again_with_other_settings(tune, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(tuning, "_score", lambda *_: sys.exit(130))
        tune("--arch", "fast", status=130)
    assert json.loads(tune("--trials", 1).out)["settings"]["width"] == 200


def test_refuses_what_is_not_a_study(tune, tmp_path):
    (folder := tmp_path / "a?b %41").mkdir()
    (folder / "notes.txt").write_text("mine")
    assert "not an empty folder" in tune(status=1).err
    (folder / "study.sqlite").write_text("not a database, but long enough to look like one" * 9)
    assert "study.sqlite: the study cannot be read" in tune(status=1).err
