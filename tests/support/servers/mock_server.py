"""mock_server.py PORT BEHAVIOUR [anything]: a listener that misbehaves, and notes in PORT.seen what it was sent."""

import contextlib
import socket
import sys
import threading
import time

port, behaviour = next((int(a), b) for a, b in zip(sys.argv, sys.argv[1:], strict=False) if a.isdigit())
OK = b"HTTP/1.1 200 OK\r\n\r\n"


def serve(connection):
    with connection, contextlib.suppress(OSError):
        with open(f"{port}.seen", "ab") as seen:
            seen.write(connection.recv(1 << 16) or b"(nothing)")
        if behaviour == "stall":
            time.sleep(600)
        elif behaviour in ("stream", "drip"):
            connection.sendall(OK)
            while True:
                connection.sendall(b"x" * (4096 if behaviour == "stream" else 1))
                time.sleep(0.2 * (behaviour == "drip"))
        elif behaviour == "redirect":
            connection.sendall(b"HTTP/1.1 302 Found\r\nLocation: http://127.0.0.1:9999/api/status\r\n\r\n")
        elif behaviour == "garbage":
            connection.sendall(bytes(range(256)))
        else:
            connection.sendall(OK + behaviour.encode())


with socket.create_server(("0.0.0.0", port)) as server:
    while True:
        threading.Thread(target=serve, args=(server.accept()[0],), daemon=True).start()
