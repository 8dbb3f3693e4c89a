"""Requests and replies in the shapes that each service documents, whole and streamed."""

import base64
import json
import math
import re
import struct
import zlib


def messages(request):
    return request.get("messages") or request.get("contents") or request["input"]


def text_in(value):
    """The text of a message, a block or a list of them, in any service's shape."""
    if isinstance(value, dict):
        keys = "text", "content", "parts", "output", "toolResult", "functionResponse", "response"
        return "".join(text_in(value.get(key)) for key in keys)
    return "".join(map(text_in, value)) if isinstance(value, list) else str(value or "")


def text_of(request):
    system = request.get("system") or request.get("systemInstruction")
    return "\n".join(map(text_in, [system, *messages(request)])).strip()


def shape_for(path):
    shapes = {
        "/messages": anthropic,
        "/responses": responses,
        "enerateContent": gemini,
        "/converse": converse,
        "/invoke": invoke_model,
        "/api/chat": ollama,
    }
    return next((shape for part, shape in shapes.items() if part in path), openai)


def whole(body):
    return "application/json", json.dumps(body).encode()


def openai(request, reply, path):
    message = {"role": "assistant", "content": reply.thought + reply.text}
    if reply.tool:
        function = {"name": reply.tool, "arguments": reply.text or json.dumps({"query": "it"})}
        message["content"] = ""
        message["tool_calls"] = [{"index": 0, "id": "c1", "type": "function", "function": function}]
    choice = {
        "index": 0,
        "message": message,
        "logprobs": {"content": _positions(reply)} if request.get("logprobs") else None,
        "finish_reason": reply.ending or ("tool_calls" if reply.tool else "stop"),
    }
    usage = _usage(request, "prompt_tokens", "completion_tokens", "total_tokens")
    body = {"id": "r", "model": request.get("model"), "choices": [choice], "usage": usage}
    if callable(reply.fault):
        reply.fault(body)
    if not request.get("stream"):
        return whole(body)
    said = choice["message"]
    pieces = [{"role": "assistant", "content": each} for each in _tokens(said["content"]) or [""]]
    chunks = [{"delta": delta} for delta in ([said] if reply.tool else pieces)]
    chunks[0]["logprobs"] = choice["logprobs"]
    events = [{**body, "choices": [{"index": 0, **chunk}], "usage": None} for chunk in chunks]
    if reply.fault != "cut":
        end = {
            "index": 0,
            "delta": {"content": ""},
            "finish_reason": choice["finish_reason"] or "?",
        }
        events.append({**body, "choices": [end], "x_groq": {"usage": usage}})
    return _events(events)


def responses(request, reply, path):
    text = {"type": "output_text", "text": reply.text, "annotations": []}
    item = {"type": "message", "id": "m", "role": "assistant", "content": [text]}
    usage = _usage(request, "input_tokens", "output_tokens", "total_tokens")
    body = {
        "id": "resp_1",
        "object": "response",
        "model": request["model"],
        "status": "incomplete" if reply.ending else "completed",
        "incomplete_details": reply.ending and {"reason": reply.ending},
        "output": [item],
        "usage": usage,
    }
    if not request.get("stream"):
        return whole(body)
    delta = {"type": "response.output_text.delta", "output_index": 0, "content_index": 0}
    return _events(
        [
            {"type": "response.created", "response": {**body, "output": []}},
            *({**delta, "item_id": "m", "delta": each} for each in _tokens(reply.text)),
            {"type": f"response.{body['status']}", "response": body},
        ]
    )


def anthropic(request, reply, path):
    body, events = _claude(request, reply)
    return _events(events) if request.get("stream") else whole(body)


def invoke_model(request, reply, path):
    body, events = _claude(request, reply)
    encoded = [base64.b64encode(json.dumps(each).encode()).decode() for each in events]
    return (
        _frames(("chunk", {"bytes": each}) for each in encoded) if "stream" in path else whole(body)
    )


def converse(request, reply, path):
    end = {"stopReason": reply.ending or "end_turn"}
    usage = _usage(request, "inputTokens", "outputTokens", "totalTokens")
    counts = {"usage": usage, "metrics": {"latencyMs": 1}}
    if "stream" not in path:
        message = {"role": "assistant", "content": [{"text": reply.text}]}
        return whole({"output": {"message": message}, **end, **counts})
    deltas = [{"contentBlockIndex": 0, "delta": {"text": each}} for each in _tokens(reply.text)]
    return _frames(
        [
            ("messageStart", {"role": "assistant"}),
            *(("contentBlockDelta", each) for each in deltas),
            ("contentBlockStop", {"contentBlockIndex": 0}),
            ("messageStop", end),
            ("metadata", counts),
        ]
    )


