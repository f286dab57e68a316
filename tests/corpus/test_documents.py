"""Whole documents: what is read, what a verdict does to the file, and how older audits come along."""

import json
import random
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from bioc import biocxml, pubtator
from format_files import CASES, FILES, by_sentence, read
from helpers import answers, decided, run, stored_verdicts, write

import auditor
from auditor import Audit, AuditorError, apply_patch
from auditor.corpus.examples import marked_sentence
from auditor.corpus.formats.docred import Docred
from auditor.corpus.splits import SAMPLE_RECORDS
from auditor.files import limits
from auditor.files.json_files import JsonArray
from auditor.review.judge.prompts import Prompt
from auditor.review.questions import Questions
from auditor.store.folder import Store

BIORED = ["biored.PubTator", "biored.BioC.JSON", "biored.BioC.XML"]
COLUMNS = ["id", "document", "head_entity", "tail_entity", "head", "tail", "label"]
NEGATIVES = ["P0", "no_relation"]


def stated(dataset, **options):
    examples = read(dataset, **options).query("label not in @NEGATIVES")
    return sorted(examples[["document", "head_entity", "label", "tail_entity"]].itertuples(index=False, name=None))


def exported(dataset, output="out", **verdicts):
    audit = Audit().load(dataset)
    audit.verdicts(answers(**verdicts))
    return audit.export(output)


def docred(text, facts=(), title="A"):
    """Each capital letter is a mention, and `facts` are like `A P17 B`, perhaps with sentences of evidence."""
    sentences = [sentence.split() for sentence in text.split("|")]
    names = sorted({word for words in sentences for word in words if word.isupper()})
    places = [(word, number, at) for number, words in enumerate(sentences) for at, word in enumerate(words)]
    return {
        "title": title,
        "sents": sentences,
        "vertexSet": [
            [{"name": name, "sent_id": number, "pos": [at, at + 1]} for word, number, at in places if word == name]
            for name in names
        ],
        "labels": [
            {"h": names.index(head), "t": names.index(tail), "r": label, "evidence": list(map(int, evidence))}
            for head, label, tail, *evidence in map(str.split, facts)
        ],
    }


def with_predictions(dataset, folder="audit", **options):
    audit = Audit(folder).load(dataset, **options)
    labels = sorted(set(audit.examples["label"]))
    chances = pd.DataFrame([[random.Random(id + label).random() for label in labels] for id in audit.examples["id"]])
    audit.use_probabilities(chances.div(chances.sum(axis=1), axis=0).to_numpy(), labels)
    audit.entail(budget=0)
    return audit


@pytest.mark.parametrize(
    ("case", "label", "passage"),
    [
        ("docred-evidence.json", "P19", r"\[H\]Ilsa Verrow\[/H\] was born in \[T\]Norvale\[/T\] \."),
        ("docred-nearest-mention.json", "P19", r"Norvale has .* born in \[T\]Norvale\[/T\] \."),
        ("docred-across-sentences.json", "P20", r"\[H\]Ilsa .* Norvale \. She died in \[T\]Port Eddic\[/T\] \."),
        ("dygie-across-sentences.jsonl", "died_in", r"\[H\]Ilsa .* Norvale \. She died in \[T\]Port Eddic\[/T\] \."),
        ("bigbio-mention-pairs.jsonl", "Positive_Correlation", r"\[H\]Veltrazine\[/H\] causes \[T\]marrow pallor.*"),
        ("drugprot", "SUBSTRATE", r"The \[T\]KRX4\[/T\] protein carries \[H\]orlomycin\[/H\] into cells\."),
    ],
)
def test_a_fact_is_one_example_with_its_passage(case, label, passage):
    [example] = read(CASES / case).query("label == @label").itertuples()
    assert re.fullmatch(passage, marked_sentence(example))


@pytest.mark.parametrize(
    ("text", "evidence", "passage"),
    [
        ("A x x x B|x|x A B", "", "x [H]A[/H] [T]B[/T]"),
        ("A x|x|A y|B z", "", "[H]A[/H] y [T]B[/T] z"),
        ("A C|x|x|B C|x|x|x|x|A|x|B", "", "[H]A[/H] C […] [T]B[/T] C"),
        ("A|x|y|z|B", "2", "[H]A[/H] […] y […] [T]B[/T]"),
        ("A|B", "7", "[H]A[/H] [T]B[/T]"),
    ],
)
def test_a_passage_is_the_evidence_or_the_nearest_mentions_or_a_bridge(text, evidence, passage):
    examples = read(write("input.json", [docred(text, [f"A P17 B {evidence}"])]))
    assert marked_sentence(examples.iloc[0]) == passage


