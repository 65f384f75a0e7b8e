"""What a saved model records about itself."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

Architecture = Literal[
    "fast", "accurate", "linear", "attentive", "impatient", "mix", "coattention", "dcn", "bidaf"
]
Width = Annotated[int, Field(gt=0, le=4096, multiple_of=2)]
Dropout = Annotated[float, Field(ge=0, lt=1)]

FORMAT_VERSION = 2

_SWITCHES = {
    "layout": ("fast", "accurate"),
    "rereading": ("fast", "accurate"),
    "attention": ("coattention", "dcn"),
    "sentinels": ("coattention", "dcn"),
    "iterations": ("dcn",),
    "pool": ("dcn",),
    "product_term": ("bidaf",),
    "positional_head": ("attentive", "impatient"),
}


class EncoderConfig(BaseModel):
    """The first layers of a pretrained BERT."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    source: str  # a folder, or a name on the Hugging Face hub
    sha256: str  # of the source's weights
    revision: str | None = None  # a commit on the hub that has those weights
    layers: int = Field(gt=0, le=100)
    heads: PositiveInt
    inner_width: int = Field(gt=0, le=65_536)
    positions: Annotated[int, Field(gt=2, le=100_000)]
    pieces: int = Field(gt=0, le=10_000_000)
    opening_piece: NonNegativeInt
    closing_piece: NonNegativeInt


class Design(BaseModel):
    """The choices that shape a network. Saved models rely on these defaults."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    arch: Architecture
    width: Width
    dropout: Dropout
    encoders: Literal["shared", "separate"] = "shared"
    char_filters: int = Field(default=0, ge=0, le=4096)
    layout: bool = False
    rereading: bool = False
    attention: bool = True
    sentinels: bool = True
    iterations: int = Field(default=4, ge=1, le=100)
    pool: int = Field(default=16, ge=1, le=64)
    product_term: bool = True
    positional_head: bool = False

    @model_validator(mode="after")
    def _switches_fit(self) -> Self:
        for name in self.unused_switches():
            if getattr(self, name) != Design.model_fields[name].default:
                owners = " and ".join(_SWITCHES[name])
                raise ValueError(f"the setting {name} is for {owners}, not for {self.arch}")
        return self

    def unused_switches(self) -> set[str]:
        return {name for name, owners in _SWITCHES.items() if self.arch not in owners}


class ModelConfig(Design):
    format_version: int = FORMAT_VERSION
    vocabulary: Literal["pieces", "words"]
    word_width: PositiveInt
    encoder: EncoderConfig | None = None
    shared_words: int | None = None  # the bundled word table's checksum, if it uses that table
    window_words: int = Field(default=400, gt=0, le=10_000)
    overlap_words: NonNegativeInt = 100
    max_answer_words: int = Field(default=15, gt=0, le=10_000)
    temperature: PositiveFloat = 1.0  # divides the start and end logits when answering
    # A window's log odds of an answer become log_odds / odds_temperature + odds_shift.
    odds_temperature: PositiveFloat = 1.0
    odds_shift: float = 0.0
    threshold: float = Field(default=0.5, ge=0, le=1)  # the probability that an answer needs

    @property
    def input_width(self) -> int:
        return self.word_width + self.char_filters

    def network_fields(self) -> dict[str, Any]:
        """The settings that decide which steps the network takes to answer."""
        names = {*Design.model_fields, "word_width", "encoder"} - {"dropout"}
        return self.model_dump(include=names, exclude_defaults=True)

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if (self.arch == "accurate") != (self.encoder is not None):
            raise ValueError("the accurate architecture, and no other, has an encoder")
        if (encoder := self.encoder) and (
            self.word_width % encoder.heads
            or max(encoder.opening_piece, encoder.closing_piece) >= encoder.pieces
        ):
            raise ValueError("the encoder's heads or special pieces do not fit its sizes")
        if self.overlap_words >= self.window_words:
            raise ValueError("windows cannot overlap by as much as their length")
        return self
