"""Through a server: the swap on Ollama, and batches to one with a fixed latency."""

import asyncio
import json
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import takewhile
from pathlib import Path
from statistics import median
from threading import Thread
from typing import Any

from langchain_classic.chains.combine_documents import create_stuff_documents_chain
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.prompts import ChatPromptTemplate
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from evals.speed.overheads import SUPPORTED
from evals.speed.questions import as_input, with_chunks
from evals.speed.timing import race
from faithchain import AbstainingQAChain, create_faithful_documents_chain
from faithchain.models.local.weights import load_tokenizer
from faithchain.text.sentences import finished_sentences

_TOKENIZER = "HuggingFaceTB/SmolLM2-360M-Instruct"
_PROMPT = ChatPromptTemplate(
    [
        ("system", "Answer the user's question from this context.\n\n{context}"),
        ("human", "{question}"),
    ]
)


class _Turn(BaseCallbackHandler):
    """One question through one chain: its times, and the prompts that the server got."""

    def __init__(self, chain: Any, values: dict[str, Any], *, is_checked: bool) -> None:
        self.sent: list[str] = []
        start, text, first = time.perf_counter(), "", None
        for piece in chain.stream(values, {"callbacks": [self]}):
            if first is None and (is_checked or finished_sentences(text := text + piece)):
                first = time.perf_counter() - start
        self.whole = time.perf_counter() - start
        self.first = first or self.whole

    def on_llm_start(self, serialized: Any, prompts: list[str], **kwargs: Any) -> None:
        self.sent += prompts

    def tokens(self, *, before_the_check: bool) -> int:
        """Those before the check, or else all that no earlier prompt of this turn began with."""
        if before_the_check:
            return sum(_count(each) for each in self.sent if "Check each sentence" not in each)
        return sum(
            _count(each) - max((_count(_shared_start(each, e)) for e in self.sent[:n]), default=0)
            for n, each in enumerate(self.sent)
        )


def _shared_start(first: str, second: str) -> str:
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))
    return "".join(each for each, _ in pairs)


def _count(text: str) -> int:
    return len(_tokenizer().encode(text, verbose=False))


@cache
def _tokenizer() -> Any:
    return load_tokenizer(_TOKENIZER)


def ollama(data_dir: Path | None) -> Iterator[str]:
    """`OLLAMA_HOST` names the server, and `OLLAMA_MODEL` its copy of SmolLM2-360M."""
    llm = ChatOllama(
        model=os.environ.get("OLLAMA_MODEL", "smollm2:360m"),
        temperature=0,
        num_ctx=8192,
        num_predict=256,
    )
    plain = create_stuff_documents_chain(llm, _PROMPT)
    # With a threshold of 1 every question is answered, and with 0 none is.
    chains: dict[str, Any] = {
        "its own judge": create_faithful_documents_chain(llm, _PROMPT, threshold=1),
        "the local judge": create_faithful_documents_chain(
            llm, _PROMPT, judge="local", threshold=1
        ),
        "the local judge's refusal": create_faithful_documents_chain(
            llm, _PROMPT, judge="local", threshold=0
        ),
    }
    warm_up = {"question": "Who sang?", "context": [Document("Ann sang.")]}
    for size, count in [(4, 6), (16, 3)]:
        turns = defaultdict(list)
        for asked in with_chunks(data_dir, size, count):
            for name, chain in {"plain": plain, **chains}.items():
                chain.invoke(warm_up)  # which also empties the server's cache
                turns[name].append(_Turn(chain, as_input(asked), is_checked=chain is not plain))
        for name in chains:
            pairs = [*zip(turns[name], turns["plain"], strict=True)]
            for measure, read in _MEASURES.items():
                ratios = [read(ours) / read(theirs) for ours, theirs in pairs]
                ours, theirs = (median(map(read, each)) for each in zip(*pairs, strict=True))
                yield (
                    f"| {measure}, {size} chunks, {name}; the stuff chain | {ours:,.0f} | "
                    f"{theirs:,.0f} | costs {median(ratios):.2f}× ({min(ratios):.2f} to "
                    f"{max(ratios):.2f}) | {count} |"
                )


_MEASURES: dict[str, Callable[[_Turn], float]] = {
    "tokens to decide and write": lambda turn: turn.tokens(before_the_check=True),
    "tokens not cached": lambda turn: turn.tokens(before_the_check=False),
    "the whole answer": lambda turn: turn.whole * 1000,
    "the first sentence": lambda turn: turn.first * 1000,
}


class _SlowYes(BaseHTTPRequestHandler):
    """Stands in for a hosted API."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1  # one packet for each reply

    def do_POST(self) -> None:
        is_check = b"Check each sentence" in self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(0.2)
        token = {"token": "Found", "logprob": -0.1}
        choice = {
            "message": {
                "role": "assistant",
                "content": SUPPORTED if is_check else "Found: It is so.",
            },
            "logprobs": {"content": [{**token, "top_logprobs": [token]}]},
            "finish_reason": "stop",
        }
        body = json.dumps({"choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: Any) -> None: ...


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


def batch(data_dir: Path | None) -> Iterator[str]:
    inputs = [as_input(each) for each in with_chunks(data_dir, 4, 64)]
    with _Server(("127.0.0.1", 0), _SlowYes) as server, asyncio.Runner() as loop:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        chain = AbstainingQAChain(
            ChatOpenAI(base_url=url, api_key=SecretStr("none"), disable_streaming=True)
        )
        ways: dict[str, Any] = {
            "batch": chain.batch,
            "abatch": lambda each: loop.run(chain.abatch(each)),
        }
        for way, ours in ways.items():
            work = f"`{way}` of 64, 200 ms a call; a loop of `invoke`"
            yield race(work, ours, lambda each: [*map(chain.invoke, each)], [inputs[:2], inputs])
        server.shutdown()
