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
    depth = encoder.config.num_hidden_layers
    layers = next((part for part in encoder.modules() if isinstance(part, nn.ModuleList) and len(part) == depth), None)
    if share == 1:
        encoder.requires_grad_(False)
    elif share and layers is not None:
        encoder.requires_grad_(False)
        layers[int(depth * share) :].requires_grad_(True)
