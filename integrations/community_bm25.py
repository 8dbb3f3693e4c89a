"""langchain-community's loaders and BM25 retriever, with no embeddings at all."""

import sys

from langchain_community.document_loaders import DirectoryLoader, TextLoader
from langchain_community.retrievers import BM25Retriever

from faithchain import create_faithful_retrieval_chain
from integrations.shared import ANSWERABLE, SAMPLE, UNANSWERABLE

documents = DirectoryLoader(str(SAMPLE), glob=["*.md", "*.txt"], loader_cls=TextLoader).load()
chain = create_faithful_retrieval_chain(BM25Retriever.from_documents(documents, k=1), sys.argv[1])

for question in (ANSWERABLE, UNANSWERABLE):
    result = chain.invoke({"input": question})
    print(result["answer"], [each.quote for each in result["evidence"]])
