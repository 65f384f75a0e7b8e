"""The model that a run starts from: a new one, or a trained one to fine-tune."""

import numpy as np

from pyqa.errors import PyqaError
from pyqa.nn.accurate import Accurate
from pyqa.nn.model import Model
from pyqa.nn.bert_source import bert_weights, describe_bert
from pyqa.store.config import Design, ModelConfig
from pyqa.store.folder import load_model
from pyqa.store.names import own_folder
from pyqa.training.config import TrainConfig
from pyqa.training.rows import NO_ANSWER, Labelled
from pyqa.nn.word_table import WordTable, table_from_encoder, table_from_vectors

_ROOM_FOR_A_LIST = 64  # words; long lists and reasons are rare, and must still come whole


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
        " To learn from a Hugging Face checkpoint, use --teacher."
    )


def fit_to_data(model: Model, config: TrainConfig, labelled: Labelled) -> None:
    first, last = labelled.answers[labelled.answers[:, 0] != NO_ANSWER].T
    if not len(first):
        raise PyqaError("no training question has an answer, so there is nothing to learn from")
    # Nearly every training answer should be short enough to give, and to fit half an overlap.
    usual = int(min(np.percentile(last - first + 1, 98), 100))
    longest = max(usual, _ROOM_FOR_A_LIST)
    changes = {"max_answer_words": longest, "overlap_words": max(100, 2 * usual)}
    model.config = model.config.model_copy(update=changes | {"dropout": config.dropout})
    model.network.dropout.keep = 1 - config.dropout
