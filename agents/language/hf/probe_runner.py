"""Running a real trainer on the probe, and reading the gradient that reaches its optimiser.

The trainer is built and trained through its public methods, with a learning rate of 0. The model's
``generate`` returns scripted responses, the reward function pays scripted rewards, and a callback
reads the gradient. So whatever a subclass overrides is in what is measured.
"""

import copy
import gc
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

import datasets
import huggingface_hub.constants
import numpy as np
import torch
import transformers
from accelerate.state import AcceleratorState, GradientState, PartialState
from datasets import Dataset
from scipy.linalg import hadamard
from transformers import PrinterCallback, Trainer, TrainerCallback

from agents.language.hf import probe
from agents.language.hf.model_policy import BARRED
from agents.language.hf.probe import RESPONSES, Script
from agents.language.hf.probe_config import ProbeConfig
from agents.language.hf.tiny import phi, word_tokenizer
from agents.language.token_task import Floats

# The model has no layers, and a context's embedding is one of these. They are orthogonal, with mean
# 0 and variance 1, so the final layer norm leaves them as they are, and the head is the table.
CONTEXTS = hadamard(4)[1:].astype(float)


class Run(NamedTuple):
    """What a trainer did on the probe.

    Attributes:
        gradients: ``(epochs, 3, 3)``: minus the gradient of its loss, as a mean over each epoch's
            steps. It is in the logits as the temperature leaves them, so it is the same at any.
        sampled: ``(3, 3)``: the policy that ``generate`` would have sampled from. DPO has none.
    """

    gradients: Floats
    sampled: Any = None


@dataclass(frozen=True)
class Runner:
    """A trainer's class and its settings, from which each run builds a trainer of its own."""

    trainer: Callable[..., Trainer]
    config: ProbeConfig

    def on_scripts(self, scripts: Sequence[Script], **changes: Any) -> Run:
        """Train for an epoch on each script, with a prompt for each of its groups."""
        prompts = [f"prompt{x}" for x in range(len(scripts[0].rewards))]
        player = _Player(scripts, prompts)
        data = Dataset.from_dict({"prompt": prompts})
        changes |= {"num_train_epochs": len(scripts)}
        gradients = self._train(prompts, data, changes, player)
        if not player.has_paid:
            raise ValueError("the trainer ignores reward_funcs: let it use those that it is given")
        return Run(gradients, player.sampled)

    def on_pairs(self, pairs: np.ndarray, **changes: Any) -> Run:
        """Train for an epoch on ``(n, 2)`` responses, of which the first is preferred."""
        chosen, rejected = ([probe.text(RESPONSES[y]) for y in side] for side in pairs.T)
        data = {"prompt": ["prompt"] * len(pairs), "chosen": chosen, "rejected": rejected}
        changes |= {"num_train_epochs": 1}
        return Run(self._train(["prompt"], Dataset.from_dict(data), changes))

    def _train(
        self, prompts: list[str], data: Dataset, changes: dict, player: "_Player | None" = None
    ) -> Floats:
        with TemporaryDirectory() as folder:
            config = self.config.make(folder, **changes)
            temperature = config.temperature if player else 1.0
            tokenizer = word_tokenizer(probe.VOCABULARY, prompts)
            model = phi(tokenizer, layers=0, width=len(CONTEXTS.T))
            _set_table(model, probe.REFERENCE, temperature)
            model.save_pretrained(folder)  # TRL loads its reference from here
            model.config.name_or_path = folder
            keywords = {"reward_funcs": player.attach(model, tokenizer)} if player else {}
            trainer = self.trainer(
                model=model, args=config, train_dataset=data, processing_class=tokenizer, **keywords
            )
            if trainer.model is not model:
                raise ValueError(
                    "the trainer has wrapped or replaced the model, whose gradient must be read: "
                    "diagnose it without its adapters"
                )
            _set_table(model, probe.POLICY, temperature)
            reader = _GradientReader(trainer)
            trainer.remove_callback(PrinterCallback)
            trainer.add_callback(reader)
            if player:
                trainer.add_callback(player)
            trainer.train()
        return temperature * np.array([np.mean(steps, axis=0) for steps in reader.epochs])


