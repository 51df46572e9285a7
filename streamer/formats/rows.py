"""The top of a table as people save it: its first lines, its delimiter and its column names."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain

from streamer.errors import StreamerError
from streamer.formats.entries import listed, shown
from streamer.formats.source import Block, decode

HEAD_LINES = 50
DELIMITERS = ("\t", ";", ",", "|")
ID_NAMES = (
    *("id", "moleculeid", "molid", "compoundid", "moleculechemblid", "chemblid", "cid"),
    *("name", "title", "moleculename", "molname", "compoundname", "drugname", "compound"),
)
_LONGEST_HEAD_LINE = 100_000
_MOST_HEAD_BYTES = 8 << 20
_ATOM = r"Cl|Br|[BCNOPSFIbcnops*]|\[[^\]\s,;]+\]"
looks_like_smiles = re.compile(rf"(?:{_ATOM})(?:{_ATOM}|[-=#$:()/\\.%\d<>~])*+(?: +\|.*\|)?").fullmatch


class Head:
    """The first lines that are not blank, read no further than is asked: a live pipe may have sent no more."""

    def __init__(self, blocks: Iterator[Block]) -> None:
        self.lines: list[str] = []
        self.numbers: list[int] = []
        self._seen: list[Block] = []
        self._blocks = blocks

    def extend(self) -> bool:
        """False once there are enough lines, or no more."""
        enough = len(self.lines) == HEAD_LINES or sum(len(block.data) for block in self._seen) > _MOST_HEAD_BYTES
        block = None if enough else next(self._blocks, None)
        if block is None:
            return False
        number, position, before = block.line, 0, len(self.lines)
        for line in re.finditer(rb"[^\s,;][^\n]*", block.data):
            number += block.data.count(b"\n", position, line.start())
            position = line.start()
            start = block.data.rfind(b"\n", 0, position) + 1
            text = decode(block.data[start : min(line.end(), start + _LONGEST_HEAD_LINE)])
            if not text.startswith(("# ", "% ", "#\t")) or not self.lines or "smiles" in text.lower():
                self.lines.append(text)
                self.numbers.append(number)
            if len(self.lines) == HEAD_LINES:
                break
        if len(self.lines) > before:  # blank lines and comments are not kept
            self._seen.append(block)
        return True

    def after(self, line: int) -> Iterator[Block]:
        """All the rest of the file after this line."""
        for block in chain(self._seen, self._blocks):
            skipped = line + 1 - block.line
            if skipped <= 0:
                yield block
            elif skipped < block.data.count(b"\n"):
                yield Block(block.data.split(b"\n", skipped)[-1], line + 1)


def cells_of(line: str, delimiter: str) -> list[str]:
    """Without the spaces round cells, or the empty cells at the end."""
    if '"' not in line:
        cells = line.split(None if delimiter == " " else delimiter)
    else:
        line = line.replace("\t", " ") if delimiter == " " else line
        try:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            cells = [line]
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def simplified(name: str) -> str:
    """Letters and digits alone, in lower case: "Mol ID" is "molid"."""
    return re.sub(r"[\W_]+", "", name.casefold())


def position_of(wanted: str, names: Sequence[str]) -> int | None:
    """Of the column with this name, or failing that with this number from 1."""
    for spelling in (str.strip, lambda name: name.strip().casefold()):
        matches = [position for position, name in enumerate(names) if spelling(name) == spelling(wanted)]
        if len(matches) > 1:
            raise StreamerError(f"{len(matches)} columns are named {shown(wanted)}; give the number of one, from 1")
        if matches:
            return matches[0]
    return int(wanted) - 1 if re.fullmatch(r"[1-9][0-9]{0,5}", wanted) and int(wanted) <= len(names) else None


def column(wanted: str, names: Sequence[str], option: str) -> int:
    position = position_of(wanted, names)
    if position is None:
        raise StreamerError(f"{option} {shown(wanted)} is not among the columns: {listed(names)}")
    return position


def numbered(width: int) -> list[str]:
    """The names of the columns of a table that has no header."""
    return [str(number) for number in range(1, width + 1)]
