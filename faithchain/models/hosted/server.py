"""Any LangChain model as a writer and a judge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import Runnable, RunnableConfig

from faithchain.core.answer import ScoringMethod
from faithchain.core.errors import ModelReplyError, UsageError
from faithchain.core.files import digest
from faithchain.core.question import Question
from faithchain.core.steps import Steps
from faithchain.models.hosted import providers, replies, verdicts
from faithchain.models.hosted.checking import CACHED, ServerCheck
from faithchain.models.hosted.connection import Call, Connection
from faithchain.models.hosted.verdicts import Pick
from faithchain.models.protocols import OnPiece, Reply, Scores, Support, Window
from faithchain.models.structured import structured_reply
from faithchain.prompts import chat, paper, support
from faithchain.prompts.input import LETTERS, Prompt, PromptInput, Request, prompt_text
from faithchain.text import reasoning
from faithchain.text.sources import Sources
from faithchain.text.words import estimate_tokens

_LOGPROBS = {"logprobs": True, "top_logprobs": 20}
_BRIEF = {"max_tokens": 3, "think": False}
_MOST_SCORED_OPTIONS = 26  # each needs a label of one token
_NEVER_CUT_TOKENS = 2048  # no server's window is smaller


class ServerModel:
    """Reads log-probabilities where the server gives them, and otherwise the reply's words."""

    lettered = True
    concurrency = 16

    def __init__(self, llm: Runnable[Any, Any], models: list[providers.Provider]) -> None:
        self.is_structured = any(model.is_piped for model in models)
        self.configurable = any(model.configurable for model in models)
        first, *others = (model.client for model in models)
        self._writer = Connection(llm, models)
        # A verdict is plain text, so it is asked of the client without its parser.
        self._judge = Connection(
            first.with_fallbacks(others) if self.is_structured else llm, models
        )
        self._models = models
        self._is_self_hosted = all(map(providers.is_self_hosted, models))
        self.name = self._writer.name
        size = min(map(providers.window, models))
        self.window = Window(size, answer_tokens=min(512, size // 4))

    @property
    def method(self) -> ScoringMethod:
        return "top_logprobs" if self._judge.gives_logprobs else "text"

    @property
    def opens_with_verdict(self) -> bool:
        openings = self._judge.lessons.openings
        is_willing = openings[False] < openings[True] + 2
        return is_willing and all(map(providers.writes_freely, self._models))

    @property
    def thinks_untagged(self) -> bool:
        return self._writer.lessons.thinks_untagged

    def identity(self) -> str:
        return digest(self.window.size, *map(providers.settings, self._models))

    def secrets(self) -> list[str]:
        return [secret for model in self._models for secret in providers.secrets(model)]

    def render(self, inputs: PromptInput, request: Request = "answer") -> Prompt:
        wording = paper if inputs.literal and request == "answer" else chat
        prompt: Prompt = wording.render(inputs, request, lettered=True)
        return prompt

    def write(
        self, prompt: Prompt, config: RunnableConfig, on_piece: OnPiece | None = None
    ) -> Steps[Reply]:
        stream = on_piece is not None and not self.is_structured
        call = yield from self._writer.open(prompt, config, {}, stream=stream)
        if not stream and not isinstance(output := call.chunks[0], str | BaseMessage):
            return structured_reply(output)
        return (yield from call.finish(on_piece))

    def read_reply(
        self, prompt: Prompt, message: BaseMessage, config: RunnableConfig
    ) -> Steps[Reply]:
        return self._writer.read(prompt, [message], config)

    def begin(
        self, prompt: Prompt, config: RunnableConfig, *, stream: bool
    ) -> Steps[Scores | None]:
        stream = stream or all(map(providers.may_stream_unasked, self._models))
        wishes = _LOGPROBS | CACHED | {"stop": chat.second_openings(prompt)}
        call = yield from self._judge.open(prompt, config, wishes, stream=stream)
        while not (pick := _opening_of(call)) and (yield from call.read_on()):
            pass
        if not call.stream:
            yield from call.finish()  # a failure must not pass for a verdict
            pick = verdicts.read_opening(call.conclusion)
        self._judge.lessons.openings[pick is not None] += 1
        if pick is None:
            return None
        # A stream that is stopped never says how much of its prompt was read.
        may_be_cut = self._is_self_hosted and (
            estimate_tokens(prompt_text(prompt)) > _NEVER_CUT_TOKENS
        )
        text = "".join(map(replies.text_of, call.chunks))
        skipped = len(text) - len(reasoning.strip_reasoning(text).lstrip()) + pick.end
        has_answer = pick.choice < len(chat.OPENINGS) - 1 and bool(call.conclusion[pick.end :])
        scores = self._scores(call, pick, chat.OPENINGS)
        return replace(scores, begun=_Begun(call, skipped, has_answer, may_be_cut))

    def score_answerability(self, inputs: PromptInput, config: RunnableConfig) -> Steps[Scores]:
        read = partial(verdicts.read_verdict, refusal=inputs.refusal)
        return self._choose(self.render(inputs, "verdict"), chat.VERDICTS, read, config)

    def score_choices(self, inputs: PromptInput, config: RunnableConfig) -> Steps[Scores]:
        return self.score_options(self.render(inputs), inputs.item.options, config)

    def score_options(
        self, prompt: Prompt, options: Sequence[str], config: RunnableConfig
    ) -> Steps[Scores]:
        if len(options) > _MOST_SCORED_OPTIONS and self._judge.gives_logprobs:
            raise UsageError(
                f"{self.name} can score {_MOST_SCORED_OPTIONS - 1} choices, not {len(options) - 1}"
                ". Set logprobs=False on the model to use the text method instead."
            )
        read = partial(verdicts.read_option, options=options)
        return self._choose(prompt, LETTERS[: len(options)], read, config)

    def score_support(
        self,
        question: Question,
        sources: Sources,
        before: str,
        sentences: Sequence[str],
        config: RunnableConfig,
    ) -> Steps[list[Support]]:
        check = ServerCheck(self._judge, self.window)
        return check.score_support(question, sources, before, sentences, config)

    def _choose(
        self,
        prompt: Prompt,
        labels: Sequence[str],
        read: Callable[[str], Pick | None],
        config: RunnableConfig,
    ) -> Steps[Scores]:
        """Ask for a label in a few tokens. Failing that, hold a self-hosted model to a schema."""
        judge, pick = self._judge, None
        if not self._is_self_hosted or "max_tokens" not in judge.lessons.lacks:
            call = yield from judge.ask(prompt, config, _LOGPROBS | _BRIEF | CACHED)
            pick = read(call.conclusion)
            if self._is_self_hosted and not call.conclusion:  # it spent them on thinking
                judge.learn_lack("max_tokens", "temperature")
        if self._is_self_hosted and not (pick and _is_scored(pick, judge)):
            held = {"response_format": support.label_schema(labels), "think": False}
            call = yield from judge.ask(prompt, config, _LOGPROBS | held)
            pick = read(call.conclusion)
        if pick is None:
            raise ModelReplyError(
                f"{self.name} was asked for one of {', '.join(labels)}, and replied "
                f'{call.conclusion!r:.200}. Raise its limit on output tokens, or use judge="local".'
            )
        return self._scores(call, pick, labels)

    def _scores(self, call: Call, pick: Pick, labels: Sequence[str]) -> Scores:
        asked = [HumanMessage(call.prompt)] if isinstance(call.prompt, str) else call.prompt
        check = ServerCheck(self._judge, self.window, [*asked, AIMessage(labels[pick.choice])])
        if self._judge.gives_logprobs and pick.start is not None:
            tokens = replies.scored_tokens(call.chunks)
            if weights := verdicts.label_weights(tokens, call.conclusion, pick.start, labels):
                return replace(Scores.from_weights(weights, sum(weights)), checker=check)
            self._judge.learn_lack("logprobs")
        return Scores(pick.choice, checker=check)


@dataclass(frozen=True)
class _Begun:
    call: Call
    skipped: int
    has_answer: bool
    must_be_read: bool

    def finish(self, on_piece: OnPiece | None) -> Steps[Reply]:
        return self.call.finish(on_piece, self.skipped)

    def stop(self) -> Steps[None]:
        yield from self.call.finish() if self.must_be_read else self.call.close()


def _opening_of(call: Call) -> Pick | None:
    """The verdict, once words follow it. So a lone "Missing" is read to its end and its usage."""
    conclusion = call.conclusion
    pick = verdicts.read_opening(conclusion)
    return pick if pick and conclusion[pick.end :].strip("*_") else None


def _is_scored(pick: Pick, judge: Connection) -> bool:
    """Whether a pick has all that the server can give. An option's words have no probability."""
    return pick.start is not None or not judge.gives_logprobs
