"""What a chain returns."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, field_serializer
from pydantic_core import to_jsonable_python

ScoringMethod = Literal["exact", "top_logprobs", "text"]


class Evidence(BaseModel):
    """A passage that supports an answer.

    Attributes:
        quote: The words of the document, verbatim: `document_text[start:end]`.
        start: Where the quote starts in its document's text.
        end: Where it ends.
        document: The document's position in the context.
        metadata: The document's metadata.
    """

    model_config = ConfigDict(frozen=True)

    quote: str
    start: int
    end: int
    document: int
    metadata: dict[str, Any]

    @field_serializer("metadata", when_used="json")
    def _as_json(self, metadata: dict[str, Any]) -> Any:
        # A reranker leaves numpy scores here.
        return to_jsonable_python(
            metadata, fallback=lambda value: getattr(value, "tolist", value.__str__)()
        )


class Claim(BaseModel):
    """One sentence of a reply, checked against the context.

    Attributes:
        text: The sentence. A table's row and a block of code count as one each.
        start: Where it starts in the answer's text. `None` if it was withheld.
        end: Where it ends.
        supported: Whether the context supports it. `None` if it states no fact.
        contradicted: Whether the context says otherwise, as against not saying it.
        p_supported: The calibrated probability of support, if the judge gives one.
        evidence: What supports it. Empty unless `supported`.
    """

    model_config = ConfigDict(frozen=True)

    text: str
    start: int | None = None
    end: int | None = None
    supported: bool | None
    contradicted: bool = False
    p_supported: float | None = None
    evidence: list[Evidence] = []


class Answer(BaseModel):
    """An answer from the documents, or a refusal.

    Attributes:
        text: The answer, or the refusal wording.
        abstained: Whether the chain declined.
        claims: A `Claim` for each sentence of the answer. A refusal has none.
        withheld: The unsupported sentences that were kept out of `text`.
        evidence: The evidence of all the claims, each passage once. Empty when abstained.
        parsed: The checked object, from a model with structured output.
        p_idk: The probability that the context does not answer, if the judge gives one.
        calibrated: Whether `p_idk` went through a calibration fitted for this judge.
        choices: The probability of each option, the refusal included.
        method: How the judge's scores were read.
        option_mass: The share of the model's probability that went to the options offered.
        narrowed: Whether the context was too long, so only its most relevant parts were read.
        truncated: Whether the model ran out of tokens. Its unfinished sentence is left out.
        fallback: Whether `text` is a fallback's answer, which is not from the documents.
    """

    model_config = ConfigDict(frozen=True)

    text: str
    abstained: bool
    claims: list[Claim] = []
    withheld: list[Claim] = []
    evidence: list[Evidence] = []
    parsed: Any = None
    p_idk: float | None = None
    calibrated: bool = False
    choices: dict[str, float] | None = None
    method: ScoringMethod
    option_mass: float | None = None
    narrowed: bool = False
    truncated: bool = False
    fallback: bool = False

    def __str__(self) -> str:
        return self.text
