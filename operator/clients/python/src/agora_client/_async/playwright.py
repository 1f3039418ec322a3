"""The two things for which Playwright assumes that the browser shares its disk.

This is imported only when one of them is called, so that the package works without Playwright.
"""

import hashlib
import uuid
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from playwright.async_api import CDPSession, Download, ElementHandle, Error, Frame, Locator

from .._errors import AgoraError, ApiError
from .._paths import names_in
from .._runtime import async_blocking, chunks
from .._settings import LocalPath
from .files import AsyncFiles, open_regular_file

# As in Playwright, a label stands for its control.
FIND_INPUT = """(element, count) => {
  const input = element.matches("input") ? element : element.closest("label")?.control;
  if (input?.type !== "file") return "the locator is not a file input or its label";
  if (input.webkitdirectory) return "this input takes a folder, not files";
  if (count > 1 && !input.multiple) return "this input takes only one file";
  return input;
}"""


async def path_in_home(download: Download) -> str:
    """Waits until a download has ended."""
    _check_kind(download, Download)
    browser = download.page.context.browser
    if browser is None:
        raise ValueError("this download is not from a browser in a workspace")
    # Playwright names a local file that does not exist, after the download's id.
    missing_file = await download.path()
    async with _detaching(await browser.new_browser_cdp_session()) as session:
        reply = await session.send("Agora.getDownload", {"guid": missing_file.name})
    return str(reply["path"])


async def set_input_files(
    files: AsyncFiles, locator: Locator, local_paths: Sequence[LocalPath]
) -> list[str]:
    _check_kind(locator, Locator)
    if not local_paths:
        await locator.set_input_files([])
        return []
    # Mistakes are found before a long upload. The page may change during it, so the input is found twice.
    async with _file_input(locator, len(local_paths)):
        paths = [await async_blocking(_place_for, local_path) for local_path in local_paths]
    for local_path, path in zip(local_paths, paths, strict=True):
        await _upload_once(files, local_path, path)
    async with _file_input(locator, len(paths)) as element:
        await _give_files(element, paths)
    return paths


def _check_kind(value: object, kind: type) -> None:
    if not isinstance(value, kind):
        given = type(value)
        message = f"expected a {kind.__module__}.{kind.__name__}, not a {given.__module__}.{given.__name__}"
        if given.__name__ == kind.__name__:
            message += ". Agora goes with Playwright's sync API, and AsyncAgora with the other"
        raise TypeError(message)


def _place_for(local_path: LocalPath) -> str:
    """The folder is named after the content.

    So a file keeps its name, never replaces another that a page has yet to read, and takes no more
    room when it is sent again.
    """
    digest = hashlib.sha256()
    with open_regular_file(local_path) as file:
        for chunk in chunks(file):
            digest.update(chunk)
    return "/".join(names_in(f"Uploads/{digest.hexdigest()[:32]}/{Path(local_path).name}"))


async def _upload_once(files: AsyncFiles, local_path: LocalPath, path: str) -> None:
    try:
        await files.stat(path)
        return
    except ApiError as error:
        if error.code != "not_found":
            raise
    try:
        await files.upload(local_path, path, only_new=True)
    except ApiError as refusal:
        if refusal.code != "conflict":
            raise
        # Someone else may have just sent the same file. If not, this raises.
        await files.stat(path)


@asynccontextmanager
async def _file_input(locator: Locator, count: int) -> AsyncGenerator[ElementHandle, None]:
    handle = await locator.evaluate_handle(FIND_INPUT, count)
    try:
        element = handle.as_element()
        if element is None:
            raise ValueError(await handle.json_value())
        yield element
    finally:
        with suppress(Error):
            await handle.dispose()


async def _give_files(element: ElementHandle, paths: list[str]) -> None:
    """A handle means nothing to another CDP session.

    So the input is put under a random name in its frame, where that session picks it up. This
    reaches hidden inputs and frames of other sites alike.
    """
    name = str(uuid.uuid4())
    async with _detaching(await _session_for(await element.owner_frame())) as session:
        await element.evaluate("(input, name) => { globalThis[name] = input; }", name)
        object_id = await _pick_up(session, name)
        await session.send("DOM.setFileInputFiles", {"objectId": object_id, "files": paths})


async def _session_for(frame: Frame | None) -> CDPSession:
    """Only a frame in a process of its own has a session. Any other is reached through an ancestor."""
    if frame is None:
        raise AgoraError("the input has left the page")
    context = frame.page.context
    while frame.parent_frame is not None:
        with suppress(Error):
            return await context.new_cdp_session(frame)
        frame = frame.parent_frame
    return await context.new_cdp_session(frame.page)


async def _pick_up(session: CDPSession, name: str) -> str:
    contexts: list[int] = []
    session.on("Runtime.executionContextCreated", lambda e: contexts.append(e["context"]["id"]))
    await session.send("Runtime.enable")
    expression = f'{{ const input = globalThis["{name}"]; delete globalThis["{name}"]; input }}'
    for context in contexts:
        # Another frame may go away in the meantime.
        with suppress(Error):
            arguments = {"expression": expression, "contextId": context}
            reply = await session.send("Runtime.evaluate", arguments)
            if reply["result"].get("subtype") == "node":
                return str(reply["result"]["objectId"])
    raise AgoraError("the input has left the page")


@asynccontextmanager
async def _detaching(session: CDPSession) -> AsyncGenerator[CDPSession, None]:
    try:
        yield session
    finally:
        # A session ends with its page, which may have moved on by now.
        with suppress(Error):
            await session.detach()
