"""Training one model and scoring it. Results are kept, so experiments resume and share their models."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from msgspec import structs

from auditor.corpus.examples import fingerprint
from auditor.files.digests import code_digest, digest, model_identity
from auditor.files.writing import read_json, remove, write_json
from auditor.model.documents import set_aside_other_facts
from auditor.model.settings import Settings, choose_settings
from auditor.predictions.classifying import types_digest
from auditor.predictions.runs import examples_identity
from auditor.stats.scores import score
from auditor.store.folder import Store

if TYPE_CHECKING:
    from auditor.model.classifier import Classifier
    from auditor.model.runs import Runner

MEASURES = ("f1", "macro_f1", "accuracy")
TINY = 1e-30
REUSED = {(("h3",), "mix"), (("decoder",), "mix")}  # the models that several experiments look into


@dataclass(frozen=True)
class Trials:
    store: Store
    training: pd.DataFrame
    test: pd.DataFrame
    limit: int | None  # of each split's examples
    options: dict[str, Any]  # for `choose_settings`
    seeds: int
    runner: "Runner"
    labels: str = ""  # which of several sets of labels `training` has, for showing progress
    epochs: set[int] = field(default_factory=set)  # of the models asked for so far

    def settings(self, heads: str, marking: str = "mix") -> list[Settings]:
        first = choose_settings(**{**self.options, "heads": heads, "marking": marking})
        return [replace(first, seed=first.seed + number) for number in range(self.seeds)]

    def model(self, settings: Settings) -> "Classifier":
        what = self.labels or f"{'+'.join(settings.heads)}, {settings.marking} marking"
        description = f"Training a model ({what}, seed {settings.seed})"
        return self.runner.trained(self._key(settings), settings, self.training, description)

    def scores(self, heads: str, marking: str = "mix", *, among: pd.Series | None = None) -> dict[str, float]:
        """The mean over seeds of each measure, on the test examples `among`, and the deviation of F1."""
        rows = np.ones(len(self.test), bool) if among is None else among.to_numpy()
        runs = scores_of(
            self.test["label"][rows], [each[rows] for each in self.by_seed(heads, marking)], self.store.negative
        )
        spread = {"f1_deviation": float(runs["f1"].std())} if self.seeds > 1 else {}
        return {**runs[list(MEASURES)].mean().to_dict(), **spread}

    def by_seed(self, heads: str, marking: str = "mix", threshold: float = 0) -> list[pd.Series]:
        return [self.predictions(settings, threshold) for settings in self.settings(heads, marking)]

    def kept(self, name: str, settings: Settings, compute: Callable[[], Any]) -> Any:
        self.epochs.add(settings.schedule(self.training)[0])
        path = self.runner.folder / f"{name}-{self._key(settings)}.json"
        if not path.exists():
            write_json(path, compute())
        return read_json(path)

    def predictions(self, settings: Settings, threshold: float = 0) -> pd.Series:
        """Each example's likeliest relation, if its log-odds against no relation are over the `threshold`."""
        negative = self.store.negative

        def compute() -> tuple[list[str], list[float]]:
            from auditor.model.predicting import predict

            model = self.model(settings)
            probabilities = predict(model, self.test, self.runner.hardware, progress=self.store.progress)
            set_aside_other_facts(self.test, model.labels, probabilities)
            own, is_negative = probabilities[:, : len(model.labels)], np.array(model.labels) == negative
            related, unrelated = own * ~is_negative, own[:, is_negative].sum(1)
            odds = np.log((related.max(1) + TINY) / (unrelated + TINY))
            return [model.labels[best] for best in related.argmax(1)], odds.tolist()

        relations, odds = self.kept("relations", settings, compute)
        if (settings.heads, settings.marking) not in REUSED:
            remove(self.runner.folder / self._key(settings))
        return pd.Series(relations, self.test.index, dtype="str").where(np.array(odds) > threshold, negative)

    def _key(self, settings: Settings) -> str:
        return digest(self._data_key, asdict(settings), self._encoder_key, code_digest("model"))

    @cached_property
    def _encoder_key(self) -> str:
        return model_identity(self.options["encoder"])

    @cached_property
    def _data_key(self) -> str:
        tables = self.training, self.test
        return digest(examples_identity(self.store), *map(fingerprint, tables), types_digest(*tables))


def scores_of(labels: pd.Series, runs: list[pd.Series], negative: str) -> pd.DataFrame:
    """A row of scores for each run's predictions."""
    return pd.DataFrame(structs.asdict(score(labels, predicted, negative)) for predicted in runs)


def at_most(limit: int | None, examples: pd.DataFrame) -> pd.DataFrame:
    return examples.sample(limit, random_state=0) if limit and limit < len(examples) else examples
