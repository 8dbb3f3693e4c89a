"""Whether the passages answer a question, and whether they support each sentence of a reply."""
