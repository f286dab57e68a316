"""The small reader: what it is shown, when it is trusted, and what it does with a budget."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from helpers import Notices, row
from hypothesis import given
from hypothesis import strategies as st

from auditor import Audit
from auditor.model.entailment import EntailmentModel
from auditor.model.settings import BASE_READER, SMALL_READER
from auditor.signals.reader import answers, plan, small
from auditor.signals.reader.claims import ClaimWriter
from auditor.signals.reader.plan import plan_reading
from auditor.signals.reader.small import agreement, cropped
from auditor.signals.stored import ReadSoFar, signal_inputs
from auditor.store.contents import ReaderChoice
from auditor.store.folder import Store

NAMES = ["Curie", "Euler", "Monet", "Bohr", "Fermi", "Liszt"]
TOWNS = ["Warsaw", "Basel", "Paris", "Rome", "Lyon"]
VERBS = ["was born in", "drew a map of"]


def born(label="P19"):
    """60 examples, of which the odd ones are wrong."""
    rows = [row(f"{name} {verb} {town}.", name, town, label) for name in NAMES for town in TOWNS for verb in VERBS]
    audit = Audit(label, progress=Notices(), device="cpu").load(pd.DataFrame(rows))
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction=label))
    return audit


@pytest.fixture
def asked(monkeypatch):
    """How many claims each model reads. A few are enough to compare them here."""
    for module in (small, plan):
        monkeypatch.setattr(module, "FEWEST_COMPARED", 5)
    counts, log_odds = Counter(), EntailmentModel.log_odds

    def noted(self, sentences, statements, advance):
        counts[self.name] += len(statements)
        return log_odds(self, sentences, statements, advance)

    monkeypatch.setattr(EntailmentModel, "log_odds", noted)
    return counts


def test_half_a_budget_reads_every_label_and_kept_answers_are_not_asked_again(asked):
    audit = born()
    audit.entail(budget=30)
    assert (
        asked[SMALL_READER] == 60
        and asked[BASE_READER] + asked[SMALL_READER] / 5 == Store(audit.folder).state.get(ReadSoFar).claims <= 30
    )
    assert np.array_equal(audit.examples["score"] > 0.5, np.arange(60) % 2)
    assert SMALL_READER in audit.report()["methods_paragraph"]
    before = asked.copy()
    audit.entail(budget=29)
    assert asked == before


def test_the_report_does_not_credit_a_small_reader_that_was_not_trusted(asked, monkeypatch):
    monkeypatch.setattr(small, "TRUSTED", 1.1)
    audit = born()
    audit.entail(budget=30)
    report = audit.report()
    assert asked[SMALL_READER] and report["signals"]["small_model"] is None
    assert BASE_READER in report["methods_paragraph"] and SMALL_READER not in report["methods_paragraph"]


def test_answers_of_the_base_reader_alone_stay_and_fill_the_budget(asked):
    audit = born()
    audit.entail(model="base", budget=30)
    before = audit.suspects()
    Store(audit.folder).state.put(ReaderChoice(None, 29))
    audit.entail(budget=30)
    assert asked == {BASE_READER: 30} and audit.suspects().equals(before)


def test_without_the_small_model_the_base_one_gets_the_budget(asked, monkeypatch, tmp_path):
    monkeypatch.setattr(answers, "SMALL_READER", str(tmp_path))
    audit = born()
    audit.entail(budget=25)
    assert asked == {BASE_READER: 25} and "the base reader works alone" in audit.progress.text


def test_guessed_wording_goes_to_the_small_reader_only_if_most_would_go_unread(monkeypatch):
    monkeypatch.setattr(plan, "FEWEST_COMPARED", 1)
    for label, expected in {"P19": [SMALL_READER, SMALL_READER, None], "cradle": [SMALL_READER, None, None]}.items():
        inputs = signal_inputs(Store(born(label).folder))
        assert [plan_reading(inputs, ReaderChoice(None, each), "cpu").small_model for each in (10, 30, 60)] == expected


def test_known_wording_gets_less_of_a_scarce_budget_than_guessed_wording():
    for label, expected in {"P19": [1, 10], "cradle": [3, 10]}.items():
        inputs = signal_inputs(Store(born(label).folder))
        assert [plan_reading(inputs, ReaderChoice(None, each), "cpu").for_wording for each in (12, 40)] == expected


@given(st.lists(st.text("ab .\n", max_size=90), min_size=3, max_size=3), st.sampled_from(["not", "didn't", "Never"]))
def test_the_small_reader_sees_both_entities_and_a_negation_anywhere(parts, negation):
    head, tail, words = "HEAD " * 20 + "ONE", "TAIL " * 20 + "TWO", " a" * 10
    for place in range(4):
        before, gap, after = (f"{part}{words} {negation * (at == place)}{words} " for at, part in enumerate(parts))
        writer = ClaimWriter(pd.DataFrame([row(before + head + gap + tail + after, head, tail, "P19")]))
        [shown], _ = writer.texts(writer.for_small_reader(writer.worded(np.array([0]), ["{head} met {tail}."])))
        assert head in shown and tail in shown
        assert negation in shown if place < 3 else len(shown) < len(writer.examples["text"][0])


def test_cropping_leaves_the_words_near_the_entities():
    text = f"1 2 3 4 5 6 7 Ann {'a ' * 8}long way {'b ' * 8}Rome, 1 2 3 4 5"
    start = text.index("Rome")
    assert cropped(text, (14, 17), (start, start + 4)) == f"3 4 5 6 7 Ann {'a ' * 8}... {'b ' * 8}Rome, 1 2 3"
    assert cropped("The Bank of Rome fell.", (4, 16), (12, 16)) == "The Bank of Rome fell."


def test_the_small_reader_is_trusted_only_if_it_agrees_and_is_put_on_the_base_ones_scale():
    random, sample = np.random.default_rng(0), np.arange(200)
    base = random.normal(0, 4, 400)
    known = np.where(np.arange(400) < 200, base, np.nan)
    assert agreement(known, base + random.normal(0, 8, 400), sample) is None
    assert agreement(known, base, sample[:10]) is None
    assert agreement(known, np.ones(400), sample) is None
    np.testing.assert_allclose(agreement(known, base / 3 + 7, sample).combined(known), base)
