"""A container's health check: `python -m kernelfeed_cli.health`.

It runs all day in every container, so it imports next to nothing.
"""

import os
import socket
import sys

_PATIENCE = 5


def main() -> int:
    """Print what the service says of itself. 0 if it is ready, and 1 if not."""
    port = os.environ.get("KERNELFEED_PROBE_PORT", "")
    if not (port.isdecimal() and 0 < int(port) < 65536):
        print("KERNELFEED_PROBE_PORT must be the service's own port, such as 9464.")
        return 1
    host = os.environ.get("KERNELFEED_HOST") or "127.0.0.1"
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    try:
        with socket.create_connection((host, int(port)), _PATIENCE) as connection:
            connection.sendall(b"GET /readyz HTTP/1.0\r\n\r\n")
            head, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    except OSError as error:
        print(f"The service does not answer on port {port}: {error.strerror or error}.")
        return 1
    print(body.decode(errors="replace"), end="")
    return 0 if head.startswith(b"HTTP/1.1 200") else 1


if __name__ == "__main__":
    sys.exit(main())
