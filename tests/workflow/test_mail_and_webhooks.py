import json
import socket
import threading

import pytest

from loadstone.graph import mailing
from loadstone.runtime.errors import LoadstoneError, UsageError
from loadstone.workflow import webhooks
from tests.support.graphs import step, workflow
from tests.support.loadstone import write

HEADER_IN_A_CELL = "=?utf-8?q?=0D=0AReply-To:_x@example.org?="
NOTICE = {"event": "failure", "subject": "stock failed", "body": "@everyone [a](b) <!here>", "link": "http://h/runs/1"}


@pytest.mark.parametrize("subject", [HEADER_IN_A_CELL, f"Bad row: {HEADER_IN_A_CELL} ü" * 9 + "x", "x" * 1200, "Größe"])
def test_a_subject_and_a_file_name_stay_text(mailbox, subject):
    attachments = [(f"{HEADER_IN_A_CELL}.csv", b"1")]
    mailing.send(mailbox.connection, mailing.Email(["a@example.org"], subject, "Body", attachments=attachments))
    (sent,) = mailbox
    assert (sent["subject"], sent["reply-to"], sent.text.strip()) == (subject, None, "Body")
    (attachment,) = sent.iter_attachments()
    assert (attachment["reply-to"], attachment.get_content()) == (None, "1")


def test_a_cell_that_reaches_a_subject_through_the_error_stays_text(cli, db, mailbox):
    db("CREATE TABLE t (id int)")
    load = step("Load", "load", source=write("in.csv", f"id\n1\n{HEADER_IN_A_CELL}\n"), target="t")
    mail = step("Mail", "mail", connection=mailbox.connection, to="a@example.org", subject="${ERROR}")
    cli.graph(workflow(load, mail, hops=["Start -> Load", {"from": "Load", "to": "Mail", "when": "failure"}]))
    (sent,) = mailbox
    assert (HEADER_IN_A_CELL in sent["subject"], sent["reply-to"]) == (True, None)


def test_an_address_cannot_hold_a_header(mailbox):
    with pytest.raises(UsageError, match="not valid"):
        mailing.send(mailbox.connection, mailing.Email([f"{HEADER_IN_A_CELL} <a@example.org>"], "Subject", "Body"))
    assert mailbox == []


def test_the_sender_is_the_mails_own_or_else_the_connections(mailbox):
    for sender in (None, "own@example.org"):
        email = mailing.Email(["a@example.org"], "Subject", "Body", sender)
        mailing.send(f"{mailbox.connection}?sender=etl+night@example.org", email)
    assert [each["from"] for each in mailbox] == ["etl+night@example.org", "own@example.org"]


def test_discord_gets_content_that_mentions_nobody():
    url = "https://discord.com/api/webhooks/1/x"
    assert webhooks.body_for(url, NOTICE) == {
        "content": "stock failed\n@everyone \\[a](b) <!here>",
        "allowed_mentions": {"parse": []},
    }
    assert len(webhooks.body_for(url, NOTICE | {"body": "x" * 9000})["content"]) == 2000


@pytest.mark.parametrize("host", ["prod-1.westus.logic.azure.com:443", "a.b.environment.api.powerplatform.com"])
def test_teams_gets_an_adaptive_card(host):
    body = webhooks.body_for(f"https://{host}/workflows/1?sig=x", NOTICE | {"body": "é" * 99_000})
    (attachment,) = body["attachments"]
    assert (body["type"], attachment["contentType"]) == ("message", "application/vnd.microsoft.card.adaptive")
    assert attachment["content"]["body"][0]["inlines"][0]["text"] == "stock failed"
    assert attachment["content"]["actions"][0]["url"] == NOTICE["link"]
    assert len(json.dumps(body)) < 28_000


def test_a_webhook_goes_through_the_proxy_unless_its_host_is_exempt(web, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", web.url.replace("://", "://ann:secret@"))
    webhooks.send("http://127.0.0.1:9/hook", NOTICE)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    webhooks.send(f"{web.url}/hook", NOTICE)
    assert [(path, headers["proxy-authorization"]) for _, path, headers, _ in web] == [
        ("http://127.0.0.1:9/hook", "Basic YW5uOnNlY3JldA=="),
        ("/hook", None),
    ]
    assert json.loads(web[0][3])["text"] == "stock failed\n@everyone [a](b) &lt;!here&gt;"


def test_https_asks_the_proxy_for_a_tunnel(monkeypatch):
    asked = []

    def refuse():
        with listener.accept()[0] as client:
            asked.append(client.recv(4096))
            client.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse, daemon=True).start()
        monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{listener.getsockname()[1]}")
        with pytest.raises(LoadstoneError, match="Check HTTPS_PROXY"):
            webhooks.send("https://127.0.0.1:9/secret", NOTICE)
    assert asked[0].startswith(b"CONNECT 127.0.0.1:9 ")


def test_a_mail_that_was_accepted_is_sent_whatever_the_answer_to_quit(mailbox, monkeypatch):
    async def refuse(server, argument):
        await server.push("421 Closing")

    monkeypatch.setattr("aiosmtpd.smtp.SMTP.smtp_QUIT", refuse)
    assert mailing.send(mailbox.connection, mailing.Email(["a@example.org"], "Hello", "")) == {}
    assert len(mailbox) == 1
