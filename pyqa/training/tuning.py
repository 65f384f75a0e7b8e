"""Searching for the rate, batch size, width and dropout with Optuna."""

import logging
import math
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.distributions import CategoricalDistribution as Choices
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy.exc import SQLAlchemyError

from pyqa.datasets.examples import Example, fingerprint
from pyqa.errors import PyqaError
from pyqa.io.outputs import check_empty_folder, holding, write_output
from pyqa.training.config import TrainConfig
from pyqa.training.settings import Settings
from pyqa.training.starting_model import word_table
from pyqa.training.torch_state import isolated_torch_state
from pyqa.training.trainer import Trainer, build_trainer, training_hardware
from pyqa.training.validation import snapshot, validate

log = logging.getLogger("pyqa")

STUDY, BEST = "study.sqlite", "best.toml"
_CHECKS = 4  # times that a trial is scored, and may be pruned
_RANDOM_TRIALS, _UNPRUNED_TRIALS = 6, 3


def tune(
    settings: Settings,
    examples: Sequence[Example],
    dev_examples: Sequence[Example],
    out: Path,
    trials: int,
) -> dict[str, Any]:
    """Runs trials until the study in `out` has that many, and writes the best one's settings."""
    defaults = settings.config()
    if not (space := _space(defaults, settings)):
        raise PyqaError("the rate, batch size, width and dropout are all set, so nothing is left")
    if not (out / STUDY).exists():
        check_empty_folder(out)
    hardware = training_hardware(defaults)
    with isolated_torch_state(hardware.device, defaults.threads):
        table = word_table(defaults) if defaults.init is None else None
    subject = defaults.model_dump(mode="json", exclude={"device", "threads"})
    subject |= {"data": fingerprint(examples, dev_examples), "searched settings": sorted(space)}
    with holding(out), _quiet_optuna(), _explaining_storage_errors(out / STUDY):
        study = _open_study(out, subject, defaults.seed)
        if not study.trials:
            study.enqueue_trial({name: getattr(defaults, name) for name in space})
        while (done := len(_trials(study, TrialState.COMPLETE, TrialState.PRUNED))) < trials:
            trial = study.ask(space)
            config = settings.over(trial.params).config()
            with isolated_torch_state(hardware.device, defaults.threads):
                trainer = build_trainer(config, examples, hardware, table=table)
                f1 = _score(trial, trainer, dev_examples)
            study.tell(trial, f1, TrialState.PRUNED if f1 is None else TrialState.COMPLETE)
            result = "pruned" if f1 is None else f"F1 {f1:.2f}"
            log.info("Trial %d of %d: %s with %s", done + 1, trials, result, _rounded(trial))
            _write_best(study, settings, out)
        if not _write_best(study, settings, out):
            raise PyqaError("the loss became infinite in every trial; try more --trials")
        return {
            "config": str(out / BEST),
            "f1": study.best_value,
            "settings": study.best_params,
            "trials": done,
            "pruned": len(_trials(study, TrialState.PRUNED)),
        }


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    """Hides Optuna's progress messages during the block."""
    logger = logging.getLogger("optuna")
    level = logger.level
    logger.setLevel(max(logger.getEffectiveLevel(), logging.WARNING))
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def _explaining_storage_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
        cause = getattr(error, "orig", error)
        raise PyqaError(f"{path}: the study cannot be read or written ({cause})") from None


def _space(defaults: TrainConfig, settings: Settings) -> dict[str, BaseDistribution]:
    """Returns search ranges around the defaults, for the settings that the user left unset."""
    rate, width = defaults.learning_rate, defaults.width
    space: dict[str, BaseDistribution] = {
        "learning_rate": FloatDistribution(rate / 5, rate * 4, log=True),
        "batch_size": Choices([16, 32, 64, 128]),
        "width": Choices([2 * (width * quarters // 8) for quarters in (2, 3, 4, 6)]),
        "dropout": Choices([0.0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4]),
    }
    fixed = {*settings.values, *(["width"] if defaults.init else [])}
    return {name: values for name, values in space.items() if name not in fixed}


def _open_study(out: Path, subject: dict[str, Any], seed: int) -> optuna.Study:
    """Creates or resumes the study. `subject` is the settings and data that must not change."""
    # A path would need escaping to go in the URL.
    connection = {"creator": lambda: sqlite3.connect(out / STUDY, check_same_thread=False)}
    storage = optuna.storages.RDBStorage("sqlite://", engine_kwargs=connection)
    study = optuna.create_study(
        storage=storage,
        study_name="pyqa",
        direction="maximize",
        pruner=optuna.pruners.MedianPruner(n_startup_trials=_UNPRUNED_TRIALS),
        load_if_exists=True,
    )
    earlier = study.user_attrs.get("subject", {})
    if changed := [name for name, value in earlier.items() if subject.get(name) != value]:
        if _trials(study, TrialState.COMPLETE, TrialState.PRUNED):
            raise PyqaError(f"{out} holds a study with other {changed[0]}; choose another --out")
        # No trial has finished, so the study can start again.
        optuna.delete_study(study_name=study.study_name, storage=storage)
        return _open_study(out, subject, seed)
    study.set_user_attr("subject", subject)
    for interrupted in _trials(study, TrialState.RUNNING):
        study.tell(interrupted.number, state=TrialState.FAIL)
        study.enqueue_trial(interrupted.params)
    # A resumed study needs a new seed, or it would repeat its first trials.
    seed = (seed + len(study.trials)) % 2**32
    study.sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
    return study


def _score(trial: optuna.Trial, trainer: Trainer, dev_examples: Sequence[Example]) -> float | None:
    """Trains one trial and returns its final F1, or None if it was pruned or diverged."""
    checks = {math.ceil(trainer.total_steps * at / _CHECKS): at for at in range(1, _CHECKS + 1)}
    for done, _ in enumerate(trainer.steps(), start=1):
        if done in checks:
            if not trainer.is_finite():
                return None
            f1 = validate(snapshot(trainer.model), trainer.hardware, dev_examples)["f1"]
            trial.report(f1, checks[done])
            if done < trainer.total_steps and trial.should_prune():
                return None
    return f1


def _write_best(study: optuna.Study, settings: Settings, out: Path) -> bool:
    if not _trials(study, TrialState.COMPLETE):
        return False
    best = settings.over(study.best_params)
    write_output(out / BEST, f"# F1 {study.best_value:.2f} on held-out questions\n{best.to_toml()}")
    return True


def _trials(study: optuna.Study, *states: TrialState) -> list[FrozenTrial]:
    return study.get_trials(deepcopy=False, states=states)


def _rounded(trial: optuna.Trial) -> str:
    return ", ".join(f"{name} {value:.3g}" for name, value in trial.params.items())
