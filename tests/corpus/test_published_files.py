"""Files in the layouts in which datasets are published: each is read rightly, or refused with the way in."""

import json
from itertools import product
from pathlib import Path

import datasets
import pandas as pd
import pytest
from bioc import biocjson, biocxml
from format_files import CASES, FILES, TABLE, TACRED, facts, lines, read, release, snapshot
from helpers import Notices, answers, decided, row, run, write
from hypothesis import given
from hypothesis import strategies as st

import auditor
from auditor import Audit, AuditorError
from auditor.corpus.examples import Correction
from auditor.files.outputs import Outputs
from auditor.files.sources import zipped
from auditor.review.questions import Questions
from auditor.store.folder import Store

ILSA, TOBIN = ("Ilsa Verrow", "born_in", "Norvale"), ("Tobin Quell", "born_in", "Port Eddic")
BIRTH, LIVED = "/people/person/place_of_birth", "/people/person/place_lived"
OWN_COLUMNS = {"head_start": "b1", "head_end": "e1", "tail_start": "b2", "tail_end": "e2"}
BASE = pd.read_csv(CASES / "base.csv")


def findings(dataset, **options):
    return {each["check"]: each for each in auditor.check(dataset, **options)["findings"]}


def sizes(dataset, **options):
    return {each["split"]: each["examples"] for each in auditor.check(dataset, **options)["splits"]}


@pytest.mark.parametrize(
    ("case", "options", "count", "first", "notice"),
    [
        ("opennre-inclusive-ends.jsonl", {}, 3, TOBIN, "inclusive ends, as the entities' names show"),
        ("opennre-text-token-pos.jsonl", {}, 3, TOBIN, "read as tokens"),
        ("emoji-utf16-offsets.csv", {}, 6, ILSA, "UTF-16"),
        ("docred-document-positions.json", {}, 2, ("Ilsa Verrow", "P19", "Norvale"), "through the document"),
        ("table-inclusive-ends.csv", {"offsets": "characters-inclusive"}, 6, ILSA, ""),
        ("table-token-offsets.csv", {"offsets": "tokens"}, 6, ILSA, ""),
        ("hf-classlabel.parquet", {}, 18, ILSA, ""),
        ("hf-tacred-exclusive.parquet", {}, 18, ILSA, "exclusive ends"),
        ("hf-hidden-test", {}, 12, ILSA, "no labels: test"),
        ("hf-shards", {}, 18, ILSA, ""),
        ("pandas-na-label.csv", {}, 18, ILSA, ""),
        ("multilabel-cell.csv", {}, 18, ILSA, "not one relation"),
        ("opennre-unknown-negative.jsonl", {}, 18, ILSA, ""),
        ("windows-1251.csv", {"encoding": "windows-1251"}, 3, ("Ильза Верова", "born_in", "Норвальск"), ""),
        ("kbp-directed-labels.txt", {}, 3, ("Ilsa Verrow", "per:employee_of(e1,e2)", "Brightkiln"), ""),
        ("own-column-names.csv", {"columns": OWN_COLUMNS}, 2, ILSA, ""),
        ("deepke-offsets.csv", {}, 2, ILSA, ""),
        ("opennre-names-only.jsonl", {}, 2, ILSA, ""),
        ("inline-markers.jsonl", {}, 1, ("Veltrazine", "INHIBITOR", "KRX4"), ""),
        ("inline-markers.tsv", {}, 1, ("leak", "Cause-Effect(e1,e2)", "stain"), ""),
        ("wikizsl-triplets.jsonl", {}, 2, ILSA, ""),
        *(
            (case, {}, 1, ILSA, "--all-pairs")
            for case in ("triple-list.json", "label-studio.json", "doccano.jsonl", "prodigy.jsonl")
        ),
        ("dygie.jsonl", {}, 2, ILSA, ""),
        ("label-studio-paragraphs.json", {}, 1, ILSA, ""),
        ("nyt10m-annotated.txt", {}, 3, (ILSA[0], BIRTH, ILSA[2]), "`anno_relation_list` are not used"),
        ("chemprot-markers.jsonl", {}, 5, ("Veltrazine", "INHIBITOR", "KRX4"), "direction of each relation is unknown"),
        ("table-cp1250.csv", {"encoding": "cp1250"}, 2, ("Łucja Wałęcka", "born_in", "Żarnowie"), ""),
        ("bioc-no-location.xml", {}, 18, ("TNF", "binds", "IL6"), ""),
        ("bioc-three-nodes.xml", {}, 18, ("TNF", "binds", "IL6"), "does not join two entities: in document '2'"),
        ("brat-pieces-reversed", {}, 2, ("toured", "START", "From 11 to 14 April 2016"), ""),
        ("brat-attributes", {}, 4, ("Zelvadine", "no_relation", "liver or kidney damage"), "marked as negated"),
        ("pubtator-bar-in-ids.txt", {}, 3, ("Vorlate", "React", "tamrin"), ""),
        ("brat", {}, 1, ILSA, ""),
        ("brat/a.ann", {}, 1, ILSA, ""),
    ],
)
def test_a_case_is_read(case, options, count, first, notice):
    examples = read(CASES / case, notices := Notices(), **options)
    assert (len(examples), tuple(examples.loc[0, ["head", "label", "tail"]])) == (count, first)
    assert notice in notices.text


