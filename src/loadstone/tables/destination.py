"""A target table and its audit tables."""

from functools import cached_property

from loadstone.database.catalog import Table, TableName
from loadstone.database.compose import q
from loadstone.database.session import Session
from loadstone.runtime import sqltext
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.tables.audit.identity import IdentityStore, schema_with_receipts
from loadstone.tables.audit.receipts import ReceiptStore
from loadstone.tables.audit.schema import AuditTables


class Destination:
    """Where a table is or would be, and where its receipts are. It is valid for one transaction."""

    def __init__(self, session: Session, stated: str, work_schema: str | None, database: str | None = None) -> None:
        """`database` is the name of the job's connection, if it has one."""
        self.session, self.work_schema, self.database = session, work_schema, database
        self.table_name = TableName(stated)
        self.table: Table | None = self.table_name.find(session)
        self.schema = self.table.schema if self.table else self.table_name.schema(session)
        self.name = self.table.name if self.table else self.table_name.name

    def __str__(self) -> str:
        return f"{sqltext.quoted(self.schema)}.{sqltext.quoted(self.name)}"

    @cached_property
    def audit_tables(self) -> AuditTables:
        """Those of the work schema, or else of the table's own, unless the table has its receipts in another."""
        session, table = self.session, self.table
        if self.work_schema:
            return AuditTables(session, TableName(f"{self.work_schema}.x").schema(session))
        own = AuditTables(session, self.schema)
        if not table or own.format == 1 or (own.exist() and IdentityStore(own).of_table(table)) or not self.has_rows():
            return own
        return AuditTables(session, other) if (other := schema_with_receipts(session, table)) else own

    @cached_property
    def receipt_store(self) -> ReceiptStore:
        """The audit tables must exist."""
        return ReceiptStore(self.audit_tables, self.schema, self.name, self.table)

    def refresh_after_lock(self) -> None:
        """The load that held the lock may have created or changed the table and its receipts."""
        self.refresh()
        for name in ("audit_tables", "receipt_store"):
            vars(self).pop(name, None)

    def refresh(self) -> None:
        """Read the table's definition again, after SQL that may have changed it."""
        self.table = self.table_name.find(self.session)

    def require_receipts(self, for_writing: bool) -> ReceiptStore:
        """For work on earlier loads, which needs the table and its audit tables."""
        self.require_table()
        if not self.audit_tables.exist(for_writing):
            raise LoadstoneError(
                f"The schema {self.audit_tables.schema} has no receipts. Check the table's name.",
                Fix("work_schema", "look for them in another schema", None, "SCHEMA"),
            )
        return self.receipt_store

    def require_table(self) -> Table:
        if not self.table:
            raise self.table_name.missing(self.session)
        return self.table

    def is_readable(self) -> bool:
        return bool(
            self.session.value("SELECT has_any_column_privilege(%s::oid, 'SELECT')", [self.require_table().oid])
        )

    def has_rows(self) -> bool:
        """A role that may only insert cannot tell, and then it is safer to assume so."""
        if not self.table:
            return False
        if not self.is_readable():
            return True
        return bool(self.session.value(q("SELECT 1 FROM {} LIMIT 1", self.table.identifier)))
