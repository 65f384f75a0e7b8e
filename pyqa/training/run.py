"""From what a user asks for to a run: new or resumed, and on which data."""

import logging
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from pyqa.data.download import SAMPLE_PATH, fetch
from pyqa.data.examples import Example, fingerprint
from pyqa.data.reading import Source, read_dataset
from pyqa.errors import PyqaError
from pyqa.models.folder import SETTINGS
from pyqa.models.names import DEFAULT_MODEL
from pyqa.processes import World
from pyqa.training import loop
from pyqa.training.config import SET_BY_INIT
from pyqa.training.hold_out import hold_out
from pyqa.training.run_folder import RunFolder
from pyqa.training.settings import Settings

log = logging.getLogger("pyqa")

# The usual settings would take only a handful of steps on so few questions.
_SAMPLE_SETTINGS = {"epochs": 10, "batch_size": 16}
_IN_MEMORY = True  # saved in place of a path


class Sources(NamedTuple):
    train: Source | None = None
    dev: Source | None = None
    data: str | None = None  # a name to download
    skip_invalid: bool = False

    @property
    def is_sample(self) -> bool:
        return self.train is None and self.data is None

    def read(self, seed: int, official_dev: bool = True) -> tuple[list[Example], list[Example]]:
        """The questions to learn from, and those to score."""
        train, dev = SAMPLE_PATH if self.train is None else self.train, self.dev
        if self.data is not None:
            train, official = fetch(self.data)
            dev = official if dev is None and official_dev else dev
        examples = self._examples(train)
        if dev is not None:
            return examples, self._examples(dev)
        kept, held_out = hold_out(examples, seed)
        log.info("Holding out %d of %d questions for scoring", len(held_out), len(examples))
        return kept, held_out

    def _examples(self, source: Source) -> list[Example]:
        return read_dataset(source, skip_invalid=self.skip_invalid, labelled=True).examples

    def as_saved(self) -> dict[str, Any]:
        saved = {name: value for name, value in self._asdict().items() if value is not None}
        for name in saved.keys() & {"train", "dev"}:
            is_path = isinstance(saved[name], str | PathLike)
            saved[name] = str(saved[name]) if is_path else _IN_MEMORY
        return saved


def run(
    settings: Settings, sources: Sources, out: Path | None, resume: bool, world: World
) -> dict[str, Any]:
    if sources.train is not None and sources.data is not None:
        raise PyqaError("give --train or --data, not both")
    if resume and out is None:
        raise PyqaError("--resume needs the run's folder, as --out")
    saved = world.from_leader(RunFolder(out, resume).saved_settings) if out else None
    if out and saved is not None:
        result, data = saved.pop("result", None), saved.pop("fingerprint", None)
        is_given, sources = not sources.is_sample, _with_saved(sources, saved, out)
        settings = settings.resuming(saved, out / SETTINGS, is_finished=isinstance(result, dict))
        if isinstance(result, dict):
            if is_given and fingerprint(*sources.read(settings.config().seed)) != data:
                raise PyqaError(f"{out} holds a finished run on other data; choose another --out")
            log.info("The run in %s has already finished", out)
            world.from_leader(RunFolder(out).drop_checkpoint)
            return {"model": str(out), **result}
        for path in sources[:2]:
            if isinstance(path, str) and not Path(path).exists():
                raise PyqaError(
                    f"the run in {out} needs {path}, which is not here; resume from the folder"
                    " where it began, or give --train and any --dev again"
                )
    elif sources.is_sample:
        if sources.dev is not None:
            raise PyqaError("--dev needs --train or --data")
        if resume:
            raise PyqaError(f"{out} holds no run to resume")
        if "init" not in settings.values:
            is_new = SET_BY_INIT & settings.values.keys()
            settings = settings.over(_SAMPLE_SETTINGS if is_new else {"init": DEFAULT_MODEL})

    config = settings.config()
    examples, dev_examples = sources.read(config.seed)
    name = config.arch if config.init is None else "tuned"
    out = out or world.from_leader(lambda: _fresh_folder(name))
    scores = loop.train(config, examples, dev_examples, out, resume, world, sources.as_saved())
    if sources.is_sample:
        log.info("That was the bundled sample, which is too small to learn much from.")
        log.info("To adapt a reader to your labels: pyqa train --init fast --train FILE")
        log.info("To train on all of SQuAD: python -m pyqa.train --data squad")
    return {"model": str(out), **scores}


def _with_saved(given: Sources, saved: dict[str, Any], out: Path) -> Sources:
    """Takes the sources out of `saved`. Those given again win, since a file may have moved."""
    earlier = Sources(**{name: saved.pop(name) for name in Sources._fields if name in saved})
    sources = (earlier if given.is_sample else given)._replace(
        dev=earlier.dev if given.dev is None else given.dev,
        skip_invalid=given.skip_invalid or earlier.skip_invalid,
    )
    if any(source is _IN_MEMORY for source in sources[:2]):
        raise PyqaError(f"the run in {out} began on rows in Python; give them again")
    return sources


def _fresh_folder(name: str) -> Path:
    folders = (Path("runs", name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())
