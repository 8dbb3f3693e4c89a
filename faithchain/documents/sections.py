"""Cut a document into chunks that keep their words verbatim and know their headings."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from langchain_core.documents import Document

from faithchain.core.question import Passage
from faithchain.documents.readers import PLAIN_SUFFIXES
from faithchain.text.chunks import CHUNK_TOKENS, split
from faithchain.text.sentences import TABLE_RULE
from faithchain.text.words import terms

_DEEPEST_INDENT = 80
_HEADING_OR_CODE = re.compile(r"^```.*?^```|^(#{1,6}) +([^\n]{1,300})$", re.MULTILINE | re.DOTALL)
_TABLE_RULE = re.compile(f"^(?=.*---){TABLE_RULE}", re.MULTILINE)
_MARKUP = re.compile(
    r"(?P<block>```(?s:.*?)(?:```|\Z))"
    r"|`(?P<code>[^`\n]+)`"
    r"|(?<!~)~~[^\s~][^~]*~~"
    r"|!?\[(?P<label>[^\[\]\n]*)\]\([^()\s]*\)"
    r"|(?<!\w)\*\*(?P<bold>[^*\n]+)\*\*(?!\w)"
    r"|\\(?P<escaped>[!-/:-@\[\]_`{-~])"
    r"|</?a\b[^<>\n]*>"
)
# Indentation stays, since it may be code.
_PADDING = re.compile(r"(```.*?(?:```|\Z))|(?<=\S)[ \t]+(?=[ \n])|\n[ \t\n]*(?=\n)", re.DOTALL)


def chunk_document(document: Document) -> Iterator[Document]:
    text = document.page_content
    stem = PurePath(document.metadata.get("source", "")).stem
    folders, name = (
        re.sub(r"[-_]", " ", each) for each in (document.metadata.get("folders", ""), stem)
    )
    for start, end, headings in _sections(text):
        is_news = terms(name) - terms(" ".join([folders, *headings]))
        title = ": ".join(filter(None, [folders, name if is_news else "", *headings]))
        is_in_code = False
        for chunk in split(Passage(text[start:end], 0, {}, start), CHUNK_TOKENS):
            # A chunk that starts inside a long block of code gets its fence and its indentation.
            line = text[max(start, chunk.offset - _DEEPEST_INDENT) : chunk.offset]
            indent = line[len(line.rstrip(" \t")) :] * is_in_code
            lead = "\n".join(filter(None, [title, chunk.header, "```" * is_in_code]))
            metadata = {**document.metadata, "start": chunk.offset, "lead": f"{lead}\n{indent}"}
            yield Document(chunk.text, metadata=metadata)
            is_in_code ^= chunk.text.count("```") % 2 == 1


def for_reading(chunk: Document) -> str:
    """The chunk as a model should see it: under its headings, and without Markdown's markup."""
    text = chunk.metadata["lead"] + chunk.page_content
    if not str(chunk.metadata.get("source", ".txt")).lower().endswith(PLAIN_SUFFIXES):
        text = _TABLE_RULE.sub("|---|", _without_markup(text))
    return _PADDING.sub(r"\1", text).strip()


def _without_markup(text: str) -> str:
    def content(match: re.Match[str]) -> str:
        inner = match["label"] or match["bold"]
        kept = match["block"] or match["code"] or match["escaped"] or ""
        return _without_markup(inner) if inner else kept

    return _MARKUP.sub(content, text)


def _sections(text: str) -> Iterator[tuple[int, int, list[str]]]:
    """Yield each section's offsets, with the headings above it."""
    headings = [match for match in _HEADING_OR_CODE.finditer(text) if match[1]]
    starts = [*(heading.start() for heading in headings), len(text)]
    levels = [*(len(heading[1]) for heading in headings), 0]
    yield 0, starts[0], []
    above: dict[int, str] = {}
    for heading, level, end, next_level in zip(
        headings, levels, starts[1:], levels[1:], strict=False
    ):
        above = {depth: words for depth, words in above.items() if depth < level}
        if not text[heading.end() : end].strip() and next_level <= level:
            # A heading with nothing under it is a statement of its own.
            yield heading.start(2), end, list(above.values())
        above[level] = heading[2].strip()
        yield heading.end(), end, list(above.values())
