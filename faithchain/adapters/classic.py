"""For `RetrievalQA` and `ConversationalRetrievalChain`, which take no Runnable."""

from typing import Any

from langchain_core.callbacks import Callbacks
from langchain_core.documents import Document
from langchain_core.runnables import Runnable

from faithchain.core.errors import MissingExtraError

try:
    from langchain_classic.chains.combine_documents.base import BaseCombineDocumentsChain
except ImportError as error:
    raise MissingExtraError("RetrievalQA", "classic") from error


class FaithfulCombineDocumentsChain(BaseCombineDocumentsChain):
    """Wraps the result of `create_faithful_documents_chain` as a `combine_documents_chain`."""

    chain: Runnable[Any, str]

    def combine_docs(
        self, docs: list[Document], callbacks: Callbacks = None, **kwargs: Any
    ) -> tuple[str, dict[str, Any]]:
        return self.chain.invoke({**kwargs, "context": docs}, {"callbacks": callbacks}), {}

    async def acombine_docs(
        self, docs: list[Document], callbacks: Callbacks = None, **kwargs: Any
    ) -> tuple[str, dict[str, Any]]:
        return await self.chain.ainvoke({**kwargs, "context": docs}, {"callbacks": callbacks}), {}
