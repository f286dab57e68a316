"""The client and the type rule, against a real Oxigraph server and stand-ins that fail in front of it."""

import gzip
import re
from contextlib import closing
from pathlib import Path
from unittest import mock
from urllib.parse import unquote_plus

import pandas as pd
import pytest
import requests
from helpers import Notices, free_port, oxigraph, row, run, stand_in, wait_until, write

from auditor import Audit, AuditorError
from auditor.corpus.entity_types import ABSTRACT_CLASSES
from auditor.wikidata import client
from auditor.wikidata import lookups as service
from auditor.wikidata.contact import is_reachable
from auditor.wikidata.lookups import Lookups
from auditor.wikidata.types import resolve_types

EXPECTED = {
    "1938-01-01": ("date", "literal"),
    "12.5": ("number", "literal"),
    "Q3012": ("city", "instance-of"),
    "Q183": ("country", "instance-of"),
    "Q64": ("city", "only-concrete-class"),
    "Q937": ("human", "human"),
    "Q900001": ("human settlement", "common-parent"),
    "Q900002": ("city", "most-common"),
    "Q900003": ("village", "parent-class"),
    "Q900004": ("city", "instance-of"),  # merged twice
    "Q900006": ("", "no-class"),  # unknown value
    "Q900007": ("Q900010", "common-parent"),  # classes in a cycle
    "Q900008": ("", "no-class"),  # merges in a cycle
    "Q999999": ("", "no-class"),  # deleted
}


def resolve(url, entities=EXPECTED, folder="cache", batch_size=500, **options):
    with mock.patch.object(service, "BATCH", batch_size), closing(Lookups(url, Path(folder), **options)) as lookups:
        table = resolve_types(entities, lookups)
    return {each.entity: (each.type_label, each.rule) for each in table.itertuples()}


@pytest.fixture
def slept(monkeypatch):
    seconds = []
    monkeypatch.setattr(client, "time", type("Clock", (), {"sleep": seconds.append}))
    return seconds


class Relay:
    """Passes queries to the real server, unless `fault` has a reply for them."""

    def __init__(self, endpoint, fault=lambda number, ids: None):
        self.endpoint, self.fault, self.queries = endpoint, fault, []

    def __call__(self, body, headers):
        self.queries.append(unquote_plus(body.decode()))
        self.agent = headers["User-Agent"]
        if reply := self.fault(len(self.queries), set(re.findall(r"wd:Q\d+", self.queries[-1]))):
            return reply
        real = requests.post(self.endpoint, body, headers={name: headers[name] for name in ("Accept", "Content-Type")})
        about_the_user = {"Vary": "Accept, User-Agent", "Set-Cookie": "GeoIP=her-university"}
        return real.status_code, {"Content-Type": real.headers["Content-Type"], **about_the_user}, real.content


@pytest.mark.parametrize("batch_size", [1, 3, 500])
def test_each_rule_in_any_order_and_batch_size(endpoint, batch_size):
    assert resolve(endpoint, reversed(EXPECTED), batch_size=batch_size) == EXPECTED


def test_only_valid_ids_are_sent_and_a_finished_run_needs_no_server(endpoint):
    with stand_in(relay := Relay(endpoint)) as url:
        assert resolve(url, [*EXPECTED, "Q1 } DROP", "Q2\n"], contact="team@example.org") == EXPECTED
    assert not any("DROP" in query for query in relay.queries)
    assert re.fullmatch(r"auditor/\S+ \(team@example.org\) SPARQLWrapper/\S+", relay.agent)
    assert resolve(url) == EXPECTED


@pytest.mark.parametrize(
    "reply",
    [
        (200, {}, b'{"results": {"bindings": [{"item": java.util.concurrent.TimeoutException'),
        (200, {"Content-Length": 999}, b'{"results"'),
        (500, {}, b"TimeoutException"),
        (504, {}, b""),
        (429, {}, b'{"exception": "Operation timed out"}'),
    ],
)
def test_a_batch_that_times_out_is_halved(endpoint, reply, slept):
    with stand_in(Relay(endpoint, lambda number, ids: len(ids) > 3 and reply)) as url:
        assert resolve(url) == EXPECTED
    assert set(slept) <= {client.SECONDS_PER_ERROR}
    assert resolve(url) == EXPECTED  # the halves are found again, with no server