@pytest.mark.parametrize(
    ("case", "options", "message"),
    [
        ("table-inclusive-ends.csv", {}, "'Ilsa Verro'.*--offsets characters-inclusive"),
        ("table-token-offsets.csv", {}, "--offsets tokens"),
        ("label-studio-predictions.json", {}, "only a model's predictions"),
        ("webanno.tsv", {}, "looks like WebAnno TSV"),
        ("windows-1251.csv", {}, "--encoding"),
        ("table-cp1250.csv", {}, "line 2 is not text in UTF-8.*--encoding"),
        ("pubtator-separate", {}, "abstracts.txt has no facts.*append the lines"),
        ("pubtator-separate/abstracts.txt", {}, "has no facts"),
        ("doccano-empty.jsonl", {}, "has no annotations"),
        ("tablert-tags.json", {}, "relations are not understood.*only tags mark"),
        ("prodigy-token-heads.jsonl", {}, "Its columns: text, spans, relations, answer. Its relations.*`head_span`"),
        ("own-column-names.csv", {}, "sentence, relation, b1, e1, b2, e2.*--column head_start="),
        ("base.csv", {"columns": {"text": "words"}}, "no column 'words'.*Its columns: id, text"),
        ("base.csv", {"columns": {"words": "text"}}, "OURS=THEIRS"),
        ("base.csv", {"all_pairs": True}, "lists each sentence's entities"),
        ("base.csv", {"encoding": "rot13"}, "no encoding"),
        ("tacred.json", {"patches": CASES / "tacred-patch-twice.json"}, "'r12' twice"),
        ("docred-folder", {"split": "train_distant"}, "no split 'train_distant'"),
    ],
)
def test_a_case_is_refused_with_the_way_in(case, options, message):
    with pytest.raises(AuditorError, match=message):
        auditor.check(CASES / case, **options)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("spert-splits-in-one-file.json", {"train": 6, "validation": 1, "test": 2}),
        ("spert-folder", {"train": 3, "validation": 1, "test": 2}),
        ("docred-folder", {"train": 4, "validation": 4}),
        ("semeval-release.zip", {"train": 1, "test": 1}),
    ],
)
def test_a_release_has_its_splits(case, expected):
    assert sizes(CASES / case) == expected


def test_split_chooses_between_rivals_and_neither_trains_on_the_other():
    for name in ("train_annotated", "train_distant", "dev"):
        write(f"set/{name}.json", FILES["docred"]()[: 1 + (name == "train_distant")])
    assert sizes("set") == {"validation": 2}
    assert sizes("set", split="train_distant") == {"train_distant": 4}
    with pytest.raises(AuditorError, match="train_annotated, train_distant. Choose one with --split"):
        sizes("set", split="train")


def test_of_rivals_the_one_that_is_named_like_the_other_splits_is_taken():
    for name, count in (("train_wiki", 1), ("val_nyt", 1), ("val_wiki", 2)):
        write(f"set/{name}.json", TACRED[:count])
    assert sizes("set") == {"train": 1, "validation": 2}


