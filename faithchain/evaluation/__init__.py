"""The evaluation engine: datasets, methods, resumable runs, metrics and reports."""
