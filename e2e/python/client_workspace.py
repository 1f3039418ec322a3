"""Both halves of the client against a standalone workspace, as its admin."""

import io
import os
import unittest
from pathlib import Path

from halves import AsyncHalf, SyncHalf

from agora_client import AgoraError, ApiError

HOME = Path(os.environ["WORKSPACE_HOME"])


class InWorkspace(SyncHalf):
    def setUp(self):
        super().setUp()
        self.agora = self.connect()
        self.workspace = self.agora.workspace("default")
        self.files = self.workspace.files
        self.folder = self.id()

    def test_any_name_stays_text(self):
        names = [
            "a b",
            "a?b=1#c",
            "%2e%2e",
            "a%2Fb",
            "a\\b",
            "a+b&c;d",
            "日本 🙂",
            "a\nb",
            "...",
            "~",
        ]
        for name in [*names, os.fsdecode(b"caf\xe9")]:
            self.do(self.files.write(f"{self.folder}/{name}", ascii(name)))
            self.assertEqual((HOME / self.folder / name).read_text(), ascii(name))
        entries = self.do(self.files.list(self.folder))
        contents = [self.do(self.files.read_text(entry["id"])) for entry in entries]
        self.assertCountEqual(contents, map(ascii, os.listdir(HOME / self.folder)))

    def test_a_wrong_path_or_id_is_refused_with_its_cause(self):
        self.do(self.files.write(f"{self.folder}/data.json", "{}"))
        for action, kind, words in (
            (lambda: self.files.read("../../../me"), ValueError, "'..' cannot be"),
            (lambda: self.files.read("/etc/hostname"), ValueError, "relative"),
            (lambda: self.files.write("", "x"), ValueError, "must name something"),
            (lambda: self.files.read(self.folder), AgoraError, "is a folder"),
            (lambda: self.files.list(f"{self.folder}/data.json"), AgoraError, "is a file"),
            (lambda: self.files.upload(HOME, "a"), ValueError, "not a regular file"),
            (lambda: self.files.write("a", io.StringIO("x")), TypeError, "must give bytes"),
            (lambda: self.files.write("a", 5), TypeError, "not int"),
            (lambda: self.agora.workspace("default/files"), ValueError, "workspace's id"),
            (lambda: self.workspace.call("../suspend"), ValueError, "tool's name"),
            (lambda: self.workspace.tools.browser_open(link="x"), ApiError, "link"),
            (lambda: self.agora.cursor(), AgoraError, "not a cursor's"),
        ):
            with self.assertRaisesRegex(kind, words):
                self.do(action())

    def test_a_stream_replaces_a_file_only_when_it_is_whole(self):
        path = f"{self.folder}/data"
        content = os.urandom(3 << 20)
        self.do(self.files.write(path, io.BytesIO(content)))

        def failing():
            yield bytes(2 << 20)
            raise OSError("the source broke")

        with self.assertRaisesRegex(OSError, "the source broke"):
            self.do(self.files.write(path, failing()))
        with self.assertRaisesRegex(ApiError, "conflict"):
            self.do(self.files.write(path, io.BytesIO(bytes(30 << 20)), only_new=True))
        self.assertTrue(self.do(self.files.read(path)) == content)

    def test_a_long_folder_is_listed_whole(self):
        (HOME / self.folder).mkdir()
        for number in range(2501):
            (HOME / self.folder / str(number)).touch()
        self.assertEqual(len(self.do(self.files.list(self.folder))), 2501)

    def test_a_request_waits_for_its_own_answer(self):
        asker, other = (self.do(self.agora.create_cursor()) for _ in range(2))
        request = self.do(asker.ask_person("Sign in"))
        self.do(other.ask_person("Solve this"))
        self.do(self.workspace.return_control(cursor=other.id))
        self.do(self.workspace.take_control())
        self.do(self.workspace.return_control(outcome="later"))
        with self.assertRaisesRegex(TimeoutError, "still open"):
            self.do(request.wait(timeout=0.1))

        self.do(self.workspace.return_control(cursor=asker.id, outcome="declined", note="Not ours"))
        answer = self.do(request.wait())
        self.assertEqual((answer.outcome, answer.note), ("declined", "Not ours"))

        request = self.do(asker.ask_person("Once more"))
        self.do(request.withdraw())
        with self.assertRaisesRegex(AgoraError, "human.withdrawn"):
            self.do(request.wait())

    def test_a_cursor_is_steered_by_its_id(self):
        cursor = self.do(self.agora.create_cursor(permissions=["message"]))
        self.assertNotIn(cursor.token, repr(cursor))
        self.assertEqual(self.do(self.agora.pause_cursor(cursor.id))["status"], "paused")
        self.do(self.agora.resume_cursor(cursor.id))
        self.do(self.agora.message_cursor(cursor.id, "Hurry"))
        self.assertIn("Hurry", self.do(cursor.tools.cursor_inbox()).text)
        with self.assertRaises(TimeoutError):
            self.do(self.agora.wait_for_cursor(cursor.id, timeout=0))
        self.do(self.agora.cancel_cursor(cursor.id, "Too late"))
        self.assertEqual(self.do(self.agora.wait_for_cursor(cursor.id))["reason"], "Too late")
        self.do(self.agora.delete_cursor(cursor.id))
        self.assertNotIn(cursor.id, [it["id"] for it in self.do(self.agora.cursors())])


class AsyncInWorkspace(AsyncHalf, InWorkspace):
    pass


class WithBlock(SyncHalf):
    def test_leaving_it_ends_the_cursor(self):
        agora = self.connect()
        with agora.create_cursor() as finished:
            pass
        with agora.create_cursor() as early:
            early.complete({"found": 3})
        with self.assertRaises(KeyError), agora.create_cursor() as broken:
            raise KeyError("secret")
        ended = [agora.get_cursor(cursor.id) for cursor in (finished, early, broken)]
        self.assertEqual([cursor["status"] for cursor in ended], ["done", "done", "failed"])
        self.assertEqual(ended[1]["result"], {"found": 3})
        self.assertEqual(ended[2]["reason"], "its program raised KeyError")


unittest.main()
