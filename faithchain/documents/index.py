"""A cached Chroma index of files, kept in step with them."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from chromadb.errors import ChromaError
from filelock import FileLock
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings

from faithchain.core.errors import FaithchainError, MissingExtraError, UsageError
from faithchain.core.files import cache_directory, check_size, digest, write_atomically
from faithchain.core.progress import track
from faithchain.demonstrations.store import connect
from faithchain.documents.loaders import find_files, load
from faithchain.documents.search import search
from faithchain.documents.sections import chunk_document, for_reading
from faithchain.embeddings import DEFAULT_EMBEDDINGS, open_embeddings

_FORMAT = 2  # part of the folder's name: an index of another format is built anew
_BATCH = 256
_UNDER_WAY = "..."


def retrieve(
    questions: Sequence[str], paths: Sequence[Path], embeddings: str | None
) -> tuple[list[list[Document]], list[Path]]:
    """Bring the index up to date. Return each question's chunks, and the files indexed."""
    files = find_files(paths)
    name = digest(_FORMAT, sorted(map(Path.resolve, paths)), embeddings or DEFAULT_EMBEDDINGS)
    folder = cache_directory() / "indexes" / name
    embedder = _open_embedder(embeddings)
    try:
        # An embedded store does not see another process's writes, so it is open to one at a time.
        with FileLock(folder / "lock"), closing(_Index(folder, embedder)) as index:
            if not (indexed := index.update(files)):
                raise UsageError("Found no readable text, Markdown, HTML or PDF file.")
            return search(index.store, embedder, questions), indexed
    except ChromaError as error:
        raise FaithchainError(
            f"The index in {folder} failed: {error}. Check that the disk has room. The folder is "
            "safe to delete."
        ) from error


def _open_embedder(name: str | None) -> Embeddings:
    try:
        return open_embeddings(name)
    except MissingExtraError as error:
        feature = "Searching files without --embeddings provider:model"
        raise MissingExtraError(feature, "local") from error


class _Index:
    """The manifest maps each file to the hash that was indexed, with a mark while under way."""

    def __init__(self, folder: Path, embedder: Embeddings) -> None:
        self._embedder = embedder
        self._manifest, self._mid_write = folder / "files.json", folder / "writing"
        self._hashes: dict[str, str] = {}
        if self._manifest.exists() and not self._mid_write.exists():
            self._hashes = json.loads(self._manifest.read_bytes())
        else:
            self._manifest.unlink(missing_ok=True)
            self._mid_write.unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                shutil.rmtree(folder / "chroma")
        self._client: Any = connect(folder / "chroma")
        self.store: Any = self._client.get_or_create_collection(
            "documents", embedding_function=None
        )

    def close(self) -> None:
        self._client.close()

    def update(self, files: dict[Path, str]) -> list[Path]:
        current = {str(path): _hash(path) for path in files}
        stale = [
            name
            for name, known in self._hashes.items()
            if current.get(name) != known.removesuffix(_UNDER_WAY)
        ]
        if stale:
            self._note(dict.fromkeys(stale, ""))
            with self._writing():
                for start in range(0, len(stale), _BATCH):
                    self.store.delete(where={"source": {"$in": stale[start : start + _BATCH]}})
            self._note(dict.fromkeys(stale))
        chunks: dict[str, Document] = {}
        waiting: dict[str, str] = {}
        new = [path for path in files if self._hashes.get(str(path)) != current[str(path)]]
        for path in track(new, "Indexing") if new else []:
            if (documents := load(path, files[path])) is not None:
                waiting[str(path)] = current[str(path)]
                name = digest(path, current[str(path)])
                cut = (chunk for document in documents for chunk in chunk_document(document))
                chunks |= {f"{name}-{number}": chunk for number, chunk in enumerate(cut)}
            if len(chunks) >= _BATCH or path == new[-1]:
                self._add(chunks, waiting)
                chunks, waiting = {}, {}
        return [Path(name) for name in self._hashes]

    def _add(self, chunks: dict[str, Document], hashes: dict[str, str]) -> None:
        self._note({name: known + _UNDER_WAY for name, known in hashes.items()})
        ids = list(chunks)
        for start in range(0, len(ids), _BATCH * 4):
            # What a broken run stored is kept.
            batch = ids[start : start + _BATCH * 4]
            stored = set(self.store.get(batch, include=[])["ids"])
            if new := {each: chunks[each] for each in batch if each not in stored}:
                texts = [for_reading(chunk) or "." for chunk in new.values()]
                metadata = [{**each.metadata, "text": each.page_content} for each in new.values()]
                vectors = self._embedder.embed_documents(texts)
                with self._writing():
                    self.store.add(list(new), vectors, metadata, texts)
        self._note(hashes)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Chroma rewrites its files in place, so a write that broke off costs the whole index."""
        self._mid_write.touch()
        yield
        self._mid_write.unlink()

    def _note(self, changes: Mapping[str, str | None]) -> None:
        merged = {**self._hashes, **changes}
        self._hashes = {name: known for name, known in merged.items() if known is not None}
        write_atomically(self._manifest, json.dumps(self._hashes))


def _hash(path: Path) -> str:
    with suppress(OSError, UsageError):  # `load` names the file and the cause
        if path.is_file():
            check_size(path)
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return "unreadable"
