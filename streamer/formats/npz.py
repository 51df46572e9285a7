"""An adjacency matrix saved by scipy.sparse.save_npz, or one dense array saved by numpy.savez."""

import io
import math
import zipfile
from collections.abc import Iterator
from tokenize import TokenError

import numpy as np
from scipy import sparse

from streamer.errors import Refusal
from streamer.formats.dispatch import DAMAGED
from streamer.formats.entries import Entry, listed
from streamer.formats.limits import check_claim, expansion_limit, too_many_bytes
from streamer.formats.objects import check_square, matrix_draft
from streamer.formats.options import ReadOptions
from streamer.formats.source import Source

_UNREADABLE = (*DAMAGED, ValueError, TypeError, KeyError, IndexError, AttributeError, OSError, RuntimeError)


def read(source: Source, options: ReadOptions) -> Iterator[list[Entry]]:
    data = source.whole()
    try:
        draft = matrix_draft(_matrix(data), options)
    except Refusal:
        raise
    except (*_UNREADABLE, SyntaxError, TokenError, OverflowError) as error:
        raise Refusal("invalid_format", f"this is no sound .npz matrix: {str(error)[:200]}") from None
    yield [Entry(draft)]


def _matrix(data: bytes) -> np.ndarray | sparse.sparray:
    _check_sizes(data)
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        if len(arrays.files) == 1:
            return arrays[arrays.files[0]]
        if not {"format", "shape", "data"} <= set(arrays.files):
            raise Refusal("invalid_format", f"the .npz holds {listed(arrays.files)}, not one matrix")
        shape = tuple(map(int, arrays["shape"][:4]))
        check_square(shape)
        check_claim(shape[0], arrays["data"].size + (arrays["indptr"].size if "indptr" in arrays else 0))
    matrix = sparse.load_npz(io.BytesIO(data))
    if hasattr(matrix, "indptr"):  # SciPy's routines trust the indices, and its check skips a matrix that seems empty
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():
            raise ValueError("its row pointers decrease")
        matrix.check_format(full_check=True)
    return matrix


def _check_sizes(data: bytes) -> None:
    """NumPy allocates what an array's header claims, before it reads the array."""
    limit = expansion_limit(len(data))
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise too_many_bytes(limit)
        for member in archive.infolist():
            with archive.open(member) as stream:
                old = np.lib.format.read_magic(stream) == (1, 0)
                shape, _, dtype = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(
                    stream
                )
            if math.prod(shape) * max(dtype.itemsize, 1) > member.file_size:
                raise Refusal("invalid_format", "an array of the .npz claims more data than it holds")
