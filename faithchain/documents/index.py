"""A cached Chroma index of files, kept in step with them."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from langchain_chroma import Chroma
from langchain_core.documents import Document

from faithchain.demonstrations.store import connect
from faithchain.documents.chunks import chunk_document, for_reading
from faithchain.documents.loaders import find_files, load
from faithchain.embeddings import DEFAULT_EMBEDDINGS, open_embeddings
from faithchain.errors import UsageError
from faithchain.files import cache_directory, digest, write_atomically
from faithchain.progress import track
from faithchain.question import Passage, Question
from faithchain.reading import by_shared_words

_FORMAT = 1  # part of the folder's name: an index of another format is built anew
_CANDIDATES = 100
_RETRIEVED = 12
_BATCH = 256


def retrieve(
    questions: Sequence[str], paths: Sequence[Path], embeddings: str | None
) -> tuple[list[list[Document]], list[Path]]:
    """Bring the index up to date. Return each question's chunks, and the files indexed."""
    files = find_files(paths)
    name = digest(_FORMAT, sorted(map(Path.resolve, paths)), embeddings or DEFAULT_EMBEDDINGS)
    folder = cache_directory() / "indexes" / name
    # An embedded store does not see another process's writes, so it is open to one at a time.
    with FileLock(folder / "lock"), closing(connect(folder / "chroma")) as client:  # type: ignore[type-var]
        index = _Index(client, folder / "files.json", embeddings)
        if not (indexed := index.update(files)):
            raise UsageError("Found no readable text, Markdown, HTML or PDF file.")
        return [index.search(question) for question in questions], indexed


class _Index:
    """The manifest maps each file to the hash that was indexed, or to "" while under way."""

    def __init__(self, client: Any, manifest: Path, embeddings: str | None) -> None:
        self._store = Chroma(
            "documents",
            open_embeddings(embeddings),
            client=client,
            collection_configuration={"hnsw": {"space": "cosine", "ef_search": 400}},
        )
        self._manifest = manifest
        self._hashes: dict[str, str] = (
            json.loads(manifest.read_bytes()) if manifest.exists() else {}
        )

    def update(self, files: dict[Path, str]) -> list[Path]:
        current = {str(path): _hash(path) for path in files}
        stale = [name for name, known in self._hashes.items() if current.get(name) != known]
        if stale:
            self._note(dict.fromkeys(stale, ""))
            for start in range(0, len(stale), _BATCH):
                self._store.delete(where={"source": {"$in": stale[start : start + _BATCH]}})
            self._note(dict.fromkeys(stale))
        chunks: list[Document] = []
        waiting: dict[str, str | None] = {}
        new = [path for path in files if str(path) not in self._hashes]
        for path in track(new, "Indexing") if new else []:
            if (documents := load(path, files[path])) is not None:
                chunks += [chunk for document in documents for chunk in chunk_document(document)]
                waiting[str(path)] = current[str(path)]
            if len(chunks) >= _BATCH or path == new[-1]:
                self._add(chunks, waiting)
                chunks, waiting = [], {}
        return [Path(name) for name in self._hashes]

    def search(self, question: str) -> list[Document]:
        """Rank the nearest chunks by meaning and by exact words together."""
        nearest = self._store.similarity_search(question, k=_CANDIDATES)
        passages = [Passage(each.page_content, rank, {}) for rank, each in enumerate(nearest)]
        by_words = by_shared_words(Question(question, passages), passages)
        fused = {
            each.document: 1 / (10 + each.document) + 1 / (10 + rank)
            for rank, each in enumerate(by_words)
        }
        best = [nearest[rank].metadata for rank in sorted(fused, key=lambda r: -fused[r])]
        return [Document(metadata.pop("text"), metadata=metadata) for metadata in best[:_RETRIEVED]]

    def _add(self, chunks: list[Document], hashes: dict[str, str | None]) -> None:
        self._note(dict.fromkeys(hashes, ""))
        for start in range(0, len(chunks), _BATCH * 4):
            batch = chunks[start : start + _BATCH * 4]
            metadata = [{**chunk.metadata, "text": chunk.page_content} for chunk in batch]
            self._store.add_texts([for_reading(chunk) or "." for chunk in batch], metadata)
        self._note(hashes)

    def _note(self, changes: dict[str, str | None]) -> None:
        merged = {**self._hashes, **changes}
        self._hashes = {name: known for name, known in merged.items() if known is not None}
        write_atomically(self._manifest, json.dumps(self._hashes))


def _hash(path: Path) -> str:
    with suppress(OSError):  # `load` names the file and the cause
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return "unreadable"
