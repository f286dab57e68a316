"""Running an audit's reader. It works in rounds, and after each one other commands can use what it has read."""

from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec.structs import replace

from auditor.corpus.language import ENGLISH
from auditor.errors import AuditorError
from auditor.files.digests import digest, model_identity
from auditor.files.writing import remove
from auditor.model.settings import BASE_READER, LARGE_READER, MULTILINGUAL_READER
from auditor.predictions.current import has_predictions
from auditor.predictions.guesses import awaits_classifier, predict_if_useful
from auditor.signals.reader.answers import Asker, KeptAnswers, stamp
from auditor.signals.reader.claims import ClaimWriter
from auditor.signals.reader.interview import Interview
from auditor.signals.reader.plan import ReadingPlan, plan_reading
from auditor.signals.reader.wording import choose_wording
from auditor.signals.stored import (
    ANSWERS,
    WITH_READER,
    ReadSoFar,
    audit_relations,
    interview_of,
    reader_sources,
    signal_inputs,
    signals_of,
)
from auditor.store.contents import ChosenWording, ReaderChoice
from auditor.store.folder import Store

ROUGH, FIRST_ROUND = 100, 300  # claims, after the wording
GROWTH = 4  # of the claims read, from one round to the next


def rank_roughly(store: Store) -> None:
    """Well enough to teach on, in seconds: the wording is settled, and a few hundred labels are read."""
    if not has_started(store):
        read_claims(store, wait=True, roughly=True)


def finish_ranking(store: Store) -> None:
    """Runs each model that has something left to add, or waits for the command that does."""
    predict_if_useful(store)
    read_claims(store, wait=True)


def read_claims(
    store: Store, model: str | None = None, budget: int | None = None, *, wait: bool = False, roughly: bool = False
) -> None:
    """Reads what is not yet read. The audit remembers a `model` and a `budget`.

    If another command is reading, the work is left to it, unless we are to `wait` until all is read.
    """
    last = store.state.or_default(ReaderChoice)
    choice = ReaderChoice(model or last.model, last.budget if budget is None else budget)
    if choice.budget is not None and choice.budget < 0:
        raise AuditorError("--entailment-budget is a number of claims, or 0 to do without the reader.")
    if choice == last and is_read(store):
        return
    (store.folder / ANSWERS).mkdir(exist_ok=True)
    lock = FileLock(store.folder / ANSWERS / ".lock")
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        if wait:
            _wait_for(store, lock)
            read_claims(store, model, budget, wait=True, roughly=roughly)
        elif choice != last:
            raise AuditorError(f"Another command is reading {store.folder}. Wait for it, or stop it.") from None
        else:
            store.progress.notice(
                "Another command is still reading the sentences. These results use what it has so far."
            )
        return
    with held:
        if choice.budget == 0 or not store.dataset.has_text:
            with store.state.together():
                store.state.put(choice)
                store.state.drop([ReadSoFar.entry])
        else:
            _read(store, choice, roughly)


def has_started(store: Store) -> bool:
    """Whether the ranking rests on the reader's answers, so that a new wording has to be read too."""
    return store.state.get(ReadSoFar) is not None


def has_ranking(store: Store) -> bool:
    """Whether the labels are ranked well enough to ask about, if only roughly."""
    return has_predictions(store) or can_teach(store)


def can_teach(store: Store) -> bool:
    """Whether `rank_roughly` is done, so that the reader will not turn a wording round under the reviewer."""
    return has_started(store) or is_read(store)


def is_ranked(store: Store) -> bool:
    """Whether no model has anything left to add."""
    return not awaits_classifier(store) and is_read(store)


def is_read(store: Store) -> bool:
    """Whether the reader has nothing left to do, with today's predictions and wording."""
    choice, read = store.state.or_default(ReaderChoice), store.state.get(ReadSoFar)
    if choice.budget == 0 or not store.dataset.has_text:
        return read is None
    return read is not None and read.finished == _signals_key(store, read.plan)


def _signals_key(store: Store, plan: ReadingPlan) -> str:
    return WITH_READER.key(reader_sources(store, plan, stamp(_answers_folder(store, plan))))


def _answers_folder(store: Store, plan: ReadingPlan) -> Path:
    return store.folder / ANSWERS / digest(model_identity(plan.model))


