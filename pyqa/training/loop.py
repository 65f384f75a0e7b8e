"""The training loop."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

from pyqa.data.batch import describe_words, make_batch, on
from pyqa.data.examples import Example, check_questions
from pyqa.data.word_table import WordTable, table_from_encoder, table_from_vectors
from pyqa.errors import PyqaError
from pyqa.evaluation.metrics import score_examples
from pyqa.evaluation.predictions import answer_texts, predict_examples
from pyqa.inference.hardware import choose_hardware
from pyqa.inference.reader import Reader
from pyqa.models.config import ModelConfig
from pyqa.models.folder import CONFIG, VOCABULARY, WEIGHTS, save_model
from pyqa.models.model import Model
from pyqa.output_file import check_empty_folder, write_output
from pyqa.training.config import TrainConfig
from pyqa.training.objective import span_loss
from pyqa.training.optimiser import Optimiser
from pyqa.training.progress import monitoring
from pyqa.training.rows import NO_ANSWER, Labelled, locate_answers, make_rows, shuffle_into_batches

log = logging.getLogger("pyqa")

SETTINGS, METRICS = "training.json", "metrics.jsonl"


def train(
    config: TrainConfig, examples: Sequence[Example], dev_examples: Sequence[Example], out: Path
) -> dict[str, float]:
    """Trains a model, keeps the epoch with the best dev F1 in `out`, and returns its scores."""
    check_empty_folder(out)
    hardware = choose_hardware(config.device, config.precision)
    torch.manual_seed(config.seed)
    random = np.random.default_rng(config.seed)

    table = (
        table_from_vectors(config.vectors)
        if config.vectors
        else table_from_encoder(config.word_table)
    )
    check_questions(dev_examples)
    labelled = locate_answers(examples, table.vocabulary)
    model = _new_model(config, table, labelled).to(hardware.device)
    rows = make_rows(labelled, model.windowing, random)
    steps_per_epoch = math.ceil(len(rows.answers) / config.batch_size)
    total_steps = math.ceil(config.epochs * steps_per_epoch)
    optimiser = Optimiser(model, config.learning_rate, total_steps, hardware.dtype)

    log.info("Training %s on %d questions, on %s", config.arch, len(examples), hardware)
    best = {"f1": -1.0}
    with _run_folder(out, config), monitoring(out / METRICS, total_steps) as monitor:
        for epoch, done in enumerate(range(0, total_steps, steps_per_epoch), start=1):
            model.train()
            batches = shuffle_into_batches(rows.windows, config.batch_size, random)
            batches = batches[: total_steps - done]
            for numbers in batches:
                questions, windows = rows.questions.take(numbers), rows.windows.take(numbers)
                batch = make_batch(labelled.corpus, questions, windows, hardware.device)
                with hardware.autocast():
                    logits = model(batch)
                loss = span_loss(logits, on(hardware.device, rows.answers[numbers]))
                optimiser.step(loss)
                monitor.step(epoch, loss, len(numbers), ends_epoch=numbers is batches[-1])

            predictions = predict_examples(Reader(model, hardware), dev_examples)
            scores = {"epoch": epoch, **score_examples(dev_examples, answer_texts(predictions))}
            monitor.record(**scores)
            log.info("Epoch %(epoch)d: exact match %(exact_match).2f, F1 %(f1).2f", scores)
            if scores["f1"] > best["f1"]:
                best = scores
                save_model(model, out)
    return best


@contextmanager
def _run_folder(out: Path, config: TrainConfig) -> Iterator[None]:
    """A run that stops before it has a model leaves the folder empty, ready for another try."""
    out.mkdir(parents=True, exist_ok=True)
    write_output(out / SETTINGS, config.model_dump_json(indent=2) + "\n")
    try:
        yield
    except BaseException:
        if not (out / CONFIG).exists():
            for name in (SETTINGS, METRICS, VOCABULARY, WEIGHTS):
                (out / name).unlink(missing_ok=True)
        raise


def _new_model(config: TrainConfig, table: WordTable, labelled: Labelled) -> Model:
    first, last = labelled.answers[labelled.answers[:, 0] != NO_ANSWER].T
    if not len(first):
        raise PyqaError("no training question has an answer, so there is nothing to learn from")
    # Nearly every training answer should be short enough to give, and to fit half an overlap.
    max_answer_words = int(np.clip(np.percentile(last - first + 1, 98), 15, 100))
    model_config = ModelConfig(
        arch=config.arch,
        width=config.width,
        dropout=config.dropout,
        vocabulary=table.vocabulary.kind,
        word_width=table.rows.shape[1],
        overlap_words=max(100, 2 * max_answer_words),
        max_answer_words=max_answer_words,
    )
    model, corpus = Model(model_config, table.vocabulary), labelled.corpus
    every_word = describe_words(corpus, np.arange(len(corpus.shapes)), torch.device("cpu"))
    model.words.fit(table.rows, every_word)
    return model
