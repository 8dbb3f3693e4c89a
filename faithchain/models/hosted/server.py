"""Any LangChain model, through the words of its replies alone."""

import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.prompt_values import ChatPromptValue, StringPromptValue
from langchain_core.runnables import Runnable, RunnableConfig

from faithchain.core import steps
from faithchain.core.answer import ScoringMethod
from faithchain.core.errors import ModelReplyError
from faithchain.core.files import digest
from faithchain.core.question import Passage
from faithchain.core.steps import Steps
from faithchain.models.hosted import providers
from faithchain.models.protocols import OnPiece, Reply, Scores, Window
from faithchain.prompts import chat, paper
from faithchain.prompts.input import LETTERS, Prompt, PromptInput, Request, prompt_text
from faithchain.prompts.refusals import REFUSAL, is_refusal
from faithchain.text.quotes import find_quotes
from faithchain.text.reasoning import strip_reasoning
from faithchain.text.words import mentions, normalize

_BLOCKED = {
    "content_filter",
    "content_filtered",
    "guardrail_intervened",
    "recitation",
    "refusal",
    "safety",
}
_FAILED = {"abort", "cancelled", "error", "failed", "insufficient_system_resource"}
_OUT_OF_TOKENS = {"length", "max_output_tokens", "max_tokens"}

_VERDICT = re.compile(r"\W*(?:(?:verdict|answer)\W+)?(yes|no)\b[*_\"']*[.,:;!]?(.*)", re.I | re.S)
_NEGATION = re.compile(r"\b(?:not|no|t|never|neither|cannot|unable)\b")
_LETTER = re.compile(
    r"\W*(?i:(?:the )?(?:correct )?(?:answer|option|choice)(?: is)?\W+)*([A-Z]{1,2})(?:[.):*\n]|$)"
)