def test_a_batch_that_gets_no_reply_in_time_is_halved(endpoint, slept, monkeypatch):
    def silent_until_asked_again(number, ids):
        wait_until(lambda: len(relay.queries) > 1)

    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 1)
    with stand_in(relay := Relay(endpoint, silent_until_asked_again)) as url:
        assert resolve(url) == EXPECTED
    assert relay.queries[1].count("wd:Q") < relay.queries[0].count("wd:Q") and not slept


@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        ((429, {"Retry-After": 120}, b""), 120),
        ((429, {}, b""), 60),
        ((429, {"Retry-After": "soon"}, b""), 60),
        ((503, {}, b""), 1),
    ],
)
def test_a_busy_service_is_waited_for(endpoint, reply, seconds, slept):
    with stand_in(Relay(endpoint, lambda number, ids: number == 1 and reply)) as url:
        assert resolve(url, progress=(notices := Notices())) == EXPECTED
    assert sum(slept) == seconds and f"Waiting {seconds} s" in notices.text


@pytest.mark.parametrize(
    ("reply", "message", "attempts"),
    [
        ((403, {}, b""), "403", 1),
        ((200, {}, b"Please set a user-agent"), "user-agent", 1),
        ((200, {}, b'{"head": {'), "times out", 2),
    ],
)
def test_a_failure_stores_no_answer_and_the_run_resumes(endpoint, reply, message, attempts, slept):
    with stand_in(relay := Relay(endpoint, lambda number, ids: number > 1 and reply)) as url:
        with pytest.raises(AuditorError, match=message):
            resolve(url, batch_size=2)
        assert len(relay.queries) == 1 + attempts
        relay.fault, relay.queries = (lambda number, ids: None), []
        assert resolve(url, batch_size=2) == EXPECTED
    assert "wd:Q183 " not in relay.queries[0]


PAIRS = pd.DataFrame(
    [
        row(
            "Ulm and Germany", "Ulm", "Germany", "P0", head_id="Q900004", tail_id="Q183", head_type="", prediction="P17"
        ),
        row(
            "Germany and Berlin",
            "Germany",
            "Berlin",
            "P0",
            head_id="Q183",
            tail_id="Q64",
            head_type="",
            prediction="P36",
        ),
        row(
            "Einstein of Ulm",
            "Einstein",
            "Ulm",
            "P19",
            head_id="Q937",
            tail_id="Q3012",
            head_type="physicist",
            prediction="P276",
        ),
        row("Pisa , Italy", "Pisa", "Italy", "P17", head_id="", tail_id="", head_type="", prediction="P17"),
        row("Italy 's Rome", "Italy", "Rome", "P36", head_id="", tail_id="", head_type="", prediction="P36"),
    ]
)


def test_types_fill_gaps_only_and_can_be_reused_offline(endpoint):
    write("pairs.csv", PAIRS.to_csv())
    run("resolve-types", "pairs.csv", "--endpoint", endpoint, "--output", "types.csv")
    run("resolve-types", "pairs.csv", "--types", "types.csv", "--audit", "offline")
    for folder in ("audit", "offline"):
        assert Audit(folder).examples["head_type"].tolist() == ["city", "country", "physicist", "", ""]
    types = Audit().report()["types"]
    assert (types["coverage_before"], types["coverage_after"], types["by_rule"]["instance-of"]) == (0.1, 0.6, 3)


def test_errors_stay_within_the_services_limit_and_one_does_not_shrink_later_batches(endpoint, slept):
    with stand_in(relay := Relay(endpoint, lambda number, ids: number == 1 and (500, {}, b""))) as url:
        assert resolve(url, batch_size=4) == EXPECTED
    assert [len(set(re.findall(r"wd:Q\d+", query))) for query in relay.queries[:4]] == [4, 2, 2, 4] and slept == [2]


