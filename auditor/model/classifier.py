"""A relation classifier: its network, marking and labels, and its folder on disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError
from safetensors.torch import load_model, save_model
from transformers import AutoConfig, AutoModel

from auditor.errors import AuditorError
from auditor.files.writing import replacing, write_json
from auditor.model.encoders import (
    freeze_lower_layers,
    pretrained,
    pretrained_tokenizer,
    token_limit,
)
from auditor.model.frozen import FrozenStates
from auditor.model.hardware import Hardware
from auditor.model.inputs import MARKER_TOKENS, Batcher, Marker
from auditor.model.one_pass_networks import LightNetwork, PairHead, TunedNetwork
from auditor.model.paper_networks import EntityMarkerNetwork, PaperNetwork
from auditor.model.settings import DESCRIPTION, ENTITY_MARKER, SAVED_VERSION, SENTENCES, WEIGHTS, Settings, read_saved


@contextmanager
def as_os_error() -> Iterator[None]:
    """safetensors reports a full disk with an error of its own."""
    try:
        yield
    except SafetensorError as error:
        raise OSError(str(error)) from None


class Classifier:
    """Its classes are `labels`, and one more for the reverse of a related pair (see `training_rows`)."""

    def __init__(self, settings: Settings, labels: list[str], negative: str, tokenizer: Any, encoder: Any) -> None:
        torch.manual_seed(settings.seed)
        self.settings, self.labels, self.negative, self.tokenizer = settings, labels, negative, tokenizer
        self.marker = Marker(
            tokenizer,
            settings.marking,
            one_pass=settings.one_pass,
            max_tokens=token_limit(tokenizer, encoder.config),
            reach=settings.reach,
        )
        if not settings.one_pass and encoder.get_input_embeddings().num_embeddings < len(tokenizer) + MARKER_TOKENS:
            encoder.resize_token_embeddings(len(tokenizer) + MARKER_TOKENS, mean_resizing=False)
        freeze_lower_layers(encoder, settings.frozen_share)
        self.pad_id = tokenizer.pad_token_id or 0
        self.frozen: FrozenStates | None = None
        self.network: PairHead | EntityMarkerNetwork | PaperNetwork
        if settings.is_frozen:
            self.network = LightNetwork(encoder, len(labels) + 1)
            self.frozen = FrozenStates(encoder, self.network.depths, self.pad_id, self.marker.max_tokens)
        elif settings.one_pass:
            self.network = TunedNetwork(encoder, len(labels) + 1, self.marker.max_tokens)
        elif settings.heads == (ENTITY_MARKER,):
            self.network = EntityMarkerNetwork(encoder, len(labels))
        else:
            frame = len(self.marker.prefix), len(self.marker.suffix)
            self.network = PaperNetwork(encoder, settings.heads, len(labels), frame)

    @classmethod
    def untrained(cls, settings: Settings, labels: list[str], negative: str) -> "Classifier":
        torch.manual_seed(settings.seed)
        encoder = pretrained(AutoModel, settings.encoder, settings.revision, dtype=torch.float32)
        if encoder.config.is_encoder_decoder:
            raise AuditorError(f"{settings.encoder} has a decoder too. --encoder takes an encoder, such as BERT.")
        return cls(settings, labels, negative, pretrained_tokenizer(settings.encoder, settings.revision), encoder)

    @classmethod
    def load(cls, folder: Path) -> "Classifier":
        saved = read_saved(folder)
        encoder = AutoModel.from_config(pretrained(AutoConfig, str(folder)), dtype=torch.float32)
        classifier = cls(saved.settings, saved.labels, saved.negative, pretrained_tokenizer(str(folder)), encoder)
        try:
            load_model(classifier.network, folder / WEIGHTS)
        except (OSError, RuntimeError, SafetensorError) as error:
            raise AuditorError(f"{folder / WEIGHTS} is damaged ({error}). Copy or train the model again.") from None
        return classifier

    def restarted(self, labels: list[str]) -> "Classifier":
        """A new, untrained classifier on the same frozen encoder, with the states that it has computed."""
        other = Classifier(self.settings, labels, self.negative, self.tokenizer, self.network.encoder)
        other.frozen = self.frozen
        return other

    def seed_dropout(self, step: int, hardware: Hardware) -> None:
        seed = self.settings.seed * 1_000_003 + step
        if isinstance(self.network, LightNetwork):
            self.network.dropout_seed = seed
        else:
            torch.manual_seed(seed * hardware.processes + hardware.rank)

    def exactly(self) -> "Classifier":
        """Always in fp32, so that it answers alike on every machine."""
        if self.frozen:
            self.frozen.exact = True
        return self

    def save(self, folder: Path, trained_on: np.ndarray) -> None:
        """`trained_on` are the keys of the training sentences, which the model must never judge."""
        with replacing(folder) as scratch, as_os_error():
            scratch.mkdir()
            self.tokenizer.save_pretrained(scratch)
            self.network.encoder.config.save_pretrained(scratch)
            save_model(self.network, str(scratch / WEIGHTS))
            np.save(scratch / SENTENCES, np.unique(trained_on))
            saved = {"settings": asdict(self.settings), "labels": self.labels, "negative": self.negative}
            write_json(scratch / DESCRIPTION, {"version": SAVED_VERSION, **saved})

    def batcher(self, examples: pd.DataFrame, device: torch.device) -> Batcher:
        return Batcher(self.marker.inputs(examples), self.pad_id, device, self.frozen)
