"""From a model's name or folder to a reader."""

from os import PathLike

from pyqa.inference.checkpoint import open_checkpoint
from pyqa.inference.hardware import choose_hardware
from pyqa.inference.model_scorer import ModelScorer
from pyqa.inference.reader import Reader
from pyqa.models.folder import load_model
from pyqa.models.names import local_folder, own_folder


def load_reader(
    model: str | PathLike[str] | None, device: str | None, precision: str | None
) -> Reader:
    hardware = choose_hardware(device, precision)
    if folder := own_folder(model):
        return Reader(ModelScorer(load_model(folder), hardware))

    # How well an unknown model takes to int8 is unknown too.
    hardware = hardware._replace(int8=hardware.int8 and precision == "int8")
    return Reader(open_checkpoint(str(local_folder(model) or model), hardware))
