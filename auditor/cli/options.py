"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable, Iterator
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec
from typer import Argument, Option

from auditor import DataOptions, FileOptions, ModelOptions, PredictionOptions, TrainingOptions
from auditor.errors import AuditorError

DEFAULT_AUDIT = Path("audit")
DATASET_HELP = "A file, folder or zip, or a known name: wikidata, conll04, tacred, tacrev, retacred."

Dataset = Annotated[str, Argument(metavar="DATASET", help=DATASET_HELP)]
OptionalDataset = Annotated[str | None, Argument(metavar="[DATASET]", help=f"{DATASET_HELP} Default: the audit's own.")]
AuditFolder = Annotated[Path, Option("--audit", metavar="DIR", envvar="AUDITOR_AUDIT", help="The audit's folder.")]
Relations = Annotated[
    Path | None,
    Option(metavar="FILE", help="Your own names and wording for the labels, as `relations --output` writes them."),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Csv = Annotated[
    Path | None,
    Option("--output", metavar="FILE", help="Write the result here: .csv, .tsv, .xlsx, .jsonl or .parquet."),
]
MachineVerdicts = Annotated[
    bool, Option("--machine-verdicts", help="Use model and simulated verdicts where no person has judged.")
]
ReviewerName = Annotated[str | None, Option(metavar="NAME", help="Who is reviewing. Default: your login name.")]

Device = Annotated[str | None, Option(metavar="NAME", help="cpu, cuda or mps. Default: the fastest.")]
EntailmentModel = Annotated[
    str | None,
    Option(metavar="NAME", help="The reader: base, large, multilingual, or a Hugging Face NLI model. Remembered."),
]
EntailmentBudget = Annotated[
    int | None,
    Option(
        metavar="N",
        min=0,
        help="Let the reader take as long as N claims on the base model; 0 turns it off. "
        "Default: by the dataset's size. Remembered.",
    ),
]

Endpoint = Annotated[
    str | None, Option(metavar="URL", envvar="AUDITOR_ENDPOINT", help="A SPARQL endpoint. Default: Wikidata's.")
]
Contact = Annotated[
    str | None,
    Option(metavar="EMAIL", envvar="AUDITOR_CONTACT", help="An email or URL, which Wikidata requires. Remembered."),
]
Refresh = Annotated[bool, Option("--refresh", help="Ignore Wikidata's stored answers and ask again.")]


# A parameter of one of these types stands for an option for each field, and gets those that were given as keywords.
Keywords = dict[str, Any]
ForData = Annotated[Keywords, DataOptions]
ForFiles = Annotated[Keywords, FileOptions]
ForTraining = Annotated[Keywords, TrainingOptions]
ForModel = Annotated[Keywords, ModelOptions]
ForPrediction = Annotated[Keywords, PredictionOptions]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer wants each option in the signature, so a group of options is spread into its fields."""
    groups = {}
    spread: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if get_args(parameter.annotation)[:1] == (Keywords,):
            groups[name] = get_args(parameter.annotation)[1]
            spread += _parameters(groups[name])
        else:
            spread.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))

    @wraps(command)
    def gathering(**given: Any) -> None:
        gathered = {name: _take_keywords(kind, given) for name, kind in groups.items()}
        command(**given, **gathered)

    gathering.__dict__["__signature__"] = inspect.Signature(spread)
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return gathering


def as_typed(reading: Keywords) -> list[str]:
    """The reading options as arguments, for suggesting the next command."""
    typed = []
    for name, _, described in _fields(DataOptions):
        flag, value = _flag(name, described), reading.get(name, [])
        if isinstance(value, dict):
            value = [f"{ours}={theirs}" for ours, theirs in value.items()]
        for each in value if isinstance(value, list) else [value]:
            typed += [flag] if each is True else [flag, str(each)]
    return typed


def _fields(kind: type[msgspec.Struct]) -> Iterator[tuple[str, Any, Any]]:
    """Each one's name, type and help."""
    for name, hint in get_type_hints(kind, include_extras=True).items():
        own_type, described = get_args(hint)
        yield name, own_type, described


def _flag(name: str, described: Any) -> str:
    return described.flag or "--" + name.replace("_", "-")


def _parameters(kind: type[msgspec.Struct]) -> Iterator[inspect.Parameter]:
    for name, hint, described in _fields(kind):
        option = Option(
            _flag(name, described),
            metavar=described.metavar or None,
            help=described.text,
            min=described.least,
            max=described.most,
        )
        typed = list[str] | None if get_origin(hint) in (tuple, dict) else hint
        default = False if hint is bool else None
        yield inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[typed, option]
        )


def _take_keywords(kind: type[msgspec.Struct], given: Keywords) -> Keywords:
    keywords = {}
    for name, hint, described in _fields(kind):
        value = given.pop(name)
        if value is None or value is False:
            continue
        if get_origin(hint) is dict:
            pairs = [text.partition("=")[::2] for text in value]
            if not all(map(all, pairs)):
                raise AuditorError(f"{_flag(name, described)} takes {described.metavar}. {described.text}")
            value = dict(pairs)
        keywords[name] = value
    return keywords