def test_square_brackets_mark_the_head_where_they_mostly_come_first():
    texts = ["[[ Rules ]] serve << parsing >> ."] * 3 + ["<< parsing >> uses [[ Rules ]] ."]
    assert {*facts([{"text": text, "label": "USED-FOR"} for text in texts])} == {("Rules", "USED-FOR", "parsing")}


def test_a_misplaced_span_is_a_fault():
    padded = BASE.assign(text=BASE["text"].mask(BASE["id"] == "r4", " " + BASE["text"]))
    assert findings(padded)["shifted_spans"]["count"] == 1


def test_a_split_that_repeats_the_training_split_is_not_judged_by_a_model_of_it():
    assert snapshot(CASES / "spert-folder", split="demo_train_dev").description.training is None
    assert snapshot(CASES / "spert-folder").description.training.file == "demo_train.json"


def test_a_split_column_gives_splits_and_what_check_writes_reads_back():
    formula = row("=Ulm is in Germany", "Ulm", "Germany", "born_in", id="f", split="train")
    table = pd.concat([BASE.assign(split=["train", "Dev", "test"] * 6), pd.DataFrame([formula])])
    write("pairs.csv", table.to_csv(index=False))
    assert sizes("pairs.csv") == {"train": 7, "validation": 6, "test": 6}
    assert sizes("pairs.csv", split="all") == {"all": 19}
    Outputs().write_table(output := write("read.csv", ""), read("pairs.csv"))
    pd.testing.assert_frame_equal(read(output), read("pairs.csv"))


def test_labels_have_one_spelling_across_splits():
    write("set/train.csv", BASE.assign(label=BASE["label"].str.upper()).to_csv())
    write("set/test.csv", BASE.to_csv())
    assert {*read("set")["label"]} == {*BASE["label"]}


def test_a_span_that_still_differs_from_its_name_is_a_fault():
    table = read(CASES / "base.csv").drop(columns="split")
    table.loc[3, "head"] = "Lunmouth"
    table.loc[4, "head"] = "yuna_brandlé"
    assert [each["id"] for each in findings(table)["misnamed"]["examples"]] == ["r3"]
    run("check", write("named.csv", table.to_csv()), "--strict", ok=False)
    assert "misnamed" not in findings(table.assign(head="Q1", tail="Q2"))


def test_an_emoji_late_in_a_file_still_shows_how_it_counts():
    plain = [row(f"Ulm lies in Germany {n}", "Ulm", "Germany", "P17") for n in range(300)]
    late = plain[0] | {"text": "🎉 Ulm lies in Germany now", "head_start": 3, "head_end": 6}
    table = pd.DataFrame([*plain, late | {"tail_start": 15, "tail_end": 22}]).assign(head="Ulm", tail="Germany")
    assert {*facts(table)} == {("Ulm", "P17", "Germany")}
    with pytest.raises(AuditorError, match="--offsets utf16"):
        facts(table.drop(columns=["head", "tail"]))


@given(
    st.lists(st.sampled_from(["é", "🎉🎉", "in", "北京", "Łódź"]), min_size=2, max_size=6),
    st.sampled_from(["utf-8", "utf-16-le", "utf-32-le"]),
    st.booleans(),
)
def test_named_spans_are_found_however_they_count(before, unit, inclusive):
    text = " ".join([*before, "Ulm lies in Germany today"])

    def entity(name):
        start = len(text[: text.index(name)].encode(unit)) // len(" ".encode(unit))
        return {"name": name, "pos": [start, start + len(name) - (inclusive and unit == "utf-32-le")]}

    record = {"text": text, "h": entity("Ulm"), "t": entity("Germany"), "relation": "P17"}
    assert facts(write("input", lines([record]))) == [("Ulm", "P17", "Germany")]


def test_of_several_mentions_the_nearest_whole_and_separate_two_are_taken():
    text = "Yorkshire , York , and far from there New York , where Ann of Annaberg lives"
    table = pd.DataFrame({"text": text, "head": ["York", "ann"], "tail": ["New York", "York"], "label": "near"})
    assert read(table)[["head_start", "tail_start"]].to_numpy().tolist() == [[12, 38], [55, 42]]


