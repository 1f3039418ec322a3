"""Drivers for the Anthropic SDK's computer and browser toolsets. Needs the `anthropic` extra."""

from ._browser import AgoraBrowserToolset, AsyncAgoraBrowserToolset
from ._computer import AgoraComputerToolset, AsyncAgoraComputerToolset

__all__ = [
    "AgoraBrowserToolset",
    "AgoraComputerToolset",
    "AsyncAgoraBrowserToolset",
    "AsyncAgoraComputerToolset",
]
