"""A scripted model on loopback that speaks the Anthropic and the OpenAI protocol.

A script is a function from a Request to a reply: a string, a Call, a list of both, or a Failure.
A Truncated string ends the reply at the output token limit.
The script runs on the request's own thread, so it may sleep.
"""

import contextlib
import json
import threading
import time
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"input": 1000, "output": 100}


@dataclass
class Call:
    name: str
    input: dict | str  # Free text is for a custom tool, such as a patch.


class Truncated(str):
    """Text whose response stops with `max_tokens` (Anthropic) or `length` (OpenAI)."""


@dataclass
class Failure:
    status: int
    message: str = "scripted failure"
    kind: str = "api_error"
    headers: dict = field(default_factory=dict)


def _text(content):
    if isinstance(content, list):
        return "\n".join(block.get("text", "") for block in content)
    return content or ""


class Request:
    """What reached the model, in the same shape for both protocols."""

    def __init__(self, body, headers=None):
        self.body, self.headers = body, headers
        self.time = time.monotonic()
        self.model = body["model"]
        self.tools = {tool.get(tool.get("type"), tool)["name"] for tool in body.get("tools", [])}
        messages = body["messages"]
        system = [m["content"] for m in messages if m["role"] == "system"]
        self.system = "\n".join(map(_text, [body.get("system"), *system]))
        self.prompts = [_text(m["content"]) for m in messages if m["role"] == "user"]
        self.prompt = self.prompts[0] if self.prompts else ""
        self.turn = sum(m["role"] == "assistant" for m in messages)
        self.results = []
        for message in messages:
            if message["role"] == "tool":
                self.results.append(_text(message["content"]))
            elif isinstance(message["content"], list):
                blocks = [b for b in message["content"] if b["type"] == "tool_result"]
                self.results += [_text(block.get("content")) for block in blocks]
        self.text = "\n".join([self.system, *self.prompts, *self.results])


def _anthropic(request, parts):
    usage = {"input_tokens": USAGE["input"], "output_tokens": USAGE["output"]}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
    message |= {"model": request.model, "content": [], "usage": usage}
    events = [{"type": "message_start", "message": message}]
    for index, part in enumerate(parts):
        if isinstance(part, Call):
            block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}"}
            block |= {"name": part.name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(part.input)}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": part}
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    reason = "tool_use" if any(isinstance(part, Call) for part in parts) else "end_turn"
    if any(isinstance(part, Truncated) for part in parts):
        reason = "max_tokens"
    events.append({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage})
    events.append({"type": "message_stop"})
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def _anthropic_whole(request, text):
    """For a request that does not stream, such as the safety check of auto mode."""
    usage = {"input_tokens": USAGE["input"], "output_tokens": USAGE["output"]}
    message = {"id": "msg_whole", "type": "message", "role": "assistant", "model": request.model}
    content = [{"type": "text", "text": text}]
    return json.dumps(message | {"content": content, "stop_reason": "end_turn", "usage": usage})


def _openai_call(call):
    if isinstance(call.input, str):
        return {"type": "custom", "custom": {"name": call.name, "input": call.input}}
    function = {"name": call.name, "arguments": json.dumps(call.input)}
    return {"type": "function", "function": function}


def _openai(parts):
    delta = {"role": "assistant", "content": "".join(p for p in parts if isinstance(p, str))}
    delta["tool_calls"] = [
        {"index": index, "id": f"call_{uuid.uuid4().hex}", **_openai_call(call)}
        for index, call in enumerate(part for part in parts if isinstance(part, Call))
    ]
    reason = "tool_calls" if delta["tool_calls"] else "stop"
    if any(isinstance(part, Truncated) for part in parts):
        reason = "length"
    usage = {"prompt_tokens": USAGE["input"], "completion_tokens": USAGE["output"]}
    chunks = [
        {"choices": [{"index": 0, "delta": delta}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage},
    ]
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        if path not in ("/v1/messages", "/v1/chat/completions"):
            self.answer(404, "application/json", "{}")
            return
        request = Request(body, self.headers)
        self.server.requests.append(request)
        reply = self.server.script(request)
        if isinstance(reply, Failure):
            error = {"type": "error", "error": {"type": reply.kind, "message": reply.message}}
            self.answer(reply.status, "application/json", json.dumps(error), reply.headers)
            return
        if path == "/v1/messages" and not body.get("stream"):
            self.answer(200, "application/json", _anthropic_whole(request, reply))
            return
        parts = reply if isinstance(reply, list) else [reply]
        stream = _anthropic(request, parts) if path == "/v1/messages" else _openai(parts)
        self.answer(200, "text/event-stream", stream)

    def answer(self, status, kind, text, headers=None):
        data = text.encode()
        with contextlib.suppress(ConnectionError):  # Tests kill hosts in mid-request.
            self.send_response(status)
            for key, value in {"Content-Type": kind, **(headers or {})}.items():
                self.send_header(key, value)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class Model(ThreadingHTTPServer):
    """Set `script`, run a host, then read `requests`."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.script = lambda request: "ok"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
