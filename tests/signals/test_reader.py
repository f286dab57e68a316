import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from helpers import Notices, row, run, wait_until
from reviewing import Client

from auditor import Audit, AuditorError
from auditor.model.entailment import EntailmentModel
from auditor.review import sampling
from auditor.review.rewording import reword
from auditor.signals import reading
from auditor.signals.reader import plan
from auditor.signals.reader.student import Student
from auditor.signals.relation_table import relation_table
from auditor.signals.stored import signal_inputs, signals_of
from auditor.store.contents import ReaderChoice
from auditor.store.folder import Store
from auditor.store.samples import read_samples

CAUSES = {"smoking": "cancer", "frost": "cracks", "a virus": "measles", "rain": "floods", "heat": "drought"}
TOWNS = {"Curie": "Warsaw", "Euler": "Basel", "Monet": "Paris", "Bohr": "Copenhagen", "Fermi": "Rome"}
ROWS = [
    # `cause` names the tail, which is the other way round from the first guess.
    *(row(f"Often {effect} comes from {cause}.", effect, cause, "cause") for cause, effect in CAUSES.items()),
    *(row(f"{name} was born in {town}.", name, town, "P19") for name, town in TOWNS.items()),
    *(row(f"{name} once drew a map of {town}.", name, town, "P20") for name, town in TOWNS.items()),
    row("A book about Euler was sold in Paris.", "Euler", "Paris", "P19"),
]


def imported(rows, folder="audit", **options):
    """With a model that repeats every label."""
    audit = Audit(folder, **options).load(pd.DataFrame(rows))
    audit.disagreements(predictions=audit.examples[["id", "label"]].rename(columns={"label": "prediction"}))
    return audit


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    audit = imported(ROWS, tmp_path_factory.mktemp("read") / "audit", device="cpu")
    audit.entail()
    return audit.folder


@pytest.fixture
def audit(read):
    return Audit(shutil.copytree(read, "audit"), progress=Notices(), device="cpu")


@pytest.fixture
def asked(monkeypatch):
    """The claims that reach the reader."""
    claims, log_odds = [], EntailmentModel.log_odds

    def noted(self, sentences, statements, advance):
        claims.extend(statements)
        return log_odds(self, sentences, statements, advance)

    monkeypatch.setattr(EntailmentModel, "log_odds", noted)
    return claims


def test_the_reader_finds_labels_that_the_model_repeats(audit):
    top = audit.suspects(6)
    assert sorted(top["label"]) == ["P19", *["P20"] * 5]
    assert "does not seem to state P19 (place of birth)" in top["reason"][top["label"] == "P19"].item()


def test_a_backward_guess_is_turned_round_and_poor_wording_is_flagged(audit):
    table = relation_table(Store(audit.folder)).set_index("id")
    assert table.loc["cause", ["wording", "source", "flag"]].tolist() == ["{tail} causes {head}", "guessed", "guessed"]
    assert table["flag"][["P19", "P20"]].tolist() == ["", "seldom stated"] and table.loc["P19", "support"] == 0.83


def test_only_edited_wording_becomes_the_users_and_only_it_is_read_again(audit, asked):
    table = relation_table(Store(audit.folder))
    table.loc[table["id"] == "P20", "wording"] = "{head} drew a map of {tail}"
    audit.name_relations(table)
    assert relation_table(Store(audit.folder))["source"].tolist() == ["bundled", "guessed", "user"]
    assert sorted(asked) == sorted(f"{name} drew a map of {town}." for name, town in TOWNS.items())
    assert audit.suspects(1)["label"].item() == "P19" and len(asked) == len(TOWNS)


def test_a_wording_from_the_page_is_read_and_can_be_undone(audit, asked):
    before, store = audit.suspects(), lambda: Store(audit.folder)
    with audit.review() as server:
        client = Client(server, "Ann", "suspects")
        client.post("wording", label="P19", wording="{head} ate {tail} with custard")
        client.post("wording", label="cause", wording="{head} is the aunt of {tail}")
        wait_until(lambda: reading.is_read(store()))
        assert relation_table(store())["support"].tolist() == [0, 0, 0] and len(asked) == 11
        assert "was born in" in client.post("earlier-wording", label="P19")["wording"]
        assert client.post("earlier-wording", label="cause")["wording"] == "{tail} causes {head}."
        wait_until(lambda: reading.is_read(store()))
    assert audit.suspects().equals(before) and len(asked) == 11


