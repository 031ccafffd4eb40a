"""Writing PDI's files in few words."""

from itertools import pairwise
from xml.sax.saxutils import escape

from tests.support.loadstone import write


def xml(**tags):
    """A list repeats its tag. A dict nests."""

    def element(name, value):
        if isinstance(value, list):
            return "".join(element(name, each) for each in value)
        text = (
            xml(**value)
            if isinstance(value, dict)
            else escape("NY"[value] if isinstance(value, bool) else str("" if value is None else value))
        )
        return f"<{name.rstrip('_')}>{text}</{name.rstrip('_')}>"

    return "".join(element(name, value) for name, value in tags.items())


def fields(*rows, **others):
    return {"field": list(rows), **others}


def database(name="db", type="POSTGRESQL", **settings):
    return {
        "name": name,
        "type": type,
        "access": "Native",
        "server": "127.0.0.1",
        "port": 9,
        "database": "x",
    } | settings


def kjb(*entries, hops=None, file="job.kjb", **tags):
    """A hop is (from, to) or (from, to, "failure" or "always"). With none, the entries follow each other from START."""
    entries = [{"name": "START", "type": "SPECIAL", "start": True}, *entries]
    hops = [(*hop, None)[:3] for hop in hops or pairwise(each["name"] for each in entries)]
    drawn = [
        {"from": a, "to": b, "evaluation": when != "failure", "unconditional": when == "always" or a == "START"}
        for a, b, when in hops
    ]
    return write(
        file, xml(job={"connection": database(), **tags, "entries": {"entry": entries}, "hops": {"hop": drawn}})
    )


def ktr(*steps, hops=None, file="t.ktr", **tags):
    drawn = [{"from": a, "to": b, "enabled": True} for a, b in hops or pairwise(each["name"] for each in steps)]
    steps = [{"distribute": False} | each for each in steps]
    return write(file, xml(transformation={"connection": database(), **tags, "order": {"hop": drawn}, "step": steps}))


def hpl(*steps, hops=None, file="p.hpl", **tags):
    drawn = [{"from": a, "to": b, "enabled": True} for a, b in hops or pairwise(each["name"] for each in steps)]
    steps = [{"distribute": False} | each for each in steps]
    return write(file, xml(pipeline={**tags, "order": {"hop": drawn}, "transform": steps}))


def hwf(*actions, file="w.hwf"):
    actions = [{"name": "Start", "type": "SPECIAL"}, *actions]
    hops = [{"from": a["name"], "to": b["name"], "unconditional": a is actions[0]} for a, b in pairwise(actions)]
    return write(file, xml(workflow={"actions": {"action": actions}, "hops": {"hop": hops}}))


def grid(columns, *rows, name="in"):
    """Each column is a name, or name:Type, or name:Type:mask."""
    declared = [
        dict(
            zip(
                ("name", "type", "format"),
                [*column.split(":", 2), "String"][: max(2, column.count(":") + 1)],
                strict=False,
            )
        )
        for column in columns.split()
    ]
    return {
        "name": name,
        "type": "DataGrid",
        "fields": fields(*declared),
        "data": {"line": [{"item": list(row)} for row in rows]},
    }


ROWS = grid("s n:Integer x:Number", ["b", 7, 2.5], ["", "", ""], ["A", -3, -2.5])
