"""What a server's reply says about itself: how it ended, what was read, how sure each token was."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from faithchain.core.errors import ModelReplyError
from faithchain.text import reasoning

_END_KEYS = ("finish_reason", "done_reason", "stop_reason", "stopReason", "status", "reason")
_BLOCKED = {
    "blocklist",
    "content_filter",
    "content_filtered",
    "guardrail_intervened",
    "language",
    "prohibited_content",
    "recitation",
    "refusal",
    "safety",
    "spii",
}
_FAILED = {
    "abort",
    "cancelled",
    "error",
    "failed",
    "insufficient_system_resource",
    "malformed_function_call",
    "malformed_model_output",
    "other",
}
_OUT_OF_TOKENS = {
    "length",
    "max_output_tokens",
    "max_tokens",
    "model_context_window_exceeded",
    "model_length",
}


def text_of(chunk: Any) -> str:
    text = str(chunk.text if isinstance(chunk, BaseMessage) else chunk)
    return text.encode(errors="replace").decode()  # JSON can carry half of an emoji


def is_cut(name: str, chunks: Sequence[Any], *, must_say: bool) -> bool:
    """Whether a reply ran out of tokens. Raise if it was blocked, failed or broke off."""
    messages = _messages(chunks)
    found = [each.response_metadata for each in messages]
    found += [details for each in found if (details := each.get("incomplete_details"))]
    # A whole reply from a lax server says `None`, and a cut stream nothing.
    ends = {str(each[key]).lower() for each in found for key in _END_KEYS if key in each}
    if ends & _BLOCKED:
        raise ModelReplyError(f"The provider of {name} blocked the reply.")
    if failure := ends & _FAILED:
        raise ModelReplyError(f"{name} failed in mid-reply ({failure.pop()}). Try again.")
    # `invoke` streams too, on Ollama or when someone listens. A canned message has no id.
    if must_say and not ends - {"in_progress"} and any(each.id for each in messages):
        raise ModelReplyError(f"The stream from {name} broke off before the reply ended.")
    return bool(ends & _OUT_OF_TOKENS)


def tokens_read(chunks: Sequence[Any]) -> int:
    return max((usage.get("input_tokens", 0) for usage in _usages(chunks)), default=0)


def has_reasoning(chunks: Sequence[Any]) -> bool:
    return (
        any(each.additional_kwargs.get("reasoning_content") for each in _messages(chunks))
        or any(each.get("output_token_details", {}).get("reasoning") for each in _usages(chunks))
        or reasoning.END in "".join(map(text_of, chunks))
    )


def scored_tokens(chunks: Sequence[Any]) -> list[Any]:
    """Each token with its log-probability and its likeliest rivals, as OpenAI and Ollama give."""
    found = [each.response_metadata.get("logprobs") or [] for each in _messages(chunks)]
    lists = [(each.get("content") or []) if isinstance(each, dict) else each for each in found]
    return [token for each in lists for token in each]


def _messages(chunks: Sequence[Any]) -> list[BaseMessage]:
    return [each for each in chunks if isinstance(each, BaseMessage)]


def _usages(chunks: Sequence[Any]) -> list[Any]:
    return [usage for each in chunks if (usage := getattr(each, "usage_metadata", None))]
