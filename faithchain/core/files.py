"""Where faithchain keeps its files, and how it reads, names and writes them."""

import hashlib
import json
import os
import uuid
from pathlib import Path

from faithchain.core.errors import UsageError

MAX_FILE_BYTES = 200_000_000


def cache_directory() -> Path:
    """The folder for indexes and downloads. `FAITHCHAIN_CACHE` moves it."""
    if chosen := os.environ.get("FAITHCHAIN_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "faithchain"


def check_size(path: Path) -> None:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise UsageError(f"{path} has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}. Split it.")


def read_text(path: Path) -> str:
    try:
        check_size(path)
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text. Save it with the UTF-8 encoding.") from error
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text. Save it with the UTF-8 encoding.")
    return text


def digest(*parts: object) -> str:
    """A short, stable name for any JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def write_atomically(path: Path, text: str) -> None:
    """Write a file so that a kill or a full disk leaves the old one whole."""
    if path.exists() and not path.is_file():  # /dev/null or a pipe must not be replaced
        path.write_text(text, encoding="utf-8")
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
