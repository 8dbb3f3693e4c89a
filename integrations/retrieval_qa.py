"""An older app on `RetrievalQA`."""

import sys

from langchain_classic.chains import RetrievalQA

from faithchain import create_faithful_documents_chain
from faithchain.adapters.classic import FaithfulCombineDocumentsChain
from integrations.shared import ANSWERABLE, UNANSWERABLE, sample_retriever

combine = FaithfulCombineDocumentsChain(chain=create_faithful_documents_chain(sys.argv[1]))
app = RetrievalQA(retriever=sample_retriever(), combine_documents_chain=combine)

for question in (ANSWERABLE, UNANSWERABLE):
    print(app.invoke({"query": question})["result"])
