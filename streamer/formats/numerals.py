"""A column of weights, with a decimal point or a decimal comma."""

import re
from collections.abc import Sequence

import msgspec
import numpy as np

from streamer.errors import StreamerError
from streamer.formats.entries import LineRefusal, shown

is_number = re.compile(r"[-+]?(?:(?:\d[\d.,]*|[.,]\d+)(?:e[-+]?\d+)?|inf|infinity|nan)", re.IGNORECASE).fullmatch
_decode_numbers = msgspec.json.Decoder(list[float]).decode
_THOUSANDS = rb"[-+]?[1-9]\d{0,2}(?:%s\d{3})+"
_plain_comma = re.compile(rb"^(?!%s$)[^\n,.]*,[^\n,.]*$" % (_THOUSANDS % b","), re.MULTILINE).search


def parse_weights(pieces: Sequence[tuple[bytes, np.ndarray]], decimal: str | None) -> np.ndarray:
    """Each piece is some numbers, one a line, and the lines of the file that they are from."""
    if decimal is None:
        decimal = _decimal_mark([text for text, _ in pieces])
    mark, grouping = (b".", b",") if decimal == "." else (b",", b".")
    grouped = re.compile(rb"^%s(?=%s|$)" % (_THOUSANDS % re.escape(grouping), re.escape(mark)), re.MULTILINE)
    columns = [np.empty(0)]
    for text, lines in pieces:
        plain = grouped.sub(lambda number: number[0].replace(grouping, b""), text) if grouping in text else text
        plain = plain.replace(grouping, b"?").replace(mark, b".").replace(b"_", b"?")
        try:  # numbers are nearly always spelled as in JSON, which is read several times as fast
            numbers = _decode_numbers(b"[%s]" % plain[:-1].replace(b"\n", b","))
        except (msgspec.DecodeError, UnicodeDecodeError):
            numbers = []
        if len(numbers) != len(lines):
            numbers = list(map(_weight, plain.split(b"\n"), text.split(b"\n"), lines.tolist()))
        columns.append(np.fromiter(numbers, np.float64, len(numbers)))
    return np.concatenate(columns)


def _decimal_mark(texts: list[bytes]) -> str:
    example = next(filter(None, (re.search(rb"(?m)^[-+\d.]*,\d.*", text) for text in texts if b"," in text)), None)
    if example is None:
        return "."
    if any(b"." in text for text in texts) or not any(map(_plain_comma, texts)):
        raise StreamerError(f"in the weight {shown(example[0])}, is the decimal mark ',' or '.'? Say so with --decimal")
    return ","


def _weight(plain: bytes, written: bytes, line: int) -> float:
    try:
        return float(plain)
    except ValueError:
        message = f"the weight {shown(written)} is not a number; --weight-column names another column, or none"
        raise LineRefusal("invalid_weight", message, line) from None
