"""Where each of a load's settings is in its document, so that the console can apply any error's fix."""

from typing import Literal, get_origin

from loadstone.loading.document import Load, Source
from loadstone.service.api_models import ResponseModel
from loadstone.tables.target import Target

Part = Literal["job", "source", "target"]
Shape = Literal["value", "list", "mapping"]

_SHAPES: dict[object, Shape] = {list: "list", dict: "mapping"}
# These are chosen from lists, or may be written with a secret in them.
_NOT_TYPED_IN = {"kind", "name", "parameters", "source", "target", "database", "connection", "path", "command", "table"}


class LoadSetting(ResponseModel):
    part: Part
    shape: Shape


def by_key() -> dict[str, LoadSetting]:
    fields: dict[Part, type[Load | Source | Target]] = {"job": Load, "source": Source, "target": Target}
    return {
        field.alias or name: LoadSetting(part=part, shape=_SHAPES.get(get_origin(field.annotation), "value"))
        for part, model in fields.items()
        for name, field in model.model_fields.items()
        if name not in _NOT_TYPED_IN
    }
