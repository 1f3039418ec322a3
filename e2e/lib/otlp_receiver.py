"""Takes OTLP over HTTP with oteltest's receiver, and prints each request as one line of JSON."""

import json
import logging
import sys

from google.protobuf.json_format import MessageToDict
from oteltest.sink import HttpSink


class Printer:
    def handle_trace(self, request, _headers):
        print(json.dumps(MessageToDict(request)), flush=True)


HttpSink(Printer(), logging.getLogger(), port=int(sys.argv[1])).run_server()
