import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import TRUTH, decided, row, write_corpus
from scipy.special import expit
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict

from auditor import Audit
from auditor.corpus.examples import Directed, as_shown, segments
from auditor.fixes.listing import likely_changes
from auditor.ranking.claims import Ranker
from auditor.ranking.proposals import Proposals
from auditor.ranking.suspects import Listing, in_order
from auditor.ranking.taught import ModelAnswer, Taught
from auditor.review.queues import Reviewer
from auditor.signals.detectors import FEATURES, word_patterns
from auditor.signals.detectors.model_doubt import FLOOR
from auditor.signals.reasons import reasons
from auditor.signals.signal import UNSUPPORTED
from auditor.signals.weights import Formula, bundled_weights
from auditor.store.folder import Store
from auditor.store.ledger import Judgement


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    """The demo's corpus, with the probabilities of a model that has seen only its noisy labels."""
    folder = tmp_path_factory.mktemp("learned")
    audit = Audit(folder / "audit").load(write_corpus(folder / "corpus"))
    examples = audit.examples
    texts = [
        " ".join(getattr(each, f"{role}_type") + role if role else text for text, role in segments(as_shown(each)))
        for each in examples.itertuples()
    ]
    words, folds = CountVectorizer().fit_transform(texts), GroupKFold(3).split(examples, groups=examples["text"])
    probabilities = cross_val_predict(LogisticRegression(), words, examples["label"], cv=folds, method="predict_proba")
    audit.use_probabilities(probabilities, sorted(examples["label"].unique()))
    audit.entail(budget=0)
    return audit.folder


@pytest.fixture
def audit(learned):
    return Audit(shutil.copytree(learned, "audit"))


def audit_of(rows, predictions=None):
    """With a model that repeats every label, unless told otherwise, and no reader."""
    audit = Audit().load(pd.DataFrame(rows))
    given = audit.examples[["id", "label"]]
    audit.disagreements(predictions=given[["id"]].assign(prediction=predictions or given["label"]), entailment_budget=0)
    return audit


def ranker_of(audit):
    return Listing(Store(audit.folder)).ranker


def test_a_models_overconfidence_does_not_change_the_probabilities():
    random = np.random.default_rng(0)
    odds = random.normal(-1, 1.5, 2000)
    labels = np.where(random.random(2000) < expit(odds), "P19", "P0")
    table = pd.DataFrame(row(f"Ann{at} met Rome.", f"Ann{at}", "Rome", label) for at, label in enumerate(labels))
    found = []
    for factor in (1.5, 2.5):
        audit = Audit(f"audit-{factor}").load(table)
        audit.use_probabilities(expit(factor * np.outer(odds, [-1, 1])), ["P0", "P19"])
        audit.entail(budget=0)
        found.append(ranker_of(audit).fit(Taught()).probability)
    within_floor = (labels == "P0") & (expit(-5 * np.abs(odds)) > FLOOR)  # lower probabilities are all read as one
    np.testing.assert_allclose(found[0][within_floor], found[1][within_floor], atol=0.01)


def test_the_list_finds_planted_errors(audit):
    suspects = audit.suspects()
    wrong = suspects["label"] != suspects["id"].map(TRUTH)
    assert wrong.mean() < 0.2 and wrong[:50].mean() > 0.6


def test_scores_fall_down_the_list_and_belong_to_their_rows(audit):
    audit.verdicts(audit.suspects(20).assign(verdict="wrong"))
    suspects = audit.suspects().set_index("id")
    assert suspects["score"].is_monotonic_decreasing
    for kind in ("missing", "unsupported"):
        alone = audit.suspects(30, kind=kind).set_index("id")
        assert set(alone["kind"]) == {kind} and alone["score"].equals(suspects["score"][alone.index])
    own = audit.examples.set_index("id")["score"][suspects.index]
    assert np.allclose(suspects["probability"], own, atol=1e-3) and suspects["score"].equals(suspects["probability"])


