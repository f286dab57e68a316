"""Asking a language model about an audit's examples. Each reply is stored as it arrives, and never paid for twice."""

import math
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from auditor.corpus.examples import Directed
from auditor.errors import counted
from auditor.ranking.suspects import Listing
from auditor.review.judge.client import REJECTED, ChatClient, Reply, Server
from auditor.review.judge.prompts import Prompt
from auditor.review.policy import Decisions, is_wrong
from auditor.review.questions import Questions
from auditor.store.folder import Store
from auditor.store.ledger import MODEL, Judgement, Verdict, add_verdicts

DEFAULT_EXAMPLES = 3_000
UNPARSABLE = "unparsable"
FOR_COMPARISON = 0.2  # of the requests at most go first to what people have judged, to learn the model's worth
SIZED_FROM = 200
REPLY_TOKENS = 6  # for each statement
FAILURES_BEFORE_STOP = 50  # in a row


@dataclass(frozen=True)
class Judged:
    requests: int  # that were planned
    tokens: int  # about so many, in and out
    earlier: int  # examples that this model had been asked about before
    answered: int = 0
    unanswered: dict[str, int] = field(default_factory=dict)  # by cause
    with_probabilities: int = 0


def judge(store: Store, server: Server, n: int | None, *, concurrency: int, ask_again: bool, dry_run: bool) -> Judged:
    """`n` is for all runs of this model together, so repeating a command asks for nothing more."""
    with store.alone(".judge.lock"):
        decisions, questions = Decisions(store), Questions(store)
        asked = _asked(decisions, server.model, ask_again)
        count = max(0, (DEFAULT_EXAMPLES if n is None else n) - len(asked))
        unasked = _most_useful_first(decisions, asked, count)
        rows = unasked[:count]

        def prompt(row: int) -> Prompt:
            return Prompt.of(store.examples.iloc[row], questions.ask(row), store.negative)

        sized = [prompt(row) for row in rows[:: math.ceil(len(rows) / SIZED_FROM) or 1]]
        tokens = sum(each.tokens + REPLY_TOKENS * len(each.statements) for each in sized) / (len(sized) or 1)
        plan = Judged(len(rows), int(round(tokens * len(rows), -2)), len(asked))
        store.progress.notice(
            f"{counted(plan.requests, 'request')} to {server.model} at {server.host}, "
            f"with about {plan.tokens:,} tokens in all."
            + (f" It was asked about {counted(plan.earlier, 'example')} before." if plan.earlier else "")
        )
        if n is None and len(unasked) > count:
            store.progress.notice(
                f"By default it stops at the {DEFAULT_EXAMPLES:,} most useful examples, which leaves "
                f"{len(unasked) - count:,}. -n or --all asks about more."
            )
        if dry_run or not rows:
            return plan
        with closing(ChatClient(server)) as client:
            return _ask_all(store, questions, client, ((row, prompt(row)) for row in rows), plan, concurrency)


def _asked(decisions: Decisions, model: str, ask_again: bool) -> np.ndarray:
    ids = {
        verdict.example
        for verdict in decisions.verdicts.values()
        if (verdict.source, verdict.person, verdict.version) == (MODEL, model.casefold(), "")
        and (verdict.judgement.is_answer or not ask_again)
    }
    return decisions.store.rows_of(ids)


def _most_useful_first(decisions: Decisions, asked: np.ndarray, count: int) -> list[int]:
    """Some that people have decided, and then those whose label is least certain, leaning to the suspects."""
    twins, fitted = decisions.store.twins, Listing(decisions.store).fitted(decisions.taught())
    worth = fitted.probability * np.sqrt(1 - fitted.probability)
    is_open = ~np.isin(twins, twins[asked])
    is_open[np.setdiff1d(np.arange(len(twins)), np.unique(twins, return_index=True)[1])] = False
    worth[fitted.is_reviewed] = -1
    decided = fitted.said_wrong.index[is_open[fitted.said_wrong.index]]
    compared = np.random.default_rng(0).permutation(decided)[: math.ceil(FOR_COMPARISON * count)]
    worth[compared.astype(int)] = 1
    rows = np.flatnonzero(is_open)
    return rows[np.argsort(-worth[rows], kind="stable")].tolist()


def _ask_all(
    store: Store,
    questions: Questions,
    client: ChatClient,
    prompts: Generator[tuple[int, Prompt], None, None],
    plan: Judged,
    concurrency: int,
) -> Judged:
    failures: Counter[str] = Counter()
    answered = with_probabilities = failed_in_a_row = 0

    def ask(row: int, prompt: Prompt) -> Verdict:
        reply = client.ask(prompt)
        if reply.failure == REJECTED and not failures[REJECTED]:
            store.progress.notice(f"The server rejected an example, which is passed over: {reply.text}")
        verdict = _verdict(store, questions, row, prompt, reply, client.server.model)
        add_verdicts(store, [verdict])
        return verdict

    with store.progress.task(f"Asking {client.server.model}", plan.requests) as advance:
        for verdict in _concurrently(ask, prompts, concurrency, client.stopped.set):
            if verdict.judgement.is_answer:
                answered += 1
                if verdict.doubt is not None:
                    with_probabilities += 1
                failed_in_a_row = 0
            else:
                failures[verdict.note] += 1
                failed_in_a_row += 1
            advance(1)
            if failed_in_a_row == FAILURES_BEFORE_STOP:
                store.progress.notice(f"None of the last {FAILURES_BEFORE_STOP} replies was an answer, so it stops.")
                prompts.close()
    if lacking := client.left_out - {"max_completion_tokens"}:  # the limit holds under its former name
        store.progress.notice(f"The server does not take {' or '.join(sorted(lacking))}, so it was left out.")
    return replace(plan, answered=answered, unanswered=dict(failures), with_probabilities=with_probabilities)


def _concurrently(
    ask: Callable[[int, Prompt], Verdict], jobs: Iterable[tuple[int, Prompt]], workers: int, stop: Callable[[], None]
) -> Iterator[Verdict]:
    """The first goes alone, to find what the server takes. After an error, those under way still finish."""
    running: set[Future[Verdict]] = set()
    room = 1
    with ThreadPoolExecutor(workers) as pool:
        try:
            while running := running | {pool.submit(ask, *job) for job in islice(jobs, room - len(running))}:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
                room = workers
        finally:
            stop()


def _verdict(store: Store, questions: Questions, row: int, prompt: Prompt, reply: Reply, model: str) -> Verdict:
    id, label = (store.examples[name].iloc[row] for name in ("id", "label"))
    if reply.failure or (answers := prompt.read(reply.text, reply.tokens)) is None:
        return Verdict(id, model, Judgement("unanswered"), reply.failure or UNPARSABLE, source=MODEL)
    none = Directed(store.negative)
    offered = [*(each for each in answers if not each.reversed), none]
    judgement = questions.judgement(row, [each for each, (holds, _) in answers.items() if holds] or [none], offered)
    if all(chance in (0, 1) for _, chance in answers.values()):
        return Verdict(id, model, judgement, source=MODEL)
    chances: dict[bool | None, float] = {True: 0.0, False: 0.0}  # of the likeliest statement that makes it wrong, right
    for relation, (_, chance) in answers.items():
        wrong = is_wrong(questions.judgement(row, [relation], offered), label, store.negative)
        chances[wrong] = max(chances.get(wrong, 0.0), chance)
    return Verdict(
        id, model, judgement, source=MODEL, doubt=chances[True] if label == store.negative else 1 - chances[False]
    )
