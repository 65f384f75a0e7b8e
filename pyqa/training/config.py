"""The settings of a training run."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from pyqa.models.config import Architecture, Dropout, Width

_RECIPES: dict[str, dict[str, Any]] = {
    "coattention": {"width": 200, "dropout": 0.15},
}


class TrainConfig(BaseModel):
    """The defaults are those of `fast`. Another architecture's recipe replaces some."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    arch: Architecture = "fast"
    epochs: float = Field(default=3, gt=0, le=100_000)
    batch_size: PositiveInt = 64
    learning_rate: float = Field(default=0.015, gt=0, le=10)
    width: Width = 128
    dropout: Dropout = 0.1
    seed: int = Field(default=0, ge=0, lt=2**63)
    vectors: Path | None = None
    word_table: str = "sentence-transformers/all-MiniLM-L6-v2"
    device: str | None = None
    precision: Literal["float32", "bfloat16"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_recipe(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("vectors") and "word_table" in given:
            raise ValueError("give --vectors or --word-table, not both")
        recipe = _RECIPES.get(given.get("arch", ""), {})
        # One pass sees nothing twice, so it has little to overfit.
        one_pass = isinstance(epochs := given.get("epochs"), int | float) and epochs <= 1
        return recipe | ({"dropout": 0.0} if one_pass else {}) | given
