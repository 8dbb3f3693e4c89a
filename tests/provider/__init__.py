"""A loopback stand-in for the hosted APIs. The first part of a request's path names the service."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.provider import model, rules, wire


class Provider(ThreadingHTTPServer):
    """`faults` are used up one for each request: a status code, or a change to the reply.

    Attributes:
        answer, doubt, sureness: What the model says, and how surely. See `model.reply`.
        second_answer: What it says instead when it is asked for the narrator's opinion.
        ending: Why each reply ends, if not by itself.
        thought: What the model writes before each reply.
        rejected: The messages with which requests were turned away.
    """

    request_queue_size = 128
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.faults, self.rejected = [], [], []
        self.latency, self.running, self.most_at_once = 0, 0, 0
        self.answer, self.doubt, self.sureness = None, 0.05, 0.99
        self.second_answer, self.ending, self.thought = None, None, ""
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request, client_address):
        """A client that hangs up is part of some tests."""

    def prompts(self):
        return [wire.text_of(request) for request in self.requests]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        service = self.path.split("/")[1]
        if objection := rules.objection(service, self.path, request):
            server.rejected.append(objection)
            return self.refuse(400, objection)
        with server.lock:
            server.requests.append(request)
            fault = server.faults.pop(0) if server.faults else None
            server.running += 1
            server.most_at_once = max(server.most_at_once, server.running)
        time.sleep(server.latency)
        with server.lock:
            server.running -= 1
        if isinstance(fault, int):
            return self.refuse(fault, f"Refused with {self.headers.get('Authorization')}")
        reply = model.reply(server, request)
        reply.fault = fault or rules.LOGPROB_QUIRKS.get(service)
        return self.send(200, *wire.shape_for(self.path)(request, reply, self.path))

    def refuse(self, status, message):
        error = {"type": "error", "code": status, "message": message}
        self.send(status, *wire.whole({"error": error, "message": message}))

    def send(self, status, content_type, body):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(body)
