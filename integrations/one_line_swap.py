"""An ordinary RAG app, before and after one line changes."""

import sys

from langchain.chat_models import init_chat_model
from langchain_classic.chains import create_retrieval_chain
from langchain_classic.chains.combine_documents import create_stuff_documents_chain

from faithchain import create_faithful_documents_chain
from integrations.shared import ANSWERABLE, PROMPT, UNANSWERABLE, sample_retriever

llm = init_chat_model(sys.argv[1], temperature=0)
retriever = sample_retriever()

before = create_retrieval_chain(retriever, create_stuff_documents_chain(llm, PROMPT))
# A capable model judges for itself. A small one needs the embedded judge.
faithful = create_faithful_documents_chain(llm, PROMPT, judge="local")
after = create_retrieval_chain(retriever, faithful)

for question in (ANSWERABLE, UNANSWERABLE):
    print(question)
    print("  before:", before.invoke({"input": question})["answer"])
    print("  after: ", after.invoke({"input": question})["answer"])
