"""The keys of a job that say how Greenplum's segments read its rows."""

from typing import Annotated

from pydantic import AfterValidator

from loadstone.runtime.documents import Model, setting
from loadstone.runtime.serving import Serving, checked_address

ServeAt = Annotated[str, AfterValidator(checked_address)]


class WithServing(Model):
    """The `serve_` keys of a load and of a transformation. As the first base, it makes them the last keys."""

    serve_at: ServeAt | None = setting(
        "The HOST or HOST:PORT of this machine, from which Greenplum's segments read the rows.", None
    )
    serve_certificates: str | None = setting(
        "A folder with server.crt, server.key and root.crt, to serve the rows over gpfdists.", None
    )
    serve_unencrypted: bool = setting("Serve the rows in the clear although the database link is encrypted.", False)
    serve_fallback: bool = setting("Go through the coordinator if the segments cannot read from here.", False)

    @property
    def serving(self) -> Serving:
        return Serving(self.serve_at or "", self.serve_certificates or "", self.serve_unencrypted, self.serve_fallback)
