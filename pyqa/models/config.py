"""What a saved model records about itself."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

Architecture = Literal["fast", "coattention"]
Width = Annotated[int, Field(gt=0, le=4096, multiple_of=2)]
Dropout = Annotated[float, Field(ge=0, lt=1)]

FORMAT_VERSION = 1


class ModelConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format_version: int = FORMAT_VERSION
    arch: Architecture
    width: Width
    dropout: Dropout
    vocabulary: Literal["pieces", "words"]
    word_width: PositiveInt
    window_words: PositiveInt = 400
    overlap_words: NonNegativeInt = 100
    max_answer_words: PositiveInt = 15
