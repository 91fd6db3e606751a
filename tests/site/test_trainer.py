"""A run in a stack equals the same run in a plain PyTorch loop."""

import numpy as np
import torch
from helpers import gradients_of
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from crossward.models import cnn
from crossward.models.architecture import Loss
from crossward.models.custom import Custom
from crossward.models.dense import Dense
from crossward.models.optimisers import EPSILON, fresh_state
from crossward.protocol.runs import Scaling, Settings
from crossward.site.inputs import ArrayInputs
from crossward.site.jobs import Job
from crossward.site.learners import Start
from crossward.site.machine import Machine
from crossward.site.trainer import Trainer
from crossward.tasks.base import Truth
from crossward.tasks.classification import Classification


def data(shape, classes):
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(120, *shape, generator=generator)
    return x, torch.randint(classes, (120,), generator=generator)


def in_a_stack(architecture, x, y, classes, runs, batch, epochs, cores=2):
    """`runs` are (rows, learning rate, weight decay); run n has seed n."""
    task = Classification(classes)
    starts = [architecture.initial(n) for n in range(len(runs))]
    weights = {name: torch.stack([start[name] for start in starts]) for name in starts[0]}
    jobs = [
        Job(n, n, 0, np.arange(rows), np.random.default_rng(n), Settings(rate, decay, 1))
        for n, (rows, rate, decay) in enumerate(runs)
    ]
    scaling = Scaling.of(torch.zeros(len(runs), x.shape[-1]), torch.ones(len(runs), x.shape[-1]), 1)
    results = {}
    with Machine(cores, "cpu") as machine:
        trainer = Trainer(
            machine,
            architecture,
            task,
            ArrayInputs(x),
            task.targets(Truth(y.numpy(), None, None)),
            batch,
        )
        state = fresh_state(weights, architecture.trainable)
        for chunk in trainer.train(jobs, Start(weights, state), scaling, epochs):
            for n, job in enumerate(chunk.jobs):
                own = chunk.weights | chunk.optimiser
                results[job.run] = {name: tensor[n] for name, tensor in own.items()}
    return [results[n] for n in range(len(runs))]


def in_a_plain_loop(module, x, y, seed, run, batch, epochs):
    rows, rate, decay = run
    groups = [
        {"params": [p for p in module.parameters() if p.ndim > 1], "weight_decay": decay},
        {"params": [p for p in module.parameters() if p.ndim == 1]},
    ]
    optimiser = torch.optim.Adam(groups, lr=rate, eps=EPSILON)
    random = np.random.default_rng(seed)
    for _ in range(epochs):
        for index in torch.from_numpy(random.permutation(rows)).split(batch):
            logits = module(x[index])
            if logits.shape[1] == 1:
                loss = nn.functional.binary_cross_entropy_with_logits(
                    logits[:, 0], y[index].float()
                )
            else:
                loss = nn.functional.cross_entropy(logits, y[index])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()


RUNS = st.lists(
    st.tuples(st.integers(1, 70), st.sampled_from([0.01, 0.003]), st.sampled_from([0.0, 0.1])),
    min_size=1,
    max_size=5,
)


