"""Loading pretrained models from the Hugging Face hub or a folder."""

from typing import Any

import transformers
from torch import nn

from auditor.errors import AuditorError

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

MAX_TOKENS = 512


def pretrained(loader: Any, name: str, **options: Any) -> Any:
    try:
        return loader.from_pretrained(name, **options)
    except (OSError, ValueError) as error:
        raise AuditorError(
            f"The model {name} cannot be loaded: {str(error).splitlines()[0]} "
            "Give a model on huggingface.co, or without a network, a folder that holds one."
        ) from None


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
