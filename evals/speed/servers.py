"""Through a server: the first sentence on Ollama, and batches to one with a fixed latency."""

import asyncio
import json
import os
import time
from collections.abc import Iterator
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import mean
from threading import Thread
from typing import Any

from langchain_classic.chains.combine_documents import create_stuff_documents_chain
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.prompts import ChatPromptTemplate
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from evals.speed.overheads import SUPPORTED
from evals.speed.questions import as_input, with_chunks
from evals.speed.timing import race
from faithchain import AbstainingQAChain, create_faithful_documents_chain
from faithchain.evaluation.methods import ORDINARY_PROMPT
from faithchain.models.local.weights import load_tokenizer
from faithchain.text.sentences import finished_sentences

_TOKENIZER = "HuggingFaceTB/SmolLM2-360M-Instruct"


class _Prompts(BaseCallbackHandler):
    def __init__(self) -> None:
        self.sent: list[str] = []

    def on_llm_start(self, serialized: Any, prompts: list[str], **kwargs: Any) -> None:
        self.sent += prompts


def ollama(data_dir: Path | None) -> Iterator[str]:
    """`OLLAMA_HOST` names the server, and `OLLAMA_MODEL` its copy of SmolLM2-360M."""
    llm = ChatOllama(model=os.environ.get("OLLAMA_MODEL", "smollm2:360m"))
    prompt = ChatPromptTemplate.from_template(ORDINARY_PROMPT)
    tokenizer = load_tokenizer(_TOKENIZER)
    rounds = [as_input(each) for each in with_chunks(data_dir, 4, 12)]
    chains = {
        "the chain": (AbstainingQAChain(llm, threshold=1), rounds[:6]),
        "an app's prompt": (create_faithful_documents_chain(llm, prompt, threshold=1), rounds[6:]),
    }
    plain_chain = create_stuff_documents_chain(llm, prompt)
    for name, (chain, inputs) in chains.items():
        calls: tuple[list[list[str]], list[list[str]]] = [], []
        pairs = zip((chain, plain_chain), calls, strict=True)
        ours, peer = (partial(_first_sentence, *pair, pair[0] is chain) for pair in pairs)
        row = race(
            f"first sentence on Ollama, 4 chunks, {name}; the stuff chain", ours, peer, inputs
        )
        sent, plain = (mean(len(tokenizer.encode("".join(each))) for each in c) for c in calls)
        shared = [os.path.commonprefix(each) for each in calls[0]]  # noqa: RUF071
        cacheable = mean(len(tokenizer.encode(each)) for each in shared)
        yield (
            f"{row} {mean(map(len, calls[0])):.0f} calls; {sent:.0f} input tokens, "
            f"{cacheable:.0f} of them cacheable, against {plain:.0f}"
        )


def _first_sentence(
    chain: Any, calls: list[list[str]], is_checked: bool, values: dict[str, Any]
) -> None:
    prompts = _Prompts()
    text = ""
    for piece in chain.stream(values, {"callbacks": [prompts]}):
        if is_checked or finished_sentences(text := text + str(piece)):
            break
    calls.append(prompts.sent)


class _SlowYes(BaseHTTPRequestHandler):
    """Stands in for a hosted API."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1  # one packet for each reply

    def do_POST(self) -> None:
        is_check = b"Check each sentence" in self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(0.2)
        token = {"token": "Yes", "logprob": 0.0}
        choice = {
            "message": {"role": "assistant", "content": SUPPORTED if is_check else "Yes"},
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
        chain = AbstainingQAChain(ChatOpenAI(base_url=url, api_key=SecretStr("none")))
        ways: dict[str, Any] = {
            "batch": chain.batch,
            "abatch": lambda each: loop.run(chain.abatch(each)),
        }
        for way, ours in ways.items():
            work = f"`{way}` of 64, 200 ms a call; a loop of `invoke`"
            yield race(work, ours, lambda each: [*map(chain.invoke, each)], [inputs[:2], inputs])
        server.shutdown()
