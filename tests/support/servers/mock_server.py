"""A listener that misbehaves, and notes in PORT.seen what it was sent.

Usage: mock_server.py [WORD]... PORT BEHAVIOUR [WORD]...
The behaviour is stall, stream, drip, redirect or garbage. Any other text is sent as the reply's body.
"""

import contextlib
import socket
import sys
import threading
import time

OK = b"HTTP/1.1 200 OK\r\n\r\n"
REDIRECT = b"HTTP/1.1 302 Found\r\nLocation: http://127.0.0.1:9999/api/status\r\n\r\n"


def parse_arguments():
    """Return the port, which is the first number, and the behaviour after it."""
    for index, word in enumerate(sys.argv):
        if word.isdigit():
            return int(word), sys.argv[index + 1]
    sys.exit(__doc__)


def send_without_end(connection, size, pause_s):
    connection.sendall(OK)
    while True:
        connection.sendall(b"x" * size)
        time.sleep(pause_s)


def serve(connection, port, behaviour):
    """Note one request, and answer it."""
    with connection, contextlib.suppress(OSError):
        with open(f"{port}.seen", "ab") as seen:
            seen.write(connection.recv(1 << 16) or b"(nothing)")
        if behaviour == "stall":
            time.sleep(600)
        elif behaviour == "stream":
            send_without_end(connection, 4096, 0)
        elif behaviour == "drip":
            send_without_end(connection, 1, 0.2)
        elif behaviour == "redirect":
            connection.sendall(REDIRECT)
        elif behaviour == "garbage":
            connection.sendall(bytes(range(256)))
        else:
            connection.sendall(OK + behaviour.encode())


def main():
    """Serve each connection in a thread of its own, until the process is killed."""
    port, behaviour = parse_arguments()
    with socket.create_server(("0.0.0.0", port)) as server:
        while True:
            connection, _ = server.accept()
            threading.Thread(target=serve, args=(connection, port, behaviour), daemon=True).start()


if __name__ == "__main__":
    main()
