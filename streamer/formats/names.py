"""Node names to node numbers, for readers that scan text in numba.

A name first becomes a 64-bit key, so that no table is ever as long as a name is large.
"""

import secrets

import numpy as np

from streamer.jit import kernel
from streamer.labels import mix, text_code

UNKNOWN = -1
MOST_DIGITS = 18
SALT = secrets.randbits(62)  # moves keys about the hash table, so that no input is always slow; results do not change


@kernel(_nrt=False)
def name_key(text: np.ndarray, start: int, end: int) -> int:
    """A whole number, written the one plain way, is its own key. Any other name has a negative key."""
    if 0 < end - start <= MOST_DIGITS and (text[start] != 48 or end - start == 1):
        value, position = 0, start
        while position < end and 48 <= text[np.uint64(position)] <= 57:
            value = value * 10 + (text[np.uint64(position)] - 48)
            position += 1
        if position == end:
            return value
    code = text_code(text, start, end)
    return code if code < 0 else -code


@kernel
def number_nodes(keys: np.ndarray, n_listed: int, numbers: np.ndarray, salt: int) -> int:
    """Fills `numbers` for keys[n_listed:], and returns the count of nodes.

    With a list of nodes, keys[:n_listed], other names are UNKNOWN, and the count is -k if the k-th listed is a repeat.
    Without one, small whole numbers keep their order, and other names are numbered as they appear.
    """
    lowest = highest = 0
    for key in keys:
        lowest, highest = min(lowest, key), max(highest, key)
    ends = keys[n_listed:]
    if lowest >= 0 and highest < 4 * len(keys) + 64:
        table = np.full(highest + 1, UNKNOWN, np.int32)
        for node in range(n_listed):
            if table[keys[node]] != UNKNOWN:
                return -node - 1
            table[keys[node]] = node
        count = n_listed
        if n_listed == 0:
            for key in ends:
                table[np.uint64(key)] = 0
            for key in range(len(table)):
                if table[key] == 0:
                    table[key] = count
                    count += 1
        for end in range(len(ends)):
            numbers[end] = table[np.uint64(ends[end])]
        return count

    size = 16
    while size < 1.5 * (n_listed or len(keys)):
        size *= 2
    table = np.full(size, UNKNOWN, np.int32)
    known = np.empty(n_listed or len(keys), np.int64)
    count = 0
    for position in range(len(keys)):
        slot = mix(keys[position] ^ salt) & (size - 1)
        while table[slot] != UNKNOWN and known[table[slot]] != keys[position]:
            slot = (slot + 1) & (size - 1)
        if table[slot] == UNKNOWN and (position < n_listed or n_listed == 0):
            table[slot], known[count] = count, keys[position]
            count += 1
        elif position < n_listed:
            return -position - 1
        if position >= n_listed:
            numbers[position - n_listed] = table[slot]
    return count
