"""Loads that keep their parameters until they start, as those of the service do.

A template is a `Load` whose texts still hold `${NAME}`. The engine takes only a load that has been filled.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from loadstone.loading.document import Load
from loadstone.runtime import documents, parameters, run_dates
from loadstone.runtime.addresses import without_secrets
from loadstone.runtime.documents import KeyPath
from loadstone.runtime.errors import UsageError, did_you_mean
from loadstone.runtime.yamltree import Node

# They name the logins that the job needs, which are checked when it is saved.
_LOGINS = (("database",), ("source", "database"), ("source", "connection"), ("source", "decrypt_key"))


def fill(template: Load, given: Mapping[str, str], fallback: Mapping[str, str]) -> Load:
    """A parameter takes its value from `given`, else from its default, else from `fallback`, which has the run date."""
    values = documents.parameter_values(given, template.defaults, fallback)

    def filled(text: str, filler: parameters.Filler, path: KeyPath) -> str:
        try:
            return text if path in _LOGINS else filler(text, values)
        except parameters.ParameterError as error:
            raise error.as_sentence(_place(path)) from None

    data = documents.map_texts(Load, template.as_data(), filled)
    data["parameters"] = {name: values[name] for name in (*template.parameters, *run_dates.NAMES) if name in values}
    return documents.validate(Load, data, _place)


def example(template: Load) -> Load:
    """As it would run today, for checking it. A parameter with no default stands for its own name."""
    return fill(template, {}, {name: name for name in template.parameters} | run_dates.variables_now())


def with_defaults(template: Load, text: str) -> str:
    """One of its paths or names, as far as that is the same in every run that is given no values."""
    defaults = parameters.resolved(template.defaults, {})
    return parameters.resolved({"": text}, defaults)[""]


def check_given(template: Load, given: Collection[str]) -> None:
    """A value that nothing would use is a mistake."""
    for name in given:
        if name not in (*template.parameters, *run_dates.NAMES):
            advice = did_you_mean(name, template.parameters) or " Add it to the job, or leave it out."
            raise UsageError(f"{template.name or 'The load'} has no parameter {name}.{advice}")


def of_filled(job: Load) -> Load:
    """The template that runs as this load does: what looks like a parameter in it is text."""
    data = documents.map_texts(Load, job.as_data(), lambda text, filler, path: parameters.escaped(text))
    return Load(**data)


def of_document(job: Load) -> Load:
    """For a load that comes as data, and not as a file: a name that it does not list under `parameters` is text."""
    known, data = {*job.parameters, *run_dates.NAMES}, job.as_data()
    changed = documents.map_texts(Load, data, lambda text, filler, path: parameters.escape_unknown(text, known))
    return job if changed == data else Load(**changed)


def from_yaml(tree: Node, origin: str, given: Mapping[str, str]) -> tuple[Load, list[str]]:
    """The template, with `given` as its defaults, and the names of the parameters that it could not keep.

    Those are filled now: the ones in a login, which may be secrets, and the ones in a setting that is not free text.
    """
    data, place = documents.data_in(tree, origin), documents.place_in(tree, origin)
    declared = documents.declared_parameters(data) | dict(given)
    defaults = {name: text for name, text in declared.items() if text is not None}
    values = documents.parameter_values({}, defaults, {})
    used = set(_names_in(data)) | {name for text in defaults.values() for name in parameters.names_in(text)}
    fixed = set(_names_in_logins(data, values)) - set(run_dates.NAMES)

    def filled(text: str, filler: parameters.Filler, path: KeyPath) -> str:
        try:
            parameters.check(text, [*declared, *run_dates.NAMES])
            return parameters.fill_some(filler, text, values, fixed)
        except parameters.ParameterError as error:
            line = tree.line_at(path)
            raise error.as_sentence(f"{origin}, line {line}").at_lines(line) from None

    # A command may read any parameter from its environment.
    has_command = isinstance(data.get("source"), dict) and "command" in data["source"]
    while True:
        kept = {
            name: text and filled(text, parameters.fill, ("parameters", name))
            for name, text in declared.items()
            if name not in fixed and (name in used or has_command)
        }
        template = documents.map_texts(Load, data, filled) | {"parameters": kept}
        if not (refused := set(_names_refused(template)) - fixed - set(run_dates.NAMES)):
            return documents.validate(Load, template, place, tree.line_at), sorted(fixed)
        fixed |= refused


def _names_in(value: Any) -> list[str]:
    names: list[str] = []

    def note(text: str, filler: parameters.Filler, path: KeyPath) -> str:
        names.extend(parameters.names_in(text))
        return text

    documents.map_texts(Load, value, note)
    return names


def _names_in_logins(data: dict[str, Any], values: Mapping[str, str]) -> Iterator[str]:
    """With those in the job's name, and those that a login's parameters are made of."""
    source = data["source"] if isinstance(data.get("source"), dict) else {"path": data.get("source")}
    texts = [data.get("name"), data.get("database"), *map(source.get, ("database", "connection", "decrypt_key"))]
    for path in documents.as_list(source.get("path")) or ():
        if isinstance(path, str) and without_secrets(place := parameters.resolved({"": path}, values)[""]) != place:
            texts.append(path)
    names, declared = _names_in(texts), documents.declared_parameters(data)
    for name in names:
        yield name
        names += [each for each in parameters.names_in(declared.get(name) or "") if each not in names]


def _names_refused(template: dict[str, Any]) -> list[str]:
    try:
        Load.model_validate(template)
    except ValidationError as invalid:
        return _names_in([error["input"] for error in invalid.errors()])
    return []


def _place(path: KeyPath) -> str:
    return next((f"The load's {step}" for step in reversed(path) if isinstance(step, str)), "The load")
