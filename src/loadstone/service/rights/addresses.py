"""Connections' addresses as the store keeps them and the API gives them, derived from the registry of kinds."""

import operator
from functools import reduce
from typing import Annotated, Any

import psycopg
from pydantic import BeforeValidator, Field, GetPydanticSchema, ValidationError

from loadstone.runtime.connections import Address, FormField, Use
from loadstone.runtime.errors import UsageError
from loadstone.service.api_models import ResponseModel
from loadstone.workflow.connection_kinds import CONNECTION_KINDS, kind_of

_BY_NAME = {kind.kind_name(): kind for kind in CONNECTION_KINDS}


def address_from(data: Any) -> Address:
    """From its JSON. Validated here and not by a union, whose errors would start with the kind's name."""
    if isinstance(data, Address):
        return data
    if not isinstance(data, dict) or str(data.get("kind")) not in _BY_NAME:
        raise ValueError(f"an address's kind must be one of {', '.join(_BY_NAME)}")
    return _BY_NAME[data["kind"]].model_validate(data)


_UNION: Any = Annotated[
    reduce(operator.or_, CONNECTION_KINDS), Field(discriminator="kind"), BeforeValidator(address_from)
]
# The type of an API model's field that holds an address of any kind.
AnyAddress = Annotated[Address, GetPydanticSchema(lambda _, handler: handler.generate_schema(_UNION))]


class ConnectionKind(ResponseModel):
    """What the console needs to draw a kind's form."""

    kind: str
    title: str
    uses: list[Use]
    schemes: list[str]
    form: list[FormField]
    # For a file store, a place in it.
    example: str | None


def kinds() -> list[ConnectionKind]:
    shown = ("title", "uses", "schemes", "form", "example")
    return [
        ConnectionKind.model_validate({"kind": name} | {key: getattr(kind, key, None) for key in shown})
        for name, kind in _BY_NAME.items()
    ]


def parse(url: str) -> tuple[Address, str]:
    """The address and the password that a job file's URL or libpq string stands for."""
    try:
        return kind_of(url).from_url(url)
    except ValidationError as invalid:
        cause = invalid.errors()[0]["msg"].removeprefix("Value error, ")
        raise UsageError(f"The address cannot become a connection: {cause}.") from None
    except (psycopg.Error, ValueError):
        raise UsageError("An address is not valid. Write @ / % in a password as %40 %2F %25.") from None
