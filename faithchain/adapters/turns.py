"""Read an agent's messages as a question with its context."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from faithchain.words import terms

_ASKS = re.compile(
    r"[?？]|(?:^|[.,!] )\W*(?:(?:and|also|now|ok|please)\W+)*(?:wh(?:at|en|ere|ich|o|om|ose|y)|how"
    r"|is|are|does|did|can|list|name|give|tell|describe|explain|summari[sz]e|compare"
    r"|i (?:need|want|would like) to know)\b",
    re.IGNORECASE,
)
_PLEASANTRIES = terms(
    """thanks thank hello hi hey bye goodbye good morning evening afternoon day today great nice
    cool awesome perfect ok okay please going doing up help helpful joke sure really well name
    gracias hola adiós tal estás 谢 你 好 再 见"""
)


@dataclass(frozen=True)
class AgentTurn:
    """The chain's input for this turn. `failure` is set if all of its retrieval failed."""

    values: dict[str, Any]
    failure: str | None


def read_turn(messages: Sequence[BaseMessage], tools: Collection[str] | None) -> AgentTurn | None:
    """Return `None` for a turn that rests on no retrieval."""
    asked = [index for index, each in enumerate(messages) if isinstance(each, HumanMessage)]
    if not asked or not (question := messages[asked[-1]].text).strip():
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
    latest = [message for index, message in results.items() if index > asked[-1]]
    if not latest and not (results and _asks_for_facts(question)):
        return None
    found = [each for message in results.values() for each in _documents(message)]
    unique = {document.page_content: document for document in found}
    failed = latest and all(message.status == "error" for message in latest)
    return AgentTurn(
        {
            "question": question,
            "context": [*unique.values()],
            "chat_history": messages[: asked[-1]],
        },
        failure=latest[-1].text if failed else None,
    )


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
