"""The pipeline from a question to its `Answer`."""
