"""The settings of a training run."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from pyqa.reader.resources import MOST_THREADS
from pyqa.store.config import Architecture, Design, Dropout, Width

Schedule = Literal["linear", "cosine", "exponential", "constant"]

_CLASSIC = {"width": 200, "epochs": 2, "dropout": 0.1, "negatives": 0.1}
_FAST = {"layout": True, "rereading": True}
_RECIPES: dict[str, dict[str, Any]] = {
    "fast": _FAST,
    "accurate": _FAST
    | {
        "word_table": "sentence-transformers/all-MiniLM-L12-v2",
        "learning_rate": 0.012,
        "tuned_layers": 3,
    },
    "linear": _CLASSIC | {"epochs": 1, "encoders": "separate", "dropout": 0.0},
    "attentive": _CLASSIC | {"encoders": "separate", "epochs": 5},
    "impatient": _CLASSIC | {"encoders": "separate", "epochs": 5},
    "mix": _CLASSIC,
    "coattention": _CLASSIC,
    "dcn": _CLASSIC | {"learning_rate": 0.01},
    "bidaf": _CLASSIC | {"width": 100, "char_filters": 100, "epochs": 3},
}
_LAYERS = 5
_FINE_TUNING = {"learning_rate": 0.002, "batch_size": 32}
SET_BY_INIT = {*Design.model_fields, "vectors", "word_table", "encoder_layers"} - {"dropout"}


class TrainConfig(Design):
    """Validated settings. The defaults suit `fast`; `_RECIPES` has each architecture's own."""

    arch: Architecture = "fast"
    init: str | None = None
    teacher: str | list[str] | None = None
    keep_last: bool = False
    epochs: float = Field(default=3, gt=0, le=100_000)
    batch_size: PositiveInt = 64
    learning_rate: float = Field(default=0.015, gt=0, le=10)
    width: Width = 128
    dropout: Dropout = 0.1
    schedule: Schedule = "linear"
    l2: float = Field(default=0, ge=0, le=10)
    objective: Literal["cross-entropy", "mixed"] = "cross-entropy"
    tune_vectors: bool = False
    negatives: float = Field(default=0.2, ge=0, le=10)
    threshold: float | None = Field(default=None, ge=0, le=1)
    seed: int = Field(default=0, ge=0, lt=2**63)
    vectors: Path | None = None
    word_table: str = "sentence-transformers/all-MiniLM-L6-v2"
    encoder_layers: PositiveInt = _LAYERS
    tuned_layers: NonNegativeInt = 0
    device: str | None = None
    threads: int | None = Field(default=None, ge=1, le=MOST_THREADS)
    precision: Literal["float32", "bfloat16"] | None = None

    def as_saved(self) -> dict[str, Any]:
        """Returns the settings that this run uses, as JSON values that rebuild it."""
        unused = self.unused_switches() if self.init is None else SET_BY_INIT
        unused = unused | ({"word_table"} if self.vectors else set())
        return self.model_dump(mode="json", exclude=unused | {"threads"}, exclude_none=True)

    @model_validator(mode="before")
    @classmethod
    def _with_recipe(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Refuses settings that conflict, and fills in the architecture's defaults."""
        if given.get("vectors") and "word_table" in given:
            raise ValueError("give --vectors or --word-table, not both")
        if given.get("vectors") and given.get("arch") == "accurate":
            raise ValueError("--arch accurate takes its word vectors from --word-table")
        if given.get("encoder_layers", _LAYERS) != _LAYERS and given.get("arch") != "accurate":
            raise ValueError("--encoder-layers is for a new model with --arch accurate")
        recipe = _RECIPES.get(str(given.get("arch", "fast")), {})
        if "tuned_layers" in recipe and isinstance(layers := given.get("encoder_layers"), int):
            recipe = recipe | {"tuned_layers": max(0, min(layers, recipe["tuned_layers"]))}
        if given.get("init") is not None:
            if fixed := sorted(SET_BY_INIT & given.keys()):
                flag = "--" + fixed[0].replace("_", "-")
                raise ValueError(f"{flag} cannot go with --init, whose model has its own")
            recipe = _FINE_TUNING
        # One epoch has little chance to overfit, so it needs no dropout.
        one_pass = isinstance(epochs := given.get("epochs"), int | float) and epochs <= 1
        return recipe | ({"dropout": 0.0} if one_pass else {}) | given
