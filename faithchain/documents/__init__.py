"""Files on disk: loading, chunking, indexing and asking."""
