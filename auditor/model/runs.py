"""Predicting a split with models that have not seen it. Every stage is kept in the run's folder, so it can resume."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor.corpus.examples import reverse_rows, sentence_keys, swapped
from auditor.files.writing import remove
from auditor.model.classifier import Classifier
from auditor.model.documents import is_whole
from auditor.model.hardware import Hardware
from auditor.model.predicting import predict_in_blocks
from auditor.model.settings import Settings, folds_of
from auditor.model.training import Trainer, train
from auditor.progress import Progress

TINY = 1e-12
RESUMABLE = "unfinished"


@dataclass
class Output:
    labels: list[str]
    probabilities: np.ndarray  # [example, label]
    reverse: (
        pd.DataFrame
    )  # by example: what is predicted the other way round, for a no-relation pair that is listed once


class Fold(NamedTuple):
    name: str
    title: str
    own: np.ndarray  # [example], true where it is the fold's to predict


@dataclass
class Runner:
    """Trains and predicts, keeping its models and unfinished work in `folder`."""

    folder: Path
    negative: str
    hardware: Hardware
    progress: Progress

    def trained(
        self, name: str, settings: Settings, examples: pd.DataFrame, description: str = "Training"
    ) -> Classifier:
        """Trains a model into the subfolder `name`, unless one is there."""
        folder = self.folder / name
        if folder.exists():
            return Classifier.load(folder)
        classifier = Classifier.untrained(settings, sorted(examples["label"].unique()), self.negative)
        trainer = Trainer(classifier, examples, self.hardware, self._checkpoint(name))
        train(trainer, description=description, progress=self.progress)
        if self.hardware.is_main:
            classifier.save(folder, sentence_keys(examples["text"]))
            remove(self._checkpoint(name))
        self.hardware.wait()
        return classifier

    def out_of_fold(self, settings: Settings, examples: pd.DataFrame) -> Output:
        """Predicts each fold of the examples with a model that was trained on the other folds."""
        fold_of = folds_of(examples, settings.folds, settings.seed)
        output = self._empty(examples, [])
        count = fold_of.max() + 1
        folds = [Fold(f"fold-{at + 1}", f"fold {at + 1} of {count}", fold_of == at) for at in range(count)]
        classifiers = (
            self._on_one_encoder(settings, examples, folds)
            if settings.is_frozen
            else (self.trained(fold.name, settings, examples[~fold.own], f"Training {fold.title}") for fold in folds)
        )
        for fold, classifier in zip(folds, classifiers, strict=True):
            self._fill(output, classifier, examples, np.flatnonzero(fold.own), fold.name, f"Predicting {fold.title}")
        return output

    def held_out(self, classifier: Classifier, examples: pd.DataFrame) -> Output:
        """Predicts all the examples with a classifier that was trained on others."""
        output = self._empty(examples, self._own_names(classifier))
        self._fill(output, classifier, examples, np.arange(len(examples)), "all", "Predicting")
        return output

    def tidy(self) -> None:
        """Once the output is stored, nothing is left to resume."""
        remove(self.folder / RESUMABLE)

    def _checkpoint(self, name: str) -> Path:
        return self.folder / RESUMABLE / f"{name}.checkpoint"

    def _on_one_encoder(self, settings: Settings, examples: pd.DataFrame, folds: list[Fold]) -> Iterator[Classifier]:
        """Each fold's classifier. If the sentences' states fit in memory, they are computed once, for all the folds."""
        shared = Classifier.untrained(settings, [], self.negative)
        both_ways = examples if is_whole(examples) else pd.concat([examples, swapped(examples)])
        passages = shared.marker.inputs(both_ways).passages
        assert shared.frozen
        if fits := sum(map(len, passages)) < shared.frozen.capacity:
            shared.frozen.prepare(passages, self.hardware, progress=self.progress)
        groups = {f"Training {len(folds)} folds": folds}
        if not fits or self.hardware.processes > 1:
            groups = {f"Training {fold.title}": [fold] for fold in folds}
        for description, group in groups.items():
            trainers = [self._trainer(shared, examples[~fold.own], fold.name) for fold in group]
            train(*trainers, description=description, progress=self.progress)
            yield from (trainer.classifier for trainer in trainers)

    def _trainer(self, shared: Classifier, examples: pd.DataFrame, name: str) -> Trainer:
        classifier = shared.restarted(sorted(examples["label"].unique()))
        return Trainer(classifier, examples, self.hardware, self._checkpoint(name))

    def _own_names(self, classifier: Classifier) -> list[str]:
        return [self.negative if label == classifier.negative else label for label in classifier.labels]

    def _empty(self, examples: pd.DataFrame, more_labels: list[str]) -> Output:
        labels = sorted({*examples["label"].unique(), *more_labels})
        reverse = pd.DataFrame(
            {"reverse_relation": "", "reverse_probability": np.float32(0), "reverse_related": np.float32("nan")},
            index=range(len(examples)),
        )
        return Output(labels, np.zeros((len(examples), len(labels)), np.float32), reverse)

    def _fill(
        self,
        output: Output,
        classifier: Classifier,
        examples: pd.DataFrame,
        rows: np.ndarray,
        name: str,
        description: str,
    ) -> None:
        own, names = examples.iloc[rows], self._own_names(classifier)
        turned = np.zeros(len(own), bool)
        if classifier.settings.one_pass and self.negative in names:
            turned = (own["label"] == self.negative).to_numpy() & (reverse_rows(own) < 0)
        both = pd.concat([own, swapped(own[turned])], ignore_index=True)
        source, columns = np.concatenate([rows, rows[turned]]), pd.Index(output.labels).get_indexer(names)
        blocks = self.folder / RESUMABLE / name
        for places, predicted in predict_in_blocks(
            classifier, both, self.hardware, blocks=blocks, description=description, progress=self.progress
        ):
            is_own = places < len(own)
            forward = predicted[is_own, : len(names)] + TINY  # without the class for reversed pairs
            output.probabilities[np.ix_(source[places[is_own]], columns)] = forward / forward.sum(1, keepdims=True)
            if not is_own.all():
                backward, at = predicted[~is_own], source[places[~is_own]]
                backward[:, names.index(self.negative)] = 0
                relations = backward[:, : len(names)]
                output.reverse.loc[at, "reverse_relation"] = np.array(names)[relations.argmax(1)]
                output.reverse.loc[at, "reverse_probability"] = relations.max(1)
                output.reverse.loc[at, "reverse_related"] = backward.sum(1)
