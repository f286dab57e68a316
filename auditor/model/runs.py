"""Predicting a split with models that have not seen it. Every stage is kept in the run's folder, so it can resume."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from auditor.corpus.examples import reverse_rows, sentence_keys, swapped
from auditor.files.writing import remove
from auditor.model.classifier import Classifier
from auditor.model.folds import folds_of
from auditor.model.hardware import Hardware
from auditor.model.prediction import predict_in_blocks
from auditor.model.settings import Settings
from auditor.model.training import train
from auditor.progress import Progress

TINY = 1e-12


@dataclass
class Output:
    labels: list[str]
    probabilities: np.ndarray  # [example, label]
    reverse: pd.DataFrame  # for unlisted reverses of no-relation pairs, by example


@dataclass
class Runner:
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
        checkpoint = self._train(classifier, name, examples, description)
        if self.hardware.is_main:
            classifier.save(folder, sentence_keys(examples["text"]))
            remove(checkpoint)
        self.hardware.wait()
        return classifier

    def out_of_fold(self, settings: Settings, examples: pd.DataFrame) -> Output:
        fold_of = folds_of(examples, settings.folds, settings.seed)
        output = self._empty(examples, [])
        shared = self._encoded(settings, examples) if settings.is_frozen else None
        for fold in range(count := fold_of.max() + 1):
            name, part = f"fold-{fold + 1}", f"fold {fold + 1} of {count}"
            others = examples[fold_of != fold]
            if shared:
                classifier = shared.restarted(sorted(others["label"].unique()))
                self._train(classifier, name, others, f"Training {part}")
            else:
                classifier = self.trained(name, settings, others, f"Training {part}")
            self._fill(output, classifier, examples, np.flatnonzero(fold_of == fold), name, f"Predicting {part}")
        return output

    def held_out(self, classifier: Classifier, examples: pd.DataFrame) -> Output:
        output = self._empty(examples, self._own_names(classifier))
        self._fill(output, classifier, examples, np.arange(len(examples)), "all", "Predicting")
        return output

    def _train(self, classifier: Classifier, name: str, examples: pd.DataFrame, description: str) -> Path:
        checkpoint = self.folder / f".{name}.checkpoint"
        train(
            classifier, examples, self.hardware, checkpoint=checkpoint, description=description, progress=self.progress
        )
        return checkpoint

    def _encoded(self, settings: Settings, examples: pd.DataFrame) -> Classifier:
        """A classifier whose frozen encoder has read every sentence, if they fit in memory. It sees no label."""
        classifier = Classifier.untrained(settings, [], self.negative)
        batcher = classifier.batcher(examples, self.hardware.device)
        if classifier.frozen and batcher.lengths.sum() < classifier.frozen.capacity:
            classifier.frozen.prepare(batcher.inputs.passages, self.hardware, progress=self.progress)
        return classifier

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
        blocks = self.folder / "blocks" / name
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
