"""GraphML and GEXF, streamed through expat. A document that declares an entity is refused, so none is expanded."""

from collections.abc import Iterator
from typing import Any
from xml.parsers import expat

from streamer.errors import Refusal
from streamer.formats.attributes import named_entry
from streamer.formats.entries import Entry, LineRefusal
from streamer.formats.limits import MAX_NESTING, too_deep
from streamer.formats.options import ReadOptions
from streamer.formats.source import Source

Attributes = dict[str, Any]


def read_graphml(source: Source, options: ReadOptions) -> Iterator[list[Entry]]:
    return _GraphML(options).read(source)


def read_gexf(source: Source, options: ReadOptions) -> Iterator[list[Entry]]:
    return _GEXF(options).read(source)


class _Document:
    """What the two formats share. Each outermost <graph> is a record; nodes nested in nodes belong to it."""

    root: str
    declaration: str  # the element that declares an attribute

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.specified_attributes = True  # a DTD's default values would multiply as entities do
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start_root, self._end
        self.parser.EntityDeclHandler = self.parser.SkippedEntityHandler = self._refuse_entity
        self.prefix = ""
        self.entries: list[Entry] = []
        self.declared: dict[tuple[str, str], tuple[str, str]] = {}  # (owner, id): (name, type)
        self.defaults: dict[str, Attributes] = {"node": {}, "edge": {}, "graph": {}}
        self.open: list[tuple[str, Attributes]] = []  # each open element, with its values
        self.text: list[str] = []
        self._clear()

    def _clear(self) -> None:
        self.names: list[str] = []
        self.ends: list[str] = []
        self.nodes: list[Attributes] = []
        self.edges: list[Attributes] = []
        self.line = 0

    def read(self, source: Source) -> Iterator[list[Entry]]:
        try:
            for number, chunk in enumerate(source.chunks(one_record=True)):
                self.parser.Parse(chunk if number else chunk.lstrip(b" \r\n\t") or chunk)
                yield self.entries
                self.entries = []
            self.parser.Parse(b"", True)
        except expat.ExpatError as error:
            yield self.entries
            raise LineRefusal(
                "invalid_format", f"the XML is broken: {expat.ErrorString(error.code)}", error.lineno
            ) from None
        except Refusal:
            yield self.entries
            raise
        except KeyError as error:
            yield self.entries
            raise self.refusal(f"an element lacks its attribute {error}") from None
        except (LookupError, ValueError) as error:
            raise self.refusal(f"the XML's encoding cannot be read ({error}); save it as UTF-8") from None
        finally:  # the parser and this object hold each other
            self.parser.StartElementHandler = self.parser.EndElementHandler = None
        yield self.entries

    def refusal(self, message: str) -> Refusal:
        return LineRefusal("invalid_format", message, self.parser.CurrentLineNumber)

    def _refuse_entity(self, *_: object) -> None:
        raise self.refusal("XML entities are not expanded; write the text out")

    def _start_root(self, tag: str, attributes: Attributes) -> None:
        if tag.rpartition(":")[2] != self.root:
            raise self.refusal(f"the document is no <{self.root}>")
        self.prefix = tag.removesuffix(self.root)
        self.open.append((self.root, {}))
        self.parser.StartElementHandler = self._start

    def _start(self, tag: str, attributes: Attributes) -> None:
        if self.prefix:
            tag = tag.removeprefix(self.prefix)
        parent = self.open[-1][0]
        if parent == "data" or parent == "":  # a drawing program's own markup
            tag = ""
        elif tag == "edge":
            self.ends += (attributes["source"], attributes["target"])
            attributes = self.defaults[tag] | attributes
            self.edges.append(attributes)
        elif tag == "node":
            self.names.append(attributes["id"])
            attributes = self.defaults[tag] | attributes
            self.nodes.append(attributes)
        elif tag == "graph" and not self.line:
            self.line = self.parser.CurrentLineNumber
            tag, attributes = "record", dict(self.defaults["graph"])
        elif tag == "default":
            self.collect_text()
        else:
            self.start_other(tag, attributes)
        self.open.append((tag, attributes))
        if len(self.open) > MAX_NESTING:
            raise too_deep()

    def start_other(self, tag: str, attributes: Attributes) -> None:
        raise NotImplementedError

    def collect_text(self) -> None:
        self.text = []
        self.parser.CharacterDataHandler = self.text.append

    def _end(self, _: str) -> None:
        tag, attributes = self.open.pop()
        if tag == "data":
            self.parser.CharacterDataHandler = None
            owner, values = self.open[-1]
            self.store(values, "graph" if owner == "record" else owner, attributes["key"], "".join(self.text))
        elif tag == "default":
            self.parser.CharacterDataHandler = None
            parent, declaration = self.open[-1]
            for owner in declaration["owners"] if parent == self.declaration else ():
                self.store(self.defaults[owner], owner, declaration["id"], "".join(self.text))
        elif tag == "record":
            self.entries.append(
                named_entry(self.names, self.nodes, self.ends, self.edges, attributes, self.options, self.line)
            )
            self._clear()

    def declare(self, declaration: Attributes, owner: str, name: str, kind: str) -> None:
        declaration["owners"] = [known for known in self.defaults if owner in (known, "all")]
        for known in declaration["owners"]:
            self.declared[known, declaration["id"]] = name, kind.lower()

    def store(self, values: Attributes, owner: str, key: str, text: str) -> None:
        name, kind = self.declared.get((owner, key), (key, ""))
        value: Any = text.strip()
        if kind == "double" or kind == "float":
            try:  # noqa: SIM105 (this runs for every weight, and `suppress` is slow)
                value = float(value)
            except ValueError:
                pass
        elif kind == "boolean":
            value = value.lower() in ("true", "1")
        if value != "":
            values[name] = value


class _GraphML(_Document):
    root, declaration = "graphml", "key"

    def start_other(self, tag: str, attributes: Attributes) -> None:
        if tag == "data":
            self.collect_text()
        elif tag == "key":
            name = attributes.get("attr.name") or attributes["id"]
            self.declare(attributes, attributes.get("for", "all"), name, attributes.get("attr.type", ""))
        elif tag in ("hyperedge", "locator"):
            raise self.refusal(f"a <{tag}> has no place in a simple graph that is read from one file")


class _GEXF(_Document):
    root, declaration = "gexf", "attribute"

    def start_other(self, tag: str, attributes: Attributes) -> None:
        if tag == "attvalue" and len(self.open) > 1:
            owner, values = self.open[-2]
            key = attributes["for" if "for" in attributes else "id"]
            self.store(values, "graph" if owner == "record" else owner, key, attributes["value"])
        elif tag == "attribute":
            name = attributes.get("title") or attributes["id"]
            self.declare(attributes, self.open[-1][1].get("class", "node"), name, attributes.get("type", ""))
