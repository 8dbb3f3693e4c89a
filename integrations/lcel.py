"""Plain LCEL, streamed, with a labelled general-knowledge answer when the documents are silent."""

import sys

from langchain.chat_models import init_chat_model
from langchain_core.runnables import RunnableParallel, RunnablePassthrough

from faithchain import create_faithful_documents_chain
from integrations.shared import ANSWERABLE, sample_retriever

llm = init_chat_model(sys.argv[1], temperature=0)
retrieve = RunnableParallel(context=sample_retriever(), question=RunnablePassthrough[str]())
chain = retrieve | create_faithful_documents_chain(llm, judge="local", on_abstain=llm)

for question in (ANSWERABLE, "What is the capital of France?"):
    for piece in chain.stream(question):
        print(piece, end="", flush=True)
    print()
