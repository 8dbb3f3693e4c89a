"""Whether the document wins over memory: by each way in, with demonstrations, and in the judge."""
