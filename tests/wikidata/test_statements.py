"""What counts as stated, what a kept answer holds for, and what a refusal says."""

import re
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from string import Template
from unittest import mock

import pytest
from helpers import stand_in

from auditor import AuditorError
from auditor.wikidata import lookups
from auditor.wikidata.lookups import Lookups
from auditor.wikidata.statements import fetch_statements, is_not_stated


def capitals(endpoint):
    with closing(Lookups(endpoint, Path("cache"))) as asker:
        return fetch_statements([("Q900020", f"Q90002{n}") for n in range(1, 5)], asker)["forward"].tolist()


def test_a_former_statement_counts_and_a_deprecated_one_or_a_qualifier_does_not(endpoint):
    assert capitals(endpoint) == ["P36", "P36", "", ""]


def test_statements_are_asked_again_after_a_day_and_classes_are_not(endpoint):
    def requests_sent_after(hours):
        later = mock.patch("requests_cache.policy.actions.utcnow", lambda: datetime.now(UTC) + timedelta(hours=hours))
        with later, closing(Lookups(endpoint, Path("cache"))) as asker:
            fetch_statements([("Q900020", "Q900021")], asker)
        return asker.client.requests_sent

    assert [requests_sent_after(hours) for hours in (0, 23, 25)] == [2, 0, 1]


def test_no_pattern_is_joined_on_both_ends_of_a_pair():
    patterns = re.sub(r"#.*|SELECT.*|VALUES \(.*?\)|FILTER.*", "", lookups.query_text("statements").template)
    assert "?item" in patterns and "?other" not in patterns


def test_a_changed_query_is_asked_again(endpoint, monkeypatch):
    def best_rank_only(name, text=lookups.query_text):
        return Template(text(name).template.replace("?rank != wikibase:DeprecatedRank", "false"))

    with monkeypatch.context() as changed:
        changed.setattr(lookups, "query_text", best_rank_only)
        assert capitals(endpoint) == ["P36", "", "", ""]
    assert capitals(endpoint) == ["P36", "P36", "", ""]


@pytest.mark.parametrize(
    ("label", "forward", "backward", "expected"),
    [
        ("P7", "P3373", "", False),
        ("P9", "P3373", "", False),
        ("P7", "P7", "", False),  # on an endpoint with an old dump
        ("P7", "P26", "", True),
        ("P134", "", "P4913", False),
        ("P134", "P4913", "", True),
        ("P1962", "P859", "", False),
        ("P17", "", "P17", True),
        ("per:title", "", "", False),
    ],
)
def test_a_deleted_property_is_stated_by_its_successor(label, forward, backward, expected):
    assert is_not_stated(label, forward, backward, {}) == expected


def test_a_refusal_gives_the_services_own_reason():
    page = b"<html><style>p { margin: 0 }</style><p>Our proxy needs a login &amp; a \x1b[2Jkey</p></html>"
    with stand_in(lambda body, headers: (403, {}, page)) as url, pytest.raises(AuditorError) as raised:
        capitals(url)
    assert r"(403): 'Our proxy needs a login & a \x1b[2Jkey'" in str(raised.value)
    assert "24" not in str(raised.value).replace(url, "")
