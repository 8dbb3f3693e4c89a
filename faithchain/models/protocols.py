"""The roles that a model can play. A model's type shows which of them it has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self, runtime_checkable

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from faithchain.core.answer import ScoringMethod
from faithchain.core.question import Passage, Question
from faithchain.core.steps import Steps
from faithchain.prompts.input import Prompt, PromptInput, Request, prompt_text
from faithchain.text.sources import Sources
from faithchain.text.words import estimate_tokens

type OnPiece = Callable[[str], Steps[None]]
Verdict = Literal["supported", "contradicted", "unsaid", "declines", "no fact"]

# A model is sure of a verdict to which it gives at least this probability.
SURE = 0.9

_FRAMING_TOKENS = 96  # a chat template's own tokens, and the longest of our requests


@dataclass(slots=True)
class Window:
    """How much a model reads.

    Attributes:
        size: The most tokens that a prompt and its reply may have together.
        answer_tokens: The room that is kept for the reply.
        focus: The most tokens of context to read at once, where that is less than would fit.
    """

    size: int
    answer_tokens: int
    focus: int | None = None
    count_tokens: Callable[[str], int] = estimate_tokens

    def room_beside(self, prompt: Prompt) -> int:
        """The tokens that this prompt and a reply leave free."""
        taken = self.count_tokens(prompt_text(prompt)) + _FRAMING_TOKENS
        return self.size - self.answer_tokens - taken


@dataclass(frozen=True, slots=True)
class Scores:
    """What a model made of a list of options, the last of which declines.

    Attributes:
        best: The index of the option that it prefers.
        probabilities: One for each option, if the model gives any.
        mass: The share of the model's probability that went to the options.
        checker: Checks a reply for less than the model itself would, having read the context.
        begun: The rest of the call, if the verdict was only its start.
    """

    best: int
    probabilities: Sequence[float] | None = None
    mass: float | None = None
    checker: SupportScorer | None = None
    begun: BegunReply | None = None

    @classmethod
    def from_weights(cls, weights: Sequence[float], mass: float | None) -> Self:
        total = sum(weights)
        return cls(weights.index(max(weights)), [weight / total for weight in weights], mass)


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model wrote.

    Attributes:
        is_cut: Whether it stopped at its limit on output tokens.
        parse: For structured output, which `text` has as JSON: makes the app's type from JSON.
    """

    text: str
    is_cut: bool = False
    parse: Callable[[str], Any] | None = None


@dataclass(frozen=True, slots=True)
class Support:
    """What a judge made of one sentence of a reply.

    Attributes:
        is_sure: Whether an unsupported sentence is so beyond doubt, and may be withheld.
        answers: Whether a supported sentence answers the question, at least in part.
        sources: The sentences of the context that support it, or that it fails against.
        probability: The calibrated probability of support, if the judge has one.
    """

    verdict: Verdict
    is_sure: bool = False
    answers: bool = False
    sources: Sequence[Passage] = ()
    probability: float | None = None

    @property
    def is_unsupported(self) -> bool:
        return self.verdict in {"contradicted", "unsaid"}


class Model(Protocol):
    """What every role has.

    Attributes:
        name: Identifies the model in calibrations and run logs.
        concurrency: How many questions it can work on at once.
    """

    name: str
    window: Window
    concurrency: int

    @property
    def method(self) -> ScoringMethod:
        """How its scores are read. A server's falls back to "text" if it gives no probability."""

    def identity(self) -> str:
        """A hash of the model and of every setting that changes its replies."""

    def render(self, inputs: PromptInput, request: Request = "answer") -> Prompt:
        """The prompt, in the wording from `prompts/` that suits this model."""


class Writer(Model, Protocol):
    def write(
        self, prompt: Prompt, config: RunnableConfig, on_piece: OnPiece | None = None
    ) -> Steps[Reply]:
        """Return the reply. With `on_piece`, also stream it there."""


class BegunReply(Protocol):
    """A reply that has been read as far as its verdict."""

    @property
    def has_answer(self) -> bool: ...

    def finish(self, on_piece: OnPiece | None) -> Steps[Reply]: ...

    def stop(self) -> Steps[None]: ...


class AnswerabilityScorer(Model, Protocol):
    def score_answerability(self, inputs: PromptInput, config: RunnableConfig) -> Steps[Scores]:
        """Score `chat.VERDICTS`: the context answers, the turn needs none, or it does not."""


class SupportScorer(Protocol):
    def score_support(
        self,
        question: Question,
        sources: Sources,
        before: str,
        sentences: Sequence[str],
        config: RunnableConfig,
    ) -> Steps[list[Support]]:
        """Check the next sentences of a reply. `before` is the sentence that came before them."""


class ChoiceScorer(Model, Protocol):
    def score_choices(self, inputs: PromptInput, config: RunnableConfig) -> Steps[Scores]:
        """Score the question's choices and the refusal."""


class OptionScorer(Model, Protocol):
    """Scores options under any prompt, which lets an evaluation use the paper's own.

    Attributes:
        lettered: Whether the prompt must list the options as A, B, C.
    """

    lettered: bool

    def score_options(
        self, prompt: Prompt, options: Sequence[str], config: RunnableConfig
    ) -> Steps[Scores]: ...


class JudgeModel(AnswerabilityScorer, ChoiceScorer, SupportScorer, Protocol):
    """The roles that `judge=` needs."""


class LanguageModel(Writer, OptionScorer, JudgeModel, Protocol):
    """Whatever `llm=` takes can both write and judge."""


@runtime_checkable
class Reranker(Protocol):
    def rerank(self, query: str, texts: Sequence[str]) -> list[float]:
        """Return a logit for each text. Above 0, it probably holds the answer."""


@runtime_checkable
class LatinReader(Protocol):
    """A judge that reads the Latin script alone."""

    def reads(self, inputs: PromptInput) -> bool: ...


@runtime_checkable
class Server(Protocol):
    """A model behind a client.

    Attributes:
        configurable: Whether a call's config may pick another model.
        is_structured: Whether it returns objects, as after `with_structured_output`.
    """

    configurable: bool
    is_structured: bool

    @property
    def opens_with_verdict(self) -> bool:
        """Whether one call can both decide and write."""

    @property
    def thinks_untagged(self) -> bool:
        """Whether its replies have been seen to open with reasoning that has no opening tag."""

    def begin(
        self, prompt: Prompt, config: RunnableConfig, *, stream: bool
    ) -> Steps[Scores | None]:
        """Start an answer, and score the verdict at its head. `None` if it has none."""

    def read_reply(
        self, prompt: Prompt, message: BaseMessage, config: RunnableConfig
    ) -> Steps[Reply]:
        """Raise if the server cut the prompt, or blocked the reply."""

    def secrets(self) -> list[str]:
        """The client's keys, which a server may echo in an error."""
