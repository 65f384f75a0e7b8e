"""The training loop."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyqa.data.examples import Example, check_questions
from pyqa.models.folder import CONFIG, METRICS, SETTINGS, VOCABULARY, WEIGHTS, save_model
from pyqa.output_file import check_empty_folder, write_output
from pyqa.training.config import SET_BY_INIT, TrainConfig
from pyqa.training.progress import monitoring
from pyqa.training.trainer import Trainer
from pyqa.training.validation import calibrate, snapshot, validate

log = logging.getLogger("pyqa")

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
    check_questions(dev_examples)
    trainer = Trainer(config, examples)
    model, hardware, best_model = trainer.model, trainer.hardware, trainer.starting_model

    log.info("Training %s on %d questions, on %s", model.config.arch, len(examples), hardware)
    best: dict[str, Any] = {"f1": -1.0}
    before = {}
    with _run_folder(out, config), monitoring(out / METRICS, trainer.total_steps) as monitor:
        if config.init is not None:
            before["before"] = validate(best_model, hardware, dev_examples)
            monitor.record(**(best := {"epoch": 0, **before["before"]}))
            log.info(f"Before fine-tuning: {_SCORES}", best)
        starting_f1 = best["f1"]
        for step in trainer.steps():
            monitor.step(*step)
            if not step.ends_epoch:
                continue
            latest = snapshot(model)
            scores = {"epoch": step.epoch, **validate(latest, hardware, dev_examples)}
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


@contextmanager
def _run_folder(out: Path, config: TrainConfig) -> Iterator[None]:
    """A run that stops before it has a model leaves the folder empty, ready for another try."""
    out.mkdir(parents=True, exist_ok=True)
    unused = config.unused_switches() if config.init is None else SET_BY_INIT
    write_output(out / SETTINGS, config.model_dump_json(indent=2, exclude=unused) + "\n")
    try:
        yield
    except BaseException:
        if not (out / CONFIG).exists():
            for name in (SETTINGS, METRICS, VOCABULARY, WEIGHTS):
                (out / name).unlink(missing_ok=True)
        raise