def test_a_damaged_cache_is_named(endpoint):
    run("resolve-types", write("pairs.csv", PAIRS.to_csv()), "--endpoint", endpoint)
    cache = Path("audit/wikidata/results.sqlite")
    for size in (cache.stat().st_size // 2, 50):
        cache.write_bytes(cache.read_bytes()[:size])
        assert "wikidata, and try again" in run("resolve-types", "--endpoint", endpoint, ok=False).err


@pytest.fixture
def wikimedia(endpoint, monkeypatch, slept):
    """Loopback servers in place of the new and the old default endpoint."""
    with stand_in(new := Relay(endpoint)) as new_url, stand_in(old := Relay(endpoint)) as old_url:
        monkeypatch.setattr(service, "DEFAULT_ENDPOINTS", (new_url, old_url))
        monkeypatch.setattr(client, "WIKIMEDIA_DOMAINS", ("127.0.0.1",))
        yield new, old


def test_wikimedia_is_sent_nothing_without_a_contact_which_is_then_remembered(wikimedia):
    new, old = wikimedia
    write("pairs.csv", PAIRS.to_csv())
    for options in (
        [],
        ["--contact", "Ann Lee"],
        ["--contact", "you@example.org"],
        ["--endpoint", service.DEFAULT_ENDPOINTS[1]],
    ):
        assert "--contact" in run("resolve-types", "pairs.csv", *options, ok=False).err
    assert not new.queries and not old.queries
    run("resolve-types", "pairs.csv", "--contact", "https://her-university.edu/ann")
    run("resolve-types", "--refresh", "--contact", "you@example.org", ok=False)
    new.agent = ""
    run("resolve-types", "pairs.csv", "--audit", "another")
    assert "(https://her-university.edu/ann)" in new.agent and not old.queries


def test_an_audit_does_not_pass_the_contact_on(wikimedia, monkeypatch, tmp_path):
    run("resolve-types", write("pairs.csv", PAIRS.to_csv()), "--contact", "ann@her-university.edu")
    assert not any(b"her-university" in path.read_bytes() for path in Path("audit").rglob("*") if path.is_file())
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "a colleague's"))
    assert "--contact" in run("resolve-types", "--refresh", ok=False).err


@pytest.mark.parametrize(
    ("contact", "expected"),
    [
        ("Ann Lee <ann@cs.her-university.edu>", True),
        ("https://meta.wikimedia.org/wiki/User:Ann", True),
        ("ann@counterexample.org", True),
        ("you@EXAMPLE.com", False),
        ("https://www.example.org/ann", False),
        ("ann@my.test", False),
        ("YOUR-EMAIL", False),
    ],
)
def test_an_address_for_examples_is_no_contact(contact, expected):
    assert is_reachable(contact) == expected


def test_no_contact_is_needed_when_nothing_is_sent(wikimedia):
    assert resolve(None, ["12.5"]) == {"12.5": ("number", "literal")}
    resolve(None, contact="ann@her-university.edu")
    with pytest.raises(AuditorError, match="--contact"):
        resolve(None, refresh=True)
    assert resolve(None) == EXPECTED


def test_which_hosts_are_wikimedias():
    assert all(map(client.is_wikimedia, service.DEFAULT_ENDPOINTS))
    assert not any(map(client.is_wikimedia, ["http://localhost/wikidata.org", "https://wikidata.org.example.org"]))


@pytest.mark.parametrize(
    "reply",
    [(403, {}, b"Unauthorized User-Agent"), (404, {}, b""), (503, {}, b""), (504, {}, b""), (200, {}, b"<p>Moved</p>")],
)
@pytest.mark.parametrize("after", [0, 1])
def test_the_old_default_endpoint_takes_over_where_the_new_one_fails(wikimedia, reply, after):
    new, old = wikimedia
    new.fault = lambda number, ids: number > after and reply
    assert resolve(None, contact="ann@her-university.edu", batch_size=2, progress=(notices := Notices())) == EXPECTED
    assert notices.text.count("instead") == 1 and ("wd:Q183 " in old.queries[0]) == (after == 0)


