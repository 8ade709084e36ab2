"""The program that an agent starts as its MCP server for host tools. It only carries bytes to the host."""

import os
import socket
import sys
import threading


def _main() -> None:
    host = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    host.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    host.sendall(f"{os.environ['HOST_TOOLS_PASS']}\n".encode())

    def forward() -> None:
        try:
            while data := os.read(0, 1 << 16):
                host.sendall(data)
        finally:
            os._exit(0)

    threading.Thread(target=forward, daemon=True).start()
    while data := host.recv(1 << 16):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _main()
