"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from auditor.errors import AuditorError

DEFAULT_AUDIT = Path("audit")
DATASET_HELP = "A file, folder or zip, or a known name: wikidata, conll04, tacred, tacrev, retacred."

Dataset = Annotated[str, Argument(metavar="DATASET", help=DATASET_HELP)]
OptionalDataset = Annotated[str | None, Argument(metavar="[DATASET]", help=f"{DATASET_HELP} Default: the audit's own.")]
AuditFolder = Annotated[Path, Option("--audit", metavar="DIR", envvar="AUDITOR_AUDIT", help="The audit's folder.")]
Patches = Annotated[
    list[Path] | None, Option("--patch", metavar="FILE", help="Read the data through a patch. May repeat.")
]
Relations = Annotated[Path | None, Option(metavar="FILE", help="A table of relations: id, name, description, wording.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Csv = Annotated[
    Path | None, Option("--output", metavar="CSV", help="Write the result here: .csv, .tsv, .xlsx, .jsonl or .parquet.")
]
MachineVerdicts = Annotated[
    bool, Option("--machine-verdicts", help="Let model and simulated verdicts decide where no person has.")
]
Reviewer = Annotated[str | None, Option(metavar="NAME", help="Who is reviewing. Default: your login name.")]

Heads = Annotated[
    str | None, Option(metavar="NAMES", help="Any of h1,h2,h3,decoder; or marker; or pair, the one-pass model.")
]
Marking = Annotated[str | None, Option(metavar="NAME", help="mix (the default), entities, mask or abstract.")]
Device = Annotated[str | None, Option(metavar="NAME", help="cpu, cuda or mps. Default: the best there is.")]
EntailmentModel = Annotated[
    str | None,
    Option(metavar="NAME", help="base, large, multilingual, or any Hugging Face NLI model. The audit remembers it."),
]
EntailmentBudget = Annotated[
    int | None,
    Option(
        metavar="N", min=0, help="The most claims to check; 0 for none. Default: by the data. The audit remembers it."
    ),
]

Endpoint = Annotated[
    str | None, Option(metavar="URL", envvar="AUDITOR_ENDPOINT", help="A SPARQL endpoint. Default: Wikidata's.")
]
Contact = Annotated[
    str | None,
    Option(metavar="EMAIL", envvar="AUDITOR_CONTACT", help="How the service can reach you. The audit remembers it."),
]
Refresh = Annotated[bool, Option("--refresh", help="Forget the kept answers and ask again.")]


@dataclass(frozen=True)
class Reading:
    """How to read a dataset."""

    data: Annotated[Path | None, Option(metavar="PATH", help="Where a named dataset's files are.")] = None
    format: Annotated[str | None, Option(metavar="NAME", help="The format's name. Default: recognised.")] = None
    split: Annotated[
        str | None, Option(metavar="NAME", help="The split to use: test, validation, train, or a file's name.")
    ] = None
    negative: Annotated[
        str | None, Option(metavar="LABEL", help="The label that means no relation. Default: recognised.")
    ] = None
    columns: Annotated[
        list[str] | None,
        Option("--column", metavar="OURS=THEIRS", help="A table's name for a column, as in text=sentence. May repeat."),
    ] = None
    offsets: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="How spans count, where no names show it: characters, characters-inclusive, tokens, "
            "tokens-inclusive, utf16, bytes and others.",
        ),
    ] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="A text file's encoding, such as cp1251.")] = None
    all_pairs: Annotated[
        bool, Option("--all-pairs", help="Also audit the pairs of listed entities that have no relation.")
    ] = False

    @property
    def keywords(self) -> dict[str, Any]:
        pairs = [text.partition("=")[::2] for text in self.columns or ()]
        if not all(ours and theirs for ours, theirs in pairs):
            raise AuditorError("--column takes our name and the table's, as in --column text=sentence.")
        return {**vars(self), "columns": dict(pairs)}

    @property
    def arguments(self) -> list[str]:
        """As they were typed, for suggesting the next command."""
        typed = []
        for name, value in vars(self).items():
            option = "--" + {"columns": "column", "patches": "patch"}.get(name, name.replace("_", "-"))
            for each in value if isinstance(value, list) else filter(None, [value]):
                typed += [option] if each is True else [option, str(each)]
        return typed


@dataclass(frozen=True)
class PatchedReading(Reading):
    patches: Patches = None

    @property
    def keywords(self) -> dict[str, Any]:
        return {**super().keywords, "patches": self.patches or ()}


@dataclass(frozen=True)
class Training:
    preset: Annotated[
        str | None, Option(metavar="NAME", help="fast (the default), thorough, or paper, which needs a GPU.")
    ] = None
    encoder: Annotated[str | None, Option(metavar="NAME", help="A Hugging Face encoder, by name or folder.")] = None
    epochs: Annotated[int | None, Option(metavar="N", min=1, help="Default: by the size of the data.")] = None
    batch_size: Annotated[int | None, Option(metavar="N", min=1, help="Encoder inputs a step, over all processes.")] = (
        None
    )
    learning_rate: Annotated[
        float | None, Option(metavar="RATE", min=0, help="Of the encoder, or of the head where the encoder is frozen.")
    ] = None
    max_steps: Annotated[
        int | None, Option(metavar="N", min=1, help="Stop each training after this many steps, as a trial.")
    ] = None
    seed: Annotated[
        int | None, Option(metavar="S", min=0, max=2**31, help="Seeds the folds and the training. Default: 0.")
    ] = None


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer wants each option in the signature, so a parameter that is a dataclass is spread into its fields."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)}
    spread = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, each in own.items()
        for parameter in (inspect.signature(each.annotation).parameters.values() if name in groups else [each])
    ]

    @wraps(command)
    def gathering(**given: Any) -> None:
        gathered = {name: kind(*(given.pop(field.name) for field in fields(kind))) for name, kind in groups.items()}
        command(**given, **gathered)

    gathering.__dict__["__signature__"] = inspect.Signature(spread)
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return gathering
