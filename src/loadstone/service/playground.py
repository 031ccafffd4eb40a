"""The demo's part of an installation: a database to play in, and a job that loads into it."""

import secrets
import time
from pathlib import Path

import psycopg
from psycopg import sql
from pydantic import SecretStr

from loadstone.load.document import Load
from loadstone.service import connections, jobs, run_views, runs, users
from loadstone.service.addresses import Address
from loadstone.service.connections import ConnectionForm
from loadstone.service.installation import Installation
from loadstone.service.store import value
from loadstone.service.worker import working

NAME = "playground"


def reset_database(installation: Installation) -> tuple[Address, str]:
    """On the private server, with a role that may use nothing else there. Returns its address and its password."""
    password, name = secrets.token_urlsafe(18), sql.Identifier(NAME)
    with psycopg.connect(installation.store.url, autocommit=True) as admin:
        admin.execute(sql.SQL("DROP DATABASE IF EXISTS {} WITH (FORCE)").format(name))
        admin.execute(sql.SQL("DROP ROLE IF EXISTS {0}; CREATE ROLE {0} LOGIN PASSWORD {1}").format(name, password))
        admin.execute(sql.SQL("CREATE DATABASE {0} OWNER {0}").format(name))
        admin.execute(sql.SQL("REVOKE CONNECT ON DATABASE {} FROM PUBLIC").format(sql.Identifier(admin.info.dbname)))
        return Address(kind="database", host=admin.info.host, user=NAME, database=NAME), password


def run_job(installation: Installation, address: Address, password: str, file: Path) -> list[str]:
    """Returns the run's log. The job's owner is an account that nobody can sign in to."""
    with installation.store.transaction() as db:
        db.execute("INSERT INTO users (name, is_admin) VALUES ('demo', true) ON CONFLICT DO NOTHING")
        owner = users.by_name(db, "demo")
        form = ConnectionForm(name=NAME, address=address, password=SecretStr(password), is_shared=True)
        if id := value(db, "SELECT id FROM connections WHERE name = %s AND is_shared", [NAME]):
            connections.change(db, installation.vault, owner, id, form)
        else:
            connections.add(db, installation.vault, owner, owner, form)
        document = Load.model_validate(
            {"name": "Demo sales", "source": str(file), "database": NAME, "target": "public.sales", "error_limit": 10}
        )
        run = runs.start(db, owner, jobs.submit(installation, db, owner, jobs.Draft(document=document)), runs.Start())
    with working(installation, 1):
        while True:
            with installation.store.transaction() as db:
                if run_views.find(db, owner, run)["finished_at"]:
                    return [line.text for line in run_views.log(db, run, 0)]
            time.sleep(0.1)
