"""The list of all verdicts, and whether each still counts."""

import pandas as pd

from auditor.corpus.examples import document_columns, marked_sentence
from auditor.review.answers import in_words
from auditor.review.opinions import CONFLICT, opinion
from auditor.review.policy import Decisions
from auditor.review.sheets import REPLACED_RULING, REVISED, REWORDED, RULING, speaker
from auditor.store.folder import Store
from auditor.store.ledger import Verdict

SET_ASIDE = ", set aside"
LISTED = ["id", "label", "sentence", "verdict", "reviewer", "source", "note", "standing", "created", "fingerprint"]


def verdict_table(store: Store) -> pd.DataFrame:
    """Every verdict and note that is not withdrawn, oldest first. `auditor verdicts` reads it back."""
    decisions = Decisions(store)
    verdicts = [verdict for verdict in decisions.verdicts.values() if verdict.judgement.status != "unanswered"]
    examples = store.examples.iloc[store.rows_of([verdict.example for verdict in verdicts])]
    rows = []
    for each, example in zip(verdicts, examples.itertuples(), strict=True):
        label, sentence = (each.label, each.sentence) if each.version else (example.label, marked_sentence(example))
        so_far = [one for one in decisions.history(each.example, each.version) if one.id <= each.id]
        own = [each] if decisions.is_outdated(each) else [one for one in so_far if speaker(one) == speaker(each)]
        judgement = opinion(own, label, store.negative).judgement
        said = in_words(judgement, label), each.reviewer, each.source, each.note, standing(each, decisions)
        rows.append((each.example, label, sentence, *said, each.created, each.version or store.dataset.fingerprint))
    table, of_documents = pd.DataFrame(rows, columns=LISTED, dtype="str"), document_columns(examples)
    is_present = [not each.version for each in verdicts]
    for place, name in enumerate(of_documents, 1):
        table.insert(place, name, of_documents[name].where(is_present, "").array)
    return table


def standing(verdict: Verdict, decisions: Decisions) -> str:
    """In a word or two, whether the verdict counts, and if not, why."""
    if decisions.is_outdated(verdict):
        return REWORDED
    if _last_word(verdict, decisions).id != verdict.id:
        return REPLACED_RULING if verdict.adjudicates else REVISED
    if verdict.adjudicates:
        return RULING + SET_ASIDE if verdict.version else RULING
    if verdict.version:
        return "set aside"
    if not verdict.judgement.is_answer:
        return "note"
    if verdict.source not in decisions.sources:
        return "evidence"
    decision = decisions[verdict.example]
    if verdict.example in decisions.habits.doubted:
        return "doubted"
    return "ruled on" if decision.ruling else "disputed" if decision.judgement == CONFLICT else "stands"


def _last_word(verdict: Verdict, decisions: Decisions) -> Verdict:
    """The verdict itself, or what replaced it: its reviewer's revision, or for a ruling, anyone's later one."""
    history = decisions.history(verdict.example, verdict.version)
    if verdict.adjudicates and verdict.judgement.is_answer:
        later = [each for each in history if each.adjudicates and each.source == verdict.source]
        later = [each for each in later if each.judgement.is_answer and each.judgement.status != "unsure"]
    else:
        later = [each for each in history if speaker(each) == speaker(verdict)]
    return later[-1] if later else verdict
