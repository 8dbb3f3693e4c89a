"""The reasoning that some models write before their reply."""

START, END = "<think>", "</think>"


def strip_reasoning(reply: str) -> str:
    """Drop the reasoning, whose opening tag may be in the prompt. If it is unfinished, all goes."""
    _, end, conclusion = reply.partition(END)
    return conclusion if end or reply.lstrip().startswith(START) else reply
