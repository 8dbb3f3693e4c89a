"""Find the files under some paths, and load each as `Document`s."""

import logging
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from langchain_core.documents import Document
from pathspec import GitIgnoreSpec

from faithchain.core import files
from faithchain.core.errors import UsageError
from faithchain.documents.readers import READERS

logger = logging.getLogger("faithchain")

_MOST_NAMED = 20
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}


class Loaded(NamedTuple):
    """A file's text, a page at a time where it has pages. `problem` says what was left out."""

    documents: list[Document]
    problem: str = ""


def find_files(paths: Sequence[Path], without: Path | None = None) -> dict[str, str]:
    """Map each file of a known type to the folders between it and the path that was given."""
    found: dict[str, str] = {}
    for path in map(Path.resolve, paths):
        if not path.exists():
            raise UsageError(f"{path} does not exist.")
        found.update(_walk(path, "", _rules_above(path)) if path.is_dir() else [(str(path), "")])
    if without:
        found = {name: each for name, each in found.items() if not _is_same(name, without)}
    if others := [os.path.basename(name) for name in found if _suffix(name) not in READERS]:
        logger.warning("Skipped, as of a type that is not read: %s", _listed(others))
    return {name: between for name, between in found.items() if _suffix(name) in READERS}


def load(name: str, folders: str) -> Loaded:
    path = Path(name)
    try:
        _check(path)
        read = READERS[_suffix(name)](path)
    except Exception as error:  # each library fails in many ways on a damaged file
        cause = error.strerror if isinstance(error, OSError) and error.strerror else error
        return Loaded([], f"Skipped {name}: {cause}".encode(errors="replace").decode())
    metadata = {"source": name, "folders": folders}
    if isinstance(read, str):
        return Loaded([Document(read, metadata=metadata)])
    pages = [Document(text, metadata=metadata | {"page": n}) for n, text in enumerate(read, 1)]
    if not (blank := [str(n) for n, text in enumerate(read, 1) if not text.strip()]):
        return Loaded(pages)
    problem = f"{name} has no text on these pages: {_listed(blank)}. A scan needs OCR first."
    return Loaded(pages if len(blank) < len(pages) else [], problem)


def load_all(paths: Sequence[Path]) -> list[Document]:
    loaded = [load(*file) for file in find_files(paths).items()]
    for problem in filter(None, (each.problem for each in loaded)):
        logger.warning("%s", problem)
    return [document for each in loaded for document in each.documents]


def _check(path: Path) -> None:
    if not path.is_file():
        raise UsageError("it is not a regular file.")
    if re.search("[\ud800-\udfff]", str(path)):
        raise UsageError("its name is not UTF-8. Rename it.")
    size = path.stat().st_size
    if size <= files.MAX_FILE_BYTES and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > files.MAX_FILE_BYTES:
        raise UsageError(
            f"it holds {size:,} bytes; the limit is {files.MAX_FILE_BYTES:,}. Split it."
        )


_Rules = list[tuple[Path, GitIgnoreSpec]]


def _walk(folder: Path, between: str, rules: _Rules) -> Iterator[tuple[str, str]]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        logger.warning("Skipped: cannot list %s: %s.", folder, error.strerror)
        return
    if between and any(entry.name in _ENVIRONMENT_MARKS for entry in entries):
        return
    rules = rules + _rules_in(folder)
    for entry in entries:
        # Office keeps a lock file, named "~$...", beside each open document.
        if entry.name.startswith((".", "~$")) or entry.name == "node_modules":
            continue
        if rules and _is_ignored(Path(entry), rules):
            continue
        if not entry.is_dir():
            yield entry.path, between
        elif entry.is_symlink():
            logger.warning("Skipped %s: it is a link to a folder. Name it to read it.", entry.path)
        else:
            yield from _walk(Path(entry), f"{between} {entry.name}".lstrip(), rules)


def _rules_in(folder: Path) -> _Rules:
    if not os.path.isfile(path := folder / ".gitignore"):
        return []
    return [(folder, GitIgnoreSpec.from_lines(path.read_text("utf-8-sig", "replace").splitlines()))]


def _rules_above(folder: Path) -> _Rules:
    """The rules of the repository around a folder, unless they ignore that very folder."""
    root = next((each for each in [folder, *folder.parents] if os.path.exists(each / ".git")), None)
    above = [each for each in reversed(folder.parents) if root and each.is_relative_to(root)]
    rules = [rule for each in above for rule in _rules_in(each)]
    return [] if _is_ignored(folder, rules) else rules


def _is_ignored(path: Path, rules: _Rules) -> bool:
    """The nearest `.gitignore` that mentions a path decides."""
    slash = "/" * path.is_dir()
    verdicts = (
        spec.check_file(path.relative_to(folder).as_posix() + slash).include
        for folder, spec in reversed(rules)
    )
    return next((each for each in verdicts if each is not None), False)


def _is_same(name: str, other: Path) -> bool:
    return os.path.realpath(name) == os.path.realpath(other)


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)
