"""Turn the chain's growing `Answer` into what an app expects: text, or a type of its own."""

from collections.abc import AsyncIterator, Iterator
from itertools import chain
from typing import Any

from langchain_core.output_parsers import BaseOutputParser, StrOutputParser
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.utils import AddableDict

from faithchain.core.answer import Answer
from faithchain.core.errors import AbstainedError


class _NewText:
    """Given each state of an answer, returns the text that it adds."""

    _said = 0

    def __call__(self, answer: Answer) -> str:
        said, self._said = self._said, len(answer.text)
        return answer.text[said:]


class AnswerText(str):
    """An answer's text, with the `Answer` and its citations as `.answer`."""

    answer: Answer


class ParseAnswer(Runnable[Answer, Any]):
    """Passes the answer's text to the app's parser. A type that cannot hold a refusal raises."""

    def __init__(self, parser: BaseOutputParser[Any] | None, *, is_structured: bool) -> None:
        self._parser = parser or StrOutputParser()
        self._is_structured = is_structured

    def invoke(self, input: Answer, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        if input.parsed is not None:
            return input.parsed
        if input.abstained and self._is_structured:
            raise AbstainedError(input)
        try:
            output = self._parser.invoke(input.text, config)
        except ValueError as error:
            if input.abstained:
                raise AbstainedError(input) from error
            raise
        if isinstance(output, str):
            output = AnswerText(output)
            output.answer = input
        return output

    def transform(
        self, input: Iterator[Answer], config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Any]:
        if _comes_whole(first := next(input)):
            next(input, None)  # lets the chain close its run
            yield self.invoke(first, config)
        else:
            pieces = filter(None, map(_NewText(), chain([first], input)))
            yield from self._parser.transform(pieces, config)

    async def atransform(
        self, input: AsyncIterator[Answer], config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        first, new_text = await anext(input), _NewText()

        async def pieces() -> AsyncIterator[str]:
            yield new_text(first)
            async for answer in input:
                if piece := new_text(answer):
                    yield piece

        if _comes_whole(first):
            await anext(input, None)
            yield await self.ainvoke(first, config)
        else:
            async for output in self._parser.atransform(pieces(), config):
                yield output


def _comes_whole(answer: Answer) -> bool:
    return answer.abstained or answer.parsed is not None


class SpreadAnswer(Runnable[dict[str, Any], dict[str, Any]]):
    """Puts the text under "answer", and the other fields beside it once they are final."""

    def invoke(
        self, input: dict[str, Any], config: RunnableConfig | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        return {**input, "answer": input["answer"].text, **_details(input["answer"])}

    def transform(
        self, input: Iterator[dict[str, Any]], config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[dict[str, Any]]:
        spread = _Spread()
        yield from map(spread, input)
        yield spread.details

    async def atransform(
        self,
        input: AsyncIterator[dict[str, Any]],
        config: RunnableConfig | None = None,
        **kwargs: Any,
    ) -> AsyncIterator[dict[str, Any]]:
        spread = _Spread()
        async for chunk in input:
            yield spread(chunk)
        yield spread.details


class _Spread:
    def __init__(self) -> None:
        self._new_text = _NewText()
        self.details = AddableDict()

    def __call__(self, chunk: dict[str, Any]) -> dict[str, Any]:
        if "answer" not in chunk:
            return chunk
        self.details = _details(chunk["answer"])
        return AddableDict({**chunk, "answer": self._new_text(chunk["answer"])})


def _details(answer: Answer) -> AddableDict:
    return AddableDict({name: value for name, value in answer if name != "text"})
