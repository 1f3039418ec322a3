"""browser-use's Agent as a peer, with a script in place of a model. `../cdp-peers.ts` says what a peer does."""

import asyncio
import json
import re
import sys

from browser_use import Agent, Browser
from browser_use.llm.views import ChatInvokeCompletion

address, url, signed_out_url = sys.argv[1:4]
# The library logs to standard output, which is for the answers.
answers, sys.stdout = sys.stdout, sys.stderr


def index_of(pattern, page):
    return int(re.search(rf"\[(\d+)\]<{pattern}", page)[1])


def steps():
    """Yields each step's actions, and is sent the page as the model would read it afterwards."""
    page = yield [{"navigate": {"url": signed_out_url}}]
    page = yield [
        {"input": {"index": index_of("input[^>]*name=user", page), "text": "nobody"}},
        {"click": {"index": index_of("button", page)}},
    ]
    assert "Wrong user or password" in page, page
    page = yield [{"navigate": {"url": url}}]
    yield [{"done": {"text": re.search(r"Sign(ed)? in.*", page)[0], "success": True}}]


class ScriptedModel:
    model = model_name = name = provider = "scripted"
    _verified_api_keys = True

    def __init__(self):
        self.steps = None

    async def ainvoke(self, messages, output_format=None, **_):
        if self.steps is None:
            self.steps = steps()
            actions = next(self.steps)
        else:
            actions = self.steps.send(messages[-1].text.split("<browser_state>")[-1])
        reply = {"evaluation_previous_goal": "", "memory": "", "next_goal": "", "action": actions}
        return ChatInvokeCompletion(completion=output_format.model_validate(reply), usage=None)


async def main():
    browser = Browser(cdp_url=address, keep_alive=True)
    agent = Agent(
        task="Say who is signed in", llm=ScriptedModel(), browser=browser, use_judge=False
    )
    history = await agent.run(max_steps=10)
    assert not history.has_errors(), history.errors()
    assert all(history.screenshots()[1:]), "a step has no screenshot"
    print(json.dumps(history.final_result()), file=answers, flush=True)

    await asyncio.to_thread(sys.stdin.readline)
    targets = (await browser.cdp_client.send.Target.getTargets())["targetInfos"]
    urls = [target["url"] for target in targets if target["type"] == "page"]
    print(json.dumps(urls), file=answers, flush=True)
    await browser.stop()


asyncio.run(main())
