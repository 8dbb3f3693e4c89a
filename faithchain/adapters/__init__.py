"""Thin callers of the chain, in the shapes that LangChain apps already have."""
