"""Words, sentences, tables and chunks, with no model involved."""