class TextModel:
    """The model names an option, or gives a verdict and a quote. There are no probabilities."""

    method: ScoringMethod = "text"
    lettered = True
    concurrency = 16

    def __init__(self, llm: Runnable[Any, Any], models: list[providers.Provider]) -> None:
        self._llm = llm
        self._models = models
        self.configurable = any(model.configurable for model in models)
        self.name = " or ".join(map(providers.name, self._models))
        size = min(map(providers.window, self._models))
        self.window = Window(size, answer_tokens=min(512, size // 4))
        self._reports_end = all(map(providers.reports_end, self._models))
        greedy = providers.shared(self._models, providers.greedy_arguments)
        self._writer = llm.bind(**greedy) if greedy else llm
        self._for_decision = greedy

    def identity(self) -> str:
        return digest(self.method, self.window.size, *map(providers.settings, self._models))

    def secrets(self) -> list[str]:
        return [secret for model in self._models for secret in providers.secrets(model)]

    def render(self, inputs: PromptInput, request: Request = "answer") -> Prompt:
        wording = paper if inputs.literal and request == "answer" else chat
        prompt: Prompt = wording.render(inputs, request, lettered=True)
        return prompt

    def score_choices(self, inputs: PromptInput, config: RunnableConfig) -> Steps[Scores]:
        return self.score_options(self.render(inputs), inputs.item.options, config)

    def score_answerability(self, inputs: PromptInput, config: RunnableConfig) -> Steps[Scores]:
        message = yield from self._send(self.render(inputs, "quote"), config, **self._for_decision)
        reply = _conclusion(message)
        if is_refusal(reply, inputs.refusal):
            return Scores(best=1)
        if not (match := _VERDICT.match(reply)):
            raise ModelReplyError(
                f"{self.name} was asked for Yes or No, and replied {reply!r:.200}."
            )
        if match[1].lower() == "no":
            return Scores(best=1)
        remark, *lines = match[2].split("\n")
        if not (quotes := [*filter(normalize, lines)] or [*filter(normalize, [remark])]):
            raise ModelReplyError(
                f"{self.name} said that the text answers the question, but gave no quote. "
                "The text method needs a model that follows instructions."
            )
        # Otherwise half a quote would be declined as one from memory.
        cut = providers.end_reasons([message]) & _OUT_OF_TOKENS
        if cut and not find_quotes(quotes, [Passage(inputs.item.context, 0, {})]):
            raise ModelReplyError(
                f"{self.name} reached its limit on output tokens inside its quote. Raise the limit."
            )
        return Scores(best=0, quotes=quotes)

    def score_options(
        self, prompt: Prompt, options: Sequence[str], config: RunnableConfig
    ) -> Steps[Scores]:
        reply = _conclusion((yield from self._send(prompt, config, **self._for_decision)))
        if (index := read_option(reply, options)) is None:
            raise ModelReplyError(f"{self.name} named none of the options: {reply!r:.200}.")
        return Scores(index)

    def write(
        self, prompt: Prompt, config: RunnableConfig, on_piece: OnPiece | None = None
    ) -> Steps[Reply]:
        if on_piece is None:
            message = yield from steps.invoke(self._writer, _value(prompt), config)
            return self.read_reply(prompt, [message])
        chunks: list[Any] = []

        def collect(chunk: Any) -> Steps[None]:
            chunks.append(chunk)
            return on_piece(_text(chunk))

        yield from steps.stream(self._writer, _value(prompt), config, collect)
        return self.read_reply(prompt, chunks)

    def _send(self, prompt: Prompt, config: RunnableConfig, **arguments: Any) -> Steps[Any]:
        message = yield from steps.invoke(self._llm, _value(prompt), config, **arguments)
        self.read_reply(prompt, [message])
        return message

    def read_reply(self, prompt: Prompt, chunks: Sequence[Any]) -> Reply:
        messages = [chunk for chunk in chunks if isinstance(chunk, BaseMessage)]
        ends = providers.end_reasons(messages)
        if ends & _BLOCKED:
            raise ModelReplyError(f"The provider of {self.name} blocked the reply.")
        if failure := ends & _FAILED:
            raise ModelReplyError(f"{self.name} failed in mid-reply ({failure.pop()}). Try again.")
        # `invoke` streams too, on Ollama or when someone listens. A canned message has no id.
        if self._reports_end and not ends and any(each.id for each in messages):
            raise ModelReplyError(f"The stream from {self.name} broke off before the reply ended.")
        read = max(map(providers.tokens_read, messages), default=0)
        if providers.was_truncated(prompt_text(prompt), read):
            raise ModelReplyError(
                f"The server read only {read:,} tokens of the prompt for {self.name}. Tell "
                f'faithchain its real window: profile={{"max_input_tokens": {read}}} on the model.'
            )
        return Reply("".join(map(_text, chunks)))


def read_option(reply: str, options: Sequence[str]) -> int | None:
    """Find the one option that a reply names, by its letter or its words."""
    letters = LETTERS[: len(options)]
    if (match := _LETTER.match(reply)) and match[1] in letters:
        return letters.index(match[1])
    if reply in options:
        return options.index(reply)
    if is_refusal(reply, REFUSAL) and is_refusal(options[-1], REFUSAL):
        return len(options) - 1
    named = [option for option in options if mentions(reply, option)]
    # "New York City" also mentions the option "New York".
    longest = max(named, key=len, default=None)
    if longest is None or not all(mentions(longest, option) for option in named):
        return None
    denied = _NEGATION.search(normalize(reply).replace(normalize(longest), ""))
    return None if denied else options.index(longest)


def _value(prompt: Prompt) -> StringPromptValue | ChatPromptValue:
    if isinstance(prompt, str):
        return StringPromptValue(text=prompt)
    return ChatPromptValue(messages=prompt)


def _conclusion(reply: Any) -> str:
    return strip_reasoning(_text(reply)).strip()


def _text(reply: Any) -> str:
    text = str(reply.text if isinstance(reply, BaseMessage) else reply)
    return text.encode(errors="replace").decode()  # JSON can carry half of an emoji
