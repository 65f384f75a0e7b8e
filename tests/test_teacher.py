import os
from pathlib import Path

import numpy as np
import pytest
import torch

import pyqa
from pyqa.nn.layers import Logits
from pyqa.reader.reader import Reader
from pyqa.reader.scorer import Limits
from pyqa.text.corpus import Spans
from pyqa.text.windows import Windowing
from pyqa.training import teacher
from pyqa.training.config import TrainConfig
from pyqa.training.loop import train
from pyqa.training.objective import span_loss
from pyqa.training.rows import NO_ANSWER, locate_answers, make_rows


@pytest.fixture
def run_teacher(sample, tmp_path, monkeypatch):
    monkeypatch.setenv("PYQA_CACHE", str(tmp_path))
    labelled = locate_answers(sample)
    rows = make_rows(labelled, Windowing(400, 100), np.random.default_rng(0))
    return lambda reader: (teacher.run_teacher(reader, sample, labelled, rows), rows)


@pytest.mark.parametrize("limits", [Limits(), Limits(window=50, overlap=30)], ids=["whole", "cut"])
def test_labels_peak_at_the_answers_in_a_widened_window(run_teacher, limits):
    teacher_logits, rows = run_teacher(Reader(pyqa.load().scorer, limits))
    first, length = rows.windows
    logits = teacher_logits.for_windows(np.arange(len(first)), Spans(first - 3, length + 5))
    assert (logits.argmax(2) + first[:, None] - 3 == rows.answers).mean() > 0.7
    assert np.isneginf(logits[..., :3]).all()


def test_an_interrupted_teacher_goes_on_and_another_starts_afresh(
    run_teacher, tiny_bert, monkeypatch
):
    asked, rank, stops = [], Reader.rank, [100]

    def counting(reader, pairs):
        if len(asked) in stops:
            stops.clear()
            raise KeyboardInterrupt
        asked.extend(pairs := list(pairs))
        return rank(reader, pairs)

    monkeypatch.setattr(teacher, "_ROWS_PER_COMMIT", 50)
    monkeypatch.setattr(Reader, "rank", counting)
    with pytest.raises(KeyboardInterrupt):
        run_teacher(pyqa.load())
    assert np.array_equal(run_teacher(pyqa.load())[0].logits, run_teacher(pyqa.load())[0].logits)
    assert len(asked) == 160
    run_teacher(pyqa.load(tiny_bert))
    assert len(asked) == 320
    (warmer := pyqa.load()).scorer.temperature *= 2
    run_teacher(warmer)
    assert len(asked) == 480
    cache = next(Path(os.environ["PYQA_CACHE"]).glob("*.sqlite"))
    assert asked[0][0].encode() not in cache.read_bytes()


def test_the_loss_is_the_cross_entropy_and_a_teacher_who_agrees_adds_nothing():
    torch.manual_seed(0)
    words, no_answer = torch.randn(3, 2, 5), torch.randn(3)
    words[0, :, 3:] = -torch.inf
    logits = Logits(*words.requires_grad_().unbind(1), no_answer)
    answers = torch.tensor([[0, 2], [NO_ANSWER, NO_ANSWER], [4, 4]])
    start = torch.cat([logits.start, no_answer[:, None]], 1).log_softmax(1)
    end = logits.end.log_softmax(1)
    expected = -(start[0, 0] + end[0, 2] + start[1, 5] + start[2, 4] + end[2, 4]) / 3
    torch.testing.assert_close(span_loss(logits, answers), expected)

    same = words.detach().clone()
    same[1] = -torch.inf
    loss = span_loss(logits, answers, same)
    assert loss < min(expected, span_loss(logits, answers, same.roll(1, 1)))
    assert torch.autograd.grad(loss, words)[0].isfinite().all()


def test_a_row_that_the_teacher_did_not_see_learns_from_its_label_alone():
    logits, answers = Logits(*torch.randn(2, 3, 5), torch.randn(3)), torch.tensor([[0, 2]] * 3)
    unseen = torch.full((3, 2, 5), -torch.inf)
    torch.testing.assert_close(span_loss(logits, answers, unseen), span_loss(logits, answers))


def test_a_student_learns_with_a_teacher(sample, vectors, tmp_path):
    settings = {"epochs": 12, "batch_size": 16, "width": 32, "learning_rate": 0.03, "dropout": 0}
    config = TrainConfig(teacher="fast", vectors=vectors, **settings)
    assert train(config, sample, sample, tmp_path)["f1"] > 70
