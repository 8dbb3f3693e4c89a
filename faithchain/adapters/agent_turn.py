"""Read an agent's messages as a question with its context."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from faithchain.text.words import terms

_NOTED_QUESTION = "faithchain_question"
_ASKS = re.compile(
    r"[?？]|(?:^|[.,!] )\W*(?:(?:and|also|now|ok|please)\W+)*(?:wh(?:at|en|ere|ich|o|om|ose|y)|how"
    r"|is|are|does|did|can|list|name|give|tell|describe|explain|summari[sz]e|compare"
    r"|i (?:need|want|would like) to know)\b",
    re.IGNORECASE,
)
_PLEASANTRIES = terms(
    """thanks thank hello hi hey bye goodbye good morning evening afternoon day today great nice
    cool awesome perfect ok okay please going doing up help helpful joke sure really well name
    week weekend say again repeat rephrase translate shorter simpler simply briefly make put
    english french german spanish chinese japanese gracias hola adiós tal estás 谢 你 好 再 见"""
)


@dataclass(frozen=True)
class AgentTurn:
    """The chain's input for this turn. `failure` is set if all of its retrieval failed."""

    values: dict[str, Any]
    failure: str | None


def read_turn(messages: Sequence[BaseMessage], tools: Collection[str] | None) -> AgentTurn | None:
    """Return `None` for a turn that rests on no retrieval."""
    start, question = _find_question(messages)
    if not question.strip():
        return None
    called = {
        call["id"]: call["name"]
        for message in messages
        if isinstance(message, AIMessage)
        for call in message.tool_calls
    }
    results = {
        index: message
        for index, message in enumerate(messages)
        if isinstance(message, ToolMessage)
        and (tools is None or (message.name or called.get(message.tool_call_id)) in tools)
    }
    latest = [message for index, message in results.items() if index > start]
    if not latest and not (results and _asks_for_facts(question)):
        return None
    found = [each for message in results.values() for each in _documents(message)]
    unique = {document.page_content: document for document in found}
    failed = latest and all(message.status == "error" for message in latest)
    return AgentTurn(
        {
            "question": question,
            "context": [*unique.values()],
            "chat_history": messages[:start],
        },
        failure=latest[-1].text if failed else None,
    )


def note_question(messages: Sequence[BaseMessage], tool_call: BaseMessage) -> None:
    """Keep the question with the tool call, since a summary may soon replace the user's message."""
    tool_call.response_metadata[_NOTED_QUESTION] = _find_question(messages)[1]


def _find_question(messages: Sequence[BaseMessage]) -> tuple[int, str]:
    """Return where this turn starts, and what the user said."""
    noted = ""
    for index, message in reversed(list(enumerate(messages))):
        noted = noted or message.response_metadata.get(_NOTED_QUESTION, "")
        if isinstance(message, HumanMessage):
            is_summary = message.additional_kwargs.get("lc_source") == "summarization"
            return index, noted if is_summary else message.text
    return 0, noted


def _asks_for_facts(text: str) -> bool:
    words = terms(text)
    if not words:  # "why?" asks for more; "how are you?" does not
        return bool(_ASKS.search(text)) and "you" not in text.casefold()
    return bool(_ASKS.search(text) and words - _PLEASANTRIES)


def _documents(message: ToolMessage) -> list[Document]:
    if message.status == "error":
        return []
    artifact = message.artifact if isinstance(message.artifact, list | tuple) else []
    documents = [document for each in artifact if (document := _as_document(each))]
    if documents:
        return documents
    text = "" if message.text.strip() in {"[]", "null"} else message.text
    return [Document(text, metadata={"tool": message.name, "tool_call_id": message.tool_call_id})]


def _as_document(item: Any) -> Document | None:
    if isinstance(item, Mapping) and "page_content" in item:  # as it comes back from a checkpoint
        return Document(item["page_content"], metadata=item.get("metadata") or {})
    return item if isinstance(item, Document) else None
