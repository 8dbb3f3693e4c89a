"""A private, cached index of files, kept in step with them.

A SQLite file has the chunks, their search terms and any embeddings. The BM25 matrix beside it is
made from those terms whenever a file has changed.
"""

import json
import logging
import os
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import bm25s
import numpy as np
from filelock import FileLock
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings

from faithchain.core.errors import FaithchainError, UsageError
from faithchain.core.files import cache_directory, digest, write_atomically
from faithchain.core.progress import track
from faithchain.documents.files import find_files, load
from faithchain.documents.keywords import keywords
from faithchain.documents.sections import chunk_document, for_reading

logger = logging.getLogger("faithchain")

_FORMAT = 3  # part of the folder's name: an index of another format is built anew
_EMBEDDED_AT_ONCE = 256
_SCHEMA = """
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS files (name BLOB PRIMARY KEY, stamp TEXT, problem TEXT, is_read);
    CREATE TABLE IF NOT EXISTS chunks (
        id INTEGER PRIMARY KEY, file BLOB, terms TEXT, text TEXT, metadata TEXT, vector BLOB
    );
    CREATE INDEX IF NOT EXISTS chunks_by_file ON chunks (file);
"""


@contextmanager
def open_index(
    paths: Sequence[Path], embeddings: str | None, without: Path | None = None, *, update: bool
) -> Iterator[Index]:
    """Open the index of these paths, less one file. Processes on one index take turns."""
    found = find_files(paths, without) if update else None
    names = sorted(str(path.resolve()) for path in paths)
    home = cache_directory() / "indexes"
    home.mkdir(parents=True, exist_ok=True)
    home.chmod(0o700)
    folder = home / digest(_FORMAT, names, embeddings, str(without and without.resolve()))
    if update:
        with FileLock(home / "lock"):
            _forget_what_is_gone(home)
            write_atomically(folder / "paths.json", json.dumps([_FORMAT, names]))
    try:
        with FileLock(folder / "lock"), closing(sqlite3.connect(folder / "chunks.db")) as store:
            yield Index(folder, store, found)
    except sqlite3.Error as error:
        raise FaithchainError(
            f"The index in {folder} failed: {error}. Check that the disk has room. The folder is "
            "safe to delete."
        ) from error


class Index:
    """Chunks are known by their position, which follows their files' names."""

    def __init__(
        self, folder: Path, store: sqlite3.Connection, found: dict[str, str] | None
    ) -> None:
        self._store = store
        self._matrix = folder / "bm25"
        store.executescript(_SCHEMA)
        if found is not None:
            self._update(found)
            for (problem,) in store.execute("SELECT problem FROM files WHERE problem != ''"):
                logger.warning("%s", problem)
        if not store.execute("SELECT 1 FROM files WHERE is_read").fetchone():
            raise UsageError("Found no readable file. `faithchain ask --help` lists the types.")
        if not (self._matrix / "ids.npy").exists():
            self._build_matrix()
        self._ids = np.load(self._matrix / "ids.npy")
        self._bm25 = bm25s.BM25.load(self._matrix, mmap=True, show_progress=False)

    def __len__(self) -> int:
        return len(self._ids)

    def files(self) -> list[str]:
        """The files that could be read."""
        rows = self._store.execute("SELECT name FROM files WHERE is_read")
        return [os.fsdecode(name) for (name,) in rows]

    def chunk(self, position: int) -> Document:
        query = "SELECT text, metadata FROM chunks WHERE id = ?"
        text, metadata = self._store.execute(query, [int(self._ids[position])]).fetchone()
        return Document(text, metadata=json.loads(metadata))

    def word_scores(self, text: str) -> Any:
        known = self._bm25.get_tokens_ids(keywords(text))
        return self._bm25.get_scores_from_ids(known)[: len(self)] if known else np.zeros(len(self))

    def vectors(self, embedder: Embeddings) -> Any:
        """Embed the chunks that lack it. An interrupted run keeps what it has done."""
        lacking = {
            row[0] for row in self._store.execute("SELECT id FROM chunks WHERE vector ISNULL")
        }
        new = [position for position, each in enumerate(self._ids.tolist()) if each in lacking]
        for start in track(range(0, len(new), _EMBEDDED_AT_ONCE), "Embedding") if new else []:
            batch = new[start : start + _EMBEDDED_AT_ONCE]
            made = embedder.embed_documents(
                [for_reading(self.chunk(each)) or "." for each in batch]
            )
            rows = zip(
                map(bytes, np.array(made, np.float32)), self._ids[batch].tolist(), strict=True
            )
            with self._store:
                self._store.executemany("UPDATE chunks SET vector = ? WHERE id = ?", rows)
        stored = self._store.execute("SELECT vector FROM chunks ORDER BY file, id")
        vectors = np.array([np.frombuffer(each, np.float32) for (each,) in stored])
        return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)

    def _update(self, found: dict[str, str]) -> None:
        store = self._store
        known = dict(store.execute("SELECT name, stamp FROM files"))
        current = {os.fsencode(name): _stamp(name) for name in found}
        if known == current:
            return
        shutil.rmtree(self._matrix, ignore_errors=True)
        stale = [[name] for name, stamp in known.items() if current.get(name) != stamp]
        with store:
            store.executemany("DELETE FROM chunks WHERE file = ?", stale)
            store.executemany("DELETE FROM files WHERE name = ?", stale)
        new = [name for name, stamp in current.items() if known.get(name) != stamp]
        try:
            for name in track(new, "Indexing"):
                self._add(name, current[name], found[os.fsdecode(name)])
        finally:  # an interrupted run goes on from here
            store.commit()

    def _add(self, name: bytes, stamp: str, folders: str) -> None:
        documents, problem = load(os.fsdecode(name), folders)
        rows = [
            (
                name,
                " ".join(keywords(for_reading(chunk))),
                chunk.page_content,
                json.dumps(chunk.metadata),
            )
            for document in documents
            for chunk in chunk_document(document)
        ]
        # Until it has its stamp, the next run takes the file for a changed one.
        self._store.execute("INSERT INTO files VALUES (?, '', '', 0)", [name])
        self._store.executemany("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, NULL)", rows)
        self._store.execute(
            "REPLACE INTO files VALUES (?, ?, ?, ?)", [name, stamp, problem, bool(documents)]
        )

    def _build_matrix(self) -> None:
        rows = self._store.execute("SELECT id, terms FROM chunks ORDER BY file, id").fetchall()
        matrix = bm25s.BM25()
        # The last text keeps the vocabulary from being empty.
        matrix.index([*(terms.split() for _, terms in rows), ["-"]], show_progress=False)
        matrix.save(self._matrix, show_progress=False)
        np.save(unfinished := self._matrix / "part.npy", [number for number, _ in rows])
        unfinished.replace(self._matrix / "ids.npy")


def _stamp(name: str) -> str:
    """What changes with a file's content or permissions, even if its date is set back."""
    try:
        status = os.stat(name)
    except OSError:
        return "missing"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _forget_what_is_gone(home: Path) -> None:
    """Delete each index of another format, or of a path that no longer exists."""
    for folder in filter(Path.is_dir, home.iterdir()):
        with suppress(OSError, ValueError):
            version, names = json.loads((folder / "paths.json").read_bytes())
            if version == _FORMAT and all(map(os.path.exists, names)):
                continue
        shutil.rmtree(folder, ignore_errors=True)
