"""Getting the frozen word vectors that a new model starts from."""

import json
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from pyqa.data.vectors import read_vectors
from pyqa.data.vocabulary import PieceVocabulary, Vocabulary, WordVocabulary
from pyqa.errors import PyqaError


class WordTable(NamedTuple):
    vocabulary: Vocabulary
    rows: Tensor  # float16, from -1 to 1


def table_from_vectors(path: Path) -> WordTable:
    """From a GloVe, word2vec or fastText text file."""
    words, vectors = read_vectors(path)
    known = torch.from_numpy(vectors)
    spare_shape = WordVocabulary.SPARE_ROWS, known.shape[1]
    spare = torch.randn(spare_shape, generator=torch.Generator().manual_seed(0))
    rows = _in_float16(known, spare * known[:10_000].abs().mean())
    return WordTable(WordVocabulary(json.dumps(words)), rows)


def table_from_encoder(name: str) -> WordTable:
    """From the input embeddings of a BERT-like model, in a folder or on the Hugging Face hub."""
    tokenizer, weights = _file_of(name, "tokenizer.json"), _file_of(name, "model.safetensors")
    try:
        vocabulary = PieceVocabulary(tokenizer.read_text(encoding="utf-8"))
    except Exception as error:  # The tokenizers library raises nothing narrower.
        raise PyqaError(f"{tokenizer}: not a tokenizer: {error}") from error
    try:
        with safe_open(weights, framework="pt") as tensors:
            keys = [key for key in tensors.keys() if key.endswith("word_embeddings.weight")]  # noqa: SIM118
            if not keys:
                raise PyqaError(f"{name}: has no word_embeddings table; use a BERT-like model")
            rows = tensors.get_tensor(keys[0])
    except SafetensorError as error:
        raise PyqaError(f"{weights}: {error}") from error
    if len(rows) < vocabulary.size:
        raise PyqaError(f"{name}: has {vocabulary.size} tokens but {len(rows)} embeddings")
    return WordTable(vocabulary, _in_float16(rows[: vocabulary.size].float()))


def _in_float16(*parts: Tensor) -> Tensor:
    """Joins the parts, and overwrites them. Vectors get normalised, so any common scale will do."""
    largest = max(float(bound.abs()) for part in parts for bound in part.aminmax())
    return torch.cat([part.div_(largest or 1).half() for part in parts])


def _file_of(name: str, file: str) -> Path:
    if Path(name).is_dir():
        if not Path(name, file).is_file():
            raise PyqaError(f"{name}: the folder has no {file}")
        return Path(name, file)

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, file)
        return Path(cached if isinstance(cached, str) else hf_hub_download(name, file))
    except Exception as error:  # The hub's client and its HTTP library share no base class.
        raise PyqaError(
            f"{name}: not a folder, and its {file} could not be fetched from the Hugging Face hub"
            f" ({type(error).__name__}). Offline, pass --word-table FOLDER or --vectors FILE."
        ) from error
