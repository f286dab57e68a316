import contextlib
import os
import shutil
from concurrent.futures import wait
from pathlib import Path
from unittest import mock

import firefox as marionette
import numpy as np
import pytest
from helpers import ENCODER, oxigraph, planted_audit
from hypothesis import HealthCheck, settings
from planted_pairs import BUDGET, PAIRS, TRUE, finish, fixed_weights, leaning, until_the_sample

from auditor import Audit
from auditor.page.desk import Desk

UNTIMED = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("seeded", derandomize=True, max_examples=60, database=None, **UNTIMED)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def seeded_draws():
    """What the product draws without a seed is the same in every run."""
    default_rng = np.random.default_rng
    with mock.patch("numpy.random.default_rng", lambda seed=None: default_rng(0 if seed is None else seed)):
        yield


@pytest.fixture(autouse=True)
def unhurried_reviewers(monkeypatch):
    """The page draws its next round and refits its suspects before the next answer comes, as it does for a person.

    Otherwise what they learn from would depend on which thread is quicker. The scoring still runs behind the page.
    """
    deal = Desk.deal

    def deal_and_wait(desk, *arguments):
        dealt = deal(desk, *arguments)
        wait(set(desk.jobs) - set(desk.scoring.unfinished))
        return dealt

    monkeypatch.setattr(Desk, "deal", deal_and_wait)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / ".config"))
    for name in ("AUDITOR_AUDIT", "AUDITOR_ENDPOINT", "AUDITOR_CONTACT"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def data():
    if "AUDITOR_TEST_DATA" not in os.environ:
        pytest.skip("AUDITOR_TEST_DATA does not name the folder of real data")
    return Path(os.environ["AUDITOR_TEST_DATA"])


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("planted")):
        planted_audit("audit")
    return folder


@pytest.fixture
def audit(planted):
    """The demo's corpus in ./corpus, and its audit in ./audit, with imported predictions."""
    shutil.copytree(planted, ".", dirs_exist_ok=True)
    return Audit()


@pytest.fixture(scope="session")
def pairs_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    PAIRS.to_csv(folder / "pairs.csv", index=False)
    leaning(Audit(folder / "fresh").load(folder / "pairs.csv"), TRUE["label"])
    with fixed_weights:
        until_the_sample(Audit(shutil.copytree(folder / "fresh", folder / "taught")), reviews=BUDGET)
        finish(Audit(shutil.copytree(folder / "taught", folder / "fixed")))
    return folder


@pytest.fixture
def fresh(pairs_folder):
    """The audit of `planted_pairs`, in ./audit, with no verdicts."""
    with fixed_weights:
        yield Audit(shutil.copytree(pairs_folder / "fresh", "audit"))


@pytest.fixture
def taught(pairs_folder):
    """The same, with the list of `fix` frozen, and its sample not yet answered."""
    with fixed_weights:
        yield Audit(shutil.copytree(pairs_folder / "taught", "audit"))


@pytest.fixture
def fixed(pairs_folder):
    """The same, once Ann has answered all of `fix` truthfully."""
    with fixed_weights:
        yield Audit(shutil.copytree(pairs_folder / "fixed", "audit"))


@pytest.fixture(scope="session")
def endpoint(tmp_path_factory):
    with oxigraph(Path(__file__).parent / "data" / "graph.ttl", tmp_path_factory.mktemp("graph")) as url:
        yield url


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The default encoder's first two layers, for speed."""
    from transformers import AutoModel, AutoTokenizer

    folder = tmp_path_factory.mktemp("encoder")
    AutoModel.from_pretrained(ENCODER, num_hidden_layers=2).save_pretrained(folder)
    AutoTokenizer.from_pretrained(ENCODER).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def narrow_encoder(encoder, tmp_path_factory):
    """The same with a twelfth of its width, for tests that train many models and need none to be good."""
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    folder, weights = tmp_path_factory.mktemp("narrow"), AutoModel.from_pretrained(encoder).state_dict()
    config = AutoConfig.from_pretrained(encoder, hidden_size=32, num_attention_heads=1, intermediate_size=128)
    narrow = AutoModel.from_config(config)
    narrow.load_state_dict(
        {name: weights[name][tuple(map(slice, each.shape))] for name, each in narrow.state_dict().items()}
    )
    narrow.save_pretrained(folder)
    AutoTokenizer.from_pretrained(encoder).save_pretrained(folder)
    return str(folder)


def installed(*names):
    """The first of these programs that is on the PATH. Without one the test is skipped, except in CI."""
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{names[0]} is not on the PATH")
    return path


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    program = installed("chromium-headless-shell", "chromium")  # the first needs far less of the processor
    expect.set_options(timeout=120_000)  # only a failure waits that long
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with marionette.started(installed("firefox-esr", "firefox"), tmp_path_factory.mktemp("firefox")) as driver:
        yield driver


@pytest.fixture(scope="session")
def pdftotext():
    return installed("pdftotext")


@pytest.fixture(scope="session")
def pdflatex():
    return installed("pdflatex")
