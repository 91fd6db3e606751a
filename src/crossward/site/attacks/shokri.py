"""Shokri et al. 2017: classifiers that tell members by the model's probability vector."""

from dataclasses import dataclass

import numpy as np
import torch

from crossward.arrays import Bools, Floats, Ints
from crossward.models.dense import Dense
from crossward.protocol.runs import Models, Scaling, Settings
from crossward.randomness import stream
from crossward.site.inputs import ArrayInputs
from crossward.site.jobs import Job
from crossward.site.learners import Start
from crossward.site.machine import Machine
from crossward.site.predictor import Predictor
from crossward.site.trainer import Trainer
from crossward.tasks.classification import Classification


@dataclass(frozen=True)
class Recipe:
    hidden: tuple[int, ...] = (32,)
    epochs: int = 6
    batch_size: int = 64
    learning_rate: float = 0.01
    most_examples: int = 2048


@dataclass(frozen=True)
class Lesson:
    """One classifier: the examples that it learns from, and those that it scores."""

    seed: int
    learn: Ints
    score: Ints


def shokri_scores(
    machine: Machine, probabilities: Floats, member: Bools, lessons: list[Lesson], recipe: Recipe
) -> Floats:
    """Each example's log odds of membership; 0 where its classifier had nothing to learn from."""
    scores = np.zeros(len(member))
    lessons = [lesson for lesson in lessons if len(np.unique(member[lesson.learn])) == 2]
    if not lessons:
        return scores
    width, task = probabilities.shape[1], Classification(2)
    network = Dense([str(n) for n in range(width)], recipe.hidden, task.outputs)
    inputs = ArrayInputs(torch.as_tensor(probabilities, dtype=torch.float32, device=machine.device))
    targets = torch.tensor(member[:, None], dtype=torch.float32).to(machine.device)
    starts = [network.initial(lesson.seed) for lesson in lessons]
    weights = {name: torch.stack([start[name] for start in starts]) for name in network.trainable}
    scaling = Scaling.of(torch.zeros(len(lessons), width), torch.ones(len(lessons), width), 1)
    jobs = []
    for n, lesson in enumerate(lessons):
        draws = stream(lesson.seed, "examples")
        # Equally many of each, so that a cut at 0.5 is an even bet.
        shuffled = draws.permutation(lesson.learn)
        sides = shuffled[member[shuffled]], shuffled[~member[shuffled]]
        each = min(*map(len, sides), recipe.most_examples // 2)
        examples = np.concatenate([side[:each] for side in sides])
        jobs.append(Job(n, n, 0, examples, draws, Settings(recipe.learning_rate, 0.0, 1)))
    trainer = Trainer(machine, network, task, inputs, targets, recipe.batch_size)
    for trained in list(trainer.train(jobs, Start(weights), scaling, recipe.epochs)):
        for name, tensor in trained.weights.items():
            weights[name][[job.run for job in trained.jobs]] = tensor.cpu()
    rows = [lesson.score for lesson in lessons]
    predictor = Predictor(machine, network, task, inputs)
    values = predictor.predict(Models([], scaling, [weights]), rows).numpy()
    scores[np.concatenate(rows)] = values[:, 1] - values[:, 0]
    return scores
