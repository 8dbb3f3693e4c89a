"""Hugging Face models in process. Importing this package loads torch."""

from faithchain.core.errors import require_local_extra

require_local_extra("Running a model in process")

from huggingface_hub import constants  # noqa: E402

# Package proxies advise a timeout of decades, which overflows in the Hub client's socket wait.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 60 * 60)
