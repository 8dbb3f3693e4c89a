"""A loopback stand-in for the hosted APIs, in the shapes that OpenAI and Anthropic document.

Its "model" knows a few facts. It finds a question answerable when one of them is in the prompt.
As a judge of sentences, it goes by the cues in `VERDICTS`.
"""

import json
import math
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FACTS = {"Bosco": "The show was headlined by Bosco, who sang a medley.", "Bergen": "It is Bergen."}
MADE_UP = "It was Lady Gaga, as everyone knows."
VERDICTS = {
    "Gaga|--email": "unsupported, unsaid",
    "Oslo": "unsupported, contradicted",
    "n't know|not say|no specific mention": "no fact, declines",
    "Hello|welcome|:$|[?]$": "no fact, other",
    "It rained": "supported, aside",
}


class Provider(ThreadingHTTPServer):
    """`faults` are used up one for each request: a status code, or a change to the reply."""

    request_queue_size = 128
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.faults = [], []
        self.latency, self.running, self.most_at_once = 0, 0, 0
        self.answer, self.doubt, self.sureness = None, 0.05, 0.99
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request, client_address):
        """A client that hangs up is part of some tests."""

    def prompts(self):
        return [text_of(request) for request in self.requests]

    def reply(self, request):
        """Return the text, the top tokens, and any tool call."""
        prompt, last = text_of(request), content(request["messages"][-1])
        results = [each for each in request["messages"] if each["role"] == "tool"]
        if "Check each sentence" in last:
            return json.dumps(verdicts(last)), {}, None
        tools = [each["function"]["name"] for each in request.get("tools", [])]
        if tools and not results and "?" in last and tools != ["Out"]:
            return "", {}, tools[0]
        fact = next((name for name in FACTS if name in prompt.split("Choices:")[0]), None)
        is_chat = re.search("^Question: (Hello|Thanks)", last, re.MULTILINE)
        if "word for word" in last:
            quote = fact and re.search(rf'[^.\n"]*{fact}[^.\n"]*', last)[0]
            return "Chat" if is_chat else f"Yes\n{quote}" if fact else "No", {}, None
        if "Reply Yes, No or Chat" in last:
            odds = {"Yes": 0.6, " yes": 0.3, "No": self.doubt} if fact else {"No": 0.9, "Yes": 0.05}
            odds = {"Chat": 0.9, "No": 0.05} if is_chat else odds
            return next(iter(odds)), odds, None
        if "letter only" in last:
            options = re.findall(r"^([A-Z])\. (.*)", last, re.MULTILINE)
            best = next((letter for letter, text in options if text == fact), options[-1][0])
            odds = {letter: 0.02 for letter, _ in options} | {best: 0.5, f"({best}": 0.3}
            return best, odds, None
        return self.answer or FACTS.get(fact, MADE_UP), {}, "Out" if "Out" in tools else None


def verdicts(prompt):
    sources = dict(re.findall(r"^\[(\d+)\] (.*)", prompt, re.MULTILINE))
    found = {}
    for number, sentence in re.findall(r"^\((\d+)\) (.*)", prompt, re.MULTILINE):
        cued = (verdict for cue, verdict in VERDICTS.items() if re.search(cue, sentence))
        said = {*re.findall(r"\w{3,}", sentence)}
        shared = {key: len(said & {*re.findall(r"\w+", text)}) for key, text in sources.items()}
        cited = [int(max(shared, key=shared.get))] if shared else []
        found[number] = {"sources": cited, "verdict": next(cued, "supported, answers")}
    return found


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request)
            fault = server.faults.pop(0) if server.faults else None
            server.running += 1
            server.most_at_once = max(server.most_at_once, server.running)
        time.sleep(server.latency)
        with server.lock:
            server.running -= 1
        if "/deployments/" in self.path and request.get("top_logprobs", 0) > 5:
            fault = 400
        if self.path.endswith("/messages") and "logprobs" in request:
            fault = 400
        if isinstance(fault, int):
            message = f"Refused with {self.headers.get('Authorization')}"
            self.send(json.dumps({"error": {"type": "error", "message": message}}), fault)
        elif self.path.endswith("/messages"):
            self.as_anthropic(request, server.reply(request)[0])
        else:
            self.as_openai(request, *server.reply(request), fault)

    def as_openai(self, request, text, odds, tool, fault):
        message = {"role": "assistant", "content": text}
        if tool:
            function = {"name": tool, "arguments": text or json.dumps({"query": "it"})}
            message["content"] = ""
            message["tool_calls"] = [
                {"index": 0, "id": "c1", "type": "function", "function": function}
            ]
        top = [{"token": token, "logprob": math.log(p)} for token, p in odds.items()]
        top.append({"token": "Maybe", "logprob": -9999.0})
        logprob = math.log(self.server.sureness)
        tokens = [text] if odds else words(text)
        positions = [{"token": each, "logprob": logprob, "top_logprobs": top} for each in tokens]
        choice = {
            "index": 0,
            "message": message,
            "logprobs": {"content": positions} if request.get("logprobs") else None,
            "finish_reason": "tool_calls" if tool else "stop",
        }
        tokens = len(text_of(request)) // 4
        usage = {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1}
        body = {"id": "r", "model": request["model"], "choices": [choice], "usage": usage}
        if callable(fault):
            fault(body)
        if not request.get("stream"):
            return self.send(json.dumps(body))
        deltas = [message] if tool else [{"role": "assistant", "content": w} for w in words(text)]
        chunks = [{"delta": delta} for delta in deltas]
        if fault != "cut":
            chunks.append({"delta": {}, "finish_reason": choice["finish_reason"]})
        events = [{**body, "choices": [{"index": 0, **chunk}], "usage": None} for chunk in chunks]
        return self.send("".join(f"data: {json.dumps(each)}\n\n" for each in events), stream=True)

    def as_anthropic(self, request, text):
        usage = {"input_tokens": len(text_of(request)) // 4, "output_tokens": 1}
        body = {
            "id": "m",
            "type": "message",
            "role": "assistant",
            "model": "claude",
            "usage": usage,
        }
        if not request.get("stream"):
            blocks = [{"type": "text", "text": text}]
            return self.send(json.dumps({**body, "content": blocks, "stop_reason": "end_turn"}))
        events = [
            {"type": "message_start", "message": {**body, "content": []}},
            {
                "type": "content_block_start",
                "index": 0,
                "content_block": {"type": "text", "text": ""},
            },
            *(
                {
                    "type": "content_block_delta",
                    "index": 0,
                    "delta": {"type": "text_delta", "text": w},
                }
                for w in words(text)
            ),
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        ]
        lines = [f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events]
        return self.send("".join(lines), stream=True)

    def send(self, body, status=200, stream=False):
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if stream else "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(body.encode())


def words(text):
    return re.findall(r"\s*\S+", text)


def content(message):
    value = message.get("content") or ""
    return value if isinstance(value, str) else "".join(block.get("text", "") for block in value)


def text_of(request):
    system = {"content": request.get("system")}
    return "\n".join(content(message) for message in [system, *request["messages"]]).strip()
