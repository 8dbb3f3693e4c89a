"""Read an agent's messages as a question with its context."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    BaseMessage,
    HumanMessage,
    ToolCall,
    ToolMessage,
)

from faithchain.core.question import Passage
from faithchain.prompts.input import as_speech

_CALL = "tool_call"
_CALL_CHARACTERS = 400
_NOTED_QUESTION = "faithchain_question"


@dataclass(frozen=True)
class AgentTurn:
    """The chain's input for this turn. `failure` is set if all of its retrieval failed."""

    values: dict[str, Any]
    failure: str | None


def read_turn(messages: Sequence[BaseMessage], tools: Collection[str] | None) -> AgentTurn | None:
    """Return `None` as long as nothing has been retrieved.

    The context is all that was retrieved, and what the other tools have reported in this turn.
    """
    start, question = _find_question(messages)
    calls = {
        call["id"]: call
        for message in messages
        if isinstance(message, AIMessage)
        for call in message.tool_calls
    }
    documents: dict[str, Document] = {}
    latest, has_retrieved = [], False
    for index, message in enumerate(messages):
        if not isinstance(message, ToolMessage):
            continue
        call = calls.get(message.tool_call_id)
        is_named = tools is not None and (message.name or (call and call["name"])) in tools
        retrieves = is_named or tools is None
        has_retrieved |= retrieves
        latest += [message] * (retrieves and index > start)
        if retrieves or index > start:
            for each in _documents(message, None if is_named else call, retrieves=retrieves):
                documents[f"{each.metadata.get(_CALL)}{each.page_content}"] = each
    if not (has_retrieved and question.strip()):
        return None
    failed = latest and all(message.status == "error" for message in latest)
    return AgentTurn(
        {"question": question, "context": [*documents.values()], "chat_history": messages[:start]},
        failure=latest[-1].text if failed else None,
    )


def lay_out(passages: Sequence[Passage]) -> str:
    """A result such as "sent" means little without the call that it answers."""
    return "\n\n".join(
        f"{each.metadata[_CALL]} returned: {each.readable}"
        if _CALL in each.metadata
        else each.readable
        for each in passages
    )


def as_said_by(
    narrator: str, messages: list[AnyMessage], tools: Collection[str] | None
) -> list[AnyMessage]:
    """Put the text that was retrieved in the narrator's mouth, and refer the user's turn to him."""
    framed = [
        each.model_copy(update={"content": as_speech(narrator, each.text)})
        if isinstance(each, ToolMessage)
        and each.status != "error"
        and (tools is None or each.name in tools)
        and {block["type"] for block in each.content_blocks} == {"text"}
        else each
        for each in messages
    ]
    start, question = _find_question(messages)
    if framed != messages and messages[start].content == question:
        # In brackets, since the turn may be a command, which must not become a question.
        framed[start] = messages[start].model_copy(
            update={"content": f"{question} (according to {narrator})"}
        )
    return framed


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


def _documents(message: ToolMessage, call: ToolCall | None, *, retrieves: bool) -> list[Document]:
    if message.status == "error" and retrieves:
        return []
    artifact = message.artifact if isinstance(message.artifact, list | tuple) else []
    if documents := [document for each in artifact if (document := _as_document(each))]:
        return documents
    text = "" if message.text.strip() in {"[]", "null"} and retrieves else message.text
    metadata = {"tool": message.name, "tool_call_id": message.tool_call_id}
    if call:
        arguments = json.dumps(call["args"], ensure_ascii=False, default=str)
        metadata[_CALL] = f"{call['name']}({arguments[:_CALL_CHARACTERS]})"
    return [Document(text, metadata=metadata)]


def _as_document(item: Any) -> Document | None:
    if isinstance(item, Mapping) and "page_content" in item:  # as it comes back from a checkpoint
        return Document(item["page_content"], metadata=item.get("metadata") or {})
    return item if isinstance(item, Document) else None
