"""The client's settings, and what it does with replies that a healthy Agora does not give."""

import json
import os
import pickle
import tempfile
import threading
import traceback
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import patch

from halves import AsyncHalf, SyncHalf

from agora_client import Agora, AgoraError, ApiError, ProxyError, TransportError

TOKEN = "a-token-that-must-stay-secret"
OK = (200, {"text": "done"}, {})
# An upload begins by waking the workspace and looking at its path.
BEFORE_UPLOAD = (OK, (404, {"error": "no such file", "code": "not_found"}, {}))
HANG_UP = "hang up"
SILENCE = "silence"


def refusal(code, status=503, retry_after="0"):
    return (status, {"error": f"no, {TOKEN}", "code": code}, {"retry-after": retry_after})


class Handler(BaseHTTPRequestHandler):
    """Gives the server's `replies` in turn, and records each request."""

    def answer(self):
        self.server.requests.append((self.path, self.headers["authorization"], self.read_body()))
        reply = self.server.replies.pop(0)
        if reply == SILENCE:
            self.rfile.read()
        if reply in (HANG_UP, SILENCE):
            return
        status, body, headers = reply
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        usual = {"content-type": "application/json", "content-length": len(content)}
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = answer

    def read_body(self):
        if self.headers["transfer-encoding"] != "chunked":
            return self.rfile.read(int(self.headers["content-length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *_):
        pass


class Faults(SyncHalf):
    @classmethod
    def setUpClass(cls):
        cls.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=cls.server.serve_forever, daemon=True).start()
        cls.url = f"http://127.0.0.1:{cls.server.server_port}"

    def setUp(self):
        super().setUp()
        self.workspace = self.connect(self.url, TOKEN).workspace("w")
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.file = Path(folder.name, "file")

    def script(self, *replies):
        self.server.replies = list(replies)
        self.server.requests = []

    def fails(self, kind, pattern, action, requests):
        with self.assertRaisesRegex(kind, pattern) as caught:
            self.do(action())
        self.assertEqual(len(self.server.requests), requests)
        error = caught.exception
        self.assertNotIn(TOKEN, repr(error) + "".join(traceback.format_exception(error)))
        self.assertEqual(str(pickle.loads(pickle.dumps(error))), str(error))
        return error

    def call(self):
        return self.workspace.call("browser_tabs")

    def test_not_executed_is_repeated_a_bounded_number_of_times(self):
        self.script(*[refusal("not_executed")] * 5, OK)
        self.assertEqual(self.do(self.call()).text, "done")
        self.script(*[refusal("not_executed")] * 7)
        self.fails(ApiError, "not_executed", self.call, requests=6)

    def test_retry_after_sets_the_pause_up_to_a_minute(self):
        self.script(refusal("not_executed", retry_after="7"), OK)
        with (
            patch("agora_client._sync.connection.sleep") as sleep,
            patch("agora_client._async.connection.async_sleep") as async_sleep,
        ):
            self.do(self.call())
        self.assertEqual([call.args for call in sleep.mock_calls + async_sleep.mock_calls], [(7,)])
        self.script(refusal("not_executed", retry_after="61"))
        self.assertEqual(self.fails(ApiError, "no", self.call, requests=1).retry_after, 61)

    def test_nothing_else_is_repeated(self):
        for code, status in (("unavailable", 503), ("timeout", 504), ("pool_full", 429)):
            self.script(refusal(code, status), OK)
            error = self.fails(ApiError, code, self.call, requests=1)
            self.assertEqual((error.code, error.status), (code, status))
        self.script(HANG_UP, OK)
        self.fails(TransportError, "broke, so the call may have run", self.call, requests=1)
        self.script(SILENCE, OK)
        self.workspace = self.connect(self.url, TOKEN, timeout=0.3).workspace("w")
        self.fails(TransportError, "silent.*may have run", self.call, requests=1)

    def test_a_front_door_is_named_and_its_page_left_out(self):
        html = {"content-type": "text/html", "retry-after": "0"}
        for status, words in ((503, "may have run"), (413, "limit"), (302, "https"), (200, "URL")):
            self.script((status, f"<h1>{TOKEN} not_executed</h1>", html), OK)
            self.fails(ProxyError, f"{words}.*HTTP {status}", self.call, requests=1)
        self.script((502, {"message": "no upstream"}, {}))
        self.fails(ProxyError, "502", self.call, requests=1)
        self.script((200, "Sign in", html))
        self.fails(ProxyError, "200", lambda: self.workspace.files.read("a"), requests=1)

    def test_a_file_is_sent_again_whole_and_a_stream_never(self):
        files = self.workspace.files
        self.file.write_bytes(os.urandom(3 << 20))
        self.script(*BEFORE_UPLOAD, refusal("not_executed"), OK)
        self.do(files.upload(self.file, "a"))
        bodies = [body for _, _, body in self.server.requests[2:]]
        self.assertTrue(bodies == [self.file.read_bytes()] * 2)

        self.script(*BEFORE_UPLOAD, refusal("not_executed"), OK)
        self.fails(AgoraError, "open it again", lambda: files.write("a", iter([b"x"])), requests=3)
        self.script(*BEFORE_UPLOAD, HANG_UP, OK)
        self.fails(TransportError, "disk is full", lambda: files.upload(self.file, "a"), requests=3)

    def test_a_download_that_is_cut_short_leaves_the_old_file(self):
        self.file.write_text("old")
        headers = {"content-type": "application/octet-stream", "content-length": 100}
        self.script((200, "half", headers))
        self.fails(
            TransportError, "broke", lambda: self.workspace.files.download("a", self.file), 1
        )
        self.assertEqual([path.read_text() for path in self.file.parent.iterdir()], ["old"])

    def test_events_name_a_gap_and_resume_after_an_outage(self):
        self.script(
            (200, {"items": [{"id": 8}], "next": 9, "gap": {"from": 3, "to": 7}}, {}),
            HANG_UP,
            (200, {"items": [{"id": 10}], "next": 10}, {}),
            refusal("unauthorized", 401),
        )
        events = self.workspace.events(since=2)
        gap = {"type": "gap", "id": 7, "from": 3, "to": 7}
        self.assertEqual(self.first(3, events), [gap, {"id": 8}, {"id": 10}])
        self.assertIn("since=9&wake=0", self.server.requests[2][0])
        self.fails(ApiError, "unauthorized", lambda: self.first(1, events), requests=4)

    def test_a_token_file_is_read_for_each_call(self):
        with patch.dict(os.environ, AGORA_TOKEN_FILE=str(self.file)):
            self.workspace = self.connect(self.url).workspace("w")
        self.script(OK, OK)
        for token in ("first", "second"):
            self.file.write_text(f"{token}\n")
            self.do(self.call())
            self.assertEqual(self.server.requests[-1][1], f"Bearer {token}")


class AsyncFaults(AsyncHalf, Faults):
    pass


class Settings(unittest.TestCase):
    def test_each_spelling_gives_the_same_client(self):
        url = "https://agora.test/behind"
        cdp = f"wss://agora.test/behind/v1/workspaces/a.b/cdp?token={TOKEN}"
        clean = {"AGORA_URL": url, "AGORA_TOKEN": TOKEN, "AGORA_WORKSPACE": "a.b"}
        for environment in (
            *(clean | {"AGORA_URL": url + end} for end in ("", "/\n", "/mcp", "/mcp/?x=1", "/v1")),
            clean | {"AGORA_TOKEN": f"Bearer {TOKEN}\r\n", "AGORA_WORKSPACE": "a.b\n"},
            clean | {"AGORA_CDP_URL": "ws://in-cluster/v1/workspaces/a.b/cdp?token=other"},
            {"AGORA_CDP_URL": f"{cdp}\n", "AGORA_URL": ""},
        ):
            with patch.dict(os.environ, environment), Agora() as agora:
                self.assertEqual(agora.workspace().cdp_url, cdp)
                self.assertNotIn(TOKEN, repr([agora, agora.workspace(), vars(agora._connection)]))

    def test_a_wrong_setting_is_named_and_not_repeated(self):
        url = "http://agora.test"
        for options, words in (
            ({}, "set AGORA_URL"),
            ({"url": url}, "set AGORA_TOKEN"),
            ({"url": TOKEN, "token": url}, "whole address"),
            ({"url": f"{url}:{TOKEN}"}, "whole address"),
            ({"url": f"http://me:{TOKEN}@agora.test"}, "no user or password"),
            ({"url": url, "token": ""}, "not empty"),
            ({"url": url, "token": f"{TOKEN}\nmore"}, "line break"),
            ({"url": url, "token": TOKEN, "timeout": 0}, "timeout"),
            ({"url": url, "token": TOKEN, "retries": -1}, "retries"),
            ({"url": url, "token": TOKEN, "ca_file": __file__}, "certificates from ca_file"),
        ):
            with self.assertRaisesRegex(ValueError, words) as caught:
                Agora(**options)
            self.assertNotIn(TOKEN, "".join(traceback.format_exception(caught.exception)))


unittest.main()
