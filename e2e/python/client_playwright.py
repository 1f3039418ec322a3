"""Downloads and uploads through both of Playwright's APIs. Its arguments are a page and a size."""

import os
import sys
import unittest
import zlib
from pathlib import Path

from halves import AsyncHalf, SyncHalf
from playwright.async_api import async_playwright
from playwright.sync_api import sync_playwright

PAGE = sys.argv[1]
SIZE = int(sys.argv[2])

READ_FILES = """input => Promise.all([...input.files].map(async (file) => {
  let [low, high] = [1, 0];
  const bytes = new Uint8Array(await file.arrayBuffer());
  for (let at = 0; at < bytes.length; at++) {
    low = (low + bytes[at]) % 65521;
    high = (high + low) % 65521;
  }
  return [file.name, high * 65536 + low];
}))"""


class Transfers(SyncHalf):
    playwright = staticmethod(sync_playwright)

    def test_files_reach_every_kind_of_input_and_come_back(self):
        do = self.do
        cursor = do(self.connect().cursor())
        playwright = do(self.playwright().start())
        self.addCleanup(lambda: do(playwright.stop()))
        browser = do(playwright.chromium.connect_over_cdp(cursor.cdp_url))
        page = do(browser.contexts[0].new_page())
        do(page.goto(PAGE))

        file = Path("50% off? 日本.bin")
        file.write_bytes(os.urandom(SIZE))
        expected = [[file.name, zlib.adler32(file.read_bytes())]]
        other_site = page.frame_locator("#other")
        for place in (
            page,
            page.frame_locator("#same"),
            other_site,
            other_site.frame_locator("iframe"),
        ):
            hidden = place.locator("input")
            do(cursor.set_input_files(place.locator("label"), file))
            self.assertEqual(do(hidden.evaluate(READ_FILES)), expected)
            self.assertEqual(do(place.get_by_role("status").inner_text()), f"Got {file.name}")
        do(cursor.set_input_files(hidden, []))
        self.assertEqual(do(hidden.evaluate(READ_FILES)), [])

        for locator, paths, kind, words in (
            (page.locator("a"), file, ValueError, "not a file input"),
            (hidden, [file, file], ValueError, "only one file"),
            (hidden, "missing", FileNotFoundError, "missing"),
            ("input", file, TypeError, "expected a playwright.*Locator"),
        ):
            with self.assertRaisesRegex(kind, words):
                do(cursor.set_input_files(locator, paths))

        downloads = []
        page.on("download", lambda download: downloads.append(download))
        do(page.locator("a").click())
        while not downloads:
            do(page.wait_for_timeout(20))
        saved = do(cursor.save_download(downloads[0], f"{self.id()}/invoice.txt"))
        self.assertEqual(saved.read_text(), "Paid")
        do(page.close())


class AsyncTransfers(AsyncHalf, Transfers):
    playwright = staticmethod(async_playwright)


unittest.main(argv=sys.argv[:1])
