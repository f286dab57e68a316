"""The options for training, as the commands and the API take them. None leaves a choice to the preset."""

from typing import Annotated

import msgspec

from auditor.corpus.options import Help


class TrainingOptions(msgspec.Struct, frozen=True):
    """For any training, an experiment's too."""

    preset: Annotated[str | None, Help("NAME", "fast (the default), thorough, or paper, which needs a GPU.")] = None
    encoder: Annotated[str | None, Help("NAME", "A Hugging Face encoder, by name or folder.")] = None
    epochs: Annotated[int | None, Help("N", "Default: by the size of the data.", least=1)] = None
    batch_size: Annotated[int | None, Help("N", "Encoder inputs in each step, over all processes.", least=1)] = None
    learning_rate: Annotated[
        float | None, Help("RATE", "Of the encoder, or of the head where the encoder is frozen.", least=0)
    ] = None
    max_steps: Annotated[int | None, Help("N", "Stop each training after this many steps, as a trial.", least=1)] = None
    seed: Annotated[int | None, Help("S", "Seeds the folds and the training. Default: 0.", least=0, most=2**31)] = None


class ModelOptions(TrainingOptions, frozen=True):
    """Where the user also chooses the kind of model."""

    heads: Annotated[str | None, Help("NAMES", "pair (the fast model), marker, or any of h1,h2,h3,decoder.")] = None
    marking: Annotated[str | None, Help("NAME", "mix (the default), entities, mask or abstract.")] = None


class PredictionOptions(ModelOptions, frozen=True):
    """For the model that predicts an audit's own examples."""

    folds: Annotated[int | None, Help("N", "Folds of cross-validation. Default: 3.", least=2)] = None
