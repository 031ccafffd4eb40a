"""The XML join step."""

from typing import TYPE_CHECKING

from loadstone.runtime.documents import setting
from loadstone.runtime.errors import LoadstoneError, UsageError
from loadstone.transformation.context import StepContext
from loadstone.transformation.row_step import RowStep
from loadstone.transformation.rows import ROW, Rows, all_quoted, quoted, unique_names
from loadstone.transformation.steps.xml_paths import parse_xml
from loadstone.transformation.table_reading import texts_of

if TYPE_CHECKING:
    from lxml import etree

# The tag of the elements that are to be left out.
_EMPTY = "{loadstone}empty"


class XmlJoin(RowStep):
    """Builds a nested document: it adds the XML of each row of another step to the XML of each main row, as the last
    child of the element that an XPath finds. Documents are held in memory, and their attributes are sorted by name."""

    type, title, folder, icon = "xml_join", "XML join", "Rows", "join"
    side_key = "step"

    column: str = setting("The main rows' column that has the XML.", pick="column")
    step: str = setting("The step whose rows are added. Draw a hop from it.", pick="step")
    other: str = setting("That step's column that has the XML.", pick="side column")
    parent: str = setting("An XPath to the element that gets it, such as /orders/order[@id=$key].", "/*")
    key: str | None = setting("That step's column that is $key in the XPath.", None, "side column")
    into: str = setting("The new column.", "xml")
    omit_empty: bool = setting("Leave out each element that has no text, attribute or child.", False, rare=True)

    def run(self, ctx: StepContext) -> Rows:
        rows, documents = ctx.rows, list[list[str | None]]()
        for number, text in texts_of(ctx, rows, [self.column]):
            documents.append([number, self._joined(ctx, _parsed(text, rows, number))])
        table = ctx.workspace.of_texts(["number", "xml"], documents, ctx.name).view
        added = f"b.xml AS {quoted(unique_names([self.into], rows.columns)[0])}"
        picked = ", ".join([*all_quoted(rows.columns, "a"), added, f"a.{ROW}"])
        query = f"SELECT {picked} FROM {rows.view} a JOIN {table} b ON CAST(b.number AS BIGINT) = a.{ROW}"
        return ctx.workspace.view(query, rows, is_in_order=False)

    def _joined(self, ctx: StepContext, root: "etree._Element") -> str:
        from lxml import etree

        assert ctx.side
        parents: dict[str, etree._Element] = {}
        for number, text, *keys in texts_of(ctx, ctx.side, [self.other, *filter(None, [self.key])]):
            ctx.run_context.raise_if_stopped()
            if (key := "".join(filter(None, keys))) not in parents:
                parents[key] = self._parent(root, key)
            parents[key].append(_parsed(text, ctx.side, number))
        for element in reversed(list(root.iter(etree.Element))):
            attributes = sorted(element.attrib.items())
            element.attrib.clear()
            element.attrib.update(attributes)
            # Its children have been looked at already.
            may_go = self.omit_empty and element is not root and not (attributes or element.text)
            if may_go and all(child.tag == _EMPTY and not child.tail for child in element):
                element.tag = _EMPTY
        etree.strip_elements(root, _EMPTY, with_tail=False)
        return str(etree.tostring(root, encoding="unicode"))

    def _parent(self, root: "etree._Element", key: str) -> "etree._Element":
        from lxml import etree

        prefixes = {prefix: uri for prefix, uri in root.nsmap.items() if prefix}
        try:
            found = root.getroottree().xpath(self.parent, namespaces=prefixes, regexp=False, key=key)
        except etree.XPathError as error:
            raise UsageError(f"The path {self.parent} cannot be used: {error}. Write one such as /orders.") from None
        if not isinstance(found, list) or not found or not etree.iselement(found[0]):
            for_key = f" for the key {key}" if self.key else ""
            raise LoadstoneError(f"The path {self.parent} finds no element{for_key}. Check it.")
        return found[0]


def _parsed(text: str | None, rows: Rows, number: str | None) -> "etree._Element":
    try:
        return parse_xml(text or "")
    except ValueError as error:
        file, line = rows.place(int(number or 0))
        raise LoadstoneError(f"The row from {file}, line {line} cannot be joined: {error}. Check its XML.") from None
