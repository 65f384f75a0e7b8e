"""A model on disk: a folder of JSON and safetensors files, which needs nothing else."""

from pathlib import Path

import safetensors.torch
import torch
from pydantic import ValidationError

from pyqa.data.files import decode, read_bytes
from pyqa.data.json_values import parse_json
from pyqa.data.vocabulary import VOCABULARIES
from pyqa.errors import PyqaError
from pyqa.models.config import FORMAT_VERSION, ModelConfig
from pyqa.models.model import Model
from pyqa.output_file import write_output

CONFIG, VOCABULARY, WEIGHTS = "config.json", "vocabulary.json", "model.safetensors"


def save_model(model: Model, folder: Path) -> None:
    # The configuration comes last: a folder that has one is complete.
    write_output(folder / VOCABULARY, model.vocabulary.serialise())
    write_output(folder / WEIGHTS, safetensors.torch.save(model.state_dict()))
    write_output(folder / CONFIG, model.config.model_dump_json(indent=2) + "\n")


def load_model(folder: Path) -> Model:
    if not folder.is_dir():
        raise PyqaError(f"{folder}: no such model folder")
    config = _read_config(folder / CONFIG)
    serialised = decode(read_bytes(folder / VOCABULARY), folder / VOCABULARY)
    try:
        vocabulary = VOCABULARIES[config.vocabulary](serialised)
    except Exception as error:  # The tokenizers library raises nothing narrower.
        raise PyqaError(f"{folder / VOCABULARY}: the file is damaged ({error})") from error
    try:
        weights = safetensors.torch.load_file(folder / WEIGHTS)
    except (OSError, safetensors.SafetensorError) as error:
        raise PyqaError(f"{folder / WEIGHTS}: the file is missing or damaged ({error})") from error
    try:
        with torch.random.fork_rng(devices=[]):  # The caller's random numbers stay as they were.
            model = Model(config, vocabulary)
        model.load_state_dict(weights)
    except (PyqaError, RuntimeError) as error:
        cause = str(error).strip().splitlines()[-1].strip()
        raise PyqaError(f"{folder}: its files do not fit together ({cause})") from error
    return model


def _read_config(path: Path) -> ModelConfig:
    fields = parse_json(read_bytes(path), path)
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if not isinstance(version, int):
        raise PyqaError(f"{path}: not a pyqa model's configuration, as it has no format_version")
    if version != FORMAT_VERSION:
        raise PyqaError(
            f"{path}: the model has format {version}, and this pyqa reads format {FORMAT_VERSION};"
            " upgrade pyqa"
        )
    try:
        return ModelConfig.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        raise PyqaError(f"{path}: {problem['loc'][0]!r}: {problem['msg']}") from None