def test_a_new_wording_is_read_though_kept_answers_fill_the_budget(audit, asked):
    audit.entail(budget=6)
    audit.name_relations(pd.DataFrame({"id": ["P20"], "wording": ["{head} drew a map of {tail}"]}))
    assert asked and relation_table(Store(audit.folder)).set_index("id").loc["P20", "support"] == 1


def test_a_wording_that_was_not_read_has_no_support(audit, monkeypatch):
    monkeypatch.setattr("auditor.signals.reader.student.FEWEST_ANSWERS", 5)
    reword(Store(audit.folder), {"P19": "{head} ate {tail} with custard"})
    assert relation_table(Store(audit.folder))["support"].isna().tolist() == [True, False, False]


def stored_scores(monkeypatch):
    """What each new estimate sample is stratified by."""
    scores, stratify = [], sampling.stratify
    monkeypatch.setattr(
        sampling, "stratify", lambda missing, given, **more: scores.append(given) or stratify(missing, given, **more)
    )
    return scores


def test_an_estimate_sample_has_the_readers_strata_however_it_is_drawn(audit, monkeypatch):
    scores = stored_scores(monkeypatch)
    run("sample", "--estimate", 8)
    for folder in ("unread", "busy"):
        shutil.copytree(audit.folder / "readings", imported(ROWS, folder).folder / "readings")  # to save time
    Audit("unread", device="cpu").estimate_sample(8)

    class Waiting(Notices):
        def task(self, description, *sizes):
            self.text += description
            return super().task(description, *sizes)

    busy = Audit("busy", progress=Waiting(), device="cpu")
    with ThreadPoolExecutor() as pool, FileLock("busy/readings/.lock"):
        drawing = pool.submit(busy.estimate_sample, 8)
        wait_until(lambda: drawing.done() or "Waiting for another command" in busy.progress.text)
        assert not read_samples(Store(busy.folder).database)
    assert len(drawing.result()) == 8 and len(scores) == 3
    assert np.array_equal(scores[0], scores[1]) and np.array_equal(scores[0], scores[2])


def test_an_estimate_sample_says_when_the_reader_could_not_run():
    audit = imported(ROWS, progress=Notices())
    Store(audit.folder).state.put(ReaderChoice(str(audit.folder / "data")))
    assert len(audit.estimate_sample(8)) == 8 and "without the reader" in audit.progress.text


def test_training_through_the_api_runs_the_reader_as_the_command_does(audit, encoder):
    audit.disagreements(encoder=encoder, epochs=1, folds=2)
    assert reading.is_read(Store(audit.folder))


def test_lost_signals_come_back_and_answers_outlast_new_predictions(audit, asked):
    before = audit.suspects()
    shutil.rmtree(audit.folder / "signals")
    assert audit.suspects().equals(before)
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction="P19"))
    assert audit.examples["score"].iloc[-1] > 0.7 and len(audit.suspects()) == len(ROWS) and not asked


def test_the_first_round_can_be_reviewed_while_the_rest_is_read_within_the_budget(monkeypatch, asked):
    class Reviewer(Notices):
        def notice(self, message):
            if "first suspects" in message:
                other = Audit(progress=Notices())
                self.reasons, self.told, self.read = other.suspects()["reason"], other.progress.text, len(asked)

    monkeypatch.setattr(reading, "FIRST_ROUND", 3)
    audit = imported(ROWS[5:], progress=(reviewer := Reviewer()))
    audit.entail(budget=8)
    assert (reviewer.read, len(asked)) == (3, 8) and "still reading" in reviewer.told
    assert reviewer.reasons.str.contains("does not seem to state").any()


def test_a_reader_that_fails_is_not_remembered_and_nobody_waits_for_another(audit, asked):
    with pytest.raises(AuditorError):
        audit.entail(model=str(audit.folder / "signals"))
    with FileLock(audit.folder / "readings" / ".lock"), pytest.raises(AuditorError, match="Another command"):
        audit.entail(budget=5)
    assert "seem to state" in audit.suspects(1)["reason"].item() and not asked
    audit.entail(budget=0)
    assert "seem to state" not in "".join(audit.suspects()["reason"])


