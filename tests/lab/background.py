"""An HTTP server in the test's own process, that plays an agent, an extender or a webhook."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class BackgroundServer(ThreadingHTTPServer):
    """It serves on loopback until its `with` block ends; with an SSL `context`, over TLS."""

    def __init__(self, handler, context=None):
        super().__init__(("127.0.0.1", 0), handler)
        if context:
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class QuietHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass
