"""A model on disk: a folder of JSON and safetensors files, which needs nothing else."""

from pathlib import Path

import torch
from pydantic import ValidationError
from torch import Tensor

from pyqa.errors import PyqaError, cause_of
from pyqa.io.files import decode, read_bytes
from pyqa.io.json_values import read_json
from pyqa.io.outputs import write_output
from pyqa.nn.model import Model
from pyqa.store.bert_source import bert_weights
from pyqa.store.bundle import BERT, SHARED_WORDS, TABLE, unpack
from pyqa.store.config import FORMAT_VERSION, ModelConfig
from pyqa.store.tensor_file import checksum, read_tensors, write_tensors
from pyqa.text.vocabulary import VOCABULARIES, Vocabulary
from pyqa.training.word_table import in_int8

CONFIG, VOCABULARY, WEIGHTS = "config.json", "vocabulary.json", "model.safetensors"
SETTINGS, METRICS = "training.json", "metrics.jsonl"  # of the run; loading needs neither


def save_model(model: Model, folder: Path) -> None:
    weights = model.state_dict()
    weights[TABLE] = weights[TABLE].half()
    if torch.equal(integers := weights[TABLE].to(torch.int8), weights[TABLE]):
        weights[TABLE] = integers
    # The configuration comes last: a folder that has one is complete.
    write_output(folder / VOCABULARY, model.vocabulary.serialise())
    write_tensors(folder / WEIGHTS, weights)
    write_config(model.config.model_copy(update={"shared_words": None}), folder)


def write_config(config: ModelConfig, folder: Path) -> None:
    fields = config.model_dump_json(indent=2, exclude=config.unused_switches(), exclude_none=True)
    write_output(folder / CONFIG, fields + "\n")


def load_model(folder: Path, vocabulary: Vocabulary | None = None) -> Model:
    """A `vocabulary` saves reading the folder's, and must equal it."""
    if not folder.is_dir():
        raise PyqaError(f"{folder}: no such model folder")
    config = _read_config(folder / CONFIG)
    weights, _ = read_tensors(folder / WEIGHTS)
    for name, tensor in weights.items():
        if tensor.is_floating_point() and not tensor.sum(dtype=torch.float32).isfinite():
            raise PyqaError(f"{folder / WEIGHTS}: the file is damaged ({name} is not finite)")
    words_folder = folder if config.shared_words is None else SHARED_WORDS
    vocabulary = vocabulary or _read_vocabulary(words_folder / VOCABULARY, config)
    if config.shared_words is not None:
        words, _ = read_tensors(SHARED_WORDS / WEIGHTS)
        weights |= words
        if checksum(words) != config.shared_words:
            raise PyqaError(f"{folder}: it needs the word table of another release of pyqa")
    if config.encoder and TABLE not in weights:  # Format 1's bundled `accurate` was stored so.
        weights = _from_source(config) | weights
    try:
        unpack(weights)
        if weights[TABLE].shape != (vocabulary.size, config.word_width):
            raise PyqaError("the word table has another size")
        with torch.random.fork_rng(devices=[]):  # The caller's random numbers stay as they were.
            model = Model(config, vocabulary)
        model.load_state_dict(weights)
    except (LookupError, PyqaError, RuntimeError) as error:
        cause = str(error).strip().splitlines()[-1].strip()
        raise PyqaError(f"{folder}: its files do not fit together ({cause})") from error
    return model


def _read_vocabulary(path: Path, config: ModelConfig) -> Vocabulary:
    serialised = decode(read_bytes(path), path)
    try:
        vocabulary = VOCABULARIES[config.vocabulary](serialised)
        vocabulary.rows(["\U0010fffd", "\ua66ea"])  # Some damage shows only on an unknown word.
    except Exception as error:  # The tokenizers library raises nothing narrower.
        raise PyqaError(f"{path}: the file is damaged ({error})") from error
    return vocabulary


def _from_source(config: ModelConfig) -> dict[str, Tensor]:
    assert config.encoder
    weights = {BERT + name: tensor for name, tensor in bert_weights(config.encoder).items()}
    return weights | {TABLE: in_int8(weights[BERT + "pieces"])}


def _read_config(path: Path) -> ModelConfig:
    fields = read_json(path)
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if not isinstance(version, int):
        raise PyqaError(f"{path}: not a pyqa model's configuration, as it has no format_version")
    if not 1 <= version <= FORMAT_VERSION:
        raise PyqaError(
            f"{path}: the model has format {version}, and this pyqa reads formats 1 to"
            f" {FORMAT_VERSION}; upgrade pyqa"
        )
    try:  # Format 2 only adds fields, whose defaults give format 1's network.
        return ModelConfig.model_validate(fields | {"format_version": FORMAT_VERSION})
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"{name!r}: " for name in problem["loc"])
        raise PyqaError(f"{path}: {place}{cause_of(problem)}") from None
