"""Connections to mail servers."""

from typing import Annotated, Literal

from pydantic import AfterValidator

from loadstone.graph import mailing
from loadstone.runtime.connections import Address, FormField, Text, server_fields, tls_field
from loadstone.runtime.context import RunContext


class MailAddress(Address):
    title, uses, schemes = "Mail", ("mail",), ("smtps", "smtp")
    form = (
        *server_fields(587),
        tls_field("verified", "off"),
        FormField("sender", "Sender", "The user, if that is a mail address"),
    )
    apart_from_login = url_settings = ("sender",)

    kind: Literal["mail"]
    sender: Annotated[Text, AfterValidator(lambda text: text and mailing.check_address(text))] = ""

    @classmethod
    def check_login(cls, url: str, context: RunContext) -> str:
        return mailing.check_login(url)
