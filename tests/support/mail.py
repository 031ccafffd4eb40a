import email
import email.policy
import socket
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.file_servers import PASSWORD, USER, certificate


class Mailbox(list):
    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        message.recipients, message.text = envelope.rcpt_tos, message.get_body(("plain",)).get_content()
        self.append(message)
        return "250 OK"


@contextmanager
def mail_server(folder, tls=None):
    """`tls` is starttls or implicit, and then it also asks for a login."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    box, settings = Mailbox(), {}
    box.port, box.connection = port, f"smtp://127.0.0.1:{port}"
    if tls:
        pem, context = certificate(folder), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pem)
        box.connection = f"smtps://{USER}:{PASSWORD}@127.0.0.1:{port}?tls={tls}&ca_file={pem}"
        settings = (
            {"ssl_context": context, "auth_require_tls": False}
            if tls == "implicit"
            else {"tls_context": context, "require_starttls": True, "auth_required": True}
        )
        settings["authenticator"] = lambda *given: AuthResult(
            success=given[-1].password.decode() == PASSWORD, handled=False
        )
    server = Controller(box, "127.0.0.1", port, ready_timeout=30, **settings)
    server.start()
    try:
        yield box
    finally:
        server.stop()


@pytest.fixture
def mailbox(tmp_path):
    with mail_server(tmp_path) as box:
        yield box


class Requests(list):
    status = 200


@pytest.fixture
def web():
    """Keeps each request as its method, path, headers and body."""
    seen = Requests()

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            seen.append(
                (self.command, self.path, self.headers, self.rfile.read(int(self.headers["content-length"] or 0)))
            )
            self.send_response(seen.status)
            self.send_header("content-length", "5")
            self.end_headers()
            self.wfile.write(b"hello" * (self.command != "HEAD"))

        do_GET = do_POST = do_HEAD = answer

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        seen.port, seen.url = server.server_port, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield seen
        server.shutdown()