def _wait_for(store: Store, lock: FileLock) -> None:
    with store.progress.task("Waiting for another command to finish reading the sentences") as advance:
        while True:
            try:
                with lock.acquire(timeout=1):
                    break
            except Timeout:
                advance(0)  # whoever watches the progress may stop us
    store.state.forget()


def _read(store: Store, choice: ReaderChoice, roughly: bool) -> None:
    inputs = signal_inputs(store)
    plan = plan_reading(inputs, choice, store.device)
    writer, answers = ClaimWriter(store.examples), KeptAnswers(_answers_folder(store, plan))
    _tell_of_language(store, plan)
    before = store.state.get(ReadSoFar)
    expected = min(plan.budget, plan.for_wording + FIRST_ROUND) if roughly else plan.budget
    with store.progress.task("Checking what the sentences state", expected) as advance:
        asker = Asker(plan.model, store.device, writer, answers, advance)
        wording = choose_wording(writer, inputs.relations, lambda asked: asker.ask(asked, plan.for_wording))
        # A choice outlasts the user's own wording, so that undoing theirs brings it back.
        earlier = store.state.or_default(ChosenWording).wording
        wording |= {label: each for label, each in earlier.items() if inputs.relations[label].source == "user"}
        interview = interview_of(store, writer, inputs.relations.choosing(wording), plan)
        signals = interview.signals
        if before and before.folder == answers.folder.name:
            signals = signals_of(store)
            # Kept answers may fill the budget, so a new wording is served before they are counted.
            asker.ask(interview.newly_worded(answers, plan.budget), asker.spent + plan.budget)
        if plan.small_model:
            asker.ask(interview.wanted(signals, answers), 0)  # kept answers may leave nothing to spend
            _compare_readers(store, interview, asker)
        rounds = list(_rounds(asker.spent, plan.budget))
        if interview.agreement(answers):
            rounds.append(plan.budget)  # to reread what the small reader leaves in doubt in its last round
        if roughly:
            rounds = [min(plan.budget, asker.spent + ROUGH)]
        for number, total in enumerate(rounds):
            used = asker.spent
            asker.ask(interview.wanted(signals, answers), total)
            read = ReadSoFar(plan, answers.folder.name, stamp(answers.folder), asker.spent)
            with store.state.together():  # only now, so that a model that fails to load is not remembered
                for record in (choice, ChosenWording(wording), read):
                    store.state.put(record)
                signals = signals_of(store, interview)
            is_full = asker.spent >= total - 1  # a whole claim may not fit after the small reader's
            if number == 0 and not (before or roughly) and is_full and used < total < plan.budget:
                store.progress.notice(
                    "The first suspects are ready: `auditor review` and `auditor suspects` work from another terminal."
                )
        if roughly:
            return
        advance(max(0, plan.budget - asker.spent))
    store.state.put(replace(read, finished=_signals_key(store, plan)))
    for other in set((store.folder / ANSWERS).glob("[!.]*")) - {answers.folder}:
        remove(other)
    _tell_of_wording(store)


def _compare_readers(store: Store, interview: Interview, asker: Asker) -> None:
    budget = interview.plan.budget
    asker.ask(interview.own.iloc[interview.compared], budget)
    try:
        asker.ask(interview.small.iloc[interview.compared], budget)
    except AuditorError:
        store.progress.notice(f"{interview.plan.small_model} cannot be loaded, so the base reader works alone.")


def _rounds(used: int, budget: int) -> Iterator[int]:
    """What is spent by the end of each."""
    size = max(FIRST_ROUND, budget // GROWTH**2)
    while used + 2 * size <= budget:
        yield used + size
        size *= GROWTH
    yield budget


def _tell_of_language(store: Store, plan: ReadingPlan) -> None:
    if plan.language == ENGLISH:
        return
    found = f"The sentences are not in English (language code {plan.language})"
    if plan.model == MULTILINGUAL_READER:
        store.progress.notice(f"{found}, so the multilingual {plan.model} reads them.")
    elif plan.model in (BASE_READER, LARGE_READER):
        store.progress.notice(f"{found}, and {plan.model} reads only English. Try --entailment-model multilingual.")


def _tell_of_wording(store: Store) -> None:
    relations, labels = audit_relations(store), set(store.examples["label"].unique()) - {store.negative}
    if unsure := sum(relations[label].direction_is_guessed for label in labels):
        store.progress.notice(
            f"The wording of {unsure:,} of the {len(labels):,} relations is guessed or missing. "
            "`auditor relations --output relations.csv` lists it, and --relations takes your corrections."
        )
