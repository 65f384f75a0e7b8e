"""The bodies of requests and responses."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from pyqa.data.json_values import whole_characters
from pyqa.inference.answer import Answer

Text = Annotated[str, AfterValidator(whole_characters)]
TopK = Annotated[int, Field(ge=1, le=100)]
Pairs = Sequence[tuple[str, str | list[str]]]
_USUAL_WINDOW = 384


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Pair(_Request):
    question: Text = Field(examples=["Who won?"])
    context: Text = Field(examples=["Bo lost, and Ada won."])

    def pairs(self) -> Pairs:
        return [(self.question, self.context)]


class Parameters(_Request):
    """Those of the pipeline, within bounds that keep a request's cost in line with its size."""

    top_k: TopK | None = None
    handle_impossible_answer: bool | None = None
    align_to_words: bool | None = None
    max_seq_len: int | None = Field(default=None, ge=16, le=1024)
    doc_stride: int | None = Field(default=None, ge=0)
    max_question_len: int | None = Field(default=None, ge=1, le=10_000)
    max_answer_len: int | None = Field(default=None, ge=1, le=1024)

    @model_validator(mode="after")
    def _windows_advance(self) -> Self:
        if (self.doc_stride or 0) > (self.max_seq_len or _USUAL_WINDOW) * 2 // 3:
            raise ValueError("doc_stride may be at most two thirds of max_seq_len")
        return self


class PipelineRequest(BaseModel):
    """Other keys, such as the options of Hugging Face's own service, are ignored."""

    inputs: Pair
    parameters: Parameters | None = None

    def pairs(self) -> Pairs:
        return self.inputs.pairs()


class PipelineAnswer(BaseModel):
    answer: str
    score: float
    start: int
    end: int


class Question(_Request):
    question: Text = Field(examples=["Who won?"])
    context: Text | list[Text] = Field(examples=[["It rained.", "Bo lost, and Ada won."]])


class BatchRequest(_Request):
    questions: list[Question]
    top_k: TopK = 1
    always_answer: bool = False
    min_score: float = Field(default=0, ge=0, le=1)

    def pairs(self) -> Pairs:
        return [(each.question, each.context) for each in self.questions]


Request = PipelineRequest | BatchRequest | Pair


class BatchResponse(BaseModel):
    answers: list[list[Answer]]


class HeatMap(BaseModel):
    model: str
    question: list[str]
    passage: list[str]
    starts: list[int] = Field(description="The passage words' offsets in the context")
    weights: list[list[float]] = Field(description="A row for each of `question`")


class Explanation(BaseModel):
    has_answer: bool
    no_answer_score: float
    candidates: list[Answer]
    attention: list[HeatMap]


class Error(BaseModel):
    error: str