def test_the_reader_follows_the_language_and_the_device(monkeypatch):
    def reader(rows, folder):
        return plan.plan_reading(signal_inputs(Store(imported(rows, folder).folder)), ReaderChoice(), "cpu").model

    german = [row("Ulm ist eine Stadt in Deutschland.", "Ulm", "Deutschland", "P17")]
    assert (reader(ROWS, "english"), reader(german, "german")) == (plan.BASE_READER, plan.MULTILINGUAL_READER)
    monkeypatch.setattr(plan, "device_kind", lambda device: "cuda")
    assert (reader(ROWS, "english"), reader(german, "german")) == (plan.LARGE_READER, plan.MULTILINGUAL_READER)


def test_the_student_scores_unread_examples_by_what_their_label_needs():
    rows = [
        row(f"Ann{n} {('was born', 'died')[n % 2]} in Town{n} .", f"Ann{n}", f"Town{n}", ("P19", "P20")[n // 2 % 2])
        for n in range(200)
    ]
    stated = np.arange(200) % 2 == np.arange(200) // 2 % 2
    answers = np.where(np.arange(200) < 60, np.where(stated, 5.0, -5.0), np.nan)
    assert np.array_equal(
        Student(pd.DataFrame(rows), np.arange(200) // 2 % 2, np.zeros(200)).expected(answers) > 0, stated
    )


def test_the_student_learns_how_much_the_models_doubt_tells():
    rows = pd.DataFrame([row(f"Ann{n} saw Town{n} .", f"Ann{n}", f"Town{n}", "P19") for n in range(200)])
    is_doubted = np.random.default_rng(0).random(200) < 0.5
    answers = np.where(np.arange(200) < 60, np.where(is_doubted, -5.0, 5.0), np.nan)
    assert np.array_equal(Student(rows, np.zeros(200, int), is_doubted * 1.0).expected(answers) < 0, is_doubted)


def test_suggestions_that_are_not_stated_do_not_count_against_similar_labels(monkeypatch):
    def states_the_labels(self, sentences, claims, advance):
        return np.array([-5.0 if "1 saw" in sentence else 5.0 for sentence in sentences])

    monkeypatch.setattr(EntailmentModel, "log_odds", states_the_labels)
    names = [f"Annie{n}{n % 2}" for n in range(100)]  # only the first letters of a word reach the student
    rows = [row(f"{name} saw Rome .", name, "Rome", "P0" if name.endswith("1") else "P19") for name in names]
    audit = Audit(device="cpu").load(pd.DataFrame(rows))
    audit.use_probabilities(np.full((100, 2), 0.5), ["P0", "P19"])
    audit.entail()
    signals = signals_of(Store(audit.folder))
    assert signals["was_read"].all() and (signals["similar_not_stated"][::2] < -4).all()


def test_where_there_is_one_relation_every_no_relation_pair_is_asked_about_it():
    rows = [*ROWS[5:10], *(each | {"label": "P0"} for each in ROWS[10:15])]
    audit = Audit(device="cpu").load(pd.DataFrame([*rows, row("Liszt was born in Raiding.", "Liszt", "Raiding", "P0")]))
    sure = np.where((audit.examples["label"] == "P0").to_numpy()[:, None], [0.9999, 0.0001], [0.0001, 0.9999])
    audit.use_probabilities(sure, ["P0", "P19"])
    first = audit.suspects(1, kind="missing")
    assert first["id"].item() == audit.examples["id"].iloc[-1] and "seems to state P19" in first["reason"].item()


@pytest.mark.parametrize("labels", [[0, 1, 2], ["P0", "P0", "P0"]])
def test_labels_that_make_no_claims_are_ranked_without_the_reader(labels, asked):
    audit = imported([row(f"Ann saw Rome {number}", "Ann", "Rome", label) for number, label in enumerate(labels)])
    assert len(audit.suspects()) == 3 and not asked


def test_a_guess_that_is_stated_either_way_round_keeps_its_likelier_direction():
    jobs = {"Curie": "professor", "Monet": "painter", "Euler": "director", "Bohr": "chairman", "Fermi": "engineer"}
    audit = imported([row(f"{job.title()} {name} spoke.", name, job.title(), "title") for name, job in jobs.items()])
    audit.entail()
    assert relation_table(Store(audit.folder))["wording"].item() == "{tail} is the title of {head}"
