"""Whole documents: what the routing model reads of them, and how their pairs and facts are ranked."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from auditor import Audit
from auditor.corpus.examples import Directed
from auditor.errors import AuditorError
from auditor.model.classifier import Classifier
from auditor.model.documents import whole_documents
from auditor.model.encoders import hidden_states
from auditor.model.hardware import Hardware
from auditor.model.predicting import predict
from auditor.model.settings import choose_settings, folds_of
from auditor.predictions.classifying import model_examples
from auditor.predictions.current import predictions_of
from auditor.ranking.suspects import Listing
from auditor.ranking.taught import Taught
from auditor.relations import Relations
from auditor.signals.detectors import structure
from auditor.signals.signal import SignalInputs
from auditor.store.folder import Store
from auditor.store.ledger import Judgement

TOWN, LAND, PERSON, YEAR = range(4)
FACTS = [(TOWN, LAND, "P17"), (TOWN, LAND, "P131"), (LAND, TOWN, "P150"), (PERSON, TOWN, "P19")]


def document(number, facts=FACTS, evidence=(0,), filler=0):
    town, land, person = f"Town{number}", f"Land{number}", f"Anna{number}"
    sentences = [f"{town} lies in {land} .", *["It rained in 1900 ."] * (1 + filler), f"{person} was born in {town} ."]
    sentences = [sentence.split() for sentence in sentences]
    entities = [
        [
            {"name": name, "type": type, "sent_id": at, "pos": [words.index(name), words.index(name) + 1]}
            for at, words in enumerate(sentences)
            if name in words
        ]
        for name, type in ((town, "TOWN"), (land, "LAND"), (person, "PER"), ("1900", "TIME"))
    ]
    labels = [{"h": head, "t": tail, "r": label, "evidence": list(evidence)} for head, tail, label in facts]
    return {"title": f"D{number}", "sents": sentences, "vertexSet": entities, "labels": labels}


def loaded(documents, name="audit"):
    Path(f"{name}.json").write_text(json.dumps(documents))
    return Audit(name).load(f"{name}.json")


def repeating(documents):
    """With a model that repeats every label, and no reader."""
    audit = loaded(documents)
    audit.disagreements(
        predictions=audit.examples[["id"]].assign(prediction=audit.examples["label"]), entailment_budget=0
    )
    return audit


def of_pair(table, title, head, tail):
    return table[
        (table["document"] == title) & (table["head_entity"] == str(head)) & (table["tail_entity"] == str(tail))
    ]


@given(st.lists(st.integers(0, 3), min_size=2, max_size=14), st.sets(st.integers(1, 13)))
def test_a_pair_gets_its_nearest_mentions(entities, breaks):
    starts = np.array([0, *sorted(breaks)]) * 10
    mentions = pd.DataFrame({"document": "D", "entity": entities, "start": np.arange(len(entities)) * 10})
    mentions = mentions.assign(end=mentions["start"] + 4, sentence=np.searchsorted(starts, mentions["start"], "right"))
    documents = pd.DataFrame({"document": ["D"], "text": "x" * 140, "sentence_starts": [starts]})
    pairs = pd.DataFrame(product(set(entities), repeat=2), columns=["head_entity", "tail_entity"]).assign(document="D")
    for pair in whole_documents(pairs, documents, mentions).itertuples():
        heads, tails = (mentions[mentions["entity"] == each] for each in (pair.head_entity, pair.tail_entity))
        ways = product(heads.itertuples(), tails.itertuples())
        nearest = min((abs(head.sentence - tail.sentence), abs(head.start - tail.start)) for head, tail in ways)
        head_in, tail_in = np.searchsorted(starts, [pair.head_start, pair.tail_start], "right")
        assert (abs(head_in - tail_in), abs(pair.head_start - pair.tail_start)) == nearest
        assert pair.head_start in set(heads["start"]) and pair.tail_start in set(tails["start"])
        assert pair.head_mentions == tuple(zip(heads["start"], heads["end"], strict=True))


@pytest.mark.parametrize("options", [{}, {"preset": "thorough"}, {"heads": "marker"}])
def test_neither_facts_nor_their_evidence_change_what_a_model_is_given(encoder, options):
    model = Classifier.untrained(choose_settings(encoder=encoder, **options), ["P0", "P17"], "P0")
    answers = []
    for name, facts, evidence in (("one", FACTS, [0]), ("other", [(PERSON, YEAR, "P569")], [0, 1, 2])):
        examples = model_examples(Store(loaded([document(0, facts, evidence)], name).folder))
        pairs = examples.drop_duplicates(["head_entity", "tail_entity"]).sort_values(["head_entity", "tail_entity"])
        answers.append(predict(model, pairs, Hardware("cpu")))
    np.testing.assert_allclose(*answers, atol=1e-5)


def test_a_long_document_is_one_passage_and_its_batch_changes_nothing(encoder):
    examples = model_examples(Store(loaded([document(0, filler=70), document(1)]).folder))
    model = Classifier.untrained(choose_settings(encoder=encoder), ["P0", "P17"], "P0")
    inputs = model.marker.inputs(examples)
    assert len(inputs.passages) == 2 and len(inputs.passages[0]) > model.marker.max_tokens
    assert [len(each) for each in inputs.mentions] == [75, 5]
    short = (examples["document"] == "D1").to_numpy()
    together, alone = (predict(model, rows, Hardware("cpu")) for rows in (examples, examples[short]))
    np.testing.assert_allclose(together[short], alone, atol=1e-4)


def test_windows_keep_every_token_in_its_place(encoder):
    network = Classifier.untrained(choose_settings(encoder=encoder), ["P0"], "P0").network.encoder.eval()
    ids = torch.arange(2000, 2050)[None]
    [states] = hidden_states(network, ids, ids > 0, [0], limit=16)
    likeness = states[0] @ torch.nn.functional.normalize(network.get_input_embeddings()(ids[0])).T
    assert likeness.argmax(1).tolist() == list(range(50))


def test_the_model_finds_a_hidden_fact_and_takes_no_second_fact_for_a_disagreement(encoder):
    audit = loaded([document(0, FACTS[:3]), *map(document, range(1, 24))])
    audit.disagreements(encoder=encoder, epochs=8, entailment_budget=0)
    store = Store(audit.folder)
    assert pd.Series(folds_of(model_examples(store), 3, 0)).groupby(store.examples["document"]).nunique().eq(1).all()
    table = store.examples.join(predictions_of(store).table)
    disagreeing = table[table["label"] != table["prediction"]]
    assert disagreeing["id"].tolist() == of_pair(table, "D0", PERSON, TOWN)["id"].tolist()
    assert of_pair(table, "D1", TOWN, LAND)["label_probability"].min() > 0.8
    assert audit.suspects(1, entailment_budget=0)[["document", "suggestion"]].to_numpy().tolist() == [["D0", "P19"]]


def test_a_saved_model_refuses_a_document_that_it_has_seen_under_other_facts(encoder):
    Path("train.json").write_text(json.dumps([document(0), document(1)]))
    Audit("training").train("train.json", output="model", encoder=encoder, max_steps=1)
    with pytest.raises(AuditorError, match="was trained on"):
        loaded([document(1, FACTS[3:]), document(2)]).disagreements(model="model", entailment_budget=0)


def test_an_imported_prediction_of_the_pairs_other_fact_is_no_disagreement():
    audit = loaded([document(0)])
    labels = audit.examples["label"].replace({"P131": "P17", "P19": "P17"})
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction=labels), entailment_budget=0)
    table = audit.examples
    assert table.loc[table["label"] != table["prediction"], "label"].tolist() == ["P19"]


def test_a_pair_that_lacks_a_further_fact_is_listed_for_it():
    audit = repeating([document(0, [FACTS[0], *FACTS[2:]]), *map(document, range(1, 8))])
    suspects = audit.suspects(0, entailment_budget=0)
    assert sorted(suspects["id"]) == sorted(audit.examples["id"])
    top = suspects.iloc[0]
    assert top[["document", "label", "suggestion", "kind"]].tolist() == ["D0", "P17", "P17|P131", "missing"]
    assert "may also have P131" in top["reason"] and top["probability"] < 0.1 < 0.9 < top["score"]
    assert not suspects["suggestion"][1:].str.contains("|", regex=False).any()


def test_verdicts_teach_whether_a_further_fact_holds():
    lacking = [document(number, [FACTS[0], FACTS[3]]) for number in range(12)]
    listing = Listing(Store(repeating([*lacking, *map(document, range(12, 18))]).folder))
    *reviewed, last = np.flatnonzero(listing.signals["further"] == "P131").tolist()
    chances = []
    for holds in (["P17"], ["P17", "P131"]):
        listing.fitted(Taught(dict.fromkeys(reviewed, Judgement(holds=tuple(map(Directed, holds)), complete=True))))
        chances.append(listing.proposals.of(np.array([last])).set_index("label")["probability"]["P131"])
    assert chances[0] < 0.2 and chances[1] > 0.8


def test_inverses_stay_within_a_document():
    same_names = document(0, [], filler=1) | {"title": "Other"}
    audit = repeating([document(0, FACTS[2:]), same_names, document(1)])
    table = audit.examples.join(Listing(Store(audit.folder)).signals["known_inverse"])
    assert of_pair(table, "D0", TOWN, LAND)["known_inverse"].item() == 1
    assert not table.loc[table["document"] == "Other", "known_inverse"].any()


def test_word_patterns_find_a_hidden_fact_and_see_no_evidence():
    found = []
    for name, evidence in (("one", [0]), ("other", [0, 1, 2])):
        documents = [document(number, FACTS if number else FACTS[:3], evidence) for number in range(20)]
        audit = loaded(documents, name)
        audit.disagreements(predictions=audit.examples[["id"]].assign(prediction="P0"), entailment_budget=0)
        table = audit.examples.join(Listing(Store(audit.folder)).signals["words_related"]).query("label == 'P0'")
        assert table["words_related"].idxmax() == of_pair(table, "D0", PERSON, TOWN).index.item()
        found.append(table["words_related"])
    assert found[0].equals(found[1])


def test_documents_need_a_fact_and_are_ranked_with_a_single_one(encoder):
    with pytest.raises(AuditorError, match="has no facts"):
        loaded([document(0, []), document(1, [])], "bare")
    audit = loaded([document(0, FACTS[:1]), document(1, [])])
    audit.disagreements(encoder=encoder, epochs=1, entailment_budget=0)
    assert audit.suspects(0)["score"].between(0, 1).sum() == 24


def test_a_biomedical_pair_that_is_listed_once_is_found_to_lack_its_fact(encoder):
    names, abstracts = {"aspirin": "Chemical", "heparin": "Chemical", "fever": "Disease", "asthma": "Disease"}, []
    for number in range(16):
        title, abstract = f"In {number} patients aspirin induced fever.", "They got heparin. None had asthma."
        lines = [f"{number}|t|{title}", f"{number}|a|{abstract}"]
        for name, type in names.items():
            start = f"{title} {abstract}".index(name)
            lines.append(f"{number}\t{start}\t{start + len(name)}\t{name}\t{type}\t{name}{number}")
        if number:
            lines.append(f"{number}\tCID\taspirin{number}\tfever{number}")
        abstracts.append("\n".join(lines))
    Path("abstracts.PubTator").write_text("\n\n".join(abstracts))
    audit = Audit().load("abstracts.PubTator")
    audit.disagreements(encoder=encoder, entailment_budget=0)
    top = audit.suspects(1).iloc[0]
    assert top[["document", "head", "tail", "suggestion"]].tolist() == ["0", "aspirin", "fever", "CID"]


def test_the_structure_of_a_document_is_measured_for_each_pair():
    mentions = [("A", 0), ("B", 2), ("A", 10), ("C", 12), ("B", 14), ("D", 20)]
    documents = pd.DataFrame({"document": ["x", "y"], "text": "w" * 30, "sentence_starts": [np.array([0, 10, 20])] * 2})
    placed = pd.DataFrame(
        [(name, *each) for name in "xy" for each in mentions], columns=["document", "entity", "start"]
    )
    pairs = pd.DataFrame(
        [("y", "A", "B", "P0"), ("y", "A", "D", "P17"), ("y", "C", "D", "P0"), ("x", "A", "D", "P0")],
        columns=["document", "head_entity", "tail_entity", "label"],
    )
    found = structure.find(SignalInputs(pairs, pairs[[]], Relations("P0"), documents=(documents, placed))).columns
    assert found["named_together"] == pytest.approx([1 / 2 + 1 / 3, 0, 0, 0])
    assert found["in_first_sentence"].tolist() == [2, 0, 0, 1]
    assert found["tail_has_facts"] == pytest.approx([0, 0, np.log(2), 0])
    assert found["head_is_subject"] == pytest.approx([np.log(2) ** 2, 0, 0, 0])
    assert found["named_apart"] == pytest.approx([0, np.log(2), 0, 0])
