import contextlib
import io
import json
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd

from auditor import Audit, Progress
from auditor.cli.main import main
from auditor.demo.corpus import demo_corpus
from auditor.predictions.current import predictions_of
from auditor.review.policy import Decisions
from auditor.store.folder import Store
from auditor.store.ledger import read_verdicts

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
BIN = Path(sys.executable).parent
LABELS = ["P0", "P17", "P19", "P36", "P47"]
TRUTH = demo_corpus()[2]


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(*arguments, ok=True):
    """Runs a command in this process. Anything but a clean exit or a user's error propagates."""
    out, err, code = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch("sys.argv", ["auditor", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code
    assert (code == 0) == ok, err.getvalue()
    return Result(code, out.getvalue(), err.getvalue())


class Notices(Progress):
    def __init__(self):
        self.text = ""

    def notice(self, message):
        self.text += message + "\n"


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content if isinstance(content, str | bytes) else json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def row(text, head, tail, label, **more):
    spans = {"head_start": text.index(head), "head_end": text.index(head) + len(head)}
    spans |= {"tail_start": text.rindex(tail), "tail_end": text.rindex(tail) + len(tail)}
    return {"text": text, **spans, "label": label, **more}


def write_corpus(folder="corpus", sentences=420, seed=0, name="sentences.json"):
    corpus, context, _ = demo_corpus(sentences, seed)
    write(Path(folder) / "entities_context.json", context)
    return write(Path(folder) / name, corpus)


def noisy_probabilities(ids, seed=0):
    """A made-up model that leans towards the truth."""
    truth = pd.Index(LABELS).get_indexer(ids.map(TRUTH))
    odds = np.exp(np.random.default_rng(seed).normal(size=(len(ids), len(LABELS))) + 2.5 * np.eye(len(LABELS))[truth])
    return odds / odds.sum(1, keepdims=True)


def planted_audit(folder):
    audit = Audit(folder).load(write_corpus())
    audit.use_probabilities(noisy_probabilities(audit.examples["id"]), LABELS)
    audit.entail(budget=0)
    return audit


def truthfully(table):
    return table.assign(verdict=table["id"].map(TRUTH))


def yes_or_no(sheet, holds):
    """`holds` has, by id, the one relation that holds."""
    truths, asks = sheet["id"].map(holds), sheet["asks"]
    is_true = (truths == asks.str.removeprefix("not ")) != asks.str.startswith("not ")
    return sheet.assign(verdict=is_true.map({True: "yes", False: "no"}))


def answers(**verdicts):
    return pd.DataFrame({"id": list(verdicts), "verdict": list(verdicts.values())})


def decided(folder="audit"):
    return Decisions(Store(Path(folder)))


def stored_verdicts(folder="audit"):
    return read_verdicts(Store(Path(folder)).database)


def stored_predictions(folder="audit"):
    return predictions_of(Store(Path(folder)))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


@contextlib.contextmanager
def oxigraph(graph, folder):
    subprocess.run([BIN / "oxigraph", "load", "-l", folder, "-f", graph], check=True, capture_output=True)
    port = free_port()
    server = subprocess.Popen([BIN / "oxigraph", "serve-read-only", "-l", folder, "-b", f"127.0.0.1:{port}"])

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(listening)
        yield f"http://127.0.0.1:{port}/query"
    finally:
        server.kill()
        server.wait()


@contextlib.contextmanager
def stand_in(answer):
    """A loopback server. `answer(body, headers)` gives the status, the headers and the body of each reply."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, headers, body = answer(self.rfile.read(int(self.headers.get("Content-Length", 0))), self.headers)
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()
