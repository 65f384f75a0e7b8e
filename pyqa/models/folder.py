"""A model on disk: a folder of JSON and safetensors files, which needs nothing else."""

from pathlib import Path

import torch
from pydantic import ValidationError
from torch import Tensor

from pyqa.data.files import decode, read_bytes
from pyqa.data.json_values import read_json
from pyqa.data.vocabulary import VOCABULARIES
from pyqa.data.word_table import in_int8
from pyqa.errors import PyqaError, cause_of
from pyqa.models.bert_source import bert_weights
from pyqa.models.config import FORMAT_VERSION, ModelConfig
from pyqa.models.model import Model
from pyqa.output_file import write_output
from pyqa.tensor_file import read_tensors, write_tensors
from pyqa_kernels.int8.reference import round_weight

CONFIG, VOCABULARY, WEIGHTS = "config.json", "vocabulary.json", "model.safetensors"
SETTINGS, METRICS = "training.json", "metrics.jsonl"  # of the run; loading needs neither

_TABLE, _BERT, _STEPS = "words.table", "network.bert.", ".steps"


def save_model(model: Model, folder: Path, *, compact: bool = False) -> None:
    """A compact folder leaves out what its encoder's source holds, and rounds what was tuned."""
    weights = model.state_dict()
    weights[_TABLE] = weights[_TABLE].half()
    if torch.equal(integers := weights[_TABLE].to(torch.int8), weights[_TABLE]):
        weights[_TABLE] = integers
    if compact and model.config.encoder:
        for name, original in _from_source(model.config).items():
            ours = weights.pop(name)
            if torch.equal(ours, original.to(ours)):
                continue
            weights[name] = ours
            if ours.ndim == 2:
                integers, weights[name + _STEPS] = round_weight(ours, 127)
                weights[name] = integers.to(torch.int8)
    # The configuration comes last: a folder that has one is complete.
    write_output(folder / VOCABULARY, model.vocabulary.serialise())
    write_tensors(folder / WEIGHTS, weights)
    unused = model.config.unused_switches()
    fields = model.config.model_dump_json(indent=2, exclude=unused, exclude_none=True)
    write_output(folder / CONFIG, fields + "\n")


def load_model(folder: Path) -> Model:
    if not folder.is_dir():
        raise PyqaError(f"{folder}: no such model folder")
    config = _read_config(folder / CONFIG)
    serialised = decode(read_bytes(folder / VOCABULARY), folder / VOCABULARY)
    try:
        vocabulary = VOCABULARIES[config.vocabulary](serialised)
        vocabulary.rows(["\U0010fffd", "\ua66ea"])  # Some damage shows only on an unknown word.
    except Exception as error:  # The tokenizers library raises nothing narrower.
        raise PyqaError(f"{folder / VOCABULARY}: the file is damaged ({error})") from error
    weights, _ = read_tensors(folder / WEIGHTS)
    for name, tensor in weights.items():
        if tensor.is_floating_point() and not tensor.sum(dtype=torch.float32).isfinite():
            raise PyqaError(f"{folder / WEIGHTS}: the file is damaged ({name} is not finite)")
    if config.encoder and _TABLE not in weights:
        weights = _from_source(config) | weights
    try:
        for name in [name.removesuffix(_STEPS) for name in weights if name.endswith(_STEPS)]:
            weights[name] = weights[name] * weights.pop(name + _STEPS)
        if weights[_TABLE].shape != (vocabulary.size, config.word_width):
            raise PyqaError("the word table has another size")
        with torch.random.fork_rng(devices=[]):  # The caller's random numbers stay as they were.
            model = Model(config, vocabulary)
        model.load_state_dict(weights)
    except (KeyError, PyqaError, RuntimeError) as error:
        cause = str(error).strip().splitlines()[-1].strip()
        raise PyqaError(f"{folder}: its files do not fit together ({cause})") from error
    return model


def _from_source(config: ModelConfig) -> dict[str, Tensor]:
    assert config.encoder
    weights = {_BERT + name: tensor for name, tensor in bert_weights(config.encoder).items()}
    return weights | {_TABLE: in_int8(weights[_BERT + "pieces"])}


def _read_config(path: Path) -> ModelConfig:
    fields = read_json(path)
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
        place = "".join(f"{name!r}: " for name in problem["loc"])
        raise PyqaError(f"{path}: {place}{cause_of(problem)}") from None
