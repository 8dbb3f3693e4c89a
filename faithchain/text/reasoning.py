"""The reasoning that some models write before their reply."""


def strip_reasoning(reply: str) -> str:
    """Drop the reasoning. While it is unfinished, nothing is left."""
    return reply.partition("</think>")[2] if reply.lstrip().startswith("<think>") else reply
