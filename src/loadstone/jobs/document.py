"""A job's document, of whichever kind."""

from typing import Annotated, Any

from pydantic import Discriminator, Tag, TypeAdapter

from loadstone.loading.document import Load
from loadstone.transformation.document import Transformation
from loadstone.workflow.document import Workflow


def _kind(data: Any) -> str:
    return str(data.get("kind", "load") if isinstance(data, dict) else getattr(data, "kind", "load"))


_KINDS = Discriminator(
    _kind, custom_error_type="kind", custom_error_message="A job's kind is load, workflow or transformation"
)
Job = Annotated[
    Annotated[Load, Tag("load")]
    | Annotated[Workflow, Tag("workflow")]
    | Annotated[Transformation, Tag("transformation")],
    _KINDS,
]
GraphJob = Annotated[Annotated[Workflow, Tag("workflow")] | Annotated[Transformation, Tag("transformation")], _KINDS]

_JOB: TypeAdapter[Job] = TypeAdapter(Job)


def job_from(data: dict[str, Any]) -> Job:
    return _JOB.validate_python(data)
