"""Carrying each number's own scale through a user's query, which sees a DECIMAL column with one scale.

Beside each such column, the query's tables get a text column. Wherever the query selects the number, it is made to
select that column too.
"""

import json
from collections.abc import Iterator

import duckdb

from loadstone.runtime import sqltext
from loadstone.runtime.errors import UsageError
from loadstone.transformation.exact_sql import Node, all_nodes
from loadstone.transformation.rows import ROW, Rows, quoted
from loadstone.transformation.sql_types import QUOTIENT, has_own_scales, is_quotient, size_of, with_own_scales
from loadstone.transformation.workspace import Workspace

# In these, one more column could change which rows or values the query gives.
_SEEING_ALL_COLUMNS = ("RECURSIVE_CTE_NODE", "POSITIONAL_REFERENCE", "PIVOT", "SHOW_REF")


def text_column(name: str) -> str:
    return f"_loadstone_text_{name}"


def with_text_columns(workspace: Workspace, query: str, columns: set[str]) -> str | None:
    """The query, passing on the text of these columns too. None if it might then mean something else."""
    tree = json.loads(workspace.value(f"SELECT json_serialize_sql({sqltext.literal(query)})"))
    if tree["error"] or _sees_all_columns(list(all_nodes(tree))):
        return None
    names = {name.lower() for name in columns}
    first = json.loads(workspace.value("SELECT json_serialize_sql('SELECT first(x)')"))
    for select in _selects(tree):
        _select_texts(select, names, first["statements"][0]["node"]["select_list"][0])
    return str(workspace.value(f"SELECT json_deserialize_sql({sqltext.literal(json.dumps(tree))})"))


def column_names(workspace: Workspace, query: str, plain: list[tuple[str, str]]) -> list[str] | None:
    """For a query from `with_text_columns`. None unless it gives the `plain` query's columns, and texts beside them."""
    try:
        found = workspace.columns_of(query)
    except (duckdb.ProgrammingError, duckdb.DataError):
        return None
    if [type for name, type in found if not _is_text(name, type)] != [type for _, type in plain]:
        return None
    names = (name for name, _ in plain)
    return [name if _is_text(name, type) else next(names) for name, type in found]


def refuse_lost_scales(workspace: Workspace, result: Rows, sources: list[Rows]) -> None:
    """For a query with no text columns. Its numbers can get their scales back only if equal ones have equal scales."""
    for name, type in result.columns.items():
        for rows in (
            each for each in sources if has_own_scales(each.columns.get(name, "")) and each.type(name) == type
        ):
            value, text = rows.sql(name), rows.text(name)
            query = f"""SELECT min({text}), max({text}) FROM {rows.view}
                        WHERE {value} IN (SELECT {quoted(name)} FROM {result.view})
                        GROUP BY {value} HAVING min({text}) <> max({text}) ORDER BY 1 LIMIT 1"""
            for one, other in workspace.run(query):
                raise UsageError(
                    f"The column {name} has both {one} and {other}, and this query cannot keep their scales apart. "
                    f"Give the column one scale before this step, such as numeric(20, {size_of(type)[1]})."
                )


def restored(workspace: Workspace, result: Rows, sources: list[Rows]) -> Rows:
    """Gives each number that a query has passed on its scale again, and trims the query's quotients."""
    texts = {name.lower(): name for name, type in result.columns.items() if _is_text(name, type)}
    columns, joins = {name: f"a.{quoted(name)}" for name in result.columns if name.lower() not in texts}, []
    known = [(rows, name) for rows in sources for name, type in rows.columns.items() if has_own_scales(type)]
    is_changed = bool(texts)
    for index, (name, value) in enumerate(columns.items()):
        type, text = result.columns[name], f"__text({value})"
        alike = sorted((each for each in known if each[0].type(each[1]) == type), key=lambda each: each[1] != name)
        for rows, source in alike[:1]:
            by_value = f"SELECT {rows.sql(source)} AS v, arg_min({rows.text(source)}, {ROW}) AS t FROM {rows.view}"
            joins.append(f"LEFT JOIN ({by_value} GROUP BY 1) s{index} ON s{index}.v = {value}")
            text = f"coalesce(s{index}.t, {text})"
        if alike and (own := texts.get(text_column(name).lower())):
            # A query may have put another number under the name.
            own_text = result.text(own, "a")
            text = f"CASE WHEN TRY_CAST({own_text} AS {type}) = {value} THEN {own_text} ELSE {text} END"
        if alike or type == QUOTIENT:
            divided = is_quotient(alike[0][0].columns[alike[0][1]]) if alike else True
            columns[name], is_changed = with_own_scales(text, type, divided), True
    if not is_changed:
        return result
    picked = ", ".join([*(f"{value} AS {quoted(name)}" for name, value in columns.items()), f"a.{ROW}"])
    return workspace.view(f"SELECT {picked} FROM {result.view} a {' '.join(joins)}", result, is_in_order=not joins)


