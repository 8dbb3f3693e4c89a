"""The parts of an ordinary RAG app that the recipes have in common."""

from pathlib import Path

from langchain_chroma import Chroma
from langchain_core.documents import Document
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever

from faithchain.demonstrations.store import connect
from faithchain.embeddings import LocalEmbeddings

SAMPLE = Path(__file__).parent.parent / "sample"
ANSWERABLE = "Where is the head office?"
UNANSWERABLE = "Who is the chief executive of the company?"

PROMPT = ChatPromptTemplate(
    [
        (
            "system",
            "Answer in one sentence, from this context. If you don't know, say so.\n\n{context}",
        ),
        ("placeholder", "{chat_history}"),
        ("human", "{input}"),
    ]
)


def sample_retriever() -> BaseRetriever:
    """Chroma over the sections of the sample folder."""
    sections = [
        Document(section, id=f"{path.name} {number}", metadata={"source": path.name})
        for path in sorted(SAMPLE.glob("*.md"))
        for number, section in enumerate(path.read_text(encoding="utf-8").split("\n## "))
    ]
    store = Chroma.from_documents(
        sections, LocalEmbeddings(), collection_name="sample", client=connect(None)
    )
    return store.as_retriever(search_kwargs={"k": 2})
