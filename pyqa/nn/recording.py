"""Recording a network as the plans that answer without PyTorch."""

import json

import torch
from torch import Tensor

from pyqa.nn.model import Model
from pyqa.store.folder import Plans
from pyqa.text.batch import Batch
from pyqa.text.layout import LAYOUT_COUNT
from pyqa.text.lexicon import DistinctWords
from pyqa.text.pieces import Pieces
from pyqa.text.words import SHAPE_COUNT
from pyqa_kernels.ops.recorder import CannotRecordError, Inputs, record

_INTEGERS, _FLOATS = torch.int64, torch.float32
_WORDS: Inputs = {
    "table_rows": (_INTEGERS, ["rows"]),
    "offsets": (_INTEGERS, ["U"]),
    "shapes": (_FLOATS, ["U", SHAPE_COUNT]),
}
_BATCH: Inputs = {
    "passages": (_INTEGERS, ["P", "n"]),
    "passage_lengths": (_INTEGERS, ["P"]),
    "passage_of": (_INTEGERS, ["B"]),
    "context_lengths": (_INTEGERS, ["B"]),
    "questions": (_INTEGERS, ["B", "m"]),
    "question_lengths": (_INTEGERS, ["B"]),
    "keys": (torch.int32, ["U", 2]),
}
_TEXTS = {"passage_pieces": ["P", "n"], "question_pieces": ["B", "m"]}

_recorded: dict[str, Plans | None] = {}  # A plan does not depend on the weights' values.


def plans_of(model: Model) -> Plans | None:
    """Records the model's plans, or returns None if it has a step that is not a CPU kernel."""
    key = json.dumps([model.config.network_fields(), model.vocabulary.size])
    if key not in _recorded:
        try:
            _recorded[key] = _record(Model.blank(model.config, model.vocabulary).eval())
        except CannotRecordError:
            _recorded[key] = None
    return _recorded[key]


def _record(model: Model) -> Plans:
    if model.characters:
        raise CannotRecordError("the character network is not made of CPU kernels")

    def embed(given: dict[str, Tensor]) -> dict[str, Tensor]:
        return {"words": model.embed(DistinctWords(**given, characters=None))}

    def read(given: dict[str, Tensor]) -> dict[str, Tensor]:
        texts = [
            Pieces(*(given[f"{text}.{name}"] for name in Pieces._fields))
            if model.config.encoder
            else None
            for text in _TEXTS
        ]
        batch: Batch = Batch._make([*map(given.get, [*_BATCH, "layout"]), *texts])
        logits = model.network(batch, given["words"])
        if logits.attention is None:
            raise CannotRecordError("the network has no attention to show")
        return {
            "start": logits.start,
            "end": logits.end,
            "no_answer": logits.no_answer,
            "attention": logits.attention(),
        }

    weights = model.state_dict(keep_vars=True)
    plans = {"embed": record(embed, _WORDS, weights)}
    words = _FLOATS, plans["embed"]["outputs"]["words"]["shape"]
    return plans | {"read": record(read, {**_batch_inputs(model), "words": words}, weights)}


def _batch_inputs(model: Model) -> Inputs:
    inputs = dict(_BATCH)
    if model.config.layout:
        inputs["layout"] = _FLOATS, ["P", "n", LAYOUT_COUNT]
    for text, words in _TEXTS.items() if model.config.encoder else ():
        rows, length, places = (f"{text[0]}{axis}" for axis in ("S", "L", "places"))
        shapes = Pieces([rows, length], [rows, length], [rows], [places], words)
        inputs |= {f"{text}.{name}": (_INTEGERS, x) for name, x in shapes._asdict().items()}
    return inputs
