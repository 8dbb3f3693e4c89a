"""HTML as a browser shows it, and the books that are made of it."""

import posixpath
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from zipfile import ZipFile

from faithchain.documents.readers import grids, text

_STRUCK_OUT = ["[style*=line-through]"]  # tags for it become "~~", which is dropped later


def read_html(path: Path) -> str:
    return as_markdown(text.read(path))


def read_epub(path: Path) -> str:
    with ZipFile(path) as book:
        container = ElementTree.fromstring(book.read("META-INF/container.xml"))
        name = container.findall(".//{*}rootfile")[0].attrib["full-path"]
        package = ElementTree.fromstring(book.read(name))
        links = {item.get("id"): item.attrib["href"] for item in package.findall(".//{*}item")}
        chapters = [
            posixpath.join(posixpath.dirname(name), unquote(links[each.get("idref")]))
            for each in package.findall(".//{*}itemref")
        ]
        return "\n\n".join(
            as_markdown(text.decode(book.read(posixpath.normpath(each))))
            for each in dict.fromkeys(chapters)
        )


def as_markdown(html: str) -> str:
    from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

    options = ConversionOptions(
        compact_tables=True,
        exclude_selectors=_STRUCK_OUT,
        extract_metadata=False,
        include_document_structure=True,
        preprocessing=PreprocessingOptions(enabled=False),  # it would drop forms and footers
        strip_tags=["a", "b", "em", "i", "ins", "mark", "strong"],
        sup_symbol="^",
    )
    result = convert(html, options)
    rest, done = result.content or "", []
    # The library leaves the cells under and beside a merged one empty.
    for table in result.tables:
        before, found, after = rest.partition(table.markdown)
        if found and any(cell.row_span * cell.col_span > 1 for cell in table.grid.cells):
            cells = [
                grids.Cell(
                    each.content.replace(r"\|", "|"),
                    each.row,
                    each.col,
                    each.row_span,
                    each.col_span,
                )
                for each in table.grid.cells
            ]
            done += [before, found.partition("|")[0], grids.as_markdown(grids.spread(cells))]
            rest = after
    return "".join([*done, rest])
