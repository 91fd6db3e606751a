"""FedAvg in pfl: simulated users with tensors in memory, and no metrics that the work can spare."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from pfl.aggregate.simulate import SimulatedBackend
from pfl.aggregate.weighting import WeightByDatapoints
from pfl.algorithm import FederatedAveraging, NNAlgorithmParams
from pfl.callback.base import TrainingProcessCallback
from pfl.data.dataset import Dataset
from pfl.data.federated_dataset import FederatedDataset
from pfl.data.sampling import MinimizeReuseUserSampler
from pfl.hyperparam import NNTrainHyperParams
from pfl.metrics import Metrics
from pfl.model.pytorch import PyTorchModel
from torch import nn

from benchmarks.peers.peer_data import Rows
from benchmarks.peers.peer_models import adam, loss_of
from benchmarks.peers.work import BATCH_SIZE, Work


class _AveragingWithoutMetrics(FederatedAveraging):
    """At any `evaluation_frequency`, pfl would score every site twice in the first round."""

    def get_next_central_contexts(self, *arguments: Any) -> tuple[Any, PyTorchModel, Metrics]:
        contexts, model, metrics = super().get_next_central_contexts(*arguments)
        return contexts and tuple(replace(c, do_evaluation=False) for c in contexts), model, metrics


class _AfterRound(TrainingProcessCallback):
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def after_central_iteration(self, *_: Any, **__: Any) -> tuple[bool, Metrics]:
        self._action()
        return False, Metrics()


def train(
    network: nn.Module, sites: list[Rows], work: Work, after_round: Callable[[], None]
) -> None:
    # pfl asks a module for these two.
    network.loss = lambda inputs, targets: loss_of(network(inputs), targets)
    network.metrics = lambda inputs, targets: {}
    model = PyTorchModel(
        network,
        local_optimizer_create=lambda parameters, lr: adam(parameters, work),
        # A whole step along the mean difference gives the mean of the sites' weights.
        central_optimizer=torch.optim.SGD(network.parameters(), lr=1.0),
    )
    # A `Dataset` slices its batches in order, so each visit gets the rows shuffled.
    users = FederatedDataset(
        lambda site: Dataset(tuple(sites[site].shuffled())),
        MinimizeReuseUserSampler(range(len(sites))),
    )
    _AveragingWithoutMetrics().run(
        NNAlgorithmParams(
            central_num_iterations=work.rounds,
            evaluation_frequency=work.rounds,
            train_cohort_size=len(sites),
            val_cohort_size=None,
        ),
        SimulatedBackend(users, val_data=None, postprocessors=[WeightByDatapoints()]),
        model,
        NNTrainHyperParams(
            local_batch_size=BATCH_SIZE, local_num_epochs=1, local_learning_rate=work.learning_rate
        ),
        callbacks=[_AfterRound(after_round)],
        send_metrics_to_platform=False,
    )