def test_korean_particles_are_no_cut_words_and_chinese_has_no_spaces():
    korean = pd.DataFrame([row(f"서울은 한국의 수도이다 {n}", "서울", "한국", "P36") for n in range(9)])
    assert "cut_words" not in findings(korean)
    record = {"token": [*"李四生于", "New", "York", *"。"], "h": {"name": "李四", "pos": [0, 1]}, "relation": "P19"}
    examples = read(write("input", lines([record | {"t": {"name": "New York", "pos": [4, 5]}}])))
    assert examples.loc[0, ["text", "head", "tail"]].tolist() == ["李四生于New York。", "李四", "New York"]


def test_tables_in_memory_of_any_shape():
    assert facts(pd.DataFrame(TACRED)) == facts(TACRED) == facts(TABLE)
    assert ILSA in facts(pd.read_json(CASES / "dygie.jsonl", lines=True))
    with pytest.raises(AuditorError, match="6 of 18 labels are missing.*keep_default_na"):
        Audit().load(pd.read_csv(CASES / "pandas-na-label.csv"))
    with pytest.raises(AuditorError, match="not a int"):
        read(3)


def test_hugging_face_objects_and_saved_folders():
    whole = datasets.Dataset.from_pandas(BASE).class_encode_column("label")
    parts = datasets.DatasetDict(train=whole.select(range(17, 5, -1)), test=whole.select(range(6)))
    parts.save_to_disk("saved", num_shards={"train": 3, "test": 1})
    assert facts(whole) == facts(parts) == facts("saved") == facts(BASE)
    assert sizes(parts) == sizes("saved") == {"train": 12, "test": 6}
    assert Audit().load(parts).examples["label"].tolist() == ["born_in"] * 6


@pytest.mark.parametrize(
    "content",
    [
        "m.1\tm.2\tulm\tnew_york\tnear\tUlm is far from New_York . ###END###\n",
        lines([{"sentence": "Ulm is far from New_York .", "subj_text": "Ulm", "obj_text": "New_York", "rel": "near"}]),
        lines(
            [
                {
                    "sentence": "Ulm is far from New_York",
                    "head": {"word": "Ulm"},
                    "tail": {"word": "new york"},
                    "label": ["near"],
                }
            ]
        ),
        lines(
            [{"token": ["Ulm", "New_York"], "e1_start": 0, "e1_end": 1, "e2_start": 1, "e2_end": 2, "relation": "near"}]
        ),
        "sentence,label\n[E1] Ulm [/E1] is far from [E2] New_York [/E2],near\n",
        json.dumps({"text": "Ulm , New_York", "triple_list": [["Ulm", "near", "New_York"]]}, indent=1).encode("utf-16"),
    ],
    ids=["nyt10", "gids", "first-opennre", "kbp37", "markers", "one-record"],
)
def test_other_published_layouts(content):
    assert facts(write("input", content)) == [("Ulm", "near", "New_York")]


def test_brat_documents_give_passages():
    text = "A title\r\nUlm lies on the\r\nriver Danube.\r\nIt is in south and east Germany.\r\n"
    annotations = (
        "T1\tLOC 8 11\tUlm\nT2\tLOC 30 36\tDanube\nT3\tLOC 47 52;62 69\tsouth Germany\nT4\tLOC 38 40\tIt\n"
        "R1\ton Arg2:T2 Arg1:T1\t\nR2\tin Arg1:T1 Arg2:T3\n*\tEquiv T1 T4\n#1\tAnnotatorNotes R1\tsure\n"
    )
    files = {"set/train/a.txt": text, "set/train/a.ann": annotations, "set/test/b.txt": text, "set/test/b.ann": ""}
    examples = read(write("set.zip", zipped({name: content.encode() for name, content in files.items()})))
    assert examples[["id", "split", "head", "tail"]].to_numpy().tolist() == [
        ["a:R1", "train", "Ulm", "Danube"],
        ["a:R2", "train", "Ulm", "south and east Germany"],
        ["a:T1-T4*", "train", "Ulm", "It"],
    ]
    assert examples["text"][0] == "Ulm lies on the\r\nriver Danube."


def test_only_standing_annotations_are_read():
    accepted = json.loads((CASES / "prodigy.jsonl").read_text())
    prodigy = write("prodigy.jsonl", lines(accepted | {"answer": answer} for answer in ("reject", "accept", "ignore")))
    [task] = json.loads((CASES / "label-studio.json").read_text())
    [right] = task["annotations"]
    wrong = json.loads(json.dumps(right).replace("born_in", "died_in"))
    annotations = [right | {"ground_truth": True}, wrong, wrong | {"was_cancelled": True}]
    for file in (prodigy, write("tasks.json", [task | {"annotations": annotations}])):
        assert facts(file) == [ILSA]
        assert not findings(file)["skipped"]["fault"]


