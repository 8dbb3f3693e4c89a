"""Answer from retrieved chunks, with evidence that points into the files."""

from collections.abc import Sequence
from typing import Any

from langchain_core.documents import Document
from langchain_core.runnables import Runnable

from faithchain.core.answer import Answer, Evidence
from faithchain.core.question import Passage
from faithchain.documents.sections import for_reading
from faithchain.text.sentences import sentence_spans
from faithchain.text.words import terms


def answer_from(
    chain: Runnable[Any, Answer], question: str, chunks: Sequence[Document], choices: Sequence[str]
) -> Answer:
    context = [for_reading(chunk) for chunk in chunks]
    answer = chain.invoke({"question": question, "context": context, "choices": choices})
    claims = [
        claim.model_copy(update={"evidence": _in_files(claim.evidence, chunks)})
        for claim in answer.claims
    ]
    return answer.model_copy(
        update={"claims": claims, "evidence": _in_files(answer.evidence, chunks)}
    )


def _in_files(evidence: Sequence[Evidence], chunks: Sequence[Document]) -> list[Evidence]:
    """The model read tidied text. Each quote is found again in the words of the file."""
    found = {}
    for each in evidence:
        chunk = chunks[each.document]
        metadata = {key: chunk.metadata[key] for key in ("source", "page") if key in chunk.metadata}
        text, wanted = chunk.page_content, terms(each.quote)
        start, end = max(
            sentence_spans(text),
            key=lambda span: (len(wanted & terms(text[slice(*span)])), span[0] - span[1]),
        )
        passage = Passage(text[start:end], each.document, metadata, chunk.metadata["start"] + start)
        found[each.document, start] = passage.as_evidence()
    return [*found.values()]
