"""Linear layers in 8-bit integers, for x86 processors without bf16. They are for inference only.

Plain quantisation ruins an encoder, because a few tokens and a few dimensions are far larger than the rest. So each
token has its own scale, each dimension is centred, and the widest dimensions stay in fp32 (Dettmers et al.,
LLM.int8(), arXiv 2208.07339).
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

WEIGHT_LEVELS = 63  # AVX2 adds two products in 16 bits, which full 8-bit weights would overflow
INPUT_LEVELS = 255
EXACT_DIMENSIONS = 16
# Which dimensions are wide depends on the model and hardly on the text, so one sentence shows them.
SAMPLE = (
    "In 1969, after a long career at Boeing in Seattle, Mary Johnson (born 4 May 1921) moved to Lyon, France, "
    "where she founded a small company with her husband Paul and wrote three novels."
)


@torch.no_grad()
def quantise(layers: nn.Module, read_sample: Callable[[], object]) -> None:
    """Replaces each linear layer through which `read_sample` sends a sequence of tokens."""
    names = {layer: name for name, layer in layers.named_modules() if isinstance(layer, nn.Linear)}
    inputs: dict[nn.Linear, Tensor] = {}
    hooks = [
        layer.register_forward_pre_hook(lambda layer, given: inputs.update({layer: given[0].flatten(0, -2)}))
        for layer in names
    ]
    read_sample()
    for hook in hooks:
        hook.remove()
    for layer, tokens in inputs.items():
        if len(tokens) > 1:
            layers.set_submodule(names[layer], IntegerLinear(layer, tokens))


class IntegerLinear(nn.Module):
    def __init__(self, linear: nn.Linear, sample: Tensor) -> None:
        super().__init__()
        centre = sample.median(0).values
        self.exact = (sample - centre).abs().amax(0).topk(min(EXACT_DIMENSIONS, len(centre))).indices
        self.rounded = torch.ones_like(centre).index_fill(0, self.exact, 0)
        self.shift = -centre * self.rounded
        weight = linear.weight * self.rounded
        self.steps = weight.abs().amax(1).clamp(min=1e-9) / WEIGHT_LEVELS
        levels = (weight / self.steps[:, None]).round()
        self.packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None)
        self.zero_points = torch.zeros(len(levels), dtype=torch.long)
        # What the exact dimensions, a token's lowest value and a constant add to the output.
        self.rest = torch.vstack([linear.weight[:, self.exact].T, levels.sum(1) * self.steps, linear(-self.shift)])

    def forward(self, x: Tensor) -> Tensor:
        tokens = x.flatten(0, -2)
        centred = torch.addcmul(self.shift, tokens, self.rounded)
        low = centred.amin(1, keepdim=True)
        step = (centred.amax(1, keepdim=True) - low).clamp(min=1e-9) / INPUT_LEVELS
        levels = centred.sub_(low - step / 2).mul_(1 / step).to(torch.uint8)
        y = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self.packed, self.steps, self.zero_points, None, 1.0, 0, torch.float32, "none", [], ""
        )
        y.mul_(step).addmm_(torch.hstack([tokens.index_select(1, self.exact), low, torch.ones_like(low)]), self.rest)
        return y.unflatten(0, x.shape[:-1])
