"""Select the demonstrations nearest to a question, as in the paper (KATE)."""

import os
import uuid
import weakref
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from langchain_core.embeddings import Embeddings
from langchain_core.example_selectors import BaseExampleSelector

from faithchain.core import steps
from faithchain.core.errors import UsageError
from faithchain.core.files import digest
from faithchain.core.parsing import parse_question
from faithchain.core.question import join_passages
from faithchain.core.steps import Steps
from faithchain.demonstrations.examples import Examples, bundled, read_examples
from faithchain.demonstrations.store import Pool, connect, only_pool
from faithchain.embeddings import open_embeddings
from faithchain.text.words import estimate_tokens, normalize

if TYPE_CHECKING:
    from chromadb.api import ClientAPI

MAX_K = 16

_SPARE = 2  # further neighbours to fetch, for those that must be passed over
_EMBEDDED_CHARACTERS = 2000  # small embedders read no further


class CounterfactualExampleSelector(BaseExampleSelector):
    """Picks the `k` examples most similar to the input, nearest last, from a Chroma store.

    Args:
        embeddings: LangChain embeddings or their name. The default runs in process.
        examples: Dicts of `question`, `context` and `answer`, or a JSONL or CSV file of them.
            Without any, a store is reopened; with no store either, the bundled pool is used.
        k: How many to select, up to 16.
        max_tokens: The most tokens that the selected examples may have together.
        persist_directory: Keep the store in this folder, rather than in memory.
        client: Keep it in your own Chroma client or server.
        name: The pool's name in the store. By default each set of examples has its own.

    Example:
        ```python
        selector = CounterfactualExampleSelector.from_examples(examples, embeddings, k=4)
        prompt = OpinionPromptTemplate(example_selector=selector)
        ```
    """

    def __init__(
        self,
        embeddings: Embeddings | str | None = None,
        *,
        examples: Examples | None = None,
        k: int = 4,
        max_tokens: int = 4000,
        persist_directory: str | os.PathLike[str] | None = None,
        client: ClientAPI | None = None,
        name: str | None = None,
    ) -> None:
        if not 0 <= k <= MAX_K:
            raise UsageError(f"'k' must be from 0 to {MAX_K}. Got {k!r}.")
        if client is not None and persist_directory is not None:
            raise UsageError("Pass 'client' or 'persist_directory', not both.")
        self.k = k
        self.max_tokens = max_tokens
        self.embeddings = open_embeddings(embeddings)
        in_memory = client is None and persist_directory is None
        if examples is None:
            examples = bundled("demonstrations.jsonl") if in_memory else []
        by_id = _by_id(examples)
        client = client or connect(persist_directory)
        if in_memory:  # all in-memory clients of a process share their collections
            name = uuid.uuid4().hex
        name = name or (digest(sorted(by_id)) if by_id else only_pool(client))
        self._pool = Pool(client, name, self.embeddings)
        if in_memory:
            weakref.finalize(self, self._pool.delete).atexit = False
        steps.run(self._add(by_id))

    @classmethod
    def from_examples(
        cls,
        examples: Examples | None = None,
        embeddings: Embeddings | str | None = None,
        k: int = 4,
        **options: Any,
    ) -> Self:
        """Build a selector over `examples`, by default the bundled pool."""
        pool = bundled("demonstrations.jsonl") if examples is None else examples
        return cls(embeddings, examples=pool, k=k, **options)

    def __len__(self) -> int:
        return len(self._pool)

    def __bool__(self) -> bool:
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the examples, since the store may be out of the reader's reach."""
        build = partial(type(self).from_examples, k=self.k, max_tokens=self.max_tokens)
        return build, (self._pool.everything(), self.embeddings)

    def add_example(self, example: dict[str, Any]) -> None:
        steps.run(self._add(_by_id([example])))

    async def aadd_example(self, example: dict[str, Any]) -> None:
        await steps.arun(self._add(_by_id([example])))

    def select_examples(self, input_variables: dict[str, Any]) -> list[dict[str, Any]]:
        return steps.run(self._select([input_variables]))[0]

    async def aselect_examples(self, input_variables: dict[str, Any]) -> list[dict[str, Any]]:
        return (await steps.arun(self._select([input_variables])))[0]

    def select_many(self, inputs: Sequence[Mapping[str, Any]]) -> list[list[dict[str, Any]]]:
        """Select for many inputs at once, which is much faster than one by one."""
        return steps.run(self._select(inputs))

    def _add(self, examples: dict[str, dict[str, Any]]) -> Steps[None]:
        for batch in self._pool.batches(list(examples)):
            if ids := (yield from steps.compute(partial(self._pool.missing, batch))):
                new = {each: examples[each] for each in ids}
                vectors = yield from self._embed(
                    [(e["question"], e["context"]) for e in new.values()]
                )
                yield from steps.compute(partial(self._pool.add, new, vectors))

    def _select(self, inputs: Sequence[Mapping[str, Any]]) -> Steps[list[list[dict[str, Any]]]]:
        questions = [parse_question({"context": "", **values}) for values in inputs]
        if not self.k or not questions:
            return [[] for _ in questions]
        asked = [(question.text, join_passages(question.passages)) for question in questions]
        vectors = yield from self._embed(asked)
        return (yield from steps.compute(lambda: self._search(asked, vectors, self.k + _SPARE)))

    def _search(
        self, asked: list[tuple[str, str]], vectors: list[list[float]], count: int
    ) -> list[list[dict[str, Any]]]:
        selections = []
        rows = self._pool.nearest(vectors, count)
        for pair, vector, nearest in zip(asked, vectors, rows, strict=True):
            question = normalize(pair[0])
            others = [each for each in nearest if normalize(each["question"]) != question]
            if len(others) < self.k and len(nearest) == count:
                selections += self._search([pair], [vector], count * 4)
            else:
                selections.append(self._within_budget(others[: self.k])[::-1])
        return selections

    def _within_budget(self, examples: list[dict[str, Any]]) -> list[dict[str, Any]]:
        kept, room = [], self.max_tokens
        for example in examples:
            if (cost := estimate_tokens(" ".join(map(str, example.values())))) <= room:
                kept.append(example)
                room -= cost
        return kept

    def _embed(self, pairs: list[tuple[str, str]]) -> Steps[list[list[float]]]:
        # Both sides are the same kind of text, so both are embedded as documents.
        texts = [f"{question}\n{context}"[:_EMBEDDED_CHARACTERS] for question, context in pairs]
        return steps.call(self.embeddings, "embed_documents", texts)


def _by_id(examples: Examples) -> dict[str, dict[str, Any]]:
    shown = [example.as_demonstration() for example in read_examples(examples)]
    return {digest(each): each for each in shown}
