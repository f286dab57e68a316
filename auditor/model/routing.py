"""The routing layer, from which the routing heads are built."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def _normal(*shape: int, deviation: float) -> nn.Parameter:
    return nn.Parameter(torch.randn(shape) * deviation)


def _zeros(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(shape))


class Routing(nn.Module):
    """Sequence routing (Heinsen 2022, arXiv 2211.11754), under that paper's parameter names.

    Maps n vectors of size d_in to n_out of size d_out. With `n_in` None, n may vary.
    """

    def __init__(self, n_in: int | None, n_out: int, d_in: int, d_out: int, iterations: int = 2) -> None:
        super().__init__()
        self.variable_length, self.n_out, self.d_out, self.iterations = n_in is None, n_out, d_out, iterations
        rows = n_in or 1
        self.W_A = _normal(rows, d_in, deviation=2 / d_in**0.5)
        self.B_A = _zeros(rows)
        self.W_F1 = _normal(n_out, d_in, deviation=1)
        self.W_F2 = _normal(d_in, d_out, deviation=2 / d_in**0.5)
        self.B_F2 = _zeros(n_out, d_out)
        self.W_G1 = _normal(d_out, d_in, deviation=1 / d_out**0.5)
        self.W_G2 = _normal(n_out, d_in, deviation=1)
        self.B_G2 = _zeros(n_out, d_in)
        self.W_S = _normal(rows, n_out, deviation=1 / d_in**0.5)
        self.B_S = _zeros(rows, n_out)
        if self.variable_length:
            self.W_use = _normal(n_out, d_in, deviation=1 / d_in**0.5)
            self.B_use = _zeros(n_out)
            self.W_ign = _normal(n_out, d_in, deviation=1 / d_in**0.5)
            self.B_ign = _zeros(n_out)
        else:
            self.beta_use = _normal(rows, n_out, deviation=1)
            self.beta_ign = _normal(rows, n_out, deviation=1)

    def forward(self, x: Tensor, present: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """x [b, i, d_in], and which inputs are not padding [b, i] -> y [b, j, d_out], credit phi [b, i, j]."""
        # u = x * scale, applied to the smaller operand of each product.
        scale = x.shape[1] ** -0.5 if present is None else present.sum(1)[:, None, None].float().rsqrt()
        a = torch.sigmoid((x * self.W_A.to(x.dtype)).sum(-1, keepdim=True) * scale + self.B_A[:, None])  # [b, i, 1]
        if present is not None:
            a = a * present[..., None]
        if self.variable_length:
            beta_use, beta_ign = F.linear(x, self.W_use, self.B_use), F.linear(x, self.W_ign, self.B_ign)
        else:
            beta_use, beta_ign = self.beta_use, self.beta_ign

        R: Tensor | float = 1 / self.n_out
        for iteration in range(self.iterations):
            phi = a * (beta_use * R - beta_ign * (1 - R))  # [b, i, j]
            shares = (phi * scale).transpose(1, 2) @ x  # [b, j, d_in]
            y = self._normalised((shares * self.W_F1.to(shares.dtype)) @ self.W_F2 + phi.sum(1)[..., None] * self.B_F2)
            if iteration < self.iterations - 1:
                q = y @ self.W_G1
                q = torch.addcmul(self.B_G2.to(q.dtype), q, self.W_G2.to(q.dtype))  # [b, j, d_in]
                R = F.logsigmoid((x @ q.transpose(1, 2)) * self.W_S + self.B_S).softmax(-1)
        return y, phi

    def _normalised(self, y: Tensor) -> Tensor:
        return y if self.d_out == 1 else F.layer_norm(y, (self.d_out,))
