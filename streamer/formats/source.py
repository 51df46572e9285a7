"""The bytes of a file or a message, within the limit on one record."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple, cast

from streamer.errors import StreamerError
from streamer.formats.entries import LineRefusal
from streamer.formats.limits import MAX_RECORD_BYTES, too_many_bytes

BLOCK_BYTES = 1 << 20


class Block(NamedTuple):
    """Whole lines, each ending in LF."""

    data: bytes
    line: int  # the number of the first


@dataclass(slots=True)
class Source:
    stream: IO[bytes]
    limit: int = MAX_RECORD_BYTES
    size: int = 0  # if it is known before reading
    folder: Path | None = None  # where the files that a table names are; None for input that may name none
    live: bool = False  # a pipe: what has come is read without waiting for more

    def chunks(self, one_record: bool) -> Iterator[bytes]:
        if one_record and self.size > self.limit:
            raise too_many_bytes(self.limit)
        read = cast(io.BufferedReader, self.stream).read1 if self.live else self.stream.read
        total = 0
        while chunk := read(BLOCK_BYTES):
            total += len(chunk)
            if one_record and total > self.limit:
                raise too_many_bytes(self.limit)
            yield chunk

    def whole(self) -> bytes:
        return b"".join(self.chunks(one_record=True))

    def text(self) -> bytes:
        return b"".join(block.data for block in self.blocks(one_record=True))

    def blocks(self, one_record: bool = False) -> Iterator[Block]:
        """Lines may end in LF, CRLF or CR."""
        unfinished: list[bytes] = []
        waiting, line, after_cr = 0, 1, False
        for chunk in self.chunks(one_record):
            if line == 1 and not unfinished and b"\0" in chunk[:64]:
                raise StreamerError("this is not UTF-8 text, but UTF-16 or binary data; save it as UTF-8")
            start = after_cr and chunk.startswith(b"\n")
            after_cr = chunk.endswith(b"\r")
            if start or b"\r" in chunk:
                chunk = chunk[start:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            end = chunk.rfind(b"\n") + 1
            if end:
                data, unfinished, waiting = b"".join([*unfinished, chunk[:end]]), [], 0
                yield _block(data, line)
                line += data.count(b"\n")
            unfinished.append(chunk[end:])
            waiting += len(chunk) - end
            if waiting > self.limit:
                raise LineRefusal("too_large", f"{too_many_bytes(self.limit)}; nothing after it is read", line)
        if waiting:
            data, unfinished = b"".join([*unfinished, b"\n"]), []
            yield _block(data, line)

    def lines(self) -> Iterator[list[tuple[int, bytes]]]:
        """The lines that are not blank, with their numbers, a block at a time."""
        for block in self.blocks():
            numbered = enumerate(block.data.split(b"\n"), block.line)
            yield [(number, line) for number, line in numbered if line and not line.isspace()]


def _block(data: bytes, line: int) -> Block:
    return Block(data.removeprefix(codecs.BOM_UTF8) if line == 1 else data, line)


def decode(data: bytes) -> str:
    """A byte that is not UTF-8 stays visible as an escape, so two different names never become one."""
    return data.decode(errors="backslashreplace")
