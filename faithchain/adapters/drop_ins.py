"""Drop-in replacements for LangChain's stuff-documents and retrieval chains."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import convert_to_messages
from langchain_core.output_parsers import BaseOutputParser
from langchain_core.prompts import BasePromptTemplate, format_document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableAssign, RunnableLambda, RunnableParallel

from faithchain.adapters.chain import AbstainingQAChain
from faithchain.adapters.outputs import ParseAnswer, SpreadAnswer
from faithchain.core.parsing import parse_question
from faithchain.core.question import Passage, Question
from faithchain.models import ModelLike
from faithchain.models.protocols import Server
from faithchain.prompts.app import with_context_variable


def create_faithful_documents_chain(
    llm: ModelLike = None,
    prompt: BasePromptTemplate[Any] | None = None,
    *,
    output_parser: BaseOutputParser[Any] | None = None,
    document_prompt: BasePromptTemplate[str] | None = None,
    document_separator: str = "\n\n",
    document_variable_name: str = "context",
    **options: Any,
) -> Runnable[Mapping[str, Any], Any]:
    """`create_stuff_documents_chain`, but it follows the documents or says "I don't know".

    It returns a string, what `output_parser` makes of it, or the model's structured output. The
    full `Answer` goes to the callbacks, as the custom event "faithchain_answer", and a whole string
    has it as `.answer`. `options` go to `AbstainingQAChain`.

    Example:
        ```python
        chain = create_retrieval_chain(retriever, create_faithful_documents_chain(llm, prompt))
        ```
    """
    if prompt is not None:
        prompt = with_context_variable(prompt, document_variable_name)
    chain = _DocumentsChain(llm, prompt=prompt, **options)
    chain.variable = document_variable_name
    chain.lay_out = partial(_format_documents, document_prompt, document_separator)
    chain._parse = output_parser.parse if output_parser else None
    writer = chain.pipeline.writer
    output = ParseAnswer(
        output_parser, is_structured=isinstance(writer, Server) and writer.is_structured
    )
    return (chain | output).with_config(run_name="faithful_documents_chain")


def create_faithful_retrieval_chain(
    retriever: BaseRetriever | Runnable[dict[str, Any], list[Document]],
    llm: ModelLike = None,
    prompt: BasePromptTemplate[Any] | None = None,
    **options: Any,
) -> Runnable[dict[str, Any], dict[str, Any]]:
    """Retrieve, then answer or abstain. `options` go to `AbstainingQAChain`.

    It returns the input with `context`, `answer` (a string) and the other fields of `Answer`.
    """
    search: Runnable[Any, Any] = retriever
    if isinstance(retriever, BaseRetriever):
        search = RunnableLambda(_queries) | retriever.map() | RunnableLambda(_interleaved)
    # `RunnablePassthrough.assign` builds the same, but its result does not pickle.
    chain = (
        RunnableAssign(RunnableParallel(context=search.with_config(run_name="retrieve_documents")))
        | RunnableAssign(RunnableParallel(answer=_DocumentsChain(llm, prompt=prompt, **options)))
        | SpreadAnswer()
    )
    return chain.with_config(run_name="faithful_retrieval_chain")


class _DocumentsChain(AbstainingQAChain):
    """Takes its input under the app's own names, and formats documents as the app does."""

    variable = "context"
    lay_out: Any = None

    def _parse_input(self, values: Any) -> Question:
        if not isinstance(values, Mapping):
            return super()._parse_input(values)
        renamed = {**values, "context": values.get(self.variable)}
        if "history" in values:
            renamed.setdefault("chat_history", values["history"])
        if "question" not in values and "input" not in values:
            renamed |= self._find_question(values)
        question = super()._parse_input(renamed)
        return replace(question, lay_out=self.lay_out) if self.lay_out else question

    def _find_question(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Look in the last of the `messages`, under a telling name, or in the only other text."""
        if values.get("messages"):
            *history, last = convert_to_messages(values["messages"])
            return {"question": str(last.text), "chat_history": history}
        texts = {
            name: value
            for name, value in values.items()
            if isinstance(value, str) and name not in {self.variable, "chat_history", "history"}
        }
        named = [value for name, value in texts.items() if re.search("question|query|input", name)]
        found = named or list(texts.values())
        return {"question": found[0]} if len(found) == 1 else {}


def _format_documents(
    prompt: BasePromptTemplate[str] | None, separator: str, passages: Sequence[Passage]
) -> str:
    return separator.join(
        format_document(Document(each.readable, metadata=each.metadata), prompt)
        if prompt
        else each.readable
        for each in passages
    )


def _queries(values: dict[str, Any]) -> list[str]:
    return parse_question({**values, "context": []}).queries


def _interleaved(results: list[list[Document]]) -> list[Document]:
    first, *others = results
    others = [[each for each in found if each not in first] for found in others]
    return [each for rank in zip_longest(first, *others) for each in rank if each is not None]
