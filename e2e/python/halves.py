"""Lets one test run against both the sync client and the async one."""

import asyncio
import inspect
import unittest
from collections.abc import AsyncIterator

from agora_client import Agora, AsyncAgora


class SyncHalf(unittest.TestCase):
    """A subclass that also inherits from `AsyncHalf` runs the same tests on the async client."""

    client = Agora

    def setUp(self):
        self.loop = asyncio.new_event_loop()
        self.addCleanup(self.loop.close)
        self.addCleanup(lambda: self.do(self.loop.shutdown_asyncgens()))

    def do(self, result):
        return self.loop.run_until_complete(result) if inspect.isawaitable(result) else result

    def first(self, count, items):
        step = anext if isinstance(items, AsyncIterator) else next
        return [self.do(step(items, None)) for _ in range(count)]

    def connect(self, *arguments, **options):
        agora = self.client(*arguments, **options)
        self.addCleanup(lambda: self.do(agora.close()))
        return agora


class AsyncHalf:
    client = AsyncAgora
