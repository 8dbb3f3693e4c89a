"""Calls to a server. What it rejects or ignores is learnt from its replies, and not asked again."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from langchain_core.messages import HumanMessage
from langchain_core.prompt_values import ChatPromptValue, StringPromptValue
from langchain_core.runnables import Runnable, RunnableConfig

from faithchain.core import steps
from faithchain.core.errors import ModelReplyError
from faithchain.core.steps import Steps
from faithchain.models.hosted import providers, replies
from faithchain.models.hosted.providers import Provider, Wishes
from faithchain.models.protocols import OnPiece, Reply
from faithchain.prompts.chat import extended
from faithchain.prompts.input import Prompt, prompt_text
from faithchain.text import reasoning

logger = logging.getLogger("faithchain")

_SMALLEST_WINDOW = 256
_PADDING = " a" * 8
# How an error names a parameter, where that is not by our name for it.
_SPELLINGS = {"cache_control": "cache_control|cachePoint|prompt caching", "think": "think(ing)?"}


@dataclass
class Lessons:
    """What one served model has shown about itself.

    Attributes:
        lacks: The parameters that it rejects or ignores, or that do it harm.
        thinks_untagged: Whether its reasoning comes with a closing tag alone.
        openings: How often it began its answer with a verdict when asked to, and how often not.
    """

    lacks: set[str] = field(default_factory=set)
    thinks_untagged: bool = False
    openings: Counter[bool] = field(default_factory=Counter)


# Kept for the process, since many apps build a chain for each request.
LESSONS: defaultdict[Any, Lessons] = defaultdict(Lessons)


class Connection:
    """A LangChain model, and the clients inside it."""

    def __init__(self, llm: Runnable[Any, Any], models: Sequence[Provider]) -> None:
        self.name = " or ".join(map(providers.name, models))
        self.models = models
        self.lessons = LESSONS[tuple(map(providers.endpoint, models))]
        self._llm = llm
        self._has_logprobs = all(map(providers.may_give_logprobs, models))

    @property
    def gives_logprobs(self) -> bool:
        return self._has_logprobs and "logprobs" not in self.lessons.lacks

    def open(
        self, prompt: Prompt, config: RunnableConfig, wishes: Wishes, *, stream: bool = False
    ) -> Steps[Call]:
        """Start a call. If the server rejects what we added to it, try again without that.

        Nothing is learnt unless that works, so a bad prompt or key never passes for a lack.
        """
        wanted = {"temperature": 0, **wishes, **({"stream_options": True} if stream else {})}
        if not self.gives_logprobs:
            wanted.pop("logprobs", None)
        dropped: set[str] = set()
        while True:
            wanted = {k: v for k, v in wanted.items() if k not in self.lessons.lacks | dropped}
            try:
                call = yield from self._start(prompt, config, self._arguments(wanted), stream)
            except Exception as error:
                if not (rejected := _rejected(error, self._in_effect(wanted))):
                    raise
                dropped |= rejected
            else:
                self.learn_lack(*dropped)
                return call

    def ask(self, prompt: Prompt, config: RunnableConfig, wishes: Wishes) -> Steps[Call]:
        call = yield from self.open(prompt, config, wishes)
        yield from call.finish()
        return call

    def learn_lack(self, *parameters: str) -> None:
        if new := {*parameters} - self.lessons.lacks:
            logger.info("%s is no longer asked for %s.", self.name, ", ".join(sorted(new)))
            self.lessons.lacks |= new

    def read(self, prompt: Prompt, chunks: Sequence[Any], config: RunnableConfig) -> Steps[Reply]:
        """Join a reply's chunks. Raise if the server cut the prompt, or blocked the reply."""
        must_say = all(map(providers.reports_end, self.models))
        is_cut = replies.is_cut(self.name, chunks, must_say=must_say)
        if (yield from self._cut_the_prompt(prompt, read := replies.tokens_read(chunks), config)):
            raise ModelReplyError(
                f"The server read only {read:,} tokens of the prompt for {self.name}. Tell "
                f'faithchain its real window: profile={{"max_input_tokens": {read}}} on the model.'
            )
        text = "".join(map(replies.text_of, chunks))
        if replies.has_reasoning(chunks):
            # Greedy decoding can send reasoning round in circles, and a stop can end it.
            self.learn_lack("temperature", "stop")
            self.lessons.thinks_untagged |= reasoning.END in text and reasoning.START not in text
        return Reply(text, is_cut=is_cut)

    def _cut_the_prompt(self, prompt: Prompt, read: int, config: RunnableConfig) -> Steps[bool]:
        if read < _SMALLEST_WINDOW:  # the server does not count
            return False
        if read < len(prompt_text(prompt).split()) * 0.9:  # no tokenizer does that well
            return True
        if read.bit_count() > 1 or not all(map(providers.is_self_hosted, self.models)):
            return False
        # Windows are powers of two. Unless this is one, a little more text counts a little more.
        *earlier, last = [HumanMessage(prompt)] if isinstance(prompt, str) else prompt
        longer = [*earlier, extended(last, _PADDING)]
        probe = yield from self.open(longer, config, {"max_tokens": 1})
        return not 0 < replies.tokens_read(probe.chunks) - read <= len(_PADDING)

    def _start(
        self, prompt: Prompt, config: RunnableConfig, arguments: dict[str, Any], stream: bool
    ) -> Steps[Call]:
        value = (
            StringPromptValue(text=prompt)
            if isinstance(prompt, str)
            else ChatPromptValue(messages=prompt)
        )
        call = Call(self, prompt, config)
        if stream:
            call.stream = steps.Stream(self._llm, value, config, **arguments)
            yield from call.read_on()
        else:
            call.chunks.append((yield from steps.invoke(self._llm, value, config, **arguments)))
        return call

    def _arguments(self, wanted: Wishes) -> dict[str, Any]:
        return providers.shared(self.models, partial(providers.arguments, wishes=wanted))

    def _in_effect(self, wanted: Wishes) -> set[str]:
        sent = self._arguments(wanted)
        without = {name: {k: v for k, v in wanted.items() if k != name} for name in wanted}
        return {name for name, others in without.items() if self._arguments(others) != sent}


