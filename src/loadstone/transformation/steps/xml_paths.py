"""The XML paths step."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from loadstone.runtime.documents import Model, setting
from loadstone.runtime.errors import UsageError
from loadstone.runtime.sqltext import literal
from loadstone.transformation.computing import FAILURE, without_failures
from loadstone.transformation.context import StepContext
from loadstone.transformation.row_step import FallibleStep
from loadstone.transformation.rows import ROW, Rows, all_quoted, quoted, unique_names

if TYPE_CHECKING:
    from lxml import etree

_BATCH_ROWS = 10_000


class XmlColumn(Model):
    name: str = setting("The new column.")
    path: str = setting("An XPath from the record, such as @id, price or ../@date. Empty text is NULL.", min_length=1)
    as_xml: bool = setting("Take the element's XML, and not its text.", False, rare=True)


class XmlPaths(FallibleStep):
    """Gives a row for each record in a column that holds XML, with values that XPath 1.0 picks. Text that is not XML
    makes a bad row. For a plain file of records, File input is faster and needs less memory."""

    type, title, folder, icon = "xml_paths", "XML paths", "Rows", "search"

    column: str = setting("The column that has the XML.", pick="column")
    records: str = setting("An XPath to the records, such as /orders/order. A default namespace needs no prefix.", "/*")
    columns: list[XmlColumn] = setting("The columns to add, as text.", min_length=1)
    keep_xml: bool = setting("Keep the XML's column in each row.", False, rare=True)

    def run(self, ctx: StepContext) -> Rows:
        given, workspace, source = ctx.rows, ctx.workspace, ctx.rows.name(self.column)
        own = [f"c{index}" for index in range(len(self.columns))]
        table, _ = workspace.text_table([*own, "nth", "fault"], self._batches(ctx))
        fault = f"{{'place': {literal(source)}, 'reason': fault}}"
        faults = f"(SELECT {ROW}, {fault} AS {FAILURE} FROM {table} WHERE fault IS NOT NULL)"
        marked = workspace.view(f"FROM {given.view} LEFT JOIN {faults} USING ({ROW})", given, is_in_order=False)
        without_failures(ctx, self, marked, given)
        kept = [name for name in given.columns if self.keep_xml or name != source]
        names = unique_names((each.name for each in self.columns), kept)
        added = [f"b.{each} AS {quoted(name)}" for each, name in zip(own, names, strict=True)]
        picked = ", ".join([*all_quoted(kept, "a"), *added, ROW, "CAST(b.nth AS BIGINT) AS __nth"])
        query = f"SELECT {picked} FROM {given.view} a JOIN {table} b USING ({ROW}) WHERE b.fault IS NULL"
        return ctx.stored(query, f"ORDER BY {ROW}, __nth")

    def _batches(self, ctx: StepContext) -> Iterator[list[pa.Array]]:
        """The columns' values, each record's number in its document, a document's fault, and its row's number."""
        held: list[tuple[Any, ...]] = []
        for record in self._records(ctx):
            held.append(record)
            if len(held) == _BATCH_ROWS:
                yield _arrays(held)
                held = []
        if held:
            yield _arrays(held)

    def _records(self, ctx: StepContext) -> Iterator[tuple[Any, ...]]:
        text, paths = ctx.rows.text(self.column), _Paths(self)
        for batch in ctx.workspace.batches(f"SELECT {ROW}, {text} FROM {ctx.rows.view} WHERE {text} <> ''"):
            for row, document in zip(*batch.columns, strict=True):
                try:
                    root = parse_xml(document.as_py())
                except ValueError as error:
                    yield *[None] * len(self.columns), "0", str(error), row.as_py()
                    continue
                for nth, values in enumerate(paths.values_in(root)):
                    ctx.run_context.raise_if_stopped()
                    yield *values, str(nth), None, row.as_py()


def parse_xml(text: str) -> "etree._Element":
    """Raises ValueError, whose text is a lower-case phrase."""
    from lxml import etree

    # The text has been decoded already, whatever encoding it declares.
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, no_network=True, load_dtd=False)
    try:
        root = etree.fromstring(text.lstrip("\ufeff \t\r\n").encode(), parser)
    except etree.XMLSyntaxError as error:
        raise ValueError(f"it cannot be read as XML: {error.msg}") from None
    if next(root.iter(etree.Entity), None) is not None:
        raise ValueError("it uses an entity of a DTD")
    return root


class _Paths:
    """A step's XPaths, compiled again only when a document has other namespace prefixes than the one before."""

    def __init__(self, step: XmlPaths) -> None:
        self._step = step
        self._compile({})

    def values_in(self, root: "etree._Element") -> Iterator[list[str | None]]:
        from lxml import etree

        prefixes: dict[str, str] = {}
        for element in root.iter(etree.Element):
            prefixes = {prefix: uri for prefix, uri in element.nsmap.items() if prefix} | prefixes
            if element.prefix is None:
                element.tag = etree.QName(element).localname
        if prefixes != self._prefixes:
            self._compile(prefixes)
        try:
            found = self._records(root)
            if not isinstance(found, list) or not all(map(etree.iselement, found)):
                raise UsageError(
                    f"The path {self._step.records} must lead to elements. Put the rest in a column's path."
                )
            for record in found:
                yield [_text(path(record)) for path in self._columns]
        except etree.XPathError as error:
            raise UsageError(f"A path cannot be used: {error}. Check its prefixes and functions.") from None

    def _compile(self, prefixes: dict[str, str]) -> None:
        from lxml import etree

        def compiled(path: str, as_text: bool = False) -> etree.XPath:
            try:
                etree.XPath(path)
            except etree.XPathSyntaxError:
                raise UsageError(f"{path} is not an XPath. Write one such as /orders/order or @id.") from None
            return etree.XPath(
                f"string({path})" if as_text else path, namespaces=prefixes, regexp=False, smart_strings=False
            )

        self._prefixes, self._records = prefixes, compiled(self._step.records)
        self._columns = [compiled(each.path, not each.as_xml) for each in self._step.columns]


def _text(found: object) -> str | None:
    from lxml import etree

    first = next(iter(found), "") if isinstance(found, list) else found
    return etree.tostring(first, encoding="unicode", with_tail=False) if etree.iselement(first) else str(first) or None


def _arrays(records: list[tuple[Any, ...]]) -> list[pa.Array]:
    *texts, rows = zip(*records, strict=True)
    return [*(pa.array(each, pa.string()) for each in texts), pa.array(rows, pa.int64())]
