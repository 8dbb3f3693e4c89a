"""Whether the passages answer a question, and how sure that is."""
