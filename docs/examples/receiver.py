"""receiver.py PORT: print each genuine delivery once. Its secret is in WEBHOOK_SECRET."""

import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from kernelfeed import verify_webhook
from kernelfeed.errors import KernelfeedError

seen = set()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            event = verify_webhook(body, self.headers, os.environ["WEBHOOK_SECRET"])
        except KernelfeedError:
            return self.send_error(401)
        if event.id not in seen:
            seen.add(event.id)
            print(int(event.sequence), event.type, flush=True)
        self.send_response(204)
        self.end_headers()


HTTPServer(("127.0.0.1", int(sys.argv[1])), Receiver).serve_forever()
