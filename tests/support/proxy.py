import socket
import threading
from contextlib import contextmanager, suppress


class Link:
    """One connection through the proxy. A rule sees each piece on its way, and may cut the link instead."""

    def __init__(self, client, server):
        self.client, self.server = client, server
        self.request = b""

    def cut(self):
        for end in (self.client, self.server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def _pass_on(link, piece):
    return piece


@contextmanager
def proxy(address, upward=_pass_on, downward=_pass_on):
    """A port on loopback that leads to the address: a host and port, or the path of a socket."""

    def pump(link, source, sink, rule):
        with suppress(OSError):
            while piece := source.recv(1 << 16):
                if source is link.client:
                    link.request = piece
                sink.sendall(rule(link, piece) or b"")
        link.cut()

    def serve():
        with suppress(OSError):
            while client := listener.accept()[0]:
                server = socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET)
                if server.connect_ex(address):
                    client.close()
                    server.close()
                    continue
                for end in (client, server):
                    if end.family == socket.AF_INET:
                        # Or a reply that comes in two pieces would wait 40 ms for an acknowledgement.
                        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                link = Link(client, server)
                for ends in ((client, server, upward), (server, client, downward)):
                    threading.Thread(target=pump, args=(link, *ends), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]
