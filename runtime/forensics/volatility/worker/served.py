# SPDX-License-Identifier: MIT OR LicenseRef-Volatility-Software-License-1.0
"""Physical memory that the server reads, for files that Volatility's own layers would fail on or misread."""

import functools
from bisect import bisect_right
from typing import Any, List

import link
from volatility3.framework import exceptions, interfaces
from volatility3.framework.layers import segmented

PAGE_BYTES = 1 << 12
WINDOW_BYTES = 1 << 16
LARGEST_REQUEST = 1 << 20
CACHED_WINDOWS = 1024

# Both ascend. A worker has one image.
_starts: List[int] = []
_ends: List[int] = []


def use(ranges: List[List[int]]) -> None:
    _starts[:], _ends[:] = [start for start, _ in ranges], [end for _, end in ranges]


_window = functools.lru_cache(maxsize=CACHED_WINDOWS)(link.read_memory)


def _piece(offset: int, length: int) -> bytes:
    """Some of the bytes at `offset`, or none if the image lacks the first."""
    if length > WINDOW_BYTES:
        return link.read_memory(offset, min(length, LARGEST_REQUEST))
    aligned = offset - offset % WINDOW_BYTES
    start = max(aligned, _starts[max(0, bisect_right(_starts, offset) - 1)])
    cached = _window(start, aligned + WINDOW_BYTES - start)[offset - start :][:length] if start <= offset else b""
    return cached or link.read_memory(offset, length)


class ServedBytes(interfaces.layers.DataLayerInterface):
    minimum_address = 0

    @property
    def maximum_address(self) -> int:
        return _ends[-1] - 1

    def is_valid(self, offset: int, length: int = 1) -> bool:
        return 0 <= offset and offset + length <= _ends[-1]

    def read(self, offset: int, length: int, pad: bool = False) -> bytes:
        pieces, at, end = [], offset, offset + length
        while at < end:
            piece = _piece(at, end - at)
            if not piece and not pad:
                raise exceptions.InvalidAddressException(self.name, at, "The image is cut short or damaged here")
            pieces.append(piece or bytes(min(end - at, PAGE_BYTES - at % PAGE_BYTES)))
            at += len(pieces[-1])
        return b"".join(pieces)

    def write(self, offset: int, data: bytes) -> None:
        raise exceptions.LayerException(self.name, "An image is read-only")


class ServedMemory(segmented.SegmentedLayer):
    def _load_segments(self) -> None:
        self._segments = [(start, start, end - start, end - start) for start, end in zip(_starts, _ends)]


class ServedStacker(interfaces.automagic.StackerLayerInterface):
    stack_order = 1

    @classmethod
    def stack(cls, context: Any, layer_name: str, progress_callback: Any = None) -> Any:
        base, name = context.layers.free_layer_name("ServedBytes"), context.layers.free_layer_name("ServedMemory")
        context.add_layer(ServedBytes(context, base, base))
        context.config[f"{name}.base_layer"] = base
        return ServedMemory(context, name, name)
