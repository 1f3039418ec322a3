"""Playwright for Python as a peer. `../cdp-peers.ts` says what a peer does."""

import json
import sys

from playwright.sync_api import sync_playwright

address, url = sys.argv[1:3]
with sync_playwright() as playwright:
    browser = playwright.chromium.connect_over_cdp(address)

    fresh = browser.new_context()
    form = fresh.new_page()
    form.goto(url)
    form.get_by_label("User").fill("demo")
    form.get_by_label("Password").fill("wrong")
    form.get_by_role("button").click()
    form.get_by_text("Wrong user or password").wait_for()
    fresh.close()

    page = browser.contexts[0].new_page()
    page.goto(url)
    assert page.screenshot().startswith(b"\x89PNG")
    print(json.dumps(page.inner_text("h1")), flush=True)

    sys.stdin.readline()
    targets = browser.new_browser_cdp_session().send("Target.getTargets")["targetInfos"]
    print(json.dumps([target["url"] for target in targets if target["type"] == "page"]), flush=True)
    browser.close()