@contextmanager
def isolated() -> Iterator[None]:
    """Hide progress bars, send no telemetry, and put back the global state that trainers change."""
    with ExitStack() as stack:
        for logging in (datasets.logging, transformers.logging):
            if logging.is_progress_bar_enabled():
                logging.disable_progress_bar()
                stack.callback(logging.enable_progress_bar)
        stack.enter_context(
            patch.object(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", True)
        )
        for singleton in (PartialState, AcceleratorState, GradientState):
            stack.enter_context(patch.dict(singleton._shared_state, clear=True))
        stack.enter_context(torch.random.fork_rng())
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        gc.freeze()  # each train() collects garbage, which would take most of the time
        stack.callback(gc.unfreeze)
        yield


def _set_table(model: Any, chances: Floats, temperature: float) -> None:
    """Make the model sample with these chances at this temperature."""
    embeddings, head = model.get_input_embeddings().weight, model.get_output_embeddings().weight
    context = np.minimum(np.arange(len(embeddings)), probe.AFTER_PROMPT)
    logits = np.zeros((len(head), len(CONTEXTS)))
    logits[: chances.shape[1]] = temperature * np.log(chances).T
    embeddings.data.copy_(torch.tensor(CONTEXTS[context]))
    head.data.copy_(torch.tensor(logits @ CONTEXTS / len(CONTEXTS.T)))
    # Padding too keeps its log-probability, which a trainer that forgets its mask will read.
    model.get_output_embeddings().bias.data[chances.shape[1] :] = temperature * BARRED
    model.model.final_layernorm.eps = model.config.layer_norm_eps = 1e-12


class _GradientReader(TrainerCallback):
    """Keeps the gradient of each step, in the table of logits."""

    def __init__(self, trainer: Any) -> None:
        self.trainer, self.head = trainer, trainer.model.get_output_embeddings().weight
        self.weights, self.betas = self.head.detach().clone(), set[float]()
        self.epochs: list[list[Floats]] = []

    def on_epoch_begin(self, *args: Any, **unused: Any) -> None:
        self.epochs.append([])

    def on_pre_optimizer_step(self, *args: Any, **unused: Any) -> None:
        if self.head.grad is None or not torch.equal(self.head, self.weights):
            raise ValueError(
                "the trainer freezes the model's head, or updates it on its own: let the "
                "Trainer's optimiser make every update, at the config's learning_rate"
            )
        self.betas.add(float(self.trainer.beta))
        if len(self.betas) > 1:
            raise ValueError(
                "the trainer changes beta as it goes, so it has no one objective: "
                "diagnose it with its schedule for beta switched off"
            )
        in_head = self.head.grad[: probe.POLICY.shape[1]].double().numpy()
        self.epochs[-1].append(-CONTEXTS @ in_head.T / len(CONTEXTS.T))
        self.trainer.model.zero_grad()  # or a NaN would reach the weights


class _Player(TrainerCallback):
    """Makes the model write each epoch's script, and pays the script's rewards."""

    def __init__(self, scripts: Sequence[Script], prompts: list[str]) -> None:
        self.scripts, self.prompts = iter(scripts), prompts
        self.sampled: Floats | None = None
        self.has_paid = False

    def attach(self, model: Any, tokenizer: Any) -> Callable:
        """Take over the model's ``generate``, and return the reward function."""
        self.real_generate, self.pad = model.generate, tokenizer.pad_token_id
        self.first_prompt = tokenizer.convert_tokens_to_ids(self.prompts[0])
        model.generate = lambda *args, **keywords: self.generate(*args, **keywords)
        return self.reward

    def on_epoch_begin(self, *args: Any, **unused: Any) -> None:
        self.script, self.written = next(self.scripts), Counter[int]()

    def generate(self, inputs: Any = None, **keywords: Any) -> torch.Tensor:
        input_ids = keywords.pop("input_ids", inputs)
        config = keywords.get("generation_config")
        if keywords.get("return_dict_in_generate") or (config and config.return_dict_in_generate):
            raise _unscripted()
        if self.sampled is None:
            self.sampled = self._chances(input_ids[0].tolist(), keywords)
        completions = torch.full((len(input_ids), probe.LENGTH), self.pad)
        for row, prompt in enumerate(input_ids[:, -1].tolist()):
            x = prompt - self.first_prompt
            if x < 0 or self.written[x] == self.script.responses.shape[1]:
                raise _unscripted()
            response = RESPONSES[self.script.responses[x, self.written[x]]]
            completions[row, : len(response)] = torch.tensor(response)
            self.written[x] += 1
        return torch.cat([input_ids, completions], dim=1)

    def _chances(self, prompt: list[int], keywords: dict[str, Any]) -> Floats:
        """``(3, 3)``: what the real ``generate`` would sample from, in each context."""
        keywords = keywords | {"attention_mask": None}
        if config := keywords.get("generation_config"):
            keywords["generation_config"] = config = copy.deepcopy(config)
            config.update(return_dict_in_generate=True, output_scores=True)
        else:
            keywords |= {"return_dict_in_generate": True, "output_scores": True}
        starts = [[0], [1], []]  # a, b, or nothing yet
        outputs = [
            self.real_generate(torch.tensor([prompt + start]), **keywords) for start in starts
        ]
        chances = torch.stack([output.scores[0][0] for output in outputs]).double().softmax(-1)
        return chances[:, : probe.POLICY.shape[1]].numpy()

    def reward(self, prompts: list, completion_ids: list, **unused: Any) -> list[float]:
        rows = list(dict.fromkeys(map(self.prompts.index, prompts)))
        scripted = [RESPONSES[y] for y in self.script.responses[rows].flat]
        if list(map(tuple, completion_ids)) != scripted:
            raise _unscripted()
        self.has_paid = True
        return self.script.rewards[rows].ravel().tolist()


def _unscripted() -> ValueError:
    return ValueError(
        "the trainer must score, as they are, the num_generations token sequences that "
        "model.generate returns for each prompt, or its batches cannot be listed: diagnose it "
        "with its own sampling, resampling or editing of responses switched off"
    )