def test_a_number_in_the_wikidata_corpus_has_its_type():
    sentence = FILES["wikidata"]()[0] | {"vertexSet": [{"kbID": "7", "tokenpositions": [4], "type": "NUMERICAL"}]}
    assert read(write("input", [sentence]))["tail_type"].tolist() == ["number"]


@pytest.mark.parametrize(("entities", "word", "documents"), [(1_000, "w", 1), (500, "w" * 190, 1)])
def test_a_small_file_that_would_be_a_huge_dataset_is_refused(entities, word, documents):
    vertices = [[{"sent_id": 0, "pos": [n, n + 1]}] for n in range(entities)]
    document = {"sents": [[word] * entities], "vertexSet": vertices, "labels": []}
    with pytest.raises(AuditorError, match="row 1: .*over the limit"):
        read(write("input", [document] * documents))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines([{"tokens": ["a"], "relations": [], "spans": []}] * 2), "Its columns: tokens, relations, spans"),
        ("A title\nwhat;who;where\n1;2;3\n", "what, who, where.*--column text="),
        ("7\tINHIBITOR\tArg1:T1\tArg2:T4\n", "looks like ChemProt's or DrugProt's"),
        ("7\tA title.\tIts text.\n", "No header was recognised. Its widest row at the top: 7, A title"),
        ("index\tsentence\n0\t@GENE$ causes @DISEASE$\n", "No header was recognised"),
        ("Just some words\n", "plain text"),
        ('// exported\n[{"text": "<< a >> [[ b ]]", "label": "r"}]\n', "JSON from row 2"),
    ],
)
def test_an_unknown_file_is_described(content, message):
    with pytest.raises(AuditorError, match=message):
        read(write("input", content))


def test_misplaced_spans_are_moved_to_their_names():
    examples = read(CASES / "rebel.jsonl", notices := Notices())
    assert examples[["head", "tail"]].to_numpy().tolist()[1:] == [
        ["Tobin Quell", "Port Eddic"],
        ["Port Eddic", "Averby"],
    ]
    assert "in 2 examples a span was misplaced" in notices.text
    assert findings(CASES / "rebel.jsonl")["moved_spans"]["count"] == 2


def test_a_span_on_other_whole_words_stays_and_one_past_the_end_moves():
    right = {"text": "Ann said she saw Rome", "h": {"name": "Ann", "pos": [0, 3]}, "relation": "saw"}
    right["t"] = {"name": "Rome", "pos": [17, 21]}
    odd = right | {"h": {"name": "Ann", "pos": [9, 12]}, "t": {"name": "Rome", "pos": [21, 25]}}
    assert facts(write("input", lines([right, odd]))) == [("Ann", "saw", "Rome"), ("she", "saw", "Rome")]


@pytest.mark.parametrize(
    ("case", "options", "labels"),
    [
        ("nyt10m-relations-list.jsonl", {}, [BIRTH, LIVED, "NA", LIVED]),
        ("nyt10m-annotated.txt", {"format": "nyt10m"}, [BIRTH, LIVED, "NA", LIVED]),
        ("dialogre.json", {}, ["per:siblings", "per:place_of_residence", "unanswerable"]),
    ],
)
def test_each_of_a_pairs_labels_is_an_example(case, options, labels):
    assert read(CASES / case, **options)["label"].tolist() == labels
    assert auditor.check(CASES / case, **options)["negative"] == labels[2]


@pytest.mark.parametrize("case", ["masked-train.tsv", "masked-test.tsv"])
def test_masks_run_from_the_gene_to_the_disease(case):
    assert facts(CASES / case) == [("@GENE$", label, "@DISEASE$") for label in "0011"]


@pytest.mark.parametrize("text", ["<< a >> x [[ b ]] >> y", "x >> y << a >> [[ b ]]", "x << y << a >> [[ b ]] ]] z"])
def test_brackets_that_enclose_nothing_are_text(text):
    examples = read([{"text": text, "label": "r"}])
    assert examples.loc[0, ["text", "head", "tail"]].tolist() == [
        text.replace("<< a >>", "a").replace("[[ b ]]", "b"),
        "a",
        "b",
    ]


