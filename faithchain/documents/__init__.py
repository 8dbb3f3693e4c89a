"""Files on disk: reading, chunking, indexing and asking."""