@given(
    RUNS,
    st.sampled_from([(), (6,), (6, 5)]),
    st.sampled_from([2, 3]),
    st.sampled_from([1, 16, 500]),
)
def test_dense_stack_equals_plain_loop(runs, hidden, classes, batch):
    x, y = data((4,), classes)
    outputs = Classification(classes).outputs
    architecture = Dense(list("abcd"), hidden, outputs)
    stacked = in_a_stack(architecture, x, y, classes, runs, batch, epochs=2)
    for seed, (run, result) in enumerate(zip(runs, stacked, strict=True)):
        widths = [4, *hidden, outputs]
        layers = nn.ModuleList(nn.Linear(*widths[n : n + 2]) for n in range(len(widths) - 1))
        layers.load_state_dict(architecture.initial(seed))
        module = nn.Sequential(*[part for layer in layers for part in (layer, nn.ReLU())][:-1])
        in_a_plain_loop(module, x, y, seed, run, batch, epochs=2)
        for name, expected in layers.state_dict().items():
            torch.testing.assert_close(result[name], expected, atol=2e-5, rtol=1e-4)
        assert result["steps"] == 2 * -(-run[0] // batch)


def test_cnn_equals_plain_loop(monkeypatch):
    monkeypatch.setattr(cnn, "has_bfloat16", lambda device: False)
    x, y = data((8, 8, 3), 3)
    architecture, run = cnn.Cnn((8, 8, 3), 3, 0.0), (40, 0.001, 0.01)
    (result,) = in_a_stack(architecture, x, y, 3, [run], 16, epochs=1)

    def in_torch_layout(weights):
        for name in architecture.trainable:
            tensor = weights[name]
            if name == "dense.weight":
                yield tensor.view(512, 2, 2, 64).permute(0, 3, 1, 2).flatten(1)
            else:
                yield tensor.permute(0, 3, 1, 2) if tensor.ndim == 4 else tensor

    module = nn.Sequential(
        *(nn.Conv2d(3, 32, 5, padding="same"), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 5, padding="same"), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 3)),
    )
    start = in_torch_layout(architecture.initial(0))
    module.load_state_dict(dict(zip(module.state_dict(), start, strict=True)))
    in_a_plain_loop(module, x.permute(0, 3, 1, 2), y, 0, run, 16, epochs=1)
    for ours, expected in zip(in_torch_layout(result), module.parameters(), strict=True):
        torch.testing.assert_close(ours, expected.detach(), atol=5e-5, rtol=1e-3)


def test_cnn_has_the_papers_size():
    weights = cnn.Cnn((32, 32, 3), 10, 0.0).initial(0)
    assert sum(tensor.numel() for tensor in weights.values()) == 2_156_490


def test_custom_module_with_batch_norm_equals_plain_loop():
    def factory(shape, outputs):
        first = nn.Linear(shape[0], 5, bias=False)
        return nn.Sequential(first, nn.BatchNorm1d(5), nn.Tanh(), nn.Linear(5, outputs))

    x, y = data((4,), 2)
    architecture, runs = Custom(factory, (4,), 1), [(50, 0.01, 0.1), (20, 0.02, 0.0)]
    for seed, result in enumerate(in_a_stack(architecture, x, y, 2, runs, 16, epochs=1)):
        module = factory((4,), 1)
        module.load_state_dict(architecture.initial(seed))
        in_a_plain_loop(module, x, y, seed, runs[seed], 16, epochs=1)
        for name, expected in module.state_dict().items():
            torch.testing.assert_close(result[name], expected, atol=2e-5, rtol=1e-4)


def test_dropout_does_not_depend_on_the_rest_of_the_stack():
    x, y = data((4,), 2)
    first = (37, 0.01, 0.0)
    dropping = Dense(list("abcd"), (8, 8), 1, dropout=0.5)
    (alone,) = in_a_stack(dropping, x, y, 2, [first], 16, epochs=3, cores=1)
    among, _ = in_a_stack(dropping, x, y, 2, [first, (110, 0.02, 0.1)], 16, epochs=3)
    (plain,) = in_a_stack(Dense(list("abcd"), (8, 8), 1), x, y, 2, [first], 16, epochs=3)
    torch.testing.assert_close(alone, among)
    assert not torch.allclose(alone["0.weight"], plain["0.weight"], atol=1e-3)


def test_dropout_gradient_equals_autograd():
    architecture = Dense(list("abcd"), (8, 8), 3, dropout=0.3)
    weights = {name: w[None].requires_grad_() for name, w in architecture.initial(0).items()}
    x, targets = data((4,), 3)[0][None], torch.zeros(1, 120, 3)
    with torch.no_grad():
        ours = gradients_of(architecture, weights, x, Loss(Classification(3), targets, 1))
    first = x @ weights["0.weight"].mT + weights["0.bias"]
    logits = architecture.onwards(weights, first, [np.random.default_rng(0)])[-1]
    expected = torch.autograd.grad(logits.logsumexp(-1).sum(), list(weights.values()))
    torch.testing.assert_close(ours, list(expected))