def test_a_paragraph_is_the_example_and_ner_columns_are_types():
    assert read(CASES / "label-studio-paragraphs.json").loc[0, ["text", "head_type"]].tolist() == [
        "Ilsa Verrow, who was born in Norvale.",
        "PER",
    ]
    assert read(CASES / "table-ner-columns.csv")["tail_type"].tolist() == ["PERSON", "CITY"]


@pytest.mark.parametrize("users", [("admin", "marit"), ("train", "test")])
def test_doccanos_annotators_are_not_splits(users):
    document = (CASES / "doccano.jsonl").read_bytes()
    files = {f"{users[0]}.jsonl": document, f"{users[1]}.jsonl": document.replace(b"born_in", b"died_in")}
    export = write("export.zip", zipped(files))
    with pytest.raises(AuditorError, match="a file for each annotator.*--split"):
        auditor.check(export)
    assert facts(export, split=users[1]) == [("Ilsa Verrow", "died_in", "Norvale")]
    assert snapshot(export, split=users[1]).description.training is None


def entity_facts(dataset):
    examples = read(dataset).query("label != 'no_relation'")
    return list(examples[["head_entity", "label", "tail_entity"]].itertuples(index=False, name=None))


def related(dataset):
    return [fact for fact in facts(dataset) if fact[1] != "no_relation"]


def test_the_ways_in_that_the_refusals_name_work():
    joined = b"".join(path.read_bytes() for path in sorted((CASES / "pubtator-separate").iterdir()))
    assert related(write("joined.txt", joined)) == [("Tamrex", "Negative_Correlation", "Oskin")]
    late = (CASES / "doccano-empty.jsonl").read_text() * 100 + (CASES / "doccano.jsonl").read_text()
    assert facts(write("late.jsonl", late)) == [ILSA]


@pytest.mark.parametrize("as_json", [False, True])
def test_a_bioc_id_means_the_annotation_in_the_relations_own_passage(as_json):
    source = CASES / "bioc-ids-by-passage.xml"
    if as_json:
        source = write("input.json", biocjson.dumps(biocxml.loads(source.read_text())))
    assert related(source) == [("Aspirin", "inhibits", "COX1"), ("TNF", "binds", "IL6")]
    release(source, {"d0e1": Correction("blocks", swap=True), "d0e2": Correction("needs"), "d0e3": Correction("uses")})
    assert [fact[1] for fact in related("output")] == ["blocks", "uses", "needs", "binds"]
    assert ("COX1", "uses", "Aspirin") in related("output") and ("IL6", "needs", "TNF") in related("output")


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('role="Arg2"/>', 'role="Arg2"/><node refid="T3"/>', "does not join two"),
        ('"T3"', '"T1"', "several annotations"),
        ("binds</infon>", 'binds</infon><infon key="negated">true</infon>', "negated"),
    ],
)
def test_a_bioc_relation_that_is_no_fact_of_one_pair_is_skipped_and_released(old, new, reason):
    text = (CASES / "bioc-no-location.xml").read_text().replace(old, new, 1)
    assert reason in auditor.check(write("input", text))["skipped_examples"][0]["reason"]
    release("input", {"d2e0": Correction("needs")})
    assert text.split("</document>")[0] in Path("output").read_text() and ("TNF", "needs", "IL6") in related("output")


def test_a_bigbio_mention_with_two_ids_belongs_to_both_entities():
    source = CASES / "bigbio-two-ids.jsonl"
    assert entity_facts(source) == [("672", "Association", "D1")]
    examples = read(source)
    assert {*examples["head_entity"], *examples["tail_entity"]} == {"672", "675", "D1"}
    other = examples.query("head_entity == '675' and tail_entity == 'D1'")["id"].item()
    release(source, {other: Correction("Association")}, output="both")
    assert entity_facts("both") == [("672", "Association", "D1"), ("675", "Association", "D1")]
    release("both", {"d0e0": Correction("Bind")})
    assert sorted(entity_facts("output")) == [("672", "Bind", "D1"), ("675", "Association", "D1")]


CONCEPTS = st.sampled_from("ABCD")


