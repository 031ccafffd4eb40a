import json
from itertools import pairwise

from tests.support.loadstone import write


def step(name, type, **settings):
    return {"name": name, "type": type, **settings}


def hop(start, to, when=None):
    return {"from": start, "to": to, "when": when}


def chain(*names):
    return [f"{one} -> {other}" for one, other in pairwise(names)]


def workflow(*steps, hops=None, **keys):
    """With a Start. With no hops, the steps follow each other."""
    steps = [step("Start", "start"), *steps]
    return {"kind": "workflow", "steps": steps, "hops": hops or chain(*(each["name"] for each in steps)), **keys}


def transformation(*steps, hops=None, **keys):
    return {"kind": "transformation", "steps": steps, "hops": hops or chain(*(each["name"] for each in steps)), **keys}


def saved(name, job):
    """JSON is YAML."""
    return write(name, json.dumps(job))


def statuses(result):
    return {each["name"]: each["status"] for each in result.json["steps"]}


def times(result):
    return {each["name"]: each["times"] for each in result.json["steps"]}