def test_verdicts_turn_the_list_to_the_noise_that_is_there(audit):
    missing, unsupported = (audit.suspects(20, kind=kind) for kind in ("missing", "unsupported"))
    assert (audit.suspects(60)["kind"] == "missing").sum() > 10
    audit.verdicts(pd.concat([missing.assign(verdict="label"), unsupported.assign(verdict="wrong")]))
    following = audit.suspects(30)
    assert not set(following["id"]) & {*missing["id"], *unsupported["id"]}
    assert (following["kind"] == "unsupported").mean() > 0.9


def songs(count=30):
    """Each performer's song is labelled, and never the reverse pair; likewise each singer's town."""
    rows = []
    for number in range(count):
        song, singer, town = (f"{name}{number}x" for name in ("Song", "Singer", "Town"))
        text = f"{song} is sung by {singer} of {town} ."
        rows += [row(text, song, singer, "P175"), row(text, singer, song, "P0")]
        rows += [row(text, singer, town, "P19"), row(text, town, singer, "P0")]
    return rows


def test_three_verdicts_teach_a_rule_with_a_relation_that_no_label_has():
    audit = audit_of(songs())
    ids = audit.examples["id"]
    audit.verdicts(pd.DataFrame({"id": ids[[1, 5, 9]], "verdict": "P800"}))
    suspects = audit.suspects().set_index("id")
    assert set(suspects["suggestion"][ids[13::4]]) == {"P800"}
    assert "P800" not in set(suspects["suggestion"][ids[3::4]])
    assert set(suspects.index[:27]) == set(ids[13::4])


def test_a_rule_has_a_plain_name_and_agreeing_verdicts_make_it_nearly_sure():
    named, unrelated = (Judgement(holds=(Directed(label),), complete=True) for label in ("P800", "P0"))
    verdicts = dict.fromkeys(range(1, 40, 4), named) | dict.fromkeys(range(3, 40, 4), unrelated)
    listing = Listing(Store(audit_of(songs()).folder))
    probability = listing.scores(Taught(verdicts))
    changes = likely_changes(listing.proposals)
    assert sorted(changes["row"]) == list(range(41, 120, 4)) and changes["probability"].min() > 0.8
    [name] = {kind.name(listing.relations) for kind in changes["kind"]}
    assert name == "Add P800 by rule: the reverse pair has P175 (performer), so this one has P800 (notable work)"
    assert probability[-3] > 0.9 and probability[-1] < 0.2


@pytest.mark.parametrize(("confidence", "removed"), [(0.3, []), (0.7, [1])])
def test_a_pair_that_seems_related_is_removed_only_if_one_relation_is_likely(confidence, removed):
    ranker = ranker_of(audit_of(songs()))
    signals = ranker.signals.assign(suggestion="P19", suggestion_confidence=confidence, rival="")
    ranker = Ranker(ranker.examples, signals, ranker.negative)
    ranker.prior = np.where(np.arange(len(signals)) == 1, 5.0, -5.0)
    changes = likely_changes(Proposals(ranker.fit(Taught())))
    assert changes["row"].tolist() == removed and not any(changes["new"])


def test_a_models_answers_move_only_the_rows_that_it_answered():
    ranker = ranker_of(audit_of(songs()))
    before = ranker.fit(Taught()).probability
    answers = {4 * n: ModelAnswer(1.0, (Directed("P86"),)) if n < 3 else ModelAnswer(0.0) for n in range(20)}
    after = ranker.fit(Taught(answers=answers))
    assert after.probability[0] > before[0] and np.array_equal(after.probability[1::4], before[1::4])
    assert 0 in in_order(Proposals(after)).index


def test_duplicates_take_one_place():
    rows = [row(f"Ann{n} met Bob{n} .", f"Ann{n}", f"Bob{n}", "P26") for n in range(20)]
    assert len(audit_of([*rows, rows[-1]], ["P0"] * 21).suspects()) == 20


def test_a_labels_only_example_is_doubted_when_the_model_rejects_it():
    rows = [row(f"Ann{n} was born in Rome{n} .", f"Ann{n}", f"Rome{n}", "born_in") for n in range(6)]
    rows += [row("Pell painted Wren .", "Pell", "Wren", "painted"), row("Pell saw Wren .", "Pell", "Wren", "none")]
    assert audit_of(rows, ["born_in"] * 7 + ["none"]).suspects()["label"].iloc[0] == "painted"


