"""Calls, uploads and a follower of events across suspends, through the gateway."""

import asyncio
import os

from agora_client import ApiError, AsyncAgora


async def main():
    async with AsyncAgora() as agora:
        workspace = await agora.create_workspace("sleeper")
        assert [it["id"] for it in await agora.workspaces()].count(workspace.id) == 1
        start = (await workspace.read_events(last=0))["next"]
        events = workspace.events(since=start, timeout=200)
        cursor = await agora.create_cursor(workspace=workspace.id, permissions=["browser"])
        followed = [await anext(events)]

        async def follow():
            async for event in events:
                followed.append(event)
                if event["type"] == "cursor.done":
                    return

        following = asyncio.create_task(follow())
        await workspace.suspend()
        # The follower asks again within this time, and must not wake the workspace.
        await asyncio.sleep(5)
        assert (await workspace.info())["status"] == "suspended"

        content = os.urandom(60 << 20)

        async def stream():
            for at in range(0, len(content), 1 << 20):
                yield content[at : at + (1 << 20)]

        await cursor.files.write("Uploads/large #1?.bin", stream())
        assert await cursor.files.read("Uploads/large #1?.bin") == content
        for path, body in (("Uploads/large #1?.bin", stream()), (".profile", content)):
            try:
                await cursor.files.write(path, body, only_new=True)
            except ApiError as error:
                print(error.code)
        await cursor.complete()
        await following
        logged = (await workspace.read_events(since=start))["items"]
        assert followed == logged[: len(followed)], (followed, logged)
        print(*(event["type"] for event in followed))
        await workspace.delete(purge=True)


asyncio.run(main())
