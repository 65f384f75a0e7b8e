"""The training loop."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from pyqa.data.examples import Example, check_questions
from pyqa.data.lexicon import on
from pyqa.errors import PyqaError
from pyqa.inference.hardware import Hardware, choose_hardware
from pyqa.inference.loading import load_reader
from pyqa.models.accurate import Accurate
from pyqa.models.folder import CONFIG, VOCABULARY, WEIGHTS, save_model
from pyqa.models.model import Model
from pyqa.output_file import check_empty_folder, write_output
from pyqa.training.config import SET_BY_INIT, TrainConfig
from pyqa.training.objective import span_loss
from pyqa.training.optimiser import Optimiser
from pyqa.training.progress import monitoring
from pyqa.training.rows import locate_answers, make_rows, shuffle_into_batches
from pyqa.training.start import fit_to_data, new_model, trained_model
from pyqa.training.teacher import consult
from pyqa.training.validation import calibrate, snapshot, validate
from pyqa.training.variation import Variation, typed_carelessly
from pyqa_kernels import use_int8

log = logging.getLogger("pyqa")

SETTINGS, METRICS = "training.json", "metrics.jsonl"
_FEWEST_TO_CHOOSE_BY = 50  # With fewer dev questions, the best epoch is mostly luck.
_F1_BY_LUCK = 30  # about how much one question's F1 differs between equally good models
_SCORES = "exact match %(exact_match).2f, F1 %(f1).2f"


def train(
    config: TrainConfig, examples: Sequence[Example], dev_examples: Sequence[Example], out: Path
) -> dict[str, Any]:
    """Trains a model, keeps the epoch with the best dev F1 in `out`, and returns its scores.

    Fine-tuning scores its starting model as epoch 0, and returns those scores too, as "before".
    """
    check_empty_folder(out)
    hardware = choose_hardware(config.device, config.precision)
    torch.manual_seed(config.seed)
    random, device = np.random.default_rng(config.seed), hardware.device

    model = (new_model(config) if config.init is None else trained_model(config.init)).to(device)
    best_model, tuned = snapshot(model), _tuned_parameters(model, config, hardware)
    check_questions(dev_examples)
    labelled = locate_answers(typed_carelessly(examples, random))
    fit_to_data(model, config, labelled)
    rows, guidance = make_rows(labelled, model.windowing, random), None
    if config.teacher is not None:
        guidance = consult(
            load_reader(config.teacher, config.device, config.precision or "int8"),
            examples,
            labelled,
            rows,
        )
    batcher = model.batcher(labelled.corpus, device)
    if config.init is None:
        model.words.centre_on(batcher.lexicon.describe(slice(None), device))
    questions = labelled.corpus.questions.take(rows.examples)
    variation = Variation(
        labelled, rows, batcher.lexicon.keys[0], model.windowing.size, config.negatives
    )
    steps_per_epoch = math.ceil(variation.size / config.batch_size)
    steps_per_epoch = min(steps_per_epoch, len(rows.examples))  # Some negatives come to nothing.
    total_steps = math.ceil(config.epochs * steps_per_epoch)
    optimiser = Optimiser(model, config.learning_rate, total_steps, hardware.dtype, tuned)

    log.info("Training %s on %d questions, on %s", model.config.arch, len(examples), hardware)
    best: dict[str, Any] = {"f1": -1.0}
    before = {}
    with _run_folder(out, config), monitoring(out / METRICS, total_steps) as monitor:
        if config.init is not None:
            before["before"] = validate(best_model, hardware, dev_examples)
            monitor.record(**(best := {"epoch": 0, **before["before"]}))
            log.info(f"Before fine-tuning: {_SCORES}", best)
        starting_f1 = best["f1"]
        for number, done in enumerate(range(0, total_steps, steps_per_epoch), start=1):
            epoch = variation.epoch(random)
            batches = shuffle_into_batches(epoch.windows, steps_per_epoch, random)
            batches = batches[: total_steps - done]
            for chosen in batches:
                origins, windows = epoch.origins[chosen], epoch.windows.take(chosen)
                batch, words = batcher.batch_with_words(
                    questions.take(origins), windows, epoch.gaps.take(chosen)
                )
                with hardware.autocast():
                    logits = model.network(batch, model.embed(words))
                answers = epoch.answers[chosen]
                taught = guidance and on(device, guidance.for_windows(origins, windows))
                loss = span_loss(logits, on(device, answers), taught)
                optimiser.step(loss)
                monitor.step(number, loss, len(chosen), ends_epoch=chosen is batches[-1])

            latest = snapshot(model)
            scores = {"epoch": number, **validate(latest, hardware, dev_examples)}
            monitor.record(**scores)
            log.info(f"Epoch %(epoch)d: {_SCORES}", scores)
            least = best["f1"]
            if len(dev_examples) < _FEWEST_TO_CHOOSE_BY:
                least = starting_f1 - _F1_BY_LUCK / math.sqrt(len(dev_examples))
            if scores["f1"] >= least or config.keep_last:
                best, best_model = scores, latest
                save_model(best_model, out)
        if best["epoch"] == 0:
            log.warning("No epoch did as well as the starting model, which is saved unchanged")
        elif calibrate(best_model, hardware, dev_examples):
            best |= validate(best_model, hardware, dev_examples)
        elif len(dev_examples) < _FEWEST_TO_CHOOSE_BY:
            log.info(
                "Scores on %d question(s) are rough, so epoch %d is kept as the latest sound one",
                len(dev_examples),
                best["epoch"],
            )
        save_model(best_model, out)
    return best | before


def _tuned_parameters(model: Model, config: TrainConfig, hardware: Hardware) -> list[nn.Parameter]:
    """Those of the encoder's last layers. Its other layers are frozen."""
    layers = model.network.bert.layers if isinstance(model.network, Accurate) else nn.ModuleList()
    if (frozen := len(layers) - config.tuned_layers) < 0:
        raise PyqaError(
            f"--tuned-layers {config.tuned_layers}: the model has {len(layers)} encoder layers"
        )
    layers[:frozen].requires_grad_(False)
    if hardware.int8:
        use_int8(layers[:frozen])
    return list(layers[frozen:].parameters())


@contextmanager
def _run_folder(out: Path, config: TrainConfig) -> Iterator[None]:
    """A run that stops before it has a model leaves the folder empty, ready for another try."""
    out.mkdir(parents=True, exist_ok=True)
    unused = None if config.init is None else SET_BY_INIT
    write_output(out / SETTINGS, config.model_dump_json(indent=2, exclude=unused) + "\n")
    try:
        yield
    except BaseException:
        if not (out / CONFIG).exists():
            for name in (SETTINGS, METRICS, VOCABULARY, WEIGHTS):
                (out / name).unlink(missing_ok=True)
        raise