def test_reasons_name_what_they_rest_on_and_claim_nothing_else():
    text = "Ulm lies in Swabia ."
    parts = [row("Bern has Matte .", "Bern", "Matte", "P527"), row("Bern has Matte .", "Matte", "Bern", "P361")]
    audit = audit_of([row(text, "Ulm", "Swabia", "P361"), row(text, "Swabia", "Ulm", "P0"), *parts])
    top = audit.suspects(1).iloc[0]
    assert (top["suggestion"], top["reason"]) == ("P527", "The reverse pair is labelled P361 (part of).")
    bare = Audit("bare")
    bare.disagreements(predictions=pd.DataFrame({"id": ["a", "b"], "label": "P0", "prediction": ["P0", "P17"]}))
    assert bare.suspects()["reason"].tolist() == ["The model predicts P17 (country).", "No signal stands out."]


@pytest.mark.parametrize(
    ("model", "types", "expected"),
    [(1, 0.1, ["model", "types"]), (0.1, 1, ["types", "model"]), (0, 1, ["types"]), (0, 0, [])],
)
def test_the_weights_choose_the_reasons_and_their_order(model, types, expected):
    rows = [row(f"Ann{n} met Bob .", f"Ann{n}", "Bob", "P26") | {"head_type": "PER"} for n in range(20)]
    audit = audit_of([rows[0] | {"head_type": "CITY"}, *rows[1:]], ["P22", *["P26"] * 19])
    listing = Listing(Store(audit.folder))
    example = next(listing.store.examples.assign(prediction="P22").join(listing.signals).itertuples())
    weights = (Formula(UNSUPPORTED, False, weights={"model_doubt": model, "unusual_types": types}),)
    assert [text.split()[1] for text in reasons(example, listing.relations, weights)] == expected


def test_word_patterns_learn_from_other_sentences_only():
    texts = [f"Ann{n} {'joined' if n % 2 else 'ignored'} Acme{n} , not Zeta{n} ." for n in range(200)]
    rows = [row(text, f"Ann{n}", f"Acme{n}", "in" if n % 2 and n > 20 else "no") for n, text in enumerate(texts)]
    examples = Audit().load(pd.DataFrame([*rows, row(texts[0], "Ann0", "Zeta0", "no")])).examples
    odds = word_patterns.related_log_odds(examples, "no", np.arange(20))
    assert odds[1::2].min() > odds[::2].max()
    examples.loc[examples["text"].eq(texts[0]) & (examples["tail_start"] > 20), "label"] = "in"
    after = word_patterns.related_log_odds(examples, "no", np.arange(20))
    assert after[0] == odds[0] and not np.array_equal(after, odds)


def test_every_weight_is_of_a_feature():
    assert {name for formula in bundled_weights() if formula.features for name in formula.weights} <= {
        each.name for each in FEATURES
    }


def test_a_pair_whose_label_was_not_judged_stays_a_suspect(audit):
    top = audit.suspects(1, kind="missing").iloc[0]
    audit.verdicts(pd.DataFrame({"id": [top["id"]], "verdict": [f"not {top['suggestion']}"]}), reviewer="Ann")
    again = audit.suspects().set_index("id").loc[top["id"]]
    assert again["verdict"] == "" and again["suggestion"] != top["suggestion"]
    assert "reviewed: 0 examples" in repr(audit)
    assert Reviewer("Ann", decided(audit.folder)).is_wanted_for(top["id"])
    audit.verdicts(pd.DataFrame({"id": [top["id"]], "verdict": ["unsure"]}), reviewer="Ann")
    assert top["id"] not in set(audit.suspects()["id"])


def test_no_relation_is_not_suggested_where_the_dataset_has_no_such_label():
    rows = [row(f"Ulm{at} is in Germany", f"Ulm{at}", "Germany", "P17") for at in range(3)]
    assert audit_of(rows, ["P17", "P17", "P131"]).suspects(0)["suggestion"].tolist() == ["P131", "", ""]
