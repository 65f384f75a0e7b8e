"""What a saved model records about itself."""

from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

Architecture = Literal["fast", "accurate", "coattention"]
Width = Annotated[int, Field(gt=0, le=4096, multiple_of=2)]
Dropout = Annotated[float, Field(ge=0, lt=1)]

FORMAT_VERSION = 1


class EncoderConfig(BaseModel):
    """The first layers of a pretrained BERT."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    source: str  # a folder, or a name on the Hugging Face hub
    sha256: str  # of the source's weights
    revision: str | None = None  # a commit on the hub that has those weights
    layers: PositiveInt
    heads: PositiveInt
    inner_width: PositiveInt
    positions: Annotated[int, Field(gt=2)]
    pieces: PositiveInt
    opening_piece: NonNegativeInt
    closing_piece: NonNegativeInt


class ModelConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    format_version: int = FORMAT_VERSION
    arch: Architecture
    width: Width
    dropout: Dropout
    vocabulary: Literal["pieces", "words"]
    word_width: PositiveInt
    encoder: EncoderConfig | None = None
    window_words: PositiveInt = 400
    overlap_words: NonNegativeInt = 100
    max_answer_words: PositiveInt = 15
    temperature: PositiveFloat = 1.0  # divides the start and end logits when answering

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if (self.arch == "accurate") != (self.encoder is not None):
            raise ValueError("the accurate architecture, and no other, has an encoder")
        if self.overlap_words >= self.window_words:
            raise ValueError("windows cannot overlap by as much as their length")
        return self