@given(
    st.lists(st.sets(CONCEPTS, min_size=2), max_size=3),
    st.sets(st.sets(CONCEPTS, min_size=2, max_size=2).map(sorted).map(tuple), min_size=1),
)
def test_facts_that_bigbio_spreads_over_shared_mentions_are_read_back(shared, pairs):
    mentions = list(enumerate([*"ABCD", *map(sorted, shared)]))
    entities = [
        {"id": at, "text": ["w"], "offsets": [[2 * at, 2 * at + 1]], "normalized": [{"db_id": id} for id in ids]}
        for at, ids in mentions
    ]
    relations = [
        {"type": "binds", "arg1_id": first, "arg2_id": second}
        for (head, tail), (first, heads), (second, tails) in product(sorted(pairs), mentions, mentions)
        if head in heads and tail in tails
    ]
    passages = [{"text": ["w " * len(mentions)], "offsets": [[0, 2 * len(mentions)]]}]
    source = write("input", lines([{"passages": passages, "entities": entities, "relations": relations}]))
    assert {(head, tail) for head, _, tail in entity_facts(source)} == pairs


def test_a_gene_and_a_species_with_one_number_are_two_entities():
    mentions = "1\t0\t3\tUST\tGene\t10090\n1\t10\t13\tFoo\tGene\t1\n1\t17\t21\tmice\tSpecies\t10090\n"
    pubtator = write("input", f"1|t|UST binds Foo in mice.\n1|a|\n{mentions}1\tactivates\t10090\t1\n")
    for source in (CASES / "bigbio-same-id.jsonl", pubtator):
        assert related(source) == [("UST", "activates", "Foo")] and len(read(source)) == 3


def test_a_bar_is_part_of_the_ids_in_every_document_of_a_file_whose_facts_have_one():
    text = (CASES / "pubtator-bar-in-ids.txt").read_text()
    examples = read(write("input", text.replace("77", "76").rpartition("76\tReact")[0] + "\n" + text))
    assert len(examples) == 6 and examples["tail_entity"].str.contains("|", regex=False).all()


def test_a_negated_relation_is_no_relation_and_a_new_label_does_not_inherit_the_mark():
    source = CASES / "brat-attributes"
    assert related(source) == [("Morvex", "Causes", "rash"), ("Pelnor", "Treats", "gout")]
    notices = release(source, {"a:R1": Correction("Treats"), "a:R2": Correction("no_relation")})
    expected = (source / "a.ann").read_text().replace("R1\tCauses", "R1\tTreats").replace("A1\tNegated R1\n", "")
    assert Path("output/a.ann").read_text() == expected and "Attributes that were removed" in notices


@pytest.mark.parametrize(
    ("name", "load"), [("a.csv", pd.read_csv), ("a.xlsx", pd.read_excel), ("a.tsv", pd.read_table)]
)
def test_the_spans_that_check_writes_mark_their_words(name, load):
    auditor.check(source := CASES / "masks-at-the-start.tsv", output=name)
    marked = {(e.text[e.head_start : e.head_end], e.text[e.tail_start : e.tail_end]) for e in load(name).itertuples()}
    assert marked == {("@GENE$", "@DISEASE$")} and not load(name)["text"].str.startswith("@").any()
    pd.testing.assert_frame_equal(read(name), read(source))


def scierc(label="COMPARE", **changed):
    """An audit in which d0e0 is the fact and d0e2 its mirror. d0e3 and d0e5 are a pair without one, and its reverse."""
    record = json.loads((CASES / "scierc-symmetric.jsonl").read_text().replace("COMPARE", label)) | changed
    audit = Audit().load(write("input", lines([record])))
    audit.use_probabilities([[0.9, 0.05, 0.05]] * len(audit.examples), [label, "USED-FOR", "no_relation"])
    audit.entail(budget=0)
    return audit


