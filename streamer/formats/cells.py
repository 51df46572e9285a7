"""The tokeniser of every large table of names or numbers: edge lists, TU data sets, Matrix Market and METIS."""

from dataclasses import dataclass

import numpy as np

from streamer.formats.entries import LineRefusal, shown
from streamer.formats.names import name_key
from streamer.formats.source import Block
from streamer.jit import kernel, signed, unsigned
from streamer.labels import text_code

_NEWLINE, _SPACE, _QUOTE, _HASH, _PERCENT, _BRACE = b'\n "#%{'


@dataclass(slots=True)
class Cells:
    """Cell c is text[starts[c]:ends[c]]. Row r has widths[r] cells from firsts[r], and is on line lines[r]."""

    text: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    firsts: np.ndarray
    widths: np.ndarray
    lines: np.ndarray

    def rows(self, chosen: np.ndarray | slice) -> "Cells":
        return Cells(self.text, self.starts, self.ends, self.firsts[chosen], self.widths[chosen], self.lines[chosen])

    def row(self, row: int) -> list[bytes]:
        return [self.cell(cell) for cell in range(self.firsts[row], self.firsts[row] + self.widths[row])]

    def cell(self, cell: int) -> bytes:
        return self.text[self.starts[cell] : self.ends[cell]].tobytes()

    def columns(self, *columns: int) -> np.ndarray:
        """The cells in these columns, row by row. Every row must have them."""
        cells = np.empty((len(self.firsts), len(columns)), np.int32)
        for position, column in enumerate(columns):
            np.add(self.firsts, column, out=cells[:, position])
        return cells.ravel()

    def keys(self, cells: np.ndarray) -> np.ndarray:
        return _codes(self.text, self.starts, self.ends, cells, False)

    def label_codes(self, cells: np.ndarray) -> np.ndarray:
        return _codes(self.text, self.starts, self.ends, cells, True)

    def integers(self, cells: np.ndarray, lowest: int, highest: int, what: str) -> np.ndarray:
        values = self.keys(cells)
        if len(values) and not lowest <= values.min() <= values.max() <= highest:
            cell = cells[np.argmax((values < lowest) | (values > highest))]
            raise self.refusal(cell, f"{shown(self.cell(cell))} is not {what} from {lowest:,} to {highest:,}")
        return values

    def joined(self, cells: np.ndarray) -> bytes:
        """Each cell on a line of its own; -1 gives an empty line."""
        return _joined(self.text, self.starts, self.ends, cells).tobytes()

    def require(self, sound: np.ndarray, message: str) -> None:
        """`sound` has an entry a row; {} in the message stands for the width of the first row that is not."""
        if not sound.all():
            row = np.argmin(sound)
            raise LineRefusal("invalid_format", message.replace("{}", str(self.widths[row])), int(self.lines[row]))

    def refusal(self, cell: int, message: str) -> LineRefusal:
        return LineRefusal("invalid_format", message, int(self.lines[self.firsts.searchsorted(cell, "right") - 1]))


def split(block: Block, delimiter: str = " ", keep_empty: bool = False) -> Cells:
    """A space as `delimiter` means any run of white space. Comments, and empty cells at a row's end, are left out."""
    data = block.data.replace(b"\xc2\xa0", b" ") if b"\xa0" in block.data else block.data  # no-break spaces
    text = np.frombuffer(bytearray(data), np.uint8)
    *arrays, open_quote = _split(text, ord(delimiter), keep_empty, block.line)
    if open_quote:
        raise LineRefusal("invalid_format", "a quotation mark is not closed, or text follows it", open_quote)
    return Cells(text, *arrays)


@kernel(_nrt=False)
def _unquote(text: np.ndarray, start: int) -> tuple[int, int]:
    """Makes doubled quotes single, in place. Returns the cell's end and the position after it, or -1 if it has none."""
    at = end = start
    while text[at] != _QUOTE or text[at + 1] == _QUOTE:
        if text[at] == _NEWLINE:
            return -1, at
        text[end] = text[at]
        at, end = at + 1 + (text[at] == _QUOTE), end + 1
    return end, at + 1


@kernel
def _split(text: np.ndarray, delimiter: int, keep_empty: bool, line: int) -> tuple:
    """The text ends in a newline, which stops every inner loop."""
    starts, ends = np.empty(len(text), np.int32), np.empty(len(text), np.int32)
    firsts, widths, lines = np.empty(len(text), np.int32), np.empty(len(text), np.int32), np.empty(len(text), np.int64)
    spaced = delimiter == _SPACE
    is_blank, is_stop = np.zeros(256, np.bool_), np.zeros(256, np.bool_)
    for byte in range(_SPACE + 1):
        is_blank[byte] = byte != _NEWLINE and (spaced or byte != delimiter)
        is_stop[byte] = spaced or byte == _NEWLINE
    is_stop[delimiter] = True
    one = unsigned(1)
    at = n_cells = n_rows = unsigned(0)
    open_quote = 0
    while at < len(text) and not open_quote:
        first = filled = n_cells
        comment = False
        while True:
            while is_blank[text[at]]:
                at += one
            byte = text[at]
            if byte in (_HASH, _PERCENT):
                # Inside a row, and in a delimited table, only a mark that stands alone starts one: #1 is a name.
                alone = text[at + one] <= _SPACE or text[at + one] == byte
                comment = (spaced or alone) if n_cells == first else (spaced and alone and byte == _HASH)
            if byte == _NEWLINE or comment:
                break
            start = end = at
            if byte == _QUOTE:
                closed, after = _unquote(text, signed(at) + 1)
                at = unsigned(after)
                while is_blank[text[at]] and not spaced:
                    at += one
                if closed < 0 or not is_stop[text[at]]:
                    open_quote = line
                    break
                start, end = start + one, unsigned(closed)
                while start < end and text[start] <= _SPACE:
                    start += one
            elif byte == _BRACE and n_cells - first == 2:  # networkx writes an edge's attributes as a dictionary
                while text[at] != _NEWLINE:
                    at += one
                end = at
            else:
                while not is_stop[text[at]]:
                    at += one
                end = at
            while end > start and text[end - one] <= _SPACE:
                end -= one
            starts[n_cells], ends[n_cells] = start, end
            n_cells += one
            if end > start:
                filled = n_cells
            if text[at] != _NEWLINE:
                at += one
        while text[at] != _NEWLINE:
            at += one
        n_cells = filled
        if filled > first or (keep_empty and not comment):
            firsts[n_rows], widths[n_rows], lines[n_rows] = first, filled - first, line
            n_rows += one
        at, line = at + one, line + 1
    return starts[:n_cells], ends[:n_cells], firsts[:n_rows], widths[:n_rows], lines[:n_rows], open_quote


@kernel
def _codes(text: np.ndarray, starts: np.ndarray, ends: np.ndarray, cells: np.ndarray, as_labels: bool) -> np.ndarray:
    codes = np.empty(len(cells), np.int64)
    for position in range(len(cells)):
        start, end = signed(starts[np.uint32(cells[position])]), signed(ends[np.uint32(cells[position])])
        codes[position] = text_code(text, start, end) if as_labels else name_key(text, start, end)
    return codes


@kernel
def _joined(text: np.ndarray, starts: np.ndarray, ends: np.ndarray, cells: np.ndarray) -> np.ndarray:
    joined = np.empty(len(text) + len(cells), np.uint8)
    length = 0
    for cell in cells:
        for at in range(starts[cell], ends[cell] if cell >= 0 else 0):
            joined[length] = text[at]
            length += 1
        joined[length] = _NEWLINE
        length += 1
    return joined[:length]
