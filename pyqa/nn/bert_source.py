"""Taking a pretrained BERT's sizes and weights from its Hugging Face files."""

import hashlib
from pathlib import Path

import safetensors.torch
from torch import Tensor

from pyqa.errors import PyqaError
from pyqa.io.downloads import model_file
from pyqa.io.json_values import field, read_json
from pyqa.store.config import EncoderConfig
from pyqa.text.vocabulary import PieceVocabulary, Vocabulary

_WEIGHTS = "model.safetensors"
_LAYER_PARTS = {
    "queries": "attention.self.query",
    "keys": "attention.self.key",
    "values": "attention.self.value",
    "mix": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "expand": "intermediate.dense",
    "contract": "output.dense",
    "output_norm": "output.LayerNorm",
}


def describe_bert(source: str, layers: int, vocabulary: Vocabulary) -> EncoderConfig:
    path, weights = model_file(source, "config.json"), model_file(source, _WEIGHTS)
    fields = read_json(path)
    assert isinstance(vocabulary, PieceVocabulary)
    try:
        if field(fields, "model_type", str) != "bert" or len(vocabulary.frame()) != 2:
            raise PyqaError("the accurate architecture needs a model of type 'bert'")
        if layers > (available := field(fields, "num_hidden_layers", int)):
            raise PyqaError(f"the model has {available} layers, not {layers}")
        return EncoderConfig(
            source=source,
            sha256=_digest(weights),
            revision=None if Path(source).is_dir() else weights.parent.name,
            layers=layers,
            heads=field(fields, "num_attention_heads", int),
            inner_width=field(fields, "intermediate_size", int),
            positions=field(fields, "max_position_embeddings", int),
            pieces=vocabulary.size,
            opening_piece=vocabulary.frame()[0],
            closing_piece=vocabulary.frame()[1],
        )
    except PyqaError as error:
        raise PyqaError(f"{path}: {error}") from None


def bert_weights(config: EncoderConfig) -> dict[str, Tensor]:
    """The source's weights under the names that `Bert` gives them."""
    # Try the latest revision first, since it is the likeliest to be cached or mirrored.
    for revision in (None, config.revision):
        path = model_file(config.source, _WEIGHTS, revision=revision)
        if _digest(path) == config.sha256:
            break
    else:
        raise PyqaError(f"{path}: these are not the weights that the reader was trained with")
    theirs = {  # Older Hugging Face models say gamma and beta.
        name.removeprefix("bert.").replace("gamma", "weight").replace("beta", "bias"): tensor
        for name, tensor in safetensors.torch.load_file(path).items()
    }
    modules = {"norm": "embeddings.LayerNorm"} | {
        f"layers.{layer}.{ours}": f"encoder.layer.{layer}.{name}"
        for layer in range(config.layers)
        for ours, name in _LAYER_PARTS.items()
    }
    try:
        first_segment = theirs["embeddings.token_type_embeddings.weight"][0]
        return {
            "pieces": theirs["embeddings.word_embeddings.weight"][: config.pieces],
            "positions": theirs["embeddings.position_embeddings.weight"] + first_segment,
        } | {
            f"{ours}.{kind}": theirs[f"{name}.{kind}"]
            for ours, name in modules.items()
            for kind in ("weight", "bias")
        }
    except KeyError as error:
        raise PyqaError(f"{path}: it has no tensor {error}") from None


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
