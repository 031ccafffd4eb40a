"""What every type of step is: a model of its settings, whose docstring is its help."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar, Generic, Self, TypeVar

from pydantic import ValidationError

from loadstone.graph.document import Graph, Step
from loadstone.graph.resources import Resource, ResourceKind, texts_in_settings
from loadstone.runtime import parameters
from loadstone.runtime.documents import KeyPath, Model, problem_in, validate
from loadstone.runtime.errors import UsageError, did_you_mean
from loadstone.runtime.wording import sentence

# An imported step that has no counterpart. It is kept in the drawing, and a job that would reach it is refused.
UNSUPPORTED = "unsupported"


class StepType(Model):
    """A step's settings, and what can be known from them before it runs.

    A setting declares what it names by its `pick`: a file, a table, a connection or a job. The class variables below
    complete that. In them, a setting inside another has a dotted key, such as source.path.
    """

    # As a document writes it, as the palette shows it, and its folder there.
    type: ClassVar[str]
    title: ClassVar[str]
    folder: ClassVar[str]
    # One of the console's, by name.
    icon: ClassVar[str]
    # How variables go into a key's values, where plain text would be unsafe. None leaves them to a shell.
    fillers: ClassVar[Mapping[str, parameters.Filler | None]] = {}
    # The settings whose paths and tables the step changes. It only reads the others.
    writes: ClassVar[tuple[str, ...]] = ()
    # For each setting that holds a path, the one that may name its connection. Any other path has none.
    connection_of: ClassVar[Mapping[str, str]] = {"path": "connection"}
    # The settings that hold a command or a URL, for which a form has no picker.
    resource_kinds: ClassVar[Mapping[str, ResourceKind]] = {}

    @classmethod
    def filled(cls, settings: dict[str, Any], values: Mapping[str, str]) -> Self:
        """The checked settings, with the values in place of their variables."""
        try:
            data = _filled(settings, cls.fillers, parameters.fill, values)
        except parameters.ParameterError as error:
            raise error.as_sentence() from None
        return validate(cls, data, _key_at)

    @classmethod
    def variables_set(cls, settings: dict[str, Any]) -> Iterable[str] | None:
        """The variables that a step with these settings gives a value. None if that cannot be known."""
        return ()

    @classmethod
    def uses_database(cls, settings: dict[str, Any]) -> bool:
        """Whether it falls back on the job's database when it names none."""
        return "database" in cls.model_fields

    @classmethod
    def resources(cls, settings: dict[str, Any], job_database: str | None) -> list[Resource]:
        """What a step with these settings reads and writes. The settings may be incomplete or wrong."""
        texts = list(texts_in_settings(cls, settings))
        keys = {key for key, _, _ in texts}
        found = [
            Resource(kind, text, key in cls.writes, cls.connection_of.get(key) in keys)
            for key, picked, text in texts
            if (kind := cls.resource_kinds.get(key, picked))
        ]
        if cls.uses_database(settings) and "database" not in keys:
            found.append(Resource(ResourceKind.DATABASE, job_database or ""))
        return found


S = TypeVar("S", bound=StepType)


class Palette(Generic[S]):
    """The types of step that one kind of job has."""

    def __init__(self, types: Iterable[type[S]]) -> None:
        self.types = {each.type: each for each in types}

    def type_of(self, step: Step) -> type[S]:
        if step.type == UNSUPPORTED:
            raise UsageError(
                str(step.settings.get("reason") or "This step is not supported. Put another in its place.")
            )
        if step.type not in self.types:
            raise UsageError(f"There is no type of step {step.type}.{did_you_mean(step.type, self.types)}")
        return self.types[step.type]

    def settings_of(self, step: Step, values: Mapping[str, str]) -> S:
        """With its variables filled."""
        return self.type_of(step).filled(step.settings, values)

    def problems_in(self, step: Step) -> Iterator[tuple[KeyPath, str]]:
        """Where its settings are wrong, and how, whatever its variables turn out to hold."""
        data = _filled(step.settings, {}, None, {})
        try:
            for text in self._fillable_texts(step):
                parameters.check(text)
        except parameters.ParameterError as error:
            yield (), error.as_sentence().message
        try:
            self.type_of(step).model_validate(data)
        except UsageError as error:
            yield (), str(error)
        except ValidationError as invalid:
            for error_details in invalid.errors():
                given = error_details["input"]
                if not (isinstance(given, str) and parameters.names_in(given)):
                    path, message = problem_in(error_details)
                    yield path, f"{_key_at(path)}: {message}" if path else sentence(message)

    def resources_of(self, job: Graph, step: Step, *kinds: ResourceKind) -> list[Resource]:
        """Those of these kinds. A step of an unknown type never runs, and so has none."""
        found = self.types[step.type].resources(step.settings, job.database) if step.type in self.types else []
        return [resource for resource in found if resource.kind in kinds]

    def variables_in(self, step: Step) -> list[str]:
        return list(dict.fromkeys(name for text in self._fillable_texts(step) for name in parameters.names_in(text)))

    def _fillable_texts(self, step: Step) -> Iterator[str]:
        left_alone = {key for key, fill in self.types.get(step.type, StepType).fillers.items() if fill is None}
        return (text for keys, text in texts_in(step.settings) if left_alone.isdisjoint(keys))

    def described(self, only: str | None = None) -> list[dict[str, Any]]:
        """Every type, or `only` one, for the console's palette and forms and for `loadstone steps`."""
        return [
            {key: getattr(each, key) for key in ("type", "title", "folder", "icon")}
            | {"help": " ".join((inspect.getdoc(each) or "").split()), "settings": _schema_of(each)}
            for each in self.types.values()
            if not only or each.type == only
        ]


def _schema_of(model: type[StepType]) -> dict[str, Any]:
    """Of the settings that are seldom needed, its own come before those that it shares with other types."""

    names = {field.alias: name for name, field in model.model_fields.items()}

    def rank(key: str) -> int:
        name = names.get(key, key)
        owners = (index for index, base in enumerate(model.__mro__) if name in vars(base).get("__annotations__", {}))
        # A file's columns make a long list, which would hide what came after it.
        is_long = key == "columns" and "path" in schema["properties"]
        return 2 + next(owners) if schema["properties"][key].get("rare") else int(is_long)

    schema = model.model_json_schema()
    return schema | {"properties": {key: schema["properties"][key] for key in sorted(schema["properties"], key=rank)}}


def texts_in(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each text in some settings, with the keys that lead to it."""
    if isinstance(value, str):
        yield keys, value
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item, keys)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from texts_in(item, (*keys, key))


def _filled(
    value: Any,
    fillers: Mapping[str, parameters.Filler | None],
    fill: parameters.Filler | None,
    values: Mapping[str, str],
) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, fillers, fillers.get(key, fill), values) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, fillers, fill, values) for item in value]
    if isinstance(value, str):
        return fill(value, values) if fill and "${" in value else value
    # As YAML gives them: only the model knows whether 7 is a number.
    return None if value is None else str(value).lower()


def _key_at(path: KeyPath) -> str:
    keys = (str(key + 1) if isinstance(key, int) else key for key in path if "[" not in str(key))
    return " ".join(keys) or "Its settings"
