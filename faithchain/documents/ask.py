"""Answer from retrieved chunks, with evidence that points into the files."""

from collections.abc import Sequence
from typing import Any

from langchain_core.documents import Document
from langchain_core.runnables import Runnable

from faithchain.core.answer import Answer
from faithchain.core.question import Passage
from faithchain.documents.sections import for_reading
from faithchain.text.quotes import find_support


def answer_from(
    chain: Runnable[Any, Answer], question: str, chunks: Sequence[Document], choices: Sequence[str]
) -> Answer:
    context = [for_reading(chunk) for chunk in chunks]
    answer = chain.invoke({"question": question, "context": context, "choices": choices})
    # The model read tidied text. Each quote is found again in the words of the file.
    evidence = []
    for each in answer.evidence:
        chunk = chunks[each.document]
        metadata = {key: chunk.metadata[key] for key in ("source", "page") if key in chunk.metadata}
        passage = Passage(chunk.page_content, each.document, metadata, chunk.metadata["start"])
        evidence += find_support(each.quote, "", [passage])
    return answer.model_copy(update={"evidence": evidence})
