"""A folder or a zip: a TU data set, a folder for each class, or simply many files."""

import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath

from streamer.errors import StreamerError
from streamer.formats.dispatch import DAMAGED, format_of, members, read_source, unzipped
from streamer.formats.entries import Chunk, Entry, listed
from streamer.formats.limits import expansion_limit
from streamer.formats.options import ReadOptions
from streamer.formats.source import Source

Opener = Callable[[], AbstractContextManager[Source]]
_is_no_data = re.compile(r"(^|/)(\.|__macosx/|(readme|licen[cs]e)(\.\w+)?$|thumbs\.db$|desktop\.ini$)", re.I).search


def read_folder(folder: Path, options: ReadOptions) -> Iterator[list[Entry]]:
    paths = sorted(path for path in folder.glob("**/*") if path.is_file())
    return _read({path.relative_to(folder).as_posix(): partial(_open_file, path) for path in paths}, options)


def read_zip(path: Path, options: ReadOptions) -> Iterator[list[Entry]]:
    try:
        with zipfile.ZipFile(path) as archive:
            files = {item.filename: item for item in archive.infolist() if not item.filename.endswith("/")}
            yield from _read({name: partial(_open_member, archive, files[name]) for name in sorted(files)}, options)
    except (*DAMAGED, NotImplementedError, UnicodeDecodeError) as error:
        raise StreamerError(f"the zip cannot be read: {error}") from error


@contextmanager
def _open_file(path: Path) -> Iterator[Source]:
    with path.open("rb") as stream:
        yield unzipped(Source(stream, size=path.stat().st_size))


@contextmanager
def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[Source]:
    if member.flag_bits & 1:
        raise StreamerError("the zip is encrypted; unpack it first")
    with archive.open(member) as stream:
        yield unzipped(Source(stream, expansion_limit(member.compress_size), member.file_size))


def _read(files: dict[str, Opener], options: ReadOptions) -> Iterator[list[Entry]]:
    files = {name: opener for name, opener in files.items() if not _is_no_data(name.removeprefix("./"))}
    plain_names = {name.lower().removesuffix(".gz"): opener for name, opener in files.items()}
    sets = [name.removesuffix("graph_indicator.txt") for name in plain_names if name.endswith("_graph_indicator.txt")]
    if len(sets) > 1:
        raise StreamerError(f"it holds several TU data sets ({listed(sets)}); give the folder of one")
    if sets:
        from streamer.formats import tu

        yield from tu.read(lambda part: plain_names.get(f"{sets[0]}{part.lower()}.txt"), options)
        return
    if any(name.endswith("_graph_labels.txt") for name in plain_names):
        raise StreamerError("the TU data set lacks its _graph_indicator.txt")
    folders = {name: PurePosixPath(name).parent.parts for name in files}
    shared = 0  # the folders that wrap everything name no class
    while len({parts[: shared + 1] for parts in folders.values()}) == 1 and len(next(iter(folders.values()))) > shared:
        shared += 1
    for name, opener in files.items():
        label = folders[name][shared] if len(folders[name]) > shared else None
        for entries in members(name, _read_member(name, opener, options)):
            for entry in entries:
                entry.label = label
            yield entries


def _read_member(name: str, opener: Opener, options: ReadOptions) -> Iterator[Chunk]:
    with opener() as source:
        yield from read_source(source, format_of(name, options), options)
