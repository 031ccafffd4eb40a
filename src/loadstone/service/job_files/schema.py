"""The JSON Schema of a job file, for editors. It is made from the models, and takes their short forms too."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from loadstone.graph.document import Hop, Step
from loadstone.graph.step_type import UNSUPPORTED, Palette, StepType
from loadstone.loading.document import Load
from loadstone.service.job_files.settings import ServiceSettings
from loadstone.transformation import steps as row_steps
from loadstone.transformation.document import Transformation
from loadstone.workflow import steps as workflow_steps
from loadstone.workflow.document import Workflow

# Loadstone reads every scalar as text, where an editor takes 5 for a number.
_SCALAR = {"type": ["string", "number", "boolean"]}
_PARAMETER = {"type": "string", "pattern": r"\$\{"}
_DIALECT = "https://json-schema.org/draft/2020-12/schema"


class _AsWritten(GenerateJsonSchema):
    """Pydantic describes a value as it is after its before-validators, which are what take the short forms."""

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        full = super().function_before_schema(schema)
        if full.get("type") == "array":
            return {"anyOf": [full, full["items"], *([{"type": "object"}] * (full["items"] == _SCALAR))]}
        if schema["schema"]["type"] == "dict":
            return {"anyOf": [full, full.get("additionalProperties", _SCALAR), {"type": "array", "items": _SCALAR}]}
        return full

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        full = super().model_schema(schema)
        if (short_key := full.pop("short", None)) and not issubclass(schema["cls"], StepType):
            return {"anyOf": [full, {**full["properties"][short_key], "not": {"type": "object"}}]}
        return {"anyOf": [full, {"type": "string", "pattern": " -> "}]} if schema["cls"] is Hop else full

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return dict(_SCALAR)

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        return {"anyOf": [{"type": "boolean"}, {"enum": ["true", "false", "yes", "no", "on", "off"]}, _PARAMETER]}

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return {"anyOf": [super().int_schema(schema), {"type": "string", "pattern": r"^-?\d+$|\$\{"}]}

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        return {"type": ["number", "string"]}

    def literal_schema(self, schema: core_schema.LiteralSchema) -> JsonSchemaValue:
        return {"anyOf": [super().literal_schema(schema), _PARAMETER]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def job_file_schema() -> dict[str, Any]:
    palettes: dict[Any, Palette[Any]] = {Workflow: workflow_steps.PALETTE, Transformation: row_steps.PALETTE}
    documents: dict[str, Any] = {"load": Load, "workflow": Workflow, "transformation": Transformation}
    step_types: list[Any] = [each for palette in palettes.values() for each in palette.types.values()]
    models: list[Any] = [ServiceSettings, Step, *documents.values(), *step_types]
    references, whole = models_json_schema([(model, "validation") for model in models], schema_generator=_AsWritten)

    def properties(model: Any) -> dict[str, Any]:
        definition = whole["$defs"][references[model, "validation"]["$ref"].rpartition("/")[2]]
        return definition["properties"]  # type: ignore[no-any-return]

    def when(key: str, value: str, model: Any) -> dict[str, Any]:
        return {
            "if": {"properties": {key: {"const": value}}, "required": [key]},
            "then": references[model, "validation"],
        }

    for model in documents.values():
        properties(model).update(properties(ServiceSettings))
    for model in step_types:
        properties(model).update(properties(Step))
    for model, palette in palettes.items():
        properties(model)["steps"]["items"] = {
            "type": "object",
            "required": ["name", "type"],
            "properties": properties(Step) | {"type": {"enum": [*palette.types, UNSUPPORTED]}},
            "allOf": [when("type", name, each) for name, each in palette.types.items()],
        }
    return {
        "$schema": _DIALECT,
        "title": "Loadstone job",
        "type": "object",
        "properties": {"kind": {"enum": list(documents)}},
        "allOf": [
            *(when("kind", kind, model) for kind, model in documents.items()),
            {"if": {"not": {"required": ["kind"]}}, "then": references[Load, "validation"]},
        ],
        **whole,
    }