def _is_text(name: str, type: str) -> bool:
    return name.startswith(text_column("")) and has_own_scales(type)


def _selects(tree: object) -> Iterator[Node]:
    """Those whose rows can reach the result, each after the ones that it reads."""
    if isinstance(tree, dict) and tree.get("class") != "SUBQUERY":
        yield from _selects([tree.get("cte_map"), *(part for key, part in tree.items() if key != "cte_map")])
        yield from [tree] * ("select_list" in tree)
    for each in tree if isinstance(tree, list) else ():
        yield from _selects(each)


def _select_texts(select: Node, names: set[str], first: Node) -> None:
    """Adds to `names` the aliases that the select gives the numbers."""
    items, texts = select["select_list"], []
    for item in items:
        if item["class"] == "COLUMN_REF" and (name := item["column_names"][-1]).lower() in names:
            text = item | {"column_names": [*item["column_names"][:-1], text_column(name)], "alias": ""}
            if select["group_expressions"]:
                text = first | {"arguments": [first["arguments"][0] | {"expression": text}]}
            texts.append(text | {"alias": text_column(item["alias"] or name)})
    names.update(item["alias"].lower() for item in items if item["class"] == "COLUMN_REF" and _name(item) in names)
    for modifier in select["modifiers"] if texts else ():
        if modifier["type"] == "DISTINCT_MODIFIER" and not modifier["distinct_on_targets"]:
            modifier["distinct_on_targets"] = [item | {"alias": ""} for item in items]
    select["select_list"] = items + texts


def _name(reference: Node) -> str:
    return str(reference["column_names"][-1]).lower()


def _sees_all_columns(nodes: list[Node]) -> bool:
    tables = {node.get(key, "").lower() for node in nodes if "sample" in node for key in ("table_name", "alias")}
    items = {id(each) for node in nodes for each in node.get("select_list", ())}

    def sees_all(node: Node) -> bool:
        is_set_operation = node.get("type") == "SET_OPERATION_NODE"
        return bool(
            node.get("type") in _SEEING_ALL_COLUMNS
            or (is_set_operation and not (node["setop_all"] and node["setop_type"].startswith("UNION")))
            or node.get("ref_type") == "NATURAL"
            or node.get("aggregate_handling") == "FORCE_AGGREGATES"
            or (len(node.get("column_names", ())) == 1 and _name(node) in tables)
            or (node.get("class") == "STAR" and (node.get("rename_list") or id(node) not in items))
            or (node.get("class") == "STAR" and node.get("columns"))
            or _counts_on_star(node)
        )

    return any(map(sees_all, nodes))


def _counts_on_star(node: Node) -> bool:
    """Whether a select has a star, and either compares whole rows or counts columns that may come after the texts."""
    kinds = [each["class"] for each in node.get("select_list", ())]
    if "STAR" not in kinds:
        return False
    modifiers = list(all_nodes([node["modifiers"], node["group_expressions"]]))
    is_distinct = any(each.get("distinct_on_targets") == [] for each in modifiers)
    return is_distinct or (len(kinds) > 1 and any(each.get("class") == "CONSTANT" for each in modifiers))
