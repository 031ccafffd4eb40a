"""Does one piece of work. The order comes as a line on standard input, so that no secret is in the process list.

Events and then the result go out as lines of JSON. The end of standard input means stop: that is also what a worker's
death looks like.
"""

import json
import os
import sys
import threading
import uuid
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from loadstone.runtime.context import RunContext
from loadstone.runtime.errors import LoadstoneError
from loadstone.service.child.grant import Grant
from loadstone.service.child.works import WORKS

# After a stop, how long the work has to end by itself. Ending the process also undoes its transaction.
_GRACE_SECONDS = 5


def main() -> None:
    order, turn = json.loads(sys.stdin.buffer.readline()), threading.Lock()

    def send(kind: str, body: Any) -> None:
        # With its worker gone, the work is about to be stopped.
        with turn, suppress(BrokenPipeError):
            print(json.dumps({kind: body}, default=str), flush=True)

    grant = Grant(**order["grant"])
    context = RunContext(
        emit=lambda event: send(type(event).__name__.lower(), asdict(event)),
        allow_commands=grant.is_admin,
        access=grant,
        run_id=order["run"] and uuid.UUID(order["run"]),
    )
    threading.Thread(target=_stop_at_end_of_input, args=(context,), daemon=True).start()
    try:
        context.connections = grant.confine()
        send("result", WORKS[order["work"]](order["request"], context))
    except LoadstoneError as error:
        send("error", str(error))
    os._exit(0)


def _stop_at_end_of_input(context: RunContext) -> None:
    os.read(0, 1)
    context.stop.set()
    threading.Event().wait(_GRACE_SECONDS)
    os._exit(1)


main()