def gemini(request, reply, path):
    def chunk(text, **more):
        candidate = {"content": {"role": "model", "parts": [{"text": text}]}, **more}
        usage = _usage(request, "promptTokenCount", "candidatesTokenCount", "totalTokenCount")
        return {"candidates": [candidate], "usageMetadata": usage}

    end = {"finishReason": reply.ending or "STOP"}
    if "stream" not in path:
        return whole(chunk(reply.text, **end))
    return _events([*map(chunk, _tokens(reply.text)), chunk("", **end)])


def ollama(request, reply, path):
    """As with `qwen3:4b`, `think: false` is ignored, and thinking counts against the limit."""
    thinking = len(_tokens(reply.thought))
    lines = [
        {
            "message": {
                "role": "assistant",
                "thinking" if n < thinking else "content": at["token"],
            },
            "logprobs": [at] if request.get("logprobs") else None,
            "done": False,
        }
        for n, at in enumerate(_positions(reply))
    ]
    limit = request.get("options", {}).get("num_predict", len(lines))
    end = {
        "message": {"role": "assistant", "content": ""},
        "done": True,
        "done_reason": reply.ending or ("length" if limit < len(lines) else "stop"),
        **_usage(request, "prompt_eval_count", "eval_count", "total"),
    }
    lines = [{"model": request["model"], **each} for each in [*lines[:limit], end]]
    return "application/x-ndjson", "\n".join(map(json.dumps, lines)).encode()


def _claude(request, reply):
    usage = _usage(request, "input_tokens", "output_tokens", "total")
    head = {"id": "m", "type": "message", "role": "assistant", "model": "claude", "usage": usage}
    end = {"stop_reason": reply.ending or "end_turn", "stop_sequence": None}
    deltas = [{"type": "text_delta", "text": each} for each in _tokens(reply.text)]
    return {**head, **end, "content": [{"type": "text", "text": reply.text}]}, [
        {"type": "message_start", "message": {**head, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": each} for each in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": usage},
        {"type": "message_stop", "amazon-bedrock-invocationMetrics": _BEDROCK_COUNTS},
    ]


_BEDROCK_COUNTS = {"inputTokenCount": 9, "outputTokenCount": 1}


def _tokens(text):
    return re.findall(r"\s*(?:\w+|\S)|\s+", text)


def _positions(reply):
    """Among the rivals of a token of reasoning is a faint "No", which must not be read."""

    def at(token, odds):
        top = [{"token": rival, "logprob": math.log(p)} for rival, p in odds.items()]
        top.append({"token": "Maybe", "logprob": -9999.0})
        return {"token": token, "logprob": math.log(reply.sureness), "top_logprobs": top}

    thinking = [at(each, {"No": 0.0015, "Missing": 0.0015}) for each in _tokens(reply.thought)]
    return thinking + [
        at(each, {} if n else reply.odds) for n, each in enumerate(_tokens(reply.text))
    ]


def _usage(request, read, written, total):
    tokens = len(text_of(request)) // 4
    return {read: tokens, written: 1, total: tokens + 1}


def _events(events):
    body = ""
    for each in events:
        body += f"event: {each['type']}\n" if "type" in each else ""
        body += f"data: {json.dumps(each)}\n\n"
    return "text/event-stream", body.encode()


def _frames(events):
    """Amazon's binary event stream."""
    body = b""
    for kind, payload in events:
        fields = {
            ":event-type": kind,
            ":content-type": "application/json",
            ":message-type": "event",
        }
        headers = b"".join(
            bytes([len(name)]) + name.encode() + struct.pack("!BH", 7, len(value)) + value.encode()
            for name, value in fields.items()
        )
        data = json.dumps(payload).encode()
        prelude = struct.pack("!II", len(headers) + len(data) + 16, len(headers))
        frame = prelude + struct.pack("!I", zlib.crc32(prelude)) + headers + data
        body += frame + struct.pack("!I", zlib.crc32(frame))
    return "application/vnd.amazon.eventstream", body
