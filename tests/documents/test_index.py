"""The index after a run that broke off, and beside files that it cannot take."""

import errno
import hashlib
import os

import pytest
from chromadb.api.models.Collection import Collection
from chromadb.errors import InternalError
from langchain_core.embeddings import DeterministicFakeEmbedding
from sklearn.metrics.pairwise import cosine_similarity

from faithchain import FaithchainError
from faithchain.core import files
from faithchain.documents import index, search


class Embedder(DeterministicFakeEmbedding):
    texts: list[str] = []  # noqa: RUF012
    fails_at: int | None = None

    def embed_documents(self, texts):
        if len(self.texts) == self.fails_at:
            raise KeyboardInterrupt
        self.texts += texts
        return super().embed_documents(texts)


@pytest.fixture
def embedder(monkeypatch):
    embedder = Embedder(size=4)
    monkeypatch.setattr(index, "open_embeddings", lambda _: embedder)
    monkeypatch.setattr(index, "_BATCH", 1)
    return embedder


@pytest.fixture
def folder(tmp_path, monkeypatch, embedder):
    monkeypatch.setenv("FAITHCHAIN_CACHE", str(tmp_path / "cache"))
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/a.md").write_text("".join(f"# Part\n{number}\n" for number in range(6)))
    return tmp_path / "docs"


def texts_in(folder):
    (chunks,), _ = index.retrieve(["What?"], [folder], None)
    return "".join(sorted(chunk.page_content for chunk in chunks))


@pytest.mark.parametrize(("edit", "expected", "embedded"), [(None, "012345", 6), ("new", "new", 5)])
def test_an_interrupted_run_goes_on_unless_the_file_changed(
    folder, embedder, edit, expected, embedded
):
    embedder.fails_at = 4
    with pytest.raises(KeyboardInterrupt):
        texts_in(folder)
    embedder.fails_at = None
    if edit:
        (folder / "a.md").write_text(edit)
    assert (texts_in(folder), len(embedder.texts)) == (expected, embedded)


def test_a_store_that_was_torn_in_mid_write_is_built_anew(folder, tmp_path, monkeypatch):
    def fail(*arguments):
        raise InternalError("Failed to apply logs")

    with monkeypatch.context() as patch:
        patch.setattr(Collection, "add", fail)
        with pytest.raises(FaithchainError, match="disk has room"):
            texts_in(folder)
    os.truncate(next(tmp_path.rglob("chroma.sqlite3")), 100)
    assert texts_in(folder) == "012345"


def test_a_file_past_the_limit_is_not_even_hashed(folder, monkeypatch, caplog):
    hashed, file_digest = [], hashlib.file_digest
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)
    monkeypatch.setattr(
        hashlib, "file_digest", lambda file, how: hashed.append(file) or file_digest(file, how)
    )
    (folder / "big.txt").write_text("x" * 101)
    assert (texts_in(folder), len(hashed)) == ("012345", 1)
    assert "the limit is 100" in caplog.text


def test_a_name_in_another_encoding_spoils_only_its_own_file(folder, caplog):
    try:
        (folder / "caf\udce9.txt").write_text("x")
    except OSError as error:
        if error.errno != errno.EILSEQ:
            raise
        pytest.skip("this file system takes only UTF-8 names")
    assert texts_in(folder) == "012345"
    assert "Rename it" in caplog.text


def test_the_nearest_chunks_are_those_of_an_exact_search(folder, embedder, monkeypatch):
    monkeypatch.setattr(search, "_PAGE", 7)
    monkeypatch.setattr(search, "_CANDIDATES", 12)
    (folder / "a.md").write_text("".join(f"# Part\n{number}\n" for number in range(40)))
    questions = ["What?", "Why?"]
    found, _ = index.retrieve(questions, [folder], None)
    vectors = [embedder.embed_query(f"Part\n{number}") for number in range(40)]
    cosines = cosine_similarity([embedder.embed_query(each) for each in questions], vectors)
    expected = (-cosines).argsort()[:, :12].tolist()
    assert [[int(chunk.page_content) for chunk in chunks] for chunks in found] == expected
