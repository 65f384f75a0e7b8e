"""The model that a run starts from: a new one, or a trained one to fine-tune."""

import numpy as np
from torch import nn

from pyqa.errors import PyqaError
from pyqa.nn.accurate import Accurate
from pyqa.nn.bert_source import bert_weights, describe_bert
from pyqa.nn.model import Model
from pyqa.nn.saving import as_arrays, load_model
from pyqa.nn.word_table import WordTable, table_from_encoder, table_from_vectors
from pyqa.store.config import Design, ModelConfig
from pyqa.store.names import own_folder
from pyqa.store.tensor_file import checksum
from pyqa.training.config import TrainConfig
from pyqa.training.rows import NO_ANSWER, Labelled
from pyqa_kernels import use_int8

# Long answers, such as lists, are rare in training data but must still be returned whole.
_LOWEST_ANSWER_LIMIT = 64  # words


def starting_model(config: TrainConfig, table: WordTable | None = None) -> Model:
    """Loads the model that `config.init` names, or else builds a new one."""
    if config.init is None:
        model = new_model(config, table or word_table(config))
    else:
        model = trained_model(config.init)
    if config.threshold is not None:  # Set now, so that the score before fine-tuning uses it too.
        model.config = model.config.model_copy(update={"threshold": config.threshold})
    return model


def starting_checksum(model: Model, config: TrainConfig) -> int:
    """Hashes the weights that came from files. A new model's other weights are random."""
    return checksum(as_arrays(model.state_dict() if config.init else {"table": model.words.table}))


def word_table(config: TrainConfig) -> WordTable:
    if config.vectors:
        return table_from_vectors(config.vectors)
    return table_from_encoder(config.word_table)


def new_model(config: TrainConfig, table: WordTable) -> Model:
    encoder = None
    if config.arch == "accurate":
        encoder = describe_bert(config.word_table, config.encoder_layers, table.vocabulary)
    model_config = ModelConfig(
        **config.model_dump(include=set(Design.model_fields)),
        vocabulary=table.vocabulary.kind,
        word_width=table.rows.shape[1],
        encoder=encoder,
    )
    model = Model(model_config, table.vocabulary)
    model.words.table.copy_(table.rows)
    if encoder and isinstance(model.network, Accurate):
        model.network.bert.load_state_dict(bert_weights(encoder))
    return model


def trained_model(name: str) -> Model:
    if folder := own_folder(name):
        return load_model(folder)
    raise PyqaError(
        f"--init {name}: not 'fast', 'accurate' or a folder written by pyqa train."
        " To learn from a Hugging Face model, use --teacher."
    )


def freeze_encoder(model: Model, tuned_layers: int, int8: bool) -> list[nn.Parameter]:
    """Freezes all but the encoder's last `tuned_layers`, and returns those layers' parameters."""
    network = model.network
    layers = network.bert.layers if isinstance(network, Accurate) else nn.ModuleList()
    if (frozen := len(layers) - tuned_layers) < 0:
        raise PyqaError(
            f"--tuned-layers {tuned_layers}: the model has {len(layers)} encoder layers"
        )
    layers[:frozen].requires_grad_(False)
    if int8:
        use_int8(layers[:frozen])
    return list(layers[frozen:].parameters())


def adapt_config(model: Model, config: TrainConfig, labelled: Labelled) -> None:
    """Sets the model's answer limit and window overlap from the data, and its dropout."""
    first, last = labelled.answers[labelled.answers[:, 0] != NO_ANSWER].T
    if not len(first):
        raise PyqaError("no training question has an answer, so there is nothing to learn from")
    # Nearly every training answer should be within the limit, and within half an overlap.
    usual = int(min(np.percentile(last - first + 1, 98), 100))
    longest = max(usual, _LOWEST_ANSWER_LIMIT)
    changes = {"max_answer_words": longest, "overlap_words": max(100, 2 * usual)}
    model.config = model.config.model_copy(update=changes | {"dropout": config.dropout})
    model.network.dropout.keep = 1 - config.dropout
