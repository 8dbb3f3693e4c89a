"""Structured output as a reply that can be checked: JSON, and the way back to the app's type."""

import json
from typing import Any

from langchain_core.messages import BaseMessage
from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_json

from faithchain.core.errors import ModelReplyError, UsageError
from faithchain.models.protocols import Reply


def structured_reply(output: Any) -> Reply:
    if output is None:
        raise ModelReplyError("The model was asked for structured output, and gave none.")
    if isinstance(output, dict) and isinstance(output.get("raw"), BaseMessage):
        raise UsageError("The raw message would hold unchecked text. Leave out include_raw=True.")
    text = to_json(output, by_alias=True).decode()
    if isinstance(output, BaseModel):
        return Reply(text, parse=type(output).model_validate_json)
    if isinstance(output, dict | list):
        return Reply(text, parse=json.loads)
    return Reply(text, parse=TypeAdapter(type(output)).validate_json)
