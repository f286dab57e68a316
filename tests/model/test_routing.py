import json
from itertools import product
from types import SimpleNamespace

import torch
from hypothesis import given
from hypothesis import strategies as st

from auditor.model.routing import Routing


def test_equals_the_authors_cases(data):
    cases = json.loads((data / "routing/cases.json").read_text())
    assert len(cases) == 3
    for case in cases:
        x = torch.tensor(case["x"])
        layer = Routing(
            None if "W_use" in case["parameters"] else len(x),
            case["n_out"],
            x.shape[1],
            case["d_out"],
            case["iterations"],
        )
        layer.load_state_dict({name: torch.tensor(value) for name, value in case["parameters"].items()})
        for ours, name in zip(layer(x[None]), ("y", "phi"), strict=True):
            torch.testing.assert_close(ours[0], torch.tensor(case[name]), atol=1e-4, rtol=1e-4)


@given(st.integers(1, 8), st.integers(1, 8))
def test_padding_changes_nothing_and_gets_no_credit(length, padding):
    torch.manual_seed(length)
    layer, x = Routing(None, 4, 6, 5), torch.randn(1, length + padding, 6)
    y, phi = layer(x, torch.arange(length + padding)[None] < length)
    torch.testing.assert_close(y, layer(x[:, :length])[0], atol=1e-4, rtol=1e-4)
    assert not phi[:, length:].any()


def by_the_equations(layer, x):
    """The paper's equations for one sequence, an index at a time, in double precision."""
    p = SimpleNamespace(**{name: value.double() for name, value in layer.state_dict().items()})
    n, m, x = len(x), layer.n_out, x.double()
    u = x / n**0.5
    row = [0] * n if layer.variable_length else range(n)
    use, ignore = (
        (x @ p.W_use.T + p.B_use, x @ p.W_ign.T + p.B_ign) if layer.variable_length else (p.beta_use, p.beta_ign)
    )

    def normalised(v):
        return v if len(v) == 1 else (v - v.mean()) / (v.var(correction=0) + 1e-5).sqrt()

    R, phi, y = x.new_full((n, m), 1 / m), x.new_zeros(n, m), []
    for iteration in range(layer.iterations):
        if iteration:
            q = [(normalised(y[j]) @ p.W_G1) * p.W_G2[j] + p.B_G2[j] for j in range(m)]
            for i, j in product(range(n), range(m)):
                R[i, j] = torch.sigmoid((x[i] @ q[j]) * p.W_S[row[i], j] + p.B_S[row[i], j])
            R /= R.sum(1, keepdim=True)  # a softmax of logarithms
        for i, j in product(range(n), range(m)):
            a = torch.sigmoid(u[i] @ p.W_A[row[i]] + p.B_A[row[i]])
            phi[i, j] = a * (use[i, j] * R[i, j] - ignore[i, j] * (1 - R[i, j]))
        y = [
            (sum(phi[i, j] * u[i] for i in range(n)) * p.W_F1[j]) @ p.W_F2 + phi[:, j].sum() * p.B_F2[j]
            for j in range(m)
        ]
    return torch.stack([normalised(v) for v in y]), phi


@given(st.booleans(), st.integers(1, 5), st.integers(1, 4), st.sampled_from([1, 5]), st.integers(1, 3))
def test_equals_the_equations(variable, n, n_out, d_out, iterations):
    torch.manual_seed(n)
    layer, x = Routing(None if variable else n, n_out, 6, d_out, iterations), torch.randn(2, n, 6)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)  # the biases start at zero, which would hide a missing one
    for sequence, *ours in zip(x, *layer(x), strict=True):
        torch.testing.assert_close(ours, by_the_equations(layer, sequence), atol=1e-3, rtol=1e-3, check_dtype=False)
