"""hub.py PORT DIR: serves DIR on loopback as the Hugging Face model owner/model, to two downloaders.

Prints the name of each file whose contents it sends.
"""
import hashlib
import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

COMMIT = "c0ffee00" * 5
FILES = {path.name: path.read_bytes() for path in Path(sys.argv[2]).iterdir()}
TAGS = {name: hashlib.sha1(data).hexdigest() for name, data in FILES.items()}
REVISION = {"id": "owner/model", "sha": COMMIT, "siblings": [{"rfilename": name} for name in FILES]}
TREE = [{"type": "file", "path": name, "size": len(FILES[name]), "oid": TAGS[name]} for name in FILES]

both_asking = threading.Barrier(2)


class Hub(BaseHTTPRequestHandler):
    def answer(self, body, **headers):
        self.send_response(200)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        path = self.path.partition("?")[0]
        folder, _, name = path.rpartition("/")
        if path == "/api/models/owner/model/revision/main":
            both_asking.wait(60)
            self.answer(json.dumps(REVISION).encode())
        elif path == f"/api/models/owner/model/tree/{COMMIT}":
            self.answer(json.dumps(TREE).encode())
        elif folder == f"/owner/model/resolve/{COMMIT}" and name in FILES:
            if self.command == "GET":
                sys.stdout.write(name + "\n")
                sys.stdout.flush()
                time.sleep(1)  # so that the other downloader comes while this one has the lock
            self.answer(FILES[name], ETag=f'"{TAGS[name]}"', X_Repo_Commit=COMMIT)
        else:
            self.send_error(404)

    do_HEAD = do_GET


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Hub).serve_forever()
