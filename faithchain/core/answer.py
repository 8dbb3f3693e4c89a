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


class Answer(BaseModel):
    """An answer from the documents, or a refusal.

    Attributes:
        text: The answer, or the refusal wording.
        abstained: Whether the chain declined.
        p_idk: The probability that the context does not answer, if the backend gives one.
        calibrated: Whether `p_idk` went through a calibration fitted for this model.
        choices: The model's probability for each option, the refusal included.
        evidence: The supporting passages. Empty when abstained.
        method: How the options were scored.
        option_mass: The share of the model's probability that went to the options offered.
        narrowed: Whether the context was too long, so only its most relevant parts were read.
        fallback: Whether `text` is a fallback's answer, which is not from the documents.
    """

    model_config = ConfigDict(frozen=True)

    text: str
    abstained: bool
    p_idk: float | None = None
    calibrated: bool = False
    choices: dict[str, float] | None = None
    evidence: list[Evidence] = []
    method: ScoringMethod
    option_mass: float | None = None
    narrowed: bool = False
    fallback: bool = False

    def __str__(self) -> str:
        return self.text
