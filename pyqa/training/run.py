"""The entry point of `pyqa train` and `pyqa.fit`."""

import logging
from itertools import count
from pathlib import Path
from typing import Any

from pyqa.datasets.examples import fingerprint
from pyqa.errors import PyqaError
from pyqa.processes import World
from pyqa.store.folder import SETTINGS
from pyqa.store.names import QUICK_MODEL
from pyqa.training import loop
from pyqa.training.config import SET_BY_INIT
from pyqa.training.run_folder import RunFolder
from pyqa.training.settings import Settings
from pyqa.training.sources import Sources

log = logging.getLogger("pyqa")

# The usual settings would take only a handful of steps on so few questions.
_SAMPLE_SETTINGS = {"epochs": 10, "batch_size": 16}


def run(
    settings: Settings, sources: Sources, out: Path | None, resume: bool, world: World
) -> dict[str, Any]:
    """Starts or resumes a run, and returns the model's folder, as "model", with its scores."""
    if sources.train is not None and sources.data is not None:
        raise PyqaError("give --train or --data, not both")
    if resume and out is None:
        raise PyqaError("--resume needs the run's folder, as --out")
    saved = world.from_leader(RunFolder(out, resume).saved_settings) if out else None
    if out and saved is not None:
        result, data = saved.pop("result", None), saved.pop("fingerprint", None)
        if "init" not in saved:  # Runs with checkpoint format 1 have neither, and do not say so.
            saved = {"layout": False, "rereading": False} | saved
        data_is_given, sources = not sources.is_sample, sources.resuming(saved, out)
        settings = settings.resuming(saved, out / SETTINGS, is_finished=isinstance(result, dict))
        if isinstance(result, dict):
            if data_is_given and fingerprint(*sources.read(settings.config().seed)) != data:
                raise PyqaError(f"{out} holds a finished run on other data; choose another --out")
            log.info("The run in %s has already finished", out)
            world.from_leader(RunFolder(out).drop_checkpoint)
            return {"model": str(out), **result}
        if missing := sources.missing_files():
            raise PyqaError(
                f"the run in {out} needs {missing[0]}, which is not here; resume from the folder"
                " where it began, or give --train and any --dev again"
            )
    elif sources.is_sample:
        if sources.dev is not None:
            raise PyqaError("--dev needs --train or --data")
        if resume:
            raise PyqaError(f"{out} holds no run to resume")
        settings = _with_sample_defaults(settings)

    config = settings.config()
    if sources.teacher_on is not None and config.teacher is None:
        raise PyqaError("--teacher-on needs --teacher")
    examples, dev_examples = sources.read(config.seed)
    name = config.arch if config.init is None else "tuned"
    out = out or world.from_leader(lambda: _fresh_folder(name))
    scores = loop.train(config, examples, dev_examples, out, resume, world, sources.as_saved())
    if sources.is_sample:
        log.info("That was the bundled sample, which is too small to learn much from.")
        log.info("To adapt a reader to your labels: pyqa train --init fast --train FILE")
        log.info("To train on all of SQuAD: python -m pyqa.train --data squad")
    return {"model": str(out), **scores}


def _with_sample_defaults(settings: Settings) -> Settings:
    """Fine-tunes `fast` on the bundled sample, unless the settings describe another model."""
    if "init" in settings.values:
        return settings
    is_new_model = SET_BY_INIT & settings.values.keys()
    return settings.over(_SAMPLE_SETTINGS if is_new_model else {"init": QUICK_MODEL})


def _fresh_folder(name: str) -> Path:
    folders = (Path("runs", name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())
