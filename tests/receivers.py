"""A lab system's inboxes on loopback. Each answers with the next of `replies`, and then accepts everything."""

import json
import socketserver
import threading
import time
from http.server import BaseHTTPRequestHandler

from stack.stack import free_port


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True


class Receiver:
    def __init__(self, handler):
        self.port, self.received, self.replies = free_port(), [], []
        self._handler, self._server = handler, None

    def start(self):
        self._server = _Server(("127.0.0.1", self.port), self._handler)
        self._server.receiver = self
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def take(self, message, usual):
        self.received.append(message)
        return self.replies.pop(0) if self.replies else usual


class Mllp(socketserver.BaseRequestHandler):
    """A reply is a list of steps: codes, `AE:id` for another control id, `wait`, or `hold` to stay connected.

    Its acknowledgements come a few bytes at a time.
    """

    def handle(self):
        frame = b""
        while not frame.endswith(b"\x1c\r") and (piece := self.request.recv(4096)):
            frame += piece
        message = frame[1:-2].decode()
        reply = self.server.receiver.take(message, "AA")
        if reply == "stall":
            return time.sleep(3)
        control, patient = message.split("|")[9], message.split("\r")[1].split("|")[3]
        for step in reply.replace("another", "AA:another").split():
            if step == "wait":
                time.sleep(0.3)
            elif step == "hold":
                self.request.recv(1)
            else:
                code, other, answered = step.partition(":")
                self.acknowledge(code, answered if other else control, patient)
        return None

    def acknowledge(self, code, control, patient):
        answer = f"\x0bMSH|^~\\&|LIS||||20270101||ACK|1|P|2.5.1\rMSA|{code}|{control}|about {patient}\r\x1c\r".encode()
        for piece in (answer[:7], answer[7:-1], answer[-1:]):
            self.request.sendall(piece)
            time.sleep(0.02)


class Http(BaseHTTPRequestHandler):
    def do_POST(self):
        status = self.server.receiver.take((self.headers, self.rfile.read(int(self.headers["Content-Length"]))), 200)
        if status == "stall":
            return time.sleep(3)
        body = (
            b"<html>"
            if status == "page"
            else json.dumps({"resourceType": "Bundle", "type": "transaction-response"}).encode()
        )
        if isinstance(status, tuple):
            status, body = status[0], json.dumps(status[1]).encode()
        self.send_response(200 if status == "page" else status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        return None

    def log_message(self, *_):
        pass
