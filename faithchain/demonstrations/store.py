"""A pool of examples in a Chroma collection, tied to the embedder that filled it."""

import json
import os
import threading
from collections.abc import Sequence
from typing import Any

import chromadb
import numpy as np
from chromadb.api import ClientAPI
from langchain_core.embeddings import Embeddings

from faithchain.core.errors import UsageError

_FORMAT = 1
_PREFIX = "faithchain-examples-"
_PROBE = "Which embedder is this? One sentence, embedded once, tells them apart."

_connecting = threading.Lock()


def connect(directory: str | os.PathLike[str] | None) -> ClientAPI:
    """Open Chroma on disk or in memory.

    The settings are left at their defaults: any other would clash with the app's own client.
    """
    with _connecting:
        try:
            if directory is None:
                return chromadb.EphemeralClient()
            return chromadb.PersistentClient(os.fspath(directory))
        except ValueError as error:
            raise UsageError(
                f"{error}. Pass the Chroma client that you have as 'client'."
            ) from error


def only_pool(client: ClientAPI) -> str:
    """The name of the one pool that a store holds."""
    names = [each.name for each in client.list_collections() if each.name.startswith(_PREFIX)]
    pools = sorted(name.removeprefix(_PREFIX) for name in names)
    if len(pools) != 1:
        fix = "Pick one with 'name'." if pools else "Make one with from_examples()."
        raise UsageError(f"This store holds {len(pools)} example pools {pools}. {fix}")
    return pools[0]


class Pool:
    """Examples by id, searched by cosine similarity."""

    def __init__(self, client: ClientAPI, name: str, embeddings: Embeddings) -> None:
        probe = [float(number) for number in embeddings.embed_documents([_PROBE])[0]]
        embedder = f"{type(embeddings).__name__} {getattr(embeddings, 'model', '')!s:.80}".strip()
        self._client = client
        self._collection: Any = client.get_or_create_collection(
            _PREFIX + name,
            configuration={"hnsw": {"space": "cosine", "ef_search": 200, "ef_construction": 200}},
            metadata={"format": _FORMAT, "embedder": embedder, "probe": json.dumps(probe)},
            embedding_function=None,
        )
        # Chroma would build any embedding function that a store names, and that can load code.
        setup = [
            self._collection.configuration_json,
            self._collection.get_model().serialized_schema,
        ]
        if '"name":' in json.dumps(setup):
            raise UsageError(
                "This pool names a Chroma embedding function, so faithchain did not write it. "
                "Use a new store."
            )
        stored = self._collection.metadata
        if stored["format"] != _FORMAT:
            raise UsageError(f"The pool has format {stored['format']}. Upgrade faithchain.")
        if not _alike(probe, json.loads(stored["probe"])):
            raise UsageError(
                f"This store was built with another embedder ({stored['embedder']}), so its "
                f"vectors mean nothing to this one ({embedder}). Pass the same embeddings, or use "
                "a new store."
            )

    def __len__(self) -> int:
        return int(self._collection.count())

    def batches(self, ids: Sequence[str]) -> list[Sequence[str]]:
        size = min(self._client.get_max_batch_size(), 1000)
        return [ids[start : start + size] for start in range(0, len(ids), size)]

    def missing(self, ids: Sequence[str]) -> list[str]:
        present = set(self._collection.get(ids=list(ids), include=[])["ids"])
        return [each for each in ids if each not in present]

    def add(self, examples: dict[str, dict[str, Any]], vectors: list[list[float]]) -> None:
        # As JSON, because Chroma's metadata takes no lists of choices.
        documents = [json.dumps(example) for example in examples.values()]
        self._collection.upsert(ids=list(examples), embeddings=vectors, documents=documents)

    def nearest(self, vectors: list[list[float]], count: int) -> list[list[dict[str, Any]]]:
        found = self._collection.query(np.array(vectors), n_results=count, include=["documents"])
        return [[json.loads(document) for document in row] for row in found["documents"]]

    def everything(self) -> list[dict[str, Any]]:
        return list(map(json.loads, self._collection.get(include=["documents"])["documents"]))

    def delete(self) -> None:
        self._client.delete_collection(self._collection.name)


def _alike(first: list[float], second: list[float]) -> bool:
    # Hosted embedders, and one model on two devices, differ in the last digits.
    if len(first) != len(second):
        return False
    return bool(np.dot(first, second) >= 0.995 * np.linalg.norm(first) * np.linalg.norm(second))
