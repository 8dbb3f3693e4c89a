"""Any LangChain model, through the words of its replies alone."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.prompt_values import ChatPromptValue, StringPromptValue
from langchain_core.runnables import Runnable, RunnableConfig

from faithchain.core import steps
from faithchain.core.answer import ScoringMethod
from faithchain.core.errors import ModelReplyError
from faithchain.core.files import digest
from faithchain.core.question import Question
from faithchain.core.steps import Steps
from faithchain.models.hosted import checking, providers
from faithchain.models.protocols import OnPiece, Reply, Scores, Support, Window
from faithchain.models.structured import structured_reply
from faithchain.prompts import chat, paper, support
from faithchain.prompts.input import LETTERS, Prompt, PromptInput, Request, prompt_text
from faithchain.prompts.phrases import is_refusal
from faithchain.text.quotes import is_quoted
from faithchain.text.reasoning import strip_reasoning
from faithchain.text.sources import Sources
from faithchain.text.words import mentions, normalize, terms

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

_VERDICT = re.compile(
    r"\W*(?:(?:verdict|answer)\W+)?(yes|chat|no)\b[*_\"']*[.,:;!]?(.*)", re.I | re.S
)
_NEGATION = re.compile(r"\b(?:not|no|t|never|neither|cannot|unable)\b")
_LETTER = re.compile(
    r"\W*(?i:(?:the )?(?:correct )?(?:answer|option|choice)(?: is)?\W+)*([A-Z]{1,2})(?:[.):*\n]|$)"
)
_YES, _NO = (Scores(chat.VERDICTS.index(each)) for each in ("Yes", "No"))


class TextModel:
    """The model names an option, or gives a verdict and a quote. There are no probabilities."""

    method: ScoringMethod = "text"
    lettered = True
    concurrency = 16

    def __init__(self, llm: Runnable[Any, Any], models: list[providers.Provider]) -> None:
        self.is_structured = any(model.is_piped for model in models)
        first, *others = (model.client for model in models)
        # A verdict is plain text, so it is asked of the client without its parser.
        self._llm = first.with_fallbacks(others) if self.is_structured else llm
        self._models = models
        self.configurable = any(model.configurable for model in models)
        self.name = " or ".join(map(providers.name, self._models))
        size = min(map(providers.window, self._models))
        self.window = Window(size, answer_tokens=min(512, size // 4))
        self._reports_end = all(map(providers.reports_end, self._models))
        greedy = providers.shared(self._models, providers.greedy_arguments)
        self._writer = llm.bind(**greedy) if greedy else llm
        self._for_decision = self._for_check = greedy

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
            return _NO
        if not (match := _VERDICT.match(reply)):
            raise ModelReplyError(
                f"{self.name} was asked for Yes or No, and replied {reply!r:.200}."
            )
        if (verdict := match[1].capitalize()) != "Yes":
            return Scores(chat.VERDICTS.index(verdict))
        remark, *lines = match[2].split("\n")
        # A remark after the Yes is the quote only where no line has more than a word.
        quote = max([line for line in lines if len(terms(line)) > 1] or [remark, *lines], key=len)
        if not normalize(quote):
            raise ModelReplyError(
                f"{self.name} said that the text answers the question, but gave no quote. "
                'Use a model that follows instructions, or judge="local".'
            )
        # A quote that is not in the context came from the model's memory.
        if is_quoted(quote, inputs.item.context):
            return _YES
        if providers.end_reasons([message]) & _OUT_OF_TOKENS:
            raise ModelReplyError(
                f"{self.name} reached its limit on output tokens inside its quote. Raise the limit."
            )
        return _NO

    def score_support(
        self,
        question: Question,
        sources: Sources,
        before: str,
        sentences: Sequence[str],
        config: RunnableConfig,
    ) -> Steps[list[Support]]:
        found = []
        for start in range(0, len(sentences), size := checking.sentences_per_call(self.window)):
            batch = sentences[start : start + size]
            shown = checking.sources_to_show(self.window, question, sources, before, batch)
            schema = support.schema(len(batch))
            arguments = providers.shared(
                self._models, partial(providers.schema_arguments, schema=schema)
            )
            prompt = support.render(question, shown, before, batch)
            message = yield from self._send(prompt, config, **self._for_check, **arguments)
            found += checking.read_verdicts(
                self.name, _conclusion(message), message, shown, len(batch)
            )
            before = batch[-1]
        return found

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
        if on_piece is None or self.is_structured:
            output = yield from steps.invoke(self._writer, _value(prompt), config)
            is_text = isinstance(output, str | BaseMessage)
            return self.read_reply(prompt, [output]) if is_text else structured_reply(output)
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
        return Reply("".join(map(_text, chunks)), is_cut=bool(ends & _OUT_OF_TOKENS))


def read_option(reply: str, options: Sequence[str]) -> int | None:
    """Find the one option that a reply names, by its letter or its words."""
    letters = LETTERS[: len(options)]
    if (match := _LETTER.match(reply)) and match[1] in letters:
        return letters.index(match[1])
    if reply in options:
        return options.index(reply)
    if is_refusal(reply) and is_refusal(options[-1]):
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
