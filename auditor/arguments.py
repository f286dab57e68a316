"""The public API's arguments: paths, datasets, and the options that are given as keywords."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, get_args, get_type_hints

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.options import DataOptions, FileOptions
from auditor.errors import AuditorError

PathLike = str | Path
Paths = PathLike | Sequence[PathLike]
Dataset: TypeAlias = PathLike | pd.DataFrame | Any  # or a Hugging Face `Dataset` or `DatasetDict`
Function = TypeVar("Function", bound=Callable[..., Any])


def as_paths(paths: Paths) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]


def takes(*kinds: type[msgspec.Struct]) -> Callable[[Function], Function]:
    """Shows these kinds' fields in place of a function's `**`, so that `help` and a notebook's completion list them."""

    def named(function: Function) -> Function:
        signature = inspect.signature(function)
        own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        names = [name for kind in kinds for name in kind.__struct_fields__ if name not in signature.parameters]
        options = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in names]
        function.__dict__["__signature__"] = signature.replace(parameters=[*own, *options])
        return function

    return named


def options_from(given: Mapping[str, Any], *kinds: type[msgspec.Struct]) -> list[dict[str, Any]]:
    """For each kind of options, the `given` keywords that are its fields, converted to their types.

    None counts as not given. An unknown name or a value out of range raises.
    """
    hints = [get_type_hints(kind, include_extras=True) for kind in kinds]
    known = [name for own in hints for name in own]
    for name in given:
        if name not in known:
            close = get_close_matches(name, known, n=1)
            advice = f"Did you mean {close[0]!r}?" if close else f"The options: {', '.join(known)}."
            raise AuditorError(f"There is no option {name!r}. {advice}")
    values = {name: value for name, value in given.items() if value is not None}
    return [{name: _typed(name, values[name], own[name]) for name in own if name in values} for own in hints]


def _typed(name: str, value: Any, hint: Any) -> Any:
    """Paths and labels become text, and numpy's numbers Python's."""
    kind, described = get_args(hint)
    try:
        if kind == tuple[str, ...]:
            return tuple(map(str, as_paths(value)))
        if kind == dict[str, str]:
            return {str(key): str(each) for key, each in dict(value).items()}
        if kind == str | None:
            return ",".join(value) if isinstance(value, list | tuple) else str(value)
        value = msgspec.convert(value.item() if isinstance(value, np.generic) else value, kind, strict=False)
    except (TypeError, ValueError, msgspec.ValidationError) as error:
        raise AuditorError(f"The option {name} cannot be {value!r}: {error}.") from None
    if described.least is not None and value < described.least:
        raise AuditorError(f"The option {name} is at least {described.least}, and cannot be {value}.")
    if described.most is not None and value > described.most:
        raise AuditorError(f"The option {name} is at most {described.most}, and cannot be {value}.")
    return value


def data_options(given: Mapping[str, Any], kind: type[FileOptions] = DataOptions) -> DataOptions:
    return DataOptions(**options_from(given, kind)[0])
