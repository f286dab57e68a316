"""The command that has a language model read."""

from typing import Annotated

from typer import Option

from auditor.cli import display
from auditor.cli import options as o
from auditor.errors import AuditorError, counted


def judge(
    endpoint: Annotated[
        str, Option(metavar="URL", help="A server with OpenAI's chat protocol. The sentences are sent to it.")
    ],
    model: Annotated[str, Option(metavar="NAME", help="The model's name on that server.")],
    n: Annotated[
        int | None, Option("-n", metavar="N", min=1, help="The most examples, over all runs. Default: 3,000.")
    ] = None,
    every: Annotated[bool, Option("--all", help="Ask about every example, at one request each.")] = False,
    concurrency: Annotated[int, Option(metavar="N", min=1, max=256, help="Requests at once.")] = 4,
    requests_per_minute: Annotated[float | None, Option(metavar="N", min=0.1, help="Default: no limit.")] = None,
    max_tokens: Annotated[
        int, Option(metavar="N", min=1, help="The longest reply. Models that reason first need thousands.")
    ] = 200,
    ask_again: Annotated[bool, Option("--ask-again", help="Repeat the requests that got no answer.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would be sent, and send nothing.")] = False,
    as_json: o.Json = False,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Have a language model answer the review's questions. Its key is read from AUDITOR_API_KEY."""
    if every and n is not None:
        raise AuditorError("Give -n or --all, not both.")
    opened = display.open_audit(audit)
    done = opened.judge(
        endpoint,
        model,
        len(opened.examples) if every else n,
        concurrency=concurrency,
        requests_per_minute=requests_per_minute,
        max_tokens=max_tokens,
        ask_again=ask_again,
        dry_run=dry_run,
    )
    failed = sum(done.unanswered.values())
    if as_json:
        display.say_json(vars(done))
    elif not dry_run:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in done.unanswered.items())
        display.say(
            f"{counted(done.answered, 'example is', 'examples are')} newly model-labelled, and {failed:,} got no answer"
            + (f" ({causes})." if failed else ".")
        )
    if "cut off" in done.unanswered:
        display.notice("For replies that were cut off, raise --max-tokens and add --ask-again.")
    display.hint(
        audit,
        "`auditor sample --estimate 400` and `auditor fix` use these answers, and people's verdicts decide both. "
        "`auditor report` shows how often the two agree.",
    )
