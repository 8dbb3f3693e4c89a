"""The terms that a text is indexed and searched by."""

import re
import unicodedata
from functools import lru_cache

import Stemmer
from bm25s.stopwords import STOPWORDS_EN_PLUS

from faithchain.text.words import UNSPACED

# With Lao, Burmese and Khmer, and Korean, whose words carry their particles.
_RUN = rf"{UNSPACED}\u0e80-\u0eff\u1000-\u109f\u1780-\u17ff\uac00-\ud7af"
_RUNS, _WORDS = re.compile(f"[{_RUN}]+"), re.compile(rf"[^\W_{_RUN}]+")
_STOP_WORDS = frozenset(STOPWORDS_EN_PLUS)

_stem = lru_cache(maxsize=2**17)(Stemmer.Stemmer("english").stemWord)


def keywords(text: str) -> list[str]:
    """Stems, and for a script without spaces each character and each pair of them."""
    text = unicodedata.normalize("NFKC", text).casefold()
    found = [_stem(word) for word in _WORDS.findall(text) if word not in _STOP_WORDS]
    for run in _RUNS.findall(text):
        found += [*run, *(run[start : start + 2] for start in range(len(run) - 1))]
    return found
