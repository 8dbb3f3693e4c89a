"""Where the open datasets come from: pinned commits, verified by checksum."""

import gzip
import json
import re
import zlib
from importlib.resources import files
from pathlib import Path
from typing import Any

from filelock import FileLock

from faithchain.core.errors import FaithchainError, UsageError
from faithchain.core.files import cache_directory

HOST = "https://raw.githubusercontent.com"

_FOLDERS = {
    "clapnq": "primeqa/clapnq/eb26840d130f4dcf4c4c5c12a47d0beffc9cc586/annotated_data/dev",
    "nq": "nelson-liu/lost-in-the-middle/29b8a6d042ce29abccee3db1a73171a107d7e6af/qa_data",
    "re_docred": "tonytan48/Re-DocRED/ccfb54f5ddf5836027c87badda10f6dfc56efaac/data",
    "realtime_qa": "realtimeqa/realtimeqa_public/bc15fba7f45535fbdb2674d03de7b65a2a9e065f",
    "squad2": "chrischute/squad/85623ad/data",
}


def checksums() -> dict[str, str]:
    lines = (files("faithchain") / "data" / "checksums.txt").read_text().splitlines()
    return dict(line.split() for line in lines)


def fetch(name: str, data_dir: Path | None) -> Path:
    """Return the file `name` from `data_dir` or else from the cache, downloading it once."""
    if data_dir is not None:
        if not (data_dir / name).is_file():
            raise UsageError(f"{data_dir / name} is missing. Leave out --data-dir to download it.")
        return data_dir / name
    import pooch

    folder, _, rest = name.partition("/")
    url, path = f"{HOST}/{_FOLDERS[folder]}/{rest}", cache_directory() / "data" / name
    try:
        with FileLock(path.parent / "lock"):
            for unfinished in path.parent.glob("tmp*"):  # pooch's draft, after a kill
                unfinished.unlink()
            pooch.retrieve(url, f"sha256:{checksums()[name]}", path.name, path.parent)
    except (OSError, ValueError) as error:
        raise FaithchainError(
            f"Cannot download {url}: {error}\nTry again, or save it as DIR/{name} and pass "
            "--data-dir DIR."
        ) from error
    return path


def read_json(path: Path) -> Any:
    """Read a JSON file, or the rows of a JSONL file, gzipped or not."""
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if ".jsonl" in path.suffixes:
            return [json.loads(line) for line in data.splitlines() if line.strip()]
        return json.loads(data)
    except (OSError, EOFError, ValueError, RecursionError, zlib.error) as error:
        raise UsageError(f"Cannot read {path}: {error}. Get a fresh copy.") from error


def detokenize(text: str) -> str:
    """Undo a tokeniser's spacing, which would tell one source's passages from another's."""
    text = re.sub(r" (?=[,.;:!?%)\]]|'s\b|n't\b|'')|(?<=[(\[$]) |(?<=``) ", "", text)
    return " ".join(re.sub(r"``|''", '"', text).replace(" - ", "-").split())