@pytest.mark.parametrize("label", ["COMPARE", "rivals"])
def test_a_symmetric_relation_is_asked_counted_and_written_once(label):
    audit = scierc(label)
    table = audit.relations("relations.csv").set_index("id")
    assert table["symmetric"].to_dict() == {label: label == "COMPARE", "USED-FOR": False, "no_relation": False}
    pd.read_csv("relations.csv").assign(symmetric=lambda rows: rows["id"] == label).to_csv("relations.csv")
    audit.name_relations("relations.csv")
    assert audit.relations("relations.csv").set_index("id")["symmetric"][label]
    questions, suspects = Questions(Store(audit.folder)), audit.suspects(0)
    asked = [row for row in range(6) if label in {each.label for each in questions.statements(row)}]
    assert asked == [0, 1, 3] and {*suspects["id"][suspects["suggestion"] == label]} == {"d0e3"}
    audit.verdicts(answers(d0e0=f"{label}:reversed", d0e2=label, d0e5=label))
    assert [id for id, each in decided().items() if each.wrong] == ["d0e3"]
    assert len(audit.export("output").changes) == 1
    assert [fact for fact in related("output") if fact[1] == label] == [
        ("Flurnet", label, "Gravnet"),
        ("Gravnet", label, "tagging"),
    ]
    assert not Store(audit.folder).snapshot.tried({"d0e2": Correction(label)}).differences


@pytest.mark.parametrize("both_ways", [False, True])
def test_each_direction_is_a_fact_where_the_table_or_the_dataset_says_so(both_ways):
    mutual = [[4, 4, 6, 6, "COMPARE"], [6, 6, 4, 4, "COMPARE"]] if both_ways else []
    audit = scierc(relations=[[[2, 2, 4, 4, "COMPARE"], [2, 2, 6, 6, "USED-FOR"], *mutual]])
    if not both_ways:
        with pytest.raises(AuditorError, match="`symmetric` is 'maybe'. Write yes or no"):
            audit.name_relations(pd.DataFrame({"id": ["COMPARE"], "symmetric": "maybe"}))
        audit.name_relations(pd.DataFrame({"id": ["COMPARE"], "symmetric": "No"}))
    audit.verdicts(answers(**{f"d0e{2 + len(mutual)}": "COMPARE"}))
    audit.export("output")
    assert ("Gravnet", "COMPARE", "Flurnet") in related("output")


def test_a_row_that_the_file_lists_takes_a_symmetric_relation_that_its_reverse_has():
    audit = Audit().load([row("Ann wed Bob", "Ann", "Bob", "spouse"), row("Ann wed Bob", "Bob", "Ann", "no_relation")])
    audit.verdicts(answers(s1e0="spouse"))
    audit.export("output.csv")
    assert read("output.csv")["label"].tolist() == ["spouse", "spouse"]


def test_a_way_of_counting_that_fits_most_names_but_not_all_is_asked_about():
    inclusive = {"text": "Ann said she saw Rome", "h": {"name": "Ann", "pos": [0, 2]}, "relation": "saw"}
    inclusive["t"] = {"name": "Rome", "pos": [17, 20]}
    unnamed, elsewhere = (inclusive | {"h": {"name": name, "pos": [9, 11]}} for name in ("Anne Smith", "Ann"))
    assert read(write("input", lines([inclusive, unnamed])))["head"].tolist() == ["Ann", "she"]
    with pytest.raises(AuditorError, match="not the names.*--offsets characters-inclusive"):
        read(write("input", lines([inclusive, elsewhere])))


def test_without_names_a_way_of_counting_is_asked_about_only_if_it_mends_much_of_what_it_moves():
    chinese = [row(f"李四生于北京{n}。", "李四", "北京", "P19") for n in range(20)]
    empty = chinese[0] | {"head_end": 0}  # inclusive ends would mend it, and break no other
    assert len(read([*chinese, empty])) == 20
    plain = [row(f"Ulm lies in Germany {n}", "Ulm", "Germany", "P17") for n in range(20)]
    in_bytes = row("Łódź lies in Poland today", "Łódź", "Poland", "P17") | {
        "head_end": 7,
        "tail_start": 16,
        "tail_end": 22,
    }
    with pytest.raises(AuditorError, match="--offsets bytes"):
        read([*plain, in_bytes])
    stray = in_bytes | {"tail_start": 17}  # bytes would mend its head, and not its tail
    assert len(read([*plain, stray])) == 21


def test_doccanos_files_of_different_texts_are_splits():
    first, second = FILES["doccano"]().splitlines()
    write("set/train.jsonl", first), write("set/test.jsonl", second)
    assert sizes("set") == {"train": 1, "test": 1}
