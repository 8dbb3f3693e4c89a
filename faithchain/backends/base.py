"""What the chain needs from a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from langchain_core.runnables import RunnableConfig

from faithchain.answer import Method
from faithchain.prompts import chat, paper
from faithchain.prompts.scene import Prompt, Scene, Task
from faithchain.steps import Steps
from faithchain.words import estimate_tokens

_FRAMING_TOKENS = 96  # a chat template's own tokens, and the verdict's longer request


@dataclass(frozen=True, slots=True)
class Verdict:
    """The model's reply to "does the text answer this?", as a probability or as quotes."""

    p_no: float | None = None
    mass: float | None = None
    quotes: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Pick:
    """The option that the model prefers and, where it has them, its probability for each."""

    index: int
    probabilities: Sequence[float] | None = None
    mass: float | None = None

    @classmethod
    def from_weights(cls, weights: Sequence[float], mass: float) -> "Pick":
        total = sum(weights)
        return cls(weights.index(max(weights)), [weight / total for weight in weights], mass)


class Backend(ABC):
    """A model, with the best way of scoring that it offers.

    Attributes:
        name: Identifies the model, for calibrations and run logs.
        window: The most tokens that a prompt and its reply may have together.
        focus: The most tokens of context to read at once, where that is less than the window.
        answer_tokens: The room kept for the answer.
        configurable: Whether a call's config may pick another model.
        single_use: Whether one question is all, so that a quick start counts most.
        opinion: The other model's verdict that a new calibration takes as a signal.
    """

    method: ClassVar[Method]
    lettered: ClassVar[bool] = True
    concurrency: ClassVar[int] = 16

    name: str
    window: int
    focus: int | None = None
    answer_tokens: int = 512
    configurable: bool = False
    single_use: bool = False
    opinion: str | None = None

    @abstractmethod
    def judge(self, scene: Scene, config: RunnableConfig) -> Steps[Verdict]:
        """Ask whether the scene's context answers its question."""

    @abstractmethod
    def pick(self, prompt: Prompt, options: Sequence[str], config: RunnableConfig) -> Steps[Pick]:
        """Have the model choose among the options that the prompt lists."""

    @abstractmethod
    def write(self, prompt: Prompt, config: RunnableConfig, *, stream: bool = False) -> Steps[str]:
        """Return the model's reply. With `stream`, also put out its pieces as they come."""

    @abstractmethod
    def identity(self) -> str:
        """A hash of the model and of every setting that changes its replies."""

    def render(self, scene: Scene, task: Task = "answer") -> Prompt:
        """Word the scene in the form that works for this model."""
        wording = paper if scene.literal and task == "answer" else chat
        prompt: Prompt = wording.render(scene, task, lettered=self.lettered)
        return prompt

    def choose(self, scene: Scene, config: RunnableConfig) -> Steps[Pick]:
        """Pick among the scene's options, of which the refusal is the last."""
        return self.pick(self.render(scene), scene.turn.options, config)

    def count_tokens(self, text: str) -> int:
        return estimate_tokens(text)

    def room_beside(self, prompt: Prompt) -> int:
        """The tokens of the window that this prompt and an answer leave free."""
        taken = self.count_tokens(prompt_text(prompt)) + _FRAMING_TOKENS
        return self.window - self.answer_tokens - taken

    def check_reply(self, prompt: Prompt, chunks: Sequence[object], *, streamed: bool) -> None:  # noqa: B027
        """Raise if a server cut the prompt or the reply short."""

    def secrets(self) -> list[str]:
        """The client's keys, which a server may echo in an error."""
        return []

    def relevance(self, query: str, texts: Sequence[str]) -> list[float] | None:
        """A reranker's score for each text, where one runs beside the model."""
        return None

    def checker(self, opinion: str, scene: Scene) -> "Backend | None":
        """The model that gives this signal, if it runs beside this one and can read the scene."""
        return None


def prompt_text(prompt: Prompt) -> str:
    return prompt if isinstance(prompt, str) else "\n\n".join(message.text for message in prompt)


def without_thinking(reply: str) -> str:
    """Drop the reasoning that some models open with. While it is unfinished, nothing is left."""
    return reply.partition("</think>")[2] if reply.lstrip().startswith("<think>") else reply
