"""The Runnable that checks an answer from any source against its context."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig

from faithchain.answering.draft import Draft
from faithchain.core import steps
from faithchain.core.answer import Claim
from faithchain.core.parsing import parse_written_answer
from faithchain.core.steps import Steps
from faithchain.core.streams import hidden
from faithchain.judging.support import SupportCheck
from faithchain.models import LOCAL_JUDGE, ModelLike, open_judge
from faithchain.models.protocols import Reply


class AnswerChecker(Runnable[Mapping[str, Any], list[Claim]]):
    """Returns a `Claim` for each sentence of an answer, with its offsets in that answer.

    The input has `answer` and `context`, and optionally `question` and `chat_history`.

    Args:
        judge: "local" for the embedded judge, a LangChain model, or a model's name.

    Example:
        ```python
        claims = AnswerChecker().invoke({"answer": "Ann sang.", "context": "Bosco sang."})
        ```
    """

    def __init__(self, judge: ModelLike = LOCAL_JUDGE) -> None:
        self.judge = open_judge(judge)
        self._given = judge

    def _check(self, values: Any, config: RunnableConfig) -> Steps[list[Claim]]:
        answer, question = parse_written_answer(values)
        if not answer.strip():
            return []
        check = SupportCheck(self.judge, question, question.passages, hidden(config))
        draft = Draft(check, withholds=False)
        yield from draft.close(Reply(answer))
        # The draft starts after any blank lines or reasoning.
        skipped = answer.rindex(draft.text)
        return [
            each.model_copy(update={"start": each.start + skipped, "end": each.end + skipped})
            for each in draft.claims
            if each.start is not None and each.end is not None
        ]

    def invoke(
        self, input: Mapping[str, Any], config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Claim]:
        def run(values: Any, run_manager: Any, config: RunnableConfig) -> list[Claim]:
            return steps.run(self._check(values, config))

        return self._call_with_config(run, input, config)

    async def ainvoke(
        self, input: Mapping[str, Any], config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Claim]:
        async def run(values: Any, run_manager: Any, config: RunnableConfig) -> list[Claim]:
            return await steps.arun(self._check(values, config))

        claims: list[Claim] = await self._acall_with_config(run, input, config)
        return claims

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), self._given), ()
