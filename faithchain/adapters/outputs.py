"""Turn the chain's growing `Answer` into what an app expects: text, token by token."""

from collections.abc import AsyncIterator, Iterator
from itertools import chain
from typing import Any

from langchain_core.output_parsers import BaseOutputParser, StrOutputParser
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.utils import AddableDict

from faithchain.core.answer import Answer


class _NewText:
    """Given each state of an answer, returns the text that it adds."""

    _said = 0

    def __call__(self, answer: Answer) -> str:
        said, self._said = self._said, len(answer.text)
        return answer.text[said:]


class ParseAnswer(Runnable[Answer, Any]):
    """Passes the answer's text to the app's parser. A refusal that it cannot parse stays text."""

    def __init__(self, parser: BaseOutputParser[Any] | None) -> None:
        self._parser = parser or StrOutputParser()

    def invoke(self, input: Answer, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        try:
            return self._parser.invoke(input.text, config)
        except ValueError:
            if input.abstained:
                return input.text
            raise

    def transform(
        self, input: Iterator[Answer], config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Any]:
        if (first := next(input)).abstained:
            yield from (self.invoke(answer, config) for answer in chain([first], input))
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

        if first.abstained:
            await anext(input, None)  # lets the chain close its run
            yield await self.ainvoke(first, config)
        else:
            async for output in self._parser.atransform(pieces(), config):
                yield output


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