def test_there_is_a_row_for_each_fact_and_for_each_pair_without_one():
    write("input.json", [docred("A B|x|C", ["A P17 B", "A P131 B", "C P17 A"])] * 2)
    store = Store(Audit().load("input.json").folder)
    assert store.examples["document"].value_counts().to_dict() == {"A": 7, "A (2)": 7}
    assert store.documents["sentence_starts"].map(list).tolist() == [[0, 4, 6]] * 2
    assert store.mentions.query("document == 'A (2)'").to_numpy()[-1].tolist() == ["A (2)", "2", 6, 7, ""]
    run("check", CASES / "docred-two-relations.json", "--strict")


def test_the_forms_of_biored_read_alike():
    first, *others = (read(CASES / case) for case in BIORED)
    for other in others:
        pd.testing.assert_frame_equal(first, other)
    assert [fact[1:] for fact in stated(CASES / BIORED[0])] == [
        ("D900001", "Positive_Correlation", "D900002"),
        ("D900001", "Positive_Correlation", "D900003"),
        ("D900005", "Negative_Correlation", "990004"),
        ("D900005", "Positive_Correlation", "D900006"),
    ]
    assert len(first) == 6 + 3  # each pair once, since these relations have no direction
    assert len(stated(CASES / "bc5cdr.PubTator.txt")) == len(stated(CASES / "drugprot")) == 3


@pytest.mark.parametrize(
    ("identifier", "entities"),
    [("p|SUB|V|600|E", {"p|SUB|V|600|E"}), ("D2|-1", {"D2"}), ("7,8;9", {"7", "8", "9"}), ("-", set()), ("", set())],
)
def test_a_mention_has_several_concepts_or_none(identifier, entities):
    text = (
        f"1|t|Ab cd ef\n1|a|\n1\t0\t2\tAb\tX\tD1\n1\t3\t5\tcd\tX\t{identifier}\n1\t6\t8\tef\tX\tD3\n1\tBind\tD1\tD3\n"
    )
    assert set(Store(Audit().load(write("input", text)).folder).mentions["entity"]) == {"D1", "D3", *entities}


