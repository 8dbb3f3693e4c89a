"""Fetch the encoders' files. The heads were fitted on these exact revisions."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from filelock import FileLock
from huggingface_hub import get_session, hf_hub_download, hf_hub_url, try_to_load_from_cache
from huggingface_hub.constants import HF_HOME, HF_HUB_OFFLINE
from safetensors import safe_open
from safetensors.torch import save_file
from tokenizers import Tokenizer

from faithchain.core.errors import FaithchainError
from faithchain.core.progress import track

_WEIGHTS = "model.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    """A model on the Hugging Face Hub. With `prefixes`, only the tensors named so are needed."""

    name: str
    revision: str
    prefixes: tuple[str, ...] = ("",)

    def tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_file(self._file("tokenizer.json"))
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True  # a "</s>" in a user's text stays text
        return tokenizer

    def weights(self) -> Mapping[str, torch.Tensor]:
        is_cached = isinstance(
            try_to_load_from_cache(self.name, _WEIGHTS, revision=self.revision), str
        )
        if is_cached or (HF_HUB_OFFLINE and not self._excerpt.exists()) or self.prefixes == ("",):
            return _Tensors(self._file(_WEIGHTS), self.prefixes)
        with FileLock(self._excerpt.with_suffix(".lock")):
            if not self._excerpt.exists():
                self._download_excerpt()
        return _Tensors(str(self._excerpt), self.prefixes)

    def _file(self, name: str) -> str:
        return str(hf_hub_download(self.name, name, revision=self.revision))

    @property
    def _excerpt(self) -> Path:
        return Path(HF_HOME, "faithchain", f"{self.revision}.safetensors")

    def _download_excerpt(self) -> None:
        """Flan-T5-large is one file of 3.1 GB, of which its encoder is 1.4."""
        size = int.from_bytes(self._bytes(0, 8), "little")
        header = json.loads(self._bytes(8, 8 + size))
        tensors = {}
        wanted = [name for name in header if name.startswith(self.prefixes)]
        for name in track(wanted, f"Downloading {self.name}"):
            start, end = (8 + size + offset for offset in header[name]["data_offsets"])
            values = torch.frombuffer(bytearray(self._bytes(start, end)), dtype=torch.float32)
            tensors[name] = values.view(header[name]["shape"])
        unfinished = self._excerpt.with_suffix(".part")
        save_file(tensors, unfinished)
        unfinished.replace(self._excerpt)

    def _bytes(self, start: int, end: int) -> bytes:
        url = hf_hub_url(self.name, _WEIGHTS, revision=self.revision)
        headers = {"Range": f"bytes={start}-{end - 1}"}
        with get_session().stream("GET", url, headers=headers, timeout=60) as response:
            if response.status_code != 206:
                raise FaithchainError(
                    f"Cannot download a part of {self.name} (HTTP {response.status_code}). Try "
                    f"again, or download all of it: hf download {self.name} {_WEIGHTS}"
                )
            return bytes(response.read())


class _Tensors(Mapping[str, torch.Tensor]):
    """Maps the file anew for each tensor, so that what has been converted leaves the memory."""

    def __init__(self, path: str, prefixes: tuple[str, ...]) -> None:
        self._path = path
        with safe_open(path, framework="pt") as file:
            self._names = [name for name in file.keys() if name.startswith(prefixes)]  # noqa: SIM118

    def __getitem__(self, name: str) -> torch.Tensor:
        with safe_open(self._path, framework="pt") as file:
            tensor: torch.Tensor = file.get_tensor(name)
        return tensor

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


FLAN_T5 = Checkpoint(
    "google/flan-t5-large", "0613663d0d48ea86ba8cb3d7a44f0f65dc596a2a", ("encoder.", "shared.")
)
DEBERTA = Checkpoint(
    "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli",
    "b3546ea6b0346eb6f8d5d68b13c7dc6d0376b3d7",
)
