"""What a user can say about how to read their data. Light to import: the command line's help needs it."""

from dataclasses import dataclass
from typing import NamedTuple

from streamer.errors import StreamerError


class Format(NamedTuple):
    reader: str  # module:function, imported on first use
    extensions: tuple[str, ...]
    content_types: tuple[str, ...]


FORMATS = {
    "json": Format("json_messages:read_document", (".json",), ("application/json", "text/json")),
    "jsonl": Format("json_messages:read_lines", (".jsonl", ".ndjson"), ("application/x-ndjson", "application/jsonl")),
    "protobuf": Format("protobuf:read", (".pb", ".binpb"), ("application/x-protobuf", "application/protobuf")),
    "smiles": Format("tables:read_smiles", (".smi", ".smiles", ".ism", ".cxsmiles"), ("chemical/x-daylight-smiles",)),
    "sdf": Format("sdf:read", (".sdf", ".sd", ".mol"), ("chemical/x-mdl-sdfile", "chemical/x-mdl-molfile")),
    "csv": Format("tables:read_table", (".csv", ".tsv", ".tab"), ("text/csv", "text/tab-separated-values")),
    "text": Format("tables:read_text", (".txt",), ()),
    "edgelist": Format("edge_lists:read", (".edgelist", ".edges", ".el", ".ncol"), ("text/x-edgelist",)),
    "cedge": Format("edge_lists:read_numbered", (".cedge",), ()),
    "graphml": Format("xml_graphs:read_graphml", (".graphml",), ("application/graphml+xml",)),
    "gexf": Format("xml_graphs:read_gexf", (".gexf",), ("application/gexf+xml",)),
    "gml": Format("gml:read", (".gml",), ("text/x-gml",)),
    "graph6": Format("graph6:read", (".g6", ".s6", ".graph6", ".sparse6"), ("text/x-graph6", "text/x-sparse6")),
    "mtx": Format("matrices:read_matrix_market", (".mtx",), ("text/x-matrix-market",)),
    "metis": Format("matrices:read_metis", (".graph", ".metis"), ("text/x-metis",)),
    "npz": Format("npz:read", (".npz",), ("application/x-npz",)),
}
BY_EXTENSION = {extension: name for name, known in FORMATS.items() for extension in known.extensions}
_BY_ANY_NAME = {
    **{extension[1:]: name for extension, name in BY_EXTENSION.items()},
    **{alias: name for name, known in FORMATS.items() for alias in (name, *known.content_types)},
}
DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
NO_WEIGHT = "none"


def format_named(name: str) -> str | None:
    """The format with this name, extension or content type."""
    return _BY_ANY_NAME.get(name.partition(";")[0].strip().lower().removeprefix("."))


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """A column is given by its name, in any letter case, or by its number from 1. Attributes are given by name."""

    format: str | None = None
    label_column: str | None = None
    smiles_column: str | None = None
    id_column: str | None = None
    source_column: str | None = None
    target_column: str | None = None
    weight: str | None = None  # "weight" if there is one; NO_WEIGHT reads none
    node_label: str | None = None
    edge_label: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    labelled: bool = False  # whether readers keep the fields that may hold a record's class

    def __post_init__(self) -> None:
        if self.format is not None:
            name = format_named(self.format)
            if name is None:
                raise StreamerError(f"unknown format {self.format!r}; the formats are {', '.join(FORMATS)}")
            object.__setattr__(self, "format", name)
        if self.delimiter is not None:
            object.__setattr__(self, "delimiter", DELIMITERS.get(self.delimiter, self.delimiter))
            if self.delimiter not in DELIMITERS.values():
                raise StreamerError(f"unknown delimiter {self.delimiter!r}; use one of {', '.join(DELIMITERS)}")
        if self.decimal not in (None, ".", ","):
            raise StreamerError(f"the decimal mark is '.' or ',', not {self.decimal!r}")
        for column in ("label_column", "smiles_column", "id_column", "source_column", "target_column", "weight"):
            if isinstance(getattr(self, column), int):
                object.__setattr__(self, column, str(getattr(self, column)))


DEFAULTS = ReadOptions()
