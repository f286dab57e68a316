"""Pretrained models come at their pinned revisions, and once downloaded need no hub."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from helpers import ENCODER, run, stored_predictions, write_corpus
from huggingface_hub import try_to_load_from_cache
from transformers import AutoConfig

from auditor import Audit, AuditorError
from auditor.model.classifier import Classifier
from auditor.model.encoders import pretrained, pretrained_tokenizer
from auditor.model.settings import PRESETS, REVISIONS, SMALL_READER, choose_settings, read_saved
from auditor.signals.reader.plan import SHORT_NAMES


@pytest.fixture
def refusing_proxy():
    """Its address, and the hosts that it was asked for."""
    asked = []

    class Refusal(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            asked.append(self.path)
            self.send_error(403)

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusal) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_behind_a_refusing_proxy_a_downloaded_model_loads_and_another_says_why_not(refusing_proxy):
    Classifier.untrained(choose_settings(encoder=ENCODER), ["a"], "")
    address, asked = refusing_proxy
    script = f"""
from auditor.model.classifier import Classifier
from auditor.model.encoders import pretrained_tokenizer
from auditor.model.settings import choose_settings

print(Classifier.untrained(choose_settings(encoder={ENCODER!r}), ["a"], "").tokenizer.tokenize("Born in Pisa"))
pretrained_tokenizer("nobody/never-downloaded")
"""
    others = {name: value for name, value in os.environ.items() if not name.lower().endswith(("_proxy", "_offline"))}
    done = subprocess.run(
        [sys.executable, "-c", script], env={**others, "HTTPS_PROXY": address}, capture_output=True, text=True
    )
    assert asked and done.stdout == "['born', 'in', 'pisa']\n", done.stderr
    assert "AuditorError: The model nobody/never-downloaded cannot be loaded" in done.stderr.splitlines()[-1]


def test_the_pinned_revision_is_loaded_when_the_hub_has_moved_on():
    pretrained(AutoConfig, ENCODER)
    config = json.loads(Path(try_to_load_from_cache(ENCODER, "config.json", revision=REVISIONS[ENCODER])).read_text())
    cache, newer = Path("cache", "models--" + ENCODER.replace("/", "--")), "0" * 40
    for commit, layers in ((REVISIONS[ENCODER], 6), (newer, 1)):
        (cache / "snapshots" / commit).mkdir(parents=True)
        (cache / "snapshots" / commit / "config.json").write_text(json.dumps({**config, "num_hidden_layers": layers}))
    (cache / "refs").mkdir()
    (cache / "refs" / "main").write_text(newer)
    offline = {"cache_dir": "cache", "local_files_only": True}
    assert pretrained(AutoConfig, ENCODER, **offline).num_hidden_layers == 6
    assert pretrained(AutoConfig, ENCODER, newer, **offline).num_hidden_layers == 1


def test_every_default_model_is_pinned():
    assert {*SHORT_NAMES.values(), SMALL_READER, PRESETS["paper"].encoder} <= set(REVISIONS)
    assert choose_settings("paper").revision == REVISIONS[PRESETS["paper"].encoder]
    assert choose_settings("paper", encoder="my-folder").revision is None


def test_the_audit_its_report_and_a_saved_model_record_the_revision():
    corpus = write_corpus(sentences=20)
    Audit().load(corpus).disagreements(max_steps=1, entailment_budget=0)
    assert stored_predictions("audit").run.settings.revision == REVISIONS[ENCODER]
    run("report", "--output", "report.html")
    assert REVISIONS[ENCODER] in Path("report.html").read_text()
    Audit("other").train(corpus, "model", max_steps=1)
    assert read_saved(Path("model")).settings.revision == REVISIONS[ENCODER]


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta", "deberta-v2"])
def test_a_model_without_its_tokenizers_files_is_refused(kind):
    AutoConfig.for_model(kind).save_pretrained("half")
    with pytest.raises(AuditorError, match="half cannot be loaded"):
        pretrained_tokenizer("half")
