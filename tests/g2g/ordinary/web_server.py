"""Serves the working folder over HTTP. Run as a program, it prints the port."""

import http.server
import io
from pathlib import Path


class Files(http.server.SimpleHTTPRequestHandler):
    """With ranges, as any real server has."""

    def send_head(self):
        data = Path(self.path[1:]).read_bytes()
        first, _, last = self.headers.get("Range", "bytes=0-")[6:].partition("-")
        part = data[int(first) : int(last) + 1 if last else None]
        self.send_response(206 if "Range" in self.headers else 200)
        self.send_header("Accept-Ranges", "bytes")
        self.send_header("Content-Length", str(len(part)))
        if "Range" in self.headers:
            span = f"{first}-{int(first) + len(part) - 1}"
            self.send_header("Content-Range", f"bytes {span}/{len(data)}")
        self.end_headers()
        return io.BytesIO(part)

    def log_message(self, *_): ...


def make_server():
    return http.server.ThreadingHTTPServer(("127.0.0.1", 0), Files)


if __name__ == "__main__":
    web = make_server()
    print(web.server_port, flush=True)
    web.serve_forever()
