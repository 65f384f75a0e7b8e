"""From models' names or folders to a reader."""

from pyqa.nn.hardware import Hardware, choose_hardware
from pyqa.nn.huggingface.loading import open_checkpoint
from pyqa.reader.ensemble import Ensemble
from pyqa.reader.model_scorer import ModelScorer
from pyqa.reader.reader import Reader
from pyqa.reader.scorer import Scorer
from pyqa.reader.skimming import Skimming
from pyqa.store.folder import load_model
from pyqa.store.names import (
    BUNDLED,
    DEFAULT_MODEL,
    QUICK_MODEL,
    ModelName,
    ModelNames,
    each_name,
    local_folder,
    own_folder,
)


def load_reader(
    model: ModelNames, device: str | None, precision: str | None, threshold: float | None = None
) -> Reader:
    hardware = choose_hardware(device, precision)
    names = each_name(model)
    distinct = [name for at, name in enumerate(names) if name not in names[:at]]
    members = [_scorer(name, hardware, precision) for name in distinct]
    if len(members) == 1:
        return Reader(_with_skimming(members[0]), threshold=threshold)
    weights = list(map(names.count, distinct))
    return Reader(Ensemble(members, weights), threshold=threshold)


def _with_skimming(scorer: Scorer) -> Scorer:
    """Only the bundled `accurate` has a quicker twin that learnt from the same questions."""
    if not isinstance(scorer, ModelScorer) or scorer.folder != BUNDLED[DEFAULT_MODEL]:
        return scorer
    return Skimming(scorer, BUNDLED[QUICK_MODEL])


def _scorer(name: ModelName, hardware: Hardware, precision: str | None) -> Scorer:
    if folder := own_folder(name):
        return ModelScorer(load_model(folder), hardware, folder)

    # How well an unknown model takes to int8 is unknown too.
    hardware = hardware._replace(int8=hardware.int8 and precision == "int8")
    return open_checkpoint(str(local_folder(name) or name), hardware)
