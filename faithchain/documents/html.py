"""An HTML page's text. No tree is built, so any depth of nesting reads in linear time."""

from collections import Counter
from html import unescape
from html.parser import HTMLParser

# What stands before and after an element's text. Every element not named here gets its own line.
_INLINE = "a|abbr|b|cite|code|del|em|font|i|ins|kbd|mark|q|s|small|span|strong|sub|time|u|var"
_AROUND = {
    **dict.fromkeys(_INLINE.split("|"), ("", "")),
    **dict.fromkeys(["td", "th"], (" | ", " ")),
    **{f"h{level}": (f"\n{'#' * level} ", "\n") for level in range(1, 7)},
    "sup": ("^", ""),
}
_HIDDEN = {"script", "style", "template"}
_NEVER_CLOSED = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "wbr"}


def page_text(source: str) -> str:
    page = _Page()
    # Line breaks in the source are only spaces.
    page.feed(" ".join(source.split()))
    # What is left never closes. On older Pythons, `close` takes quadratic time over it.
    page.handle_data(unescape(page.rawdata))
    lines = "".join(page.pieces).split("\n")
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._open: list[tuple[str, str]] = []  # each element, with what stands after it
        self._depth: Counter[str] = Counter()
        self._cells: set[str] = set()  # the kinds in the last table row

    def handle_starttag(self, tag: str, attrs: object) -> None:
        before, after = _AROUND.get(tag, ("", "") if tag in _HIDDEN else ("\n", "\n"))
        # A row may follow a cell that was left open.
        if before == "\n" and tag != "tr" and self._open and self._open[-1][0] in {"td", "th"}:
            before = after = " "
        if tag == "tr" and self._cells == {"th"}:
            before = "\n|---|\n"  # as in Markdown, this marks the row above as the header
        if tag in {"table", "tr"}:
            self._cells.clear()
        self._cells |= {tag} & {"td", "th"}
        self.handle_data(before)
        if tag not in _NEVER_CLOSED:
            self._open.append((tag, after))
            self._depth[tag] += 1

    def handle_endtag(self, tag: str) -> None:
        closed = None
        while self._depth[tag] and closed != tag:
            closed, after = self._open.pop()
            self._depth[closed] -= 1
            self.handle_data(after)

    def handle_data(self, data: str) -> None:
        if not any(self._depth[tag] for tag in _HIDDEN):
            self.pieces.append(data)
