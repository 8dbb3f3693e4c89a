"""Hugging Face models in process. Importing this package loads torch."""

from faithchain.core.errors import require_local_extra

require_local_extra("Running a model in process")
