"""The part of Hugging Face's API that a download uses, on loopback."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "c" * 40


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        listing = re.fullmatch(r"/api/models/([^?]+)\??", self.path)
        file = re.fullmatch(rf"/(.+)/resolve/{COMMIT}/(.+)", self.path)
        files = hub.repositories.get((listing or file or [None, None])[1])
        if files is None:
            return self.answer(403, b"")
        if listing:
            siblings = [{"rfilename": name} for name in files]
            return self.answer(
                200, json.dumps({"id": listing[1], "sha": COMMIT, "siblings": siblings}).encode()
            )
        content = files[file[2]]
        headers = {"etag": f'"{hashlib.sha256(content).hexdigest()}"', "x-repo-commit": COMMIT}
        if self.command == "HEAD":
            return self.answer(200, content, headers, sent=b"")
        start = int(re.search(r"\d+", self.headers.get("range", "0"))[0])
        hub.downloads.append((file[2], start))
        return self.answer(206 if start else 200, content[start:], headers, hub.spoil(content)[start:])

    do_HEAD = do_GET

    def answer(self, status, body, headers=(), sent=None):
        self.send_response(status)
        for name, value in {"content-length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body if sent is None else sent)

    def log_message(self, *_):
        pass


@contextmanager
def run_hub():
    """`repositories` maps a name to its files' bytes; any other is refused. `spoil` alters what is sent."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as hub:
        hub.repositories, hub.downloads, hub.spoil = {}, [], lambda content: content
        hub.url = f"http://127.0.0.1:{hub.server_address[1]}"
        thread = threading.Thread(target=hub.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield hub
        finally:
            hub.shutdown()
            thread.join()
