"""Node, edge and atom labels as integers, so that kernels need no strings and readers no vocabulary.

Stored models hold these codes: changing one needs a new model format.
"""

from collections.abc import Iterable

import numpy as np

from streamer.jit import kernel, signed

# An atom is one int32: atomic number | aromatic << 8 | attached hydrogens << 9 | (formal charge + 16) << 13.
ELEMENT_MASK = 255
AROMATIC_SHIFT = 8
HYDROGEN_SHIFT = 9
HYDROGEN_MASK = 15
CHARGE_SHIFT = 13
CHARGE_OFFSET = 16

# A bond's edge label.
SINGLE_BOND, DOUBLE_BOND, TRIPLE_BOND, AROMATIC_BOND, OTHER_BOND = 1, 2, 3, 4, 5

_SPELLED_BYTES = 7


@kernel(inline="always")
def mix(value: int) -> int:
    """Scrambles 64 bits, one to one (the SplitMix64 finaliser)."""
    bits = np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return signed(bits ^ (bits >> np.uint64(31)))


@kernel
def text_code(text: np.ndarray, start: int, end: int) -> int:
    """The code of the UTF-8 bytes text[start:end]: up to 7 bytes spell it (positive), more are hashed (negative)."""
    code = 1
    if end - start <= _SPELLED_BYTES:
        for position in range(start, end):
            code = code << 8 | text[position]
        return code
    for position in range(start, end):
        code = mix(code ^ text[position])
    return code | -(1 << 63)


def label_codes(labels: Iterable[object]) -> np.ndarray:
    """Codes of labels by their text, so that 6 is "6"."""
    texts = list(map(str, labels))
    codes = {}
    for text in set(texts):
        encoded = np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)
        codes[text] = text_code(encoded, 0, len(encoded))
    return np.fromiter(map(codes.__getitem__, texts), np.int64, len(texts))


def label_text(code: int) -> str | None:
    """The text that a code spells, or None if it was too long and is hashed."""
    return None if code <= 0 else code.to_bytes(8).lstrip(b"\0")[1:].decode(errors="replace")
