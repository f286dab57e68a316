"""Pretrained encoders: loading one, freezing its layers, and giving it passages of like length."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from auditor.errors import AuditorError
from auditor.model.settings import BASE_READER, MULTILINGUAL_READER, REVISIONS, SMALL_READER

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

MAX_TOKENS = 512


def pretrained(loader: Any, name: str, revision: str | None = None, **options: Any) -> Any:
    """From a folder, or from the hub at the given or pinned revision.

    Behind a proxy that refuses the hub, transformers fails even for a downloaded model, so that is then loaded offline.
    """
    load = partial(loader.from_pretrained, name, revision=revision or REVISIONS.get(name, "main"), **options)
    try:
        return load()
    except Exception as error:  # the hub's client lets through the errors of whichever HTTP library it uses
        with suppress(OSError, ValueError):
            return load(local_files_only=True)
        cause = str(error).partition("\n")[0].rstrip(".")
        raise _not_loaded(name, f"{cause} ({type(error).__name__})") from None


def pretrained_tokenizer(name: str, revision: str | None = None) -> Any:
    if name in (SMALL_READER, BASE_READER, MULTILINGUAL_READER):
        # As it was saved. AutoTokenizer builds the same one anew, which takes over a second.
        return pretrained(transformers.PreTrainedTokenizerFast, name, revision)
    tokenizer = pretrained(transformers.AutoTokenizer, name, revision)
    # Without its files, transformers makes up a tokenizer to which every word is unknown.
    if set(tokenizer.get_vocab()) <= {*tokenizer.all_special_tokens, *tokenizer.get_added_vocab(), "▁"}:
        raise _not_loaded(name, "its tokenizer's files are missing")
    return tokenizer


def _not_loaded(name: str, cause: str) -> AuditorError:
    return AuditorError(
        f"The model {name} cannot be loaded: {cause}. "
        "Give a model on huggingface.co, or without a network, a folder that holds one."
    )


def token_limit(tokenizer: Any, config: Any) -> int:
    # RoBERTa's first two positions are reserved.
    limit = min(MAX_TOKENS, tokenizer.model_max_length, getattr(config, "max_position_embeddings", MAX_TOKENS) - 2)
    return limit // 2 * 2  # batches are padded to an even length


def freeze_lower_layers(encoder: Any, share: float) -> None:
    """Freezes the embeddings and a share of the layers, which then need no backward pass."""
    if getattr(encoder, "pooler", None) is not None:
        encoder.pooler = None
    layers = _layers(encoder)
    if share == 1 or (share and layers):
        encoder.requires_grad_(False)
        layers[int(len(layers) * share) :].requires_grad_(True)


def drop_layers_above(encoder: Any, depth: int) -> None:
    del _layers(encoder)[depth:]


def _layers(encoder: Any) -> nn.ModuleList:
    """Empty if the encoder has no plain list of all its layers, as where they share their weights."""
    lists = (part for part in encoder.modules() if isinstance(part, nn.ModuleList))
    return next((part for part in lists if len(part) == encoder.config.num_hidden_layers), nn.ModuleList())


def rounded_up(size: int, step: int) -> int:
    """CPU kernels are compiled for each new shape, so it pays to have few shapes."""
    return -(-size // step) * step


def padded(sequences: Sequence[np.ndarray], pad_id: int, device: torch.device) -> tuple[Tensor, Tensor]:
    lengths = np.array([len(sequence) for sequence in sequences])
    present = np.arange(rounded_up(lengths.max(), 2)) < lengths[:, None]
    ids = np.full(present.shape, pad_id, np.int64)
    ids[present] = np.concatenate(sequences)
    return torch.from_numpy(ids).to(device), torch.from_numpy(present).to(device)


def hidden_states(encoder: Any, ids: Tensor, present: Tensor, depths: Sequence[int], limit: int) -> list[Tensor]:
    """For each depth, [passage, token, d]. Past `limit` tokens, a passage is read in windows.

    Each later window has the passage's first token and then a quarter of context, which the window before has read.
    """
    windows, context = [], limit // 4
    for start in (0, *range(limit, ids.shape[1], limit - context)):
        places = torch.arange(max(0, start - context), ids.shape[1], device=ids.device)[:limit]
        places[0] = 0
        every = encoder(input_ids=ids[:, places], attention_mask=present[:, places], output_hidden_states=True)
        windows.append([every.hidden_states[depth][:, min(start, context) :] for depth in depths])
    return [torch.cat(parts, 1) for parts in zip(*windows, strict=True)]


def padding_bias(present: Tensor, like: Tensor) -> Tensor:
    """What attention adds to its scores, so as not to see padding."""
    return like.new_zeros(present.shape).masked_fill(~present, -torch.inf)


def token_budget(device: torch.device) -> int:
    """For a batch in inference. A CPU is quickest on what fits its cache."""
    return 768 if device.type == "cpu" else 16_384


def by_token_budget(lengths: np.ndarray, budget: int) -> list[np.ndarray]:
    """Positions in groups, shortest first. A padded group has at most `budget` tokens, or one member."""
    order = np.argsort(lengths, kind="stable")
    groups, first = [], 0
    for last, length in enumerate(lengths[order].tolist()):
        if last > first and (last + 1 - first) * length > budget:
            groups.append(order[first:last])
            first = last
    return [*groups, order[first:]] if len(order) else []