@dataclass
class Call:
    """A reply that has started to arrive. Without `stream`, all of it has."""

    connection: Connection
    prompt: Prompt
    config: RunnableConfig
    stream: steps.Stream | None = None
    chunks: list[Any] = field(default_factory=list)

    @property
    def conclusion(self) -> str:
        """The text so far, without any reasoning."""
        return reasoning.strip_reasoning("".join(map(replies.text_of, self.chunks))).strip()

    def read_on(self) -> Steps[bool]:
        """Wait for the next chunk. Return whether there was one."""
        if self.stream and (chunk := (yield from self.stream.next())) is not None:
            self.chunks.append(chunk)
            return True
        self.stream = None
        return False

    def finish(self, on_piece: OnPiece | None = None, skipped: int = 0) -> Steps[Reply]:
        """Read to the end. The reply starts after `skipped` characters."""
        try:
            if on_piece and self.stream:
                yield from on_piece("".join(map(replies.text_of, self.chunks))[skipped:])
            while (yield from self.read_on()):
                if on_piece:
                    yield from on_piece(replies.text_of(self.chunks[-1]))
        finally:
            if self.stream:  # the check failed, or the caller left
                self.stream.abandon()
        reply = yield from self.connection.read(self.prompt, self.chunks, self.config)
        return Reply(reply.text[skipped:], reply.is_cut)

    def close(self) -> Steps[None]:
        """Stop the server from writing more."""
        if self.stream:
            yield from self.stream.close()


def _rejected(error: Exception, sent: set[str]) -> set[str]:
    """The parameters that an error may be about: those that it names, or else all of them."""
    named = {each for each in sent if re.search(rf"\b({_SPELLINGS.get(each, each)})\b", str(error))}
    named = named or {each for each in sent if each in str(error)}
    status = getattr(error, "status_code", None)
    if isinstance(response := getattr(error, "response", None), dict):  # from boto3
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    if status in {400, 422}:
        return named or sent
    # Bedrock calls a cache mark forbidden, and an older client raises before it sends.
    return named if status == 403 or isinstance(error, TypeError) else set()
