"""A plain completions server that stands in for the model: it makes given calls, and then answers."""

import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

# A tool must read this for it to reach the prompt, and from there the answer.
SECRET = re.compile(r"secret-\d+")
RESULT = re.compile(r"<tool_response>\n(.*?)\n</tool_response>", re.DOTALL)


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls: list[dict[str, Any]] = []
        self.results: list[str] = []

    def complete(self, prompt: str) -> str:
        if "<tools>" not in prompt:
            return "A title"
        self.results = RESULT.findall(prompt)
        if len(self.results) < len(self.calls):
            return f"<tool_call>\n{json.dumps(self.calls[len(self.results)])}\n</tool_call>"
        return f"I found {' '.join(SECRET.findall(' '.join(self.results)))}."


class Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_GET(self) -> None:
        self.answer("application/json", json.dumps({"data": [{"id": "scripted", "max_model_len": 200_000}]}))

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        event = {"choices": [{"text": self.server.complete(body["prompt"]), "finish_reason": "stop"}]}
        self.answer("text/event-stream", f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n")

    def answer(self, content_type: str, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_: Any) -> None:
        pass