def test_the_default_works_when_either_endpoint_is_gone(wikimedia, monkeypatch):
    working, gone = service.DEFAULT_ENDPOINTS[0], f"http://127.0.0.1:{free_port()}/"
    for folder, endpoints in {"before": (gone, working), "after": (working, gone)}.items():
        monkeypatch.setattr(service, "DEFAULT_ENDPOINTS", endpoints)
        assert resolve(None, folder=folder, contact="ann@her-university.edu") == EXPECTED


@pytest.mark.parametrize("reply", [(429, {}, b""), (403, {}, b"You have been banned"), (403, {"Retry-After": 9}, b"")])
def test_throttling_and_bans_are_not_got_round_by_the_other_endpoint(wikimedia, reply):
    new, old = wikimedia
    new.fault = lambda number, ids: reply
    with pytest.raises(AuditorError, match=str(reply[0])):
        resolve(None, contact="ann@her-university.edu")
    assert not old.queries


def test_statements_reach_samples_suspects_and_the_report(endpoint):
    audit = Audit().load(PAIRS)
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction=PAIRS["prediction"]))
    audit.entail(budget=0)
    run("statements", "--endpoint", endpoint)
    assert audit.sample("P0-P17")["wikidata"].tolist() == ["head to tail: P17 (country)"]
    assert "Wikidata now states P36" in audit.suspects().set_index("id")["reason"]["s1e0"]  # through its inverse
    notes = {category["label"]: category["note"] for category in audit.report()["categories"]}
    assert notes["P19"] == "both can be true: P19 is a subproperty of P276"


@pytest.fixture(scope="module")
def real_endpoint(data, tmp_path_factory):
    with oxigraph(data / "wikidata/slice.nt.gz", tmp_path_factory.mktemp("slice")) as url:
        yield url


def test_the_whole_slice(data, real_endpoint):
    items = set(
        re.findall(r"entity/(Q\d+)> <\S+/P31>", gzip.decompress((data / "wikidata/slice.nt.gz").read_bytes()).decode())
    )
    sent = []
    for _ in range(2):
        with closing(Lookups(real_endpoint, Path("cache"))) as lookups:
            types = resolve_types(items, lookups).set_index("entity")
            sent.append(lookups.client.requests_sent)
    assert len(types) == 54_224 and 0 < sent[0] <= 300 and sent[1] == 0
    assert types["type_label"][["Q30", "Q183", "Q1490", "Q312"]].tolist() == [
        "sovereign state",
        "sovereign state",
        "big city",
        "business",
    ]
    assert types["type"][types["classes"].str.contains("|", regex=False)].isin(ABSTRACT_CLASSES).mean() < 0.01


def test_the_native_sample_from_types_to_report(data, real_endpoint, encoder):
    options = ["--encoder", encoder, "--epochs", 1, "--entailment-budget", 0]
    assert "auditor resolve-types" in run("disagreements", "wikidata", "--data", data / "formats/sorokin", *options).err
    run("resolve-types", "wikidata", "--endpoint", real_endpoint)
    assert "types have changed" in run("disagreements").err
    assert "already computed" in run("disagreements", "wikidata", *options).err
    report = run("report", "--json").json
    assert report["examples"] == 373 and report["types"]["coverage_after"] > report["types"]["coverage_before"]


def test_resolving_again_replaces_types_and_never_takes_one_away():
    audit = Audit().load(PAIRS)
    audit.resolve_types(file=write("first.csv", "entity,type\nQ183,country\nQ64,city\nQ3012,\n"))
    types = audit.resolve_types(file=write("second.csv", "entity,type\nQ183,\nQ64,capital\nQ3012,town\n"))
    assert types[["entity", "type_label"]].to_numpy().tolist() == [
        ["Q183", "country"],
        ["Q3012", "town"],
        ["Q64", "capital"],
    ]