@pytest.mark.parametrize("case", [*BIORED, "bc5cdr.PubTator.txt"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(case, encoding):
    saved = write("input", (CASES / case).read_text().replace("\n", "\r\n").encode(encoding))
    pd.testing.assert_frame_equal(read(saved), read(CASES / case))


def test_spaces_at_the_ends_of_lines_shift_nothing():
    saved = write("input", (CASES / BIORED[0]).read_text().replace("\n", "  \n"))
    pd.testing.assert_frame_equal(read(saved), read(CASES / BIORED[0]))


def test_tables_with_every_cell_in_quotes_read_the_same():
    for table in (CASES / "drugprot").iterdir():
        write(f"set/{table.name}", re.sub(r"[^\t\n]+", r'"\g<0>"', table.read_text()))
    pd.testing.assert_frame_equal(read("set"), read(CASES / "drugprot"))


def test_a_mention_outside_the_text_is_a_fault_of_its_document():
    found = auditor.check(write("input", (CASES / BIORED[0]).read_text().replace("\t45\t49\t", "\t450\t454\t")))
    assert "entity 990004 of document '90000002'" in found["skipped_examples"][-1]["reason"]
    assert (found["examples"], found["skipped"]) == (7, 2)


@pytest.mark.parametrize(
    ("case", "old", "new", "message"),
    [
        (BIORED[0], "90000002\t14\t26\t", "90000002 14 26 ", "row 15: a line of the document '90000002'"),
        (BIORED[0], "90000002|t|", "90000003|t|", "document '90000002', whose title is missing"),
        (BIORED[1], '"offset": 28, "text"', '"offset": "x", "text"', "document '90000002' .* offset is 'x'"),
        (BIORED[2], "blocks KRX4", "blocks <KRX4", "not valid XML in the document '90000002'"),
        (BIORED[2], "blocks KRX4", "blocks &gene;", "in the document '90000002': undefined entity &gene;"),
        (BIORED[2], 'SYSTEM "BioC.dtd"', '[<!ENTITY gene SYSTEM "gene.txt">]', "entities are never expanded"),
        ("docred-evidence.json", '"sent_id": 2', '"sentence": 2', "document 'Ilsa Verrow' .* no 'sent_id'"),
    ],
)
def test_a_broken_file_names_the_document_and_the_cause(case, old, new, message):
    with pytest.raises(AuditorError, match=message):
        read(write("input", (CASES / case).read_text().replace(old, new)))


def test_a_fact_without_a_mention_is_reported_and_stays_in_the_release():
    lost = "90000001\tBind\tD900001\tD7\n"
    write("input", (CASES / BIORED[0]).read_text() + lost)
    assert "D7 in document '90000001'" in auditor.check("input")["skipped_examples"][0]["reason"]
    card = exported("input", d0e0="wrong").card_path.read_text()
    assert lost in Path("out").read_text() and "none of the figures below: 1" in card


def test_a_document_that_is_one_long_sentence_gives_short_passages_and_keeps_its_evidence():
    filler = "The rain went on for days . " * 100
    audit = Audit().load(
        write("input.json", [docred(f"Then X met Y . {filler} Soon Z left . {filler}", ["X P17 Y 0"])])
    )
    passages = {(each.head_entity, each.tail_entity): each for each in audit.examples.itertuples()}
    assert marked_sentence(passages["0", "1"]) == "Then [H]X[/H] met [T]Y[/T] ."
    assert marked_sentence(passages["2", "0"]) == "Then [T]X[/T] met Y . […] Soon [H]Z[/H] left ."
    audit.verdicts(answers(**{passages["2", "0"].id: "P17"}))
    audit.export("out.json")
    assert [fact["evidence"] for fact in json.loads(Path("out.json").read_text())[0]["labels"]] == [[0], [0]]
    unbroken = read(write("unbroken.json", [docred(f"X {'and so on ' * 900} Y", ["X P17 Y"])]))
    assert unbroken["text"].str.len().max() < 1_100


def test_check_counts_documents_entities_and_facts():
    path = write("input.json", [docred("A met B | A left C", ["A P17 B", "A P19 B"]), docred("A B", title="B")])
    assert [auditor.check(path)[name] for name in ("documents", "sentences", "entities", "facts")] == [2, 3, 5, 2]
    assert "Entities" in run("check", path).out


def test_a_document_whose_pairs_repeat_too_much_text_is_refused_before_they_are_all_made(monkeypatch):
    shown, original = [], Docred.placed
    monkeypatch.setattr(Docred, "placed", lambda self, fact: shown.append(fact) or original(self, fact))
    crowded = docred(" ".join(f"E{number}" for number in range(300)), ["E0 P17 E1"])
    monkeypatch.setattr(limits, "EXPANSION_FLOOR_BYTES", 0)
    with pytest.raises(AuditorError, match="row 1: the examples' text is over the limit"):
        read(write("input.json", [crowded]))
    assert len(shown) < 20_000  # of 89,700


def test_a_release_decodes_only_the_documents_that_change_and_a_sample(monkeypatch):
    documents = [docred("A B C", ["A P17 B"], f"D{number}") for number in range(SAMPLE_RECORDS + 50)]
    write("corpus/test-00000-of-00002.json", documents[:-10])
    write("corpus/test-00001-of-00002.json", documents[-10:])
    snapshot = Store(Audit().load("corpus").folder).snapshot
    decoded, original = set(), JsonArray.record
    monkeypatch.setattr(JsonArray, "record", lambda self, at: decoded.add((self, at)) or original(self, at))
    removed = [f"d{len(documents) - back}e0" for back in (11, 10, 1)]
    assert [each.id for each in snapshot.tried(dict.fromkeys(removed)).differences] == removed
    assert len(decoded) == SAMPLE_RECORDS + len(removed)


def test_too_many_pairs_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_PAIRS", 10)
    with pytest.raises(AuditorError, match="limit of 10 pairs.*first 2 documents"):
        read(write("input.json", [docred("A B C", ["A P17 B"])] * 5))


@pytest.mark.parametrize(
    ("verdicts", "facts"),
    [
        ({"d0e0": "P0"}, ["A P131 B 0"]),
        ({"d0e0": "P17"}, ["A P17 B 0 1", "A P131 B 0"]),
        ({"d0e0": "P17|P361"}, ["A P17 B 0 1", "A P131 B 0", "A P361 B 0 1"]),
        ({"d0e0": "at least P361"}, ["A P17 B 0 1", "A P131 B 0", "A P361 B 0 1"]),
        ({"d0e0": "P17:reversed"}, ["B P17 A 0 1", "A P131 B 0"]),
        ({"d0e0": "P131", "d0e1": "P0"}, []),
        ({"d0e0": "P361", "d0e1": "P361"}, ["A P361 B 0 1"]),
        ({"d0e2": "P19|P20"}, ["A P17 B 0 1", "A P131 B 0", "A P19 C 0 2", "A P20 C 0 2"]),
    ],
)
def test_a_verdict_adds_what_it_lists_and_removes_only_its_own_fact(verdicts, facts):
    exported(write("input.json", [docred("A B|x|C", ["A P17 B 0 1", "A P131 B 0"])]), **verdicts)
    assert Path("out").read_text() == json.dumps([docred("A B|x|C", facts)])


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("case", [*BIORED, "docred-evidence.json", "dygie-across-sentences.jsonl"])
def test_a_release_differs_only_in_what_was_changed(case, indent):
    text = (CASES / case).read_text()
    if indent and case.casefold().endswith(".json"):
        text = json.dumps(json.loads(text), indent=indent)
    before = write("input", text.replace("\n", "\r\n")).read_bytes()
    old = read("input")["label"][0].encode()
    exported("input", d0e0="P999")
    assert Path("out").read_bytes() == before.replace(old, b"P999", 1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<collection>", '<collection xmlns="urn:bioc"><!-- <relation id="R9"> </passage> -->'),
        ("<key>BioC.key", "<key><![CDATA[</document>]]>"),
        ("<source>", '<x:relation xmlns:x="urn:other"/><source>'),
        ("</passage>", "<sentence /></passage >"),
        ("</passage>", "<relation id='a>b'/></passage>"),
    ],
)
def test_other_markup_in_xml_moves_no_change(old, new):
    before = write("input", (CASES / BIORED[2]).read_text().replace(old, new, 1)).read_text()
    exported("input", **{read("input")["id"][0]: "P999"})
    assert Path("out").read_text() == before.replace("Positive_Correlation", "P999", 1)


def test_the_bioc_package_reads_what_is_written():
    for case in (BIORED[0], BIORED[2]):
        exported(CASES / case, case, d0e0="no_relation", d0e2="Negative_Correlation")
        shutil.rmtree("audit")
    lines = pubtator.loads(Path(BIORED[0]).read_text())[0].relations
    assert [str(each).split("\t")[1:] for each in lines] == [
        ["Positive_Correlation", "D900001", "D900003", "No"],
        ["Negative_Correlation", "D900001", "D900004", "None"],  # as the package prints an empty cell
    ]
    relations = biocxml.loads(Path(BIORED[2]).read_text()).documents[0].relations
    assert [(each.id, each.infons["entity2"], each.infons["novel"]) for each in relations] == [
        ("R1", "D900003", "No"),
        ("R2", "D900004", None),
    ]


def test_a_document_without_relations_gets_one_as_the_file_has_them():
    text = (CASES / BIORED[2]).read_text().replace("entity1", "Chemical").replace("entity2", "Disease")
    first, second = text.split("<id>90000002")
    exported(write("input", first + "<id>90000002" + re.sub("<relation .*</relation>", "", second)), d1e0="P999")
    [added] = biocxml.loads(Path("out").read_text()).documents[1].relations
    assert added.infons == {"Chemical": "D900005", "Disease": "D900006", "type": "P999", "novel": None}


def test_concepts_that_share_a_mention_are_different_entities():
    done = exported(CASES / BIORED[0], d0e2="P999|Positive_Correlation")
    assert ("90000001", "D900001", "Positive_Correlation", "D900004") in stated("out")
    assert "The input has 4 facts, and this release has 6." in done.card_path.read_text()


def test_chemprot_gets_the_group_of_an_added_relation():
    exported(write("input.zip", FILES["chemprot"]()), d0e1="P19")
    assert "0\tCPR:4\tY \tP19\tArg1:T14\tArg2:T2\n" in Path("out/set_relations.tsv").read_text()


def test_bigbio_loses_every_mention_pair_of_a_rejected_fact():
    assert len(exported(CASES / "bigbio-mention-pairs.jsonl", d0e0="wrong").changes) == 1
    assert json.loads(Path("out").read_text())["relations"] == []


def test_a_badly_marked_mention_does_not_remove_a_fact():
    done = exported(CASES / "bigbio-mention-pairs.jsonl", d0e0="bad-span")
    assert done.changes.empty and done.unresolved["id"].tolist() == ["d0e0"]


def test_a_new_id_is_unique_in_a_bigbio_file():
    exported(CASES / "bigbio-running-ids.jsonl", d0e0="Negative_Correlation|P1542")
    ids = re.findall(r'"id": "(\d+)"', Path("out").read_text())
    assert len(ids) == len(set(ids)) == 21


@pytest.mark.parametrize("name", ["docred", "pubtator", "bioc-xml", "bigbio-mentions", "chemprot"])
def test_a_patched_audit_reads_as_the_release_and_its_patch_holds_both(name):
    file, chance = write("input", FILES[name]()), random.Random(name)
    for number in range(3):
        audit = Audit(f"audit{number}").load(file, patches=[f"patch{number - 1}.json"] if number else [])
        if number:
            tables = audit.examples, read(f"out{number - 1}")
            assert len({str(sorted(each[[*COLUMNS[1:4], "label"]].to_numpy().tolist())) for each in tables}) == 1
        choices = ["P0", "P17|P131", "P150:reversed", "P19|P40:reversed"]
        audit.verdicts(answers(**{id: chance.choice(choices) for id in audit.examples["id"]} | {"d0e0": "P36"}))
        audit.export(f"out{number}")
        audit.export(f"patch{number}.json", patch=True)
        apply_patch(file, f"patch{number}.json", f"patched{number}")
        assert stated(f"patched{number}") == stated(f"out{number}")


def test_verdicts_follow_their_pair_when_evidence_and_numbering_change():
    document = docred("A B|x|A C B", ["A P17 B 0"])
    audit = Audit().load(write("first.json", [document]))
    audit.verdicts(answers(d0e0="wrong"))
    document["vertexSet"].reverse()
    document["labels"] = [{"h": 2, "t": 1, "r": "P17", "evidence": [2]}]
    assert audit.revise(write("second.json", [docred("X Y", title="New"), document]))["kept"] == 1
    assert {id: each.wrong for id, each in decided().items()} == {"d1e0": True}


@pytest.mark.parametrize("name", ["docred", "pubtator"])
@pytest.mark.parametrize("verdict", ["P0", "P40:reversed", "P131|P361"])
def test_an_audit_that_moves_to_its_release_has_nothing_more_to_change(name, verdict):
    exported(write("input", FILES[name]()), d0e0=verdict)
    assert Audit().revise("out")["set_aside"] == 0
    assert Audit().export("again").changes.empty and not any(each.wrong for each in decided().values())


@pytest.fixture
def of_sentences():
    write("input.json", [docred("A B C|A B", ["A P17 B", "A P131 C", "B P17 C"])])
    with by_sentence():
        audit = Audit().load("input.json")
    audit.verdicts(answers(s0e0="P0", s0e1="P131|P361", s0e2="P150", s0e3="P36", s0e4="P0"))
    return audit


def test_an_audit_of_sentences_stays_one_until_it_is_revised(of_sentences):
    before = of_sentences.examples
    of_sentences.export("out.json")
    of_sentences.export("patch.json", patch=True)
    shutil.rmtree("audit/data")
    pd.testing.assert_frame_equal(Audit().examples, before)
    pd.testing.assert_frame_equal(Audit().load("input.json").examples, before)
    apply_patch("input.json", "patch.json", "patched.json")
    assert Path("patched.json").read_bytes() == Path("out.json").read_bytes()


def test_a_sentence_confirms_facts_of_its_document_and_refutes_none(of_sentences):
    given = stated("input.json")
    assert of_sentences.revise("input.json")["set_aside"] == 5
    assert sum(bool(each.version) for each in stored_verdicts()) == 5
    Audit().export("out.json")
    confirmed = [("A", "0", "P361", "2"), ("A", "1", "P150", "0"), ("A", "1", "P36", "2")]
    assert stated("out.json") == sorted(given + confirmed)


def test_other_documents_are_no_revision_of_an_audit_of_sentences(of_sentences):
    with pytest.raises(AuditorError, match="no revision"):
        of_sentences.revise(write("other.json", [docred("X y Z", ["X P17 Z"])]))


@pytest.mark.parametrize("case", ["dygie-across-sentences.jsonl", "bigbio-mention-pairs.jsonl"])
def test_other_formats_move_to_documents_too(case):
    with by_sentence():
        audit = Audit().load(CASES / case)
    audit.verdicts(answers(s0e0="label"))
    shutil.rmtree("audit/data")
    assert Audit().export("out").changes.empty
    Audit().revise(CASES / case)
    assert {id: each.wrong for id, each in decided().items()} == {"d0e0": False}


def test_lists_name_the_document_and_tasks_speak_of_a_passage():
    audit = with_predictions(CASES / "docred-across-sentences.json")
    for table in (audit.suspects(0), audit.estimate_sample(4), read(CASES / "docred-across-sentences.json")):
        assert set(COLUMNS) <= set(table.columns)
    run("sample", "--estimate", "4", "--label-studio", "tasks")
    assert "does the passage state" in Path("tasks/config.xml").read_text()
    questions = Questions(Store(audit.folder))
    messages = Prompt.of(questions.examples.iloc[1], questions.ask(1), "P0").messages
    assert "She died" in json.loads(messages[-1]["content"])["passage"] and "a passage" in messages[0]["content"]


@pytest.mark.parametrize("size", [100, 240])
@pytest.mark.parametrize("on_facts, on_lacking", [("label", "wrong"), ("label", "P19|P20"), ("P17", "at least P19")])
def test_answers_that_leave_a_pair_open_give_only_a_least_count_of_missing_facts(size, on_facts, on_lacking):
    audit = with_predictions(write("input.json", [docred(f"A B C {at}", ["A P17 B"], str(at)) for at in range(40)]))
    said = {"01": on_facts, "12": on_lacking}
    while len(sheet := audit.estimate_sample(size).query("verdict == ''")):
        audit.verdicts(sheet.assign(verdict=(sheet["head_entity"] + sheet["tail_entity"]).map(said).fillna("label")))
    report, shown = audit.report(), 40 * len(on_lacking.split("|"))
    assert report["facts"]["missing"] is None and shown / 3 < report["facts"]["missing_at_least"] <= shown
    least = max(report["facts"]["missing_at_least"], report["facts"]["found_missing"])
    assert report["headlines"][0].startswith(f"At least {least} facts are missing")
    assert not any(each["missing_count"] for each in report["relations"])
    card = audit.export("out.json").card_path.read_text()
    assert f"The input lacks at least {least} facts." in card


def test_a_sample_that_finds_no_missing_fact_does_not_lead_with_its_share():
    audit = with_predictions(write("input.json", [docred(f"A B C {at}", ["A P17 B"], str(at)) for at in range(40)]))
    audit.verdicts(audit.estimate_sample(30).assign(verdict="label"))
    assert audit.report()["headlines"][0].startswith("An unknown number of facts are missing")


def test_the_report_counts_facts():
    audit = with_predictions(write("input.json", [docred("A B|C", ["A P17 B", "A P131 B", "C P17 A"])]))
    assert audit.report()["facts"]["missing"] is None
    truth = {("0", "1"): "P17|P361", ("1", "2"): "P19|P20", ("2", "1"): "P19:reversed"}
    while len(sheet := audit.estimate_sample(7).query("verdict == ''")):
        pairs = zip(sheet["head_entity"], sheet["tail_entity"], strict=True)
        audit.verdicts(sheet.assign(verdict=[truth.get(pair, "P0") for pair in pairs]))
    facts = audit.report()["facts"]
    assert (facts["documents"], facts["pairs"], facts["given"]) == (1, 6, 3)
    assert facts["missing"] == pytest.approx({"estimate": 3, "low": 3, "high": 3})
    assert facts["wrong"] == pytest.approx({"estimate": 2, "low": 2, "high": 2})
    changes = audit.export("out.json").changes["change"].value_counts()
    assert (changes["added"], changes["removed"]) == (facts["found_missing"], facts["found_wrong"])
    run("report", "--output", "report.html")
    assert all(words in Path("report.html").read_text() for words in ("facts are missing", "Table 6", "Table 7"))


def abstracts(count):
    """Each has two genes and two diseases, and one fact, which names its gene first."""
    mentions = ["0\t2\tAb\tGene\t1", "3\t5\tCd\tGene\t2", "6\t8\tEf\tDisease\tD1", "9\t11\tGh\tDisease\tD2"]
    lines = ["|t|Ab Cd Ef Gh", "|a|Number {0}.", *(f"\t{each}" for each in mentions), "\tmarker\t1\tD1"]
    return write("input", "".join(f"{number}{line.format(number)}\n" for number in range(count) for line in lines))


@pytest.mark.parametrize(("count", "pairs"), [(20, 6), (130, 4)])
def test_pairs_whose_types_no_fact_joins_are_left_out_where_that_is_no_chance(count, pairs):
    found = auditor.check(abstracts(count))
    assert (found["examples"], found["skipped"]) == (count * pairs, count * (6 - pairs))
    assert not any(finding["fault"] for finding in found["findings"] if finding["check"] == "skipped")


def test_a_fact_is_added_to_the_right_pair_and_in_the_files_order_of_types_though_pairs_are_left_out():
    audit = Audit().load(abstracts(130))
    assert set(audit.examples["head_type"] + audit.examples["tail_type"]) == {"GeneDisease"}
    id = audit.examples.query("document == '7' and head_entity == '2' and tail_entity == 'D2'")["id"].item()
    audit.verdicts(answers(**{id: "marker"}))
    audit.export("out")
    assert set(Path("out").read_text().splitlines()) - set(Path("input").read_text().splitlines()) == {
        "7\tmarker\t2\tD2"
    }
    audit.export("patch.json", patch=True)
    assert "another version" not in run("apply-patch", "input", "patch.json", "--output", "patched").err
    assert Path("patched").read_text() == Path("out").read_text()


def test_a_patch_applies_whichever_way_round_its_pair_was_read(monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("auditor.corpus.formats.documents.SHOWING_ORDER", 0)
        audit = Audit().load(abstracts(2))
        id = audit.examples.query("document == '1' and head_entity == 'D2' and tail_entity == '2'")["id"].item()
        audit.verdicts(answers(**{id: "marker"}))
        audit.export("patch.json", patch=True)
    apply_patch("input", "patch.json", "patched")
    assert Path("patched").read_text().endswith("1\tmarker\t2\tD2\n")


def test_predictions_may_cover_the_pairs_that_are_left_out():
    every = pd.DataFrame({"id": [f"d{number}e{edge}" for number in range(130) for edge in range(6)]})
    audit = Audit().load(abstracts(130))
    audit.disagreements(predictions=every.assign(prediction="marker"), entailment_budget=0)
    assert set(audit.examples["prediction"]) == {"marker"}


def test_a_relation_that_no_label_gives_is_taken_once_it_is_confirmed_as_new():
    audit = Audit().load(abstracts(3))
    with pytest.raises(AuditorError, match="If it is a new relation, write `new: protects from`"):
        audit.verdicts(answers(d0e0="marker|protects from"))
    audit.verdicts(answers(d0e0="marker|new: protects from", d1e0="New:Protects From|new: Marker"))
    Audit().verdicts(answers(d2e0="protects from"))
    audit.export("out")
    assert [fact[::2] for fact in stated("out")] == [
        *((document, label) for document in "01" for label in ("marker", "protects_from")),
        ("2", "protects_from"),
    ]


@pytest.mark.parametrize("written", ["new:", "new: 17", "new: wrong", "new: a\0b", "new: " + "x" * 101])
def test_a_new_relation_needs_a_usable_name(written):
    with pytest.raises(AuditorError, match="is not a label of this dataset"):
        Audit().load(abstracts(1)).verdicts(answers(d0e0=written))
