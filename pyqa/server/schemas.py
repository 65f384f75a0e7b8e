"""The bodies of requests and responses."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from pyqa.io.surrogates import whole_characters
from pyqa.reader.answer import Answer

Text = Annotated[str, AfterValidator(whole_characters)]
Ignored = Annotated[Any, AfterValidator(lambda _: None)]  # Dropped: it may be deeply nested.
TopK = Annotated[int, Field(ge=1, le=100)]
Probability = Annotated[float, Field(ge=0, le=1)]
Pairs = Sequence[tuple[str, list[str]]]
USUAL_WINDOW = 384
_MOST_KEYS, _MOST_ITEMS = 20, 10_000


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _has_few_keys(cls, given: Any) -> Any:
        """Refuses an object with too many keys, since pydantic builds an error for each unknown
        one, which could take seconds."""
        if isinstance(given, dict) and len(given) > _MOST_KEYS:
            raise ValueError(f"it has {len(given):,} keys")
        return given


class Pair(_Request):
    question: Text = Field(examples=["Who won?"])
    context: Text = Field(examples=["Bo lost, and Ada won."])

    def pairs(self) -> Pairs:
        return [(self.question, [self.context])]


class Parameters(_Request):
    """The options of the question-answering pipeline."""

    top_k: TopK | None = None
    handle_impossible_answer: bool | None = None
    threshold: Probability | None = None
    align_to_words: bool | None = None
    max_seq_len: int | None = Field(default=None, ge=16, le=1024)
    doc_stride: int | None = Field(default=None, ge=0)
    max_question_len: int | None = Field(default=None, ge=1, le=10_000)
    max_answer_len: int | None = Field(default=None, ge=1, le=1024)

    @model_validator(mode="after")
    def _windows_advance(self) -> Self:
        if (self.doc_stride or 0) > (self.max_seq_len or USUAL_WINDOW) * 2 // 3:
            raise ValueError("doc_stride may be at most two thirds of max_seq_len")
        return self


class PipelineRequest(_Request):
    inputs: Pair
    parameters: Parameters | None = None
    options: Ignored = Field(default=None, description="For Hugging Face's own service; ignored")
    model: Ignored = Field(default=None, description="Ignored")

    def pairs(self) -> Pairs:
        return self.inputs.pairs()


class PipelineAnswer(BaseModel):
    answer: str
    score: float
    start: int
    end: int


class Question(_Request):
    question: Text = Field(examples=["Who won?"])
    context: Annotated[
        list[Text],
        Field(max_length=_MOST_ITEMS, fail_fast=True),
        BeforeValidator(lambda x: x if isinstance(x, list) else [x], str | list[str]),
    ] = Field(examples=[["It rained.", "Bo lost, and Ada won."]])


class BatchRequest(_Request):
    questions: list[Question] = Field(max_length=_MOST_ITEMS, fail_fast=True)
    top_k: TopK = 1
    always_answer: bool = False
    min_score: Probability = 0
    threshold: Probability | None = None

    def pairs(self) -> Pairs:
        return [(each.question, each.context) for each in self.questions]


class ExplainRequest(Pair):
    threshold: Probability | None = None


Request = PipelineRequest | BatchRequest | ExplainRequest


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
    threshold: float = Field(description="The one that decided `has_answer`")
    candidates: list[Answer]
    attention: list[HeatMap]


class Error(BaseModel):
    error: str
