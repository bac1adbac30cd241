"""Streams that break off at an exact place, from a stand-in for hostd."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from cairn import Cairn, errors


def block(cursor):
    event = {"id": cursor, "type": "session.held", "timestamp": "2030-01-01T00:00:00Z", "actor": "a", "cursor": cursor}
    return f"id: {cursor}\ndata: {json.dumps(event)}\n\n"


STREAMS = {"now": block("1") + "id: 2\n\n" + block("3")[:-1], "2": block("3")}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        stream = STREAMS.get(self.path.partition("since=")[2])
        self.send_response(200 if stream else 410)
        self.send_header("Content-Type", "text/event-stream" if stream else "application/problem+json")
        self.send_header("Content-Length", "9999" if stream else "23")
        self.end_headers()
        self.wfile.write((stream or '{"code": "cursor_lost"}').encode())

    def log_message(self, *_):
        pass


def test_following_goes_on_from_the_last_whole_block_until_it_is_refused():
    with HTTPServer(("127.0.0.1", 0), Handler) as server, Cairn(f"http://127.0.0.1:{server.server_port}") as client:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            events = client.events.follow(since="now")
            assert [next(events).id, next(events).id] == ["1", "3"]
            with pytest.raises(errors.CursorLostError):
                next(events)
        finally:
            server.shutdown()
