"""A model on disk: a folder of JSON and safetensors files, which needs nothing else."""

import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from pyqa.errors import PyqaError, cause_of
from pyqa.io.files import decode, read_bytes
from pyqa.io.json_values import read_json
from pyqa.io.outputs import write_output
from pyqa.store.bundle import SHARED_WORDS, TABLE, unpacked
from pyqa.store.config import FORMAT_VERSION, EncoderConfig, ModelConfig
from pyqa.store.tensor_file import checksum, read_arrays, write_arrays
from pyqa.text.vocabulary import VOCABULARIES, Vocabulary
from pyqa_kernels.runtime import RECORDING_VERSION, Recording, Weight

CONFIG, VOCABULARY, WEIGHTS = "config.json", "vocabulary.json", "model.safetensors"
PLAN = "plan.json"
SETTINGS, METRICS = "training.json", "metrics.jsonl"  # of the run; loading needs neither

Plans = dict[str, Recording]  # "embed" for distinct words, and "read" for a batch


class SavedModel(NamedTuple):
    """A folder's contents. Only some networks have plans."""

    config: ModelConfig
    vocabulary: Vocabulary
    weights: dict[str, Weight]
    plans: Plans | None


def write_model(
    folder: Path,
    config: ModelConfig,
    vocabulary: Vocabulary,
    weights: dict[str, NDArray],
    plans: Plans | None,
) -> None:
    table: NDArray = weights[TABLE].astype(np.float16)
    integers = table.clip(-128, 127).astype(np.int8)
    table = integers if np.array_equal(integers, table) else table
    write_output(folder / VOCABULARY, vocabulary.serialise())
    write_arrays(folder / WEIGHTS, weights | {TABLE: table})
    if plans:
        write_plans(folder, config, plans)
    # The configuration comes last: a folder that has one is complete.
    write_config(folder, config.model_copy(update={"shared_words": None}))


def write_config(folder: Path, config: ModelConfig) -> None:
    fields = config.model_dump_json(indent=2, exclude=config.unused_switches(), exclude_none=True)
    write_output(folder / CONFIG, fields + "\n")


def write_plans(folder: Path, config: ModelConfig, plans: Plans) -> None:
    text = json.dumps({"checksum": _plan_checksum(config, plans), "plans": plans})
    write_output(folder / PLAN, text.replace('], ["', '],\n["') + "\n")  # a line for each step


def read_model(
    folder: Path,
    twin: SavedModel | None = None,
    encoder_weights: Callable[[EncoderConfig], dict[str, NDArray]] | None = None,
) -> SavedModel:
    """Reads a model's folder.

    `twin` is a loaded model whose bundled vocabulary and word table are reused if they match.
    `encoder_weights` fetches the BERT weights that format 1's bundled `accurate` did not store."""
    if not folder.is_dir():
        raise PyqaError(f"{folder}: no such model folder")
    config = _read_config(folder / CONFIG)
    arrays, _ = read_arrays(folder / WEIGHTS)
    for name, array in arrays.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise PyqaError(f"{folder / WEIGHTS}: the file is damaged ({name} is not finite)")
    if config.shared_words is None:
        vocabulary = _read_vocabulary(folder / VOCABULARY, config)
    elif twin and twin.config.shared_words == config.shared_words:
        vocabulary, arrays[TABLE] = twin.vocabulary, np.asarray(twin.weights[TABLE])
    else:
        vocabulary = _read_vocabulary(SHARED_WORDS / VOCABULARY, config)
        words, _ = read_arrays(SHARED_WORDS / WEIGHTS)
        if checksum(words) != config.shared_words:
            raise PyqaError(f"{folder}: it needs the word table of another release of pyqa")
        arrays |= words
    if config.encoder and TABLE not in arrays and encoder_weights:
        arrays = encoder_weights(config.encoder) | arrays
    try:
        if arrays[TABLE].shape != (vocabulary.size, config.word_width):
            raise ValueError("the word table has another size")
        weights = unpacked(arrays)
    except (LookupError, ValueError) as error:
        raise mismatch(folder, error) from error
    return SavedModel(config, vocabulary, weights, _read_plans(folder / PLAN, config))


def mismatch(folder: Path, error: Exception) -> PyqaError:
    cause = str(error).strip().splitlines()[-1].strip()
    return PyqaError(f"{folder}: its files do not fit together ({cause})")


def _read_plans(path: Path, config: ModelConfig) -> Plans | None:
    """Reads the plans. Returns None if the file is missing, damaged or outdated, since they can be
    recorded again."""
    try:
        saved = read_json(path)
        return (
            saved["plans"] if saved["checksum"] == _plan_checksum(config, saved["plans"]) else None
        )
    except (PyqaError, LookupError, TypeError):
        return None


def _plan_checksum(config: ModelConfig, plans: Plans) -> int:
    return zlib.crc32(json.dumps([RECORDING_VERSION, config.network_fields(), plans]).encode())


def _read_vocabulary(path: Path, config: ModelConfig) -> Vocabulary:
    serialised = decode(read_bytes(path), path)
    try:
        vocabulary = VOCABULARIES[config.vocabulary](serialised)
        vocabulary.rows(["\U0010fffd", "\ua66ea"])  # Some damage shows only on an unknown word.
    except Exception as error:  # The tokenizers library raises nothing narrower.
        raise PyqaError(f"{path}: the file is damaged ({error})") from error
    return vocabulary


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
