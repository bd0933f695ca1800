"""Exact reward, KL and distance to the optimum, in the logs of a TRL trainer."""

from typing import Any

import numpy as np
from datasets import Dataset
from scipy.special import softmax
from transformers import TrainerCallback, TrainerControl
from trl import DPOTrainer, GRPOTrainer, RLOOTrainer

from agents.language.hf.model_policy import EncodedTask, allowed_tokens
from agents.language.hf.text_task import TextTask
from agents.language.hf.trainer_task import TrainerTask
from agents.language.kl_frontier import best_reward, frontier
from agents.language.measures import expected_reward, kl
from agents.language.token_task import Floats, log

# The settings of `generate` that change what is sampled, with the value at which each does nothing.
FILTERS = {
    "do_sample": True,
    "num_beams": 1,
    "top_p": 1.0,
    "top_h": None,
    "min_p": 0.0,
    "typical_p": 1.0,
    "epsilon_cutoff": 0.0,
    "eta_cutoff": 0.0,
    "repetition_penalty": 1.0,
    "encoder_repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
    "min_length": 0,
    "min_new_tokens": 0,
    "guidance_scale": 1.0,
    "exponential_decay_length_penalty": None,
    "forced_eos_token_id": None,
    "sequence_bias": None,
    "bad_words_ids": None,
    "suppress_tokens": None,
    "begin_suppress_tokens": None,
    "stop_strings": None,
    "watermarking_config": None,
}


class ExactMetrics(TrainerCallback):
    """Adds four exact numbers to each line of a training log, wherever that is reported.

    - ``exact/reward``: the mean reward, at the trainer's sampling temperature and precision.
    - ``exact/kl``: its KL from the reference, in nats a response.
    - ``exact/regret``: how far reward - beta * KL is below its optimum, at the trainer's beta.
    - ``exact/frontier_gap``: the most reward that any policy earns within that KL, less its own.

    The prompts, their frequencies and the rewards are the trainer's own: its reward functions are
    called on every possible response, for each line of the log. The reference is read once, here:
    it is the trainer's ``ref_model``, or else its model. Rows for which every reward function
    always returns None are left out, as they are of TRL's own ``reward``.

    Args:
        trainer: A ``GRPOTrainer``, ``RLOOTrainer`` or ``DPOTrainer``, or one of a subclass.
        task: The task that it trains on. ``DPOTrainer`` needs one, since it has no reward
            function; the prompts of its pairs must be the task's. For the others the whole task is
            held against the trainer's own.

    Attributes:
        mdp: The task with that reference, for the functions of `agents.language` and `planners`.

    Raises:
        ValueError: If the responses are too many to list, a reward is random or missing, or the
            trainer trains on another task than ``task``. Also if it would sample from another
            policy than the model's, as with ``top_p``, or has trained and keeps no reference.
            Training and measuring raise it if the model is restricted after this callback is made.

    Example:
        >>> trainer.add_callback(ExactMetrics(trainer))  # doctest: +SKIP
        >>> trainer.train()  # doctest: +SKIP
        >>> trainer.state.log_history[0]["exact/regret"]  # doctest: +SKIP
    """

    def __init__(
        self, trainer: GRPOTrainer | RLOOTrainer | DPOTrainer, task: TextTask | None = None
    ) -> None:
        if not isinstance(trainer, GRPOTrainer | RLOOTrainer | DPOTrainer):
            raise TypeError(f"give a GRPOTrainer, RLOOTrainer or DPOTrainer, not {trainer!r}")
        if not isinstance(task, TextTask | None):
            raise TypeError(f"task must be a TextTask(env, tokenizer), or left out, not {task!r}")
        if trainer.ref_model is None and trainer.state.global_step > 0:
            raise ValueError("the reference is gone: make ExactMetrics before training starts")
        self.trainer: Any = trainer
        self._source: TrainerTask | None = None  # where rewards are read anew, if no task is given
        self._allowed = allowed_tokens(trainer.model)
        if isinstance(trainer, DPOTrainer):
            if task is None:
                raise ValueError("DPO has no reward function: give the TextTask that it learns")
            _check_pairs(trainer, task)
            self._encoded = task.encoded
        elif task is None:
            self._source = TrainerTask(trainer, self._allowed)
            self._encoded = self._source.read()
        else:
            _check_trains_on(trainer, task.encoded)
            self._encoded = task.encoded
        ref_model = trainer.model if trainer.ref_model is None else trainer.ref_model
        reference = self._policy_of(ref_model)
        self.mdp = self._encoded.task.mdp.replace(reference=reference)
        self._reference_logits = self.temperature * log(reference)

    @property
    def temperature(self) -> float:
        """The temperature at which the trainer now samples. For DPO it is 1."""
        if isinstance(self.trainer, DPOTrainer):
            return 1.0
        return _temperature(self.trainer, len(self._encoded.token_ids))

    def policy(self) -> Floats:
        """``(S, A)``: the policy that the trainer now samples from, as a table for ``mdp``."""
        self._check_restriction()
        return self._policy_of(self.trainer.model)

    def measure(self) -> dict[str, float]:
        """The four numbers, for the model as it is now."""
        # The rewards, the temperature and beta are read anew, since each may follow a schedule.
        policy, beta = self.policy(), self.trainer.beta
        encoded = self._encoded if self._source is None else self._source.read()
        reference = softmax(self._reference_logits / self.temperature, axis=1)
        self.mdp = encoded.task.mdp.replace(reference=reference)
        reward, divergence = expected_reward(self.mdp, policy), kl(self.mdp, policy)
        optimum = frontier(self.mdp, [beta])
        regret = optimum.reward[0] - reward
        if beta > 0:
            regret += beta * (divergence - optimum.kl[0])
        return {
            "exact/reward": reward,
            "exact/kl": divergence,
            "exact/regret": max(0.0, float(regret)),  # rounding can go below 0
            "exact/frontier_gap": max(0.0, best_reward(self.mdp, divergence) - reward),
        }

    def on_train_begin(self, args: Any, state: Any, control: TrainerControl, **unused: Any) -> None:
        """Refuse a late restriction before any step is taken."""
        self._check_restriction()

    def on_step_end(self, args: Any, state: Any, control: TrainerControl, **unused: Any) -> None:
        """Hand the numbers to the trainer, if it is about to log."""
        # `on_log` would be too late: the history and other callbacks get their copies first.
        if control.should_log:
            for name, value in self.measure().items():
                self.trainer._metrics["train"][name] = [value]

    on_epoch_end = on_step_end

    def _check_restriction(self) -> None:
        if allowed_tokens(self.trainer.model) != self._allowed:
            raise ValueError(
                "the model was restricted after ExactMetrics read its reference: "
                "call restrict first, and then make ExactMetrics"
            )

    def _policy_of(self, model: Any) -> Floats:
        with self.trainer.accelerator.autocast():
            return self._encoded.policy_of(model, self.temperature)


def _check_pairs(trainer: Any, task: TextTask) -> None:
    """Refuse a task that lacks a prompt of a DPO trainer's pairs, as the model reads it."""
    if not isinstance(trainer.train_dataset, Dataset):
        raise ValueError("the prompts must be listed: train on a Dataset, not a stream")
    known = set(map(tuple, task.prompt_ids))
    for ids in trainer.train_dataset["prompt_ids"]:
        if tuple(ids) not in known:
            raise ValueError(
                f"the trainer's prompt {task.tokenizer.decode(ids)!r} is not among the task's, "
                f"such as {task.tokenizer.decode(task.prompt_ids[0])!r}: give the task every "
                "prompt of the pairs, with TextTask(..., chat=True) if they are messages"
            )


def _check_trains_on(trainer: Any, given: EncodedTask) -> None:
    """Refuse a task whose length, prompts or rewards are not the trainer's."""
    task, way_out = given.task, "or leave out the task, to measure the trainer's own"
    if trainer.generation_config.max_new_tokens != task.tree.length:
        raise ValueError(f"set max_completion_length={task.tree.length}, the task's length")
    own, n_rows = TrainerTask(trainer, given.token_ids).read(), len(trainer.train_dataset)

    # The counts in a dataset are whole numbers, so they are within 1 of the task's proportions.
    counts = dict(zip(map(tuple, own.prompt_ids), n_rows * own.task.prompt_chances, strict=True))
    found = [counts.pop(tuple(ids), 0) for ids in given.prompt_ids]
    if counts or np.abs(found - n_rows * task.prompt_chances).max() > 1 - 1e-9:
        raise ValueError(
            "the trainer's prompts, as the model reads them, or their frequencies are not the "
            f"task's: train on task.prompts(n), with no chat_template_kwargs, {way_out}"
        )
    tolerance = 1e-5 * np.abs(task.rewards).max()  # TRL keeps rewards in single precision
    for ids, paid in zip(own.prompt_ids, own.task.rewards, strict=True):
        x = given.prompt_ids.index(ids)
        y = np.argmax(np.abs(paid - task.rewards[x]))
        if abs(paid[y] - task.rewards[x, y]) > tolerance:
            raise ValueError(
                f"the trainer pays {paid[y]:g} for {task.tree[int(task.leaves[x, y])]!r}, and the "
                f"task {task.rewards[x, y]:g}: train on task.reward, with no weights, {way_out}"
            )


def _temperature(trainer: Any, n_tokens: int) -> float:
    """The trainer's sampling temperature, once it is clear that nothing else shapes its samples."""
    if trainer.args.use_vllm:
        raise ValueError("what vLLM samples cannot be read from the model: set use_vllm=False")
    settings = trainer.model.generation_config.to_diff_dict()
    settings |= trainer.generation_config.to_diff_dict()
    active = [name for name, off in FILTERS.items() if settings.get(name) not in (None, off)]
    if 0 < (settings.get("top_k") or 0) < n_tokens:
        active.append("top_k")
    if active:
        raise ValueError(
            f"with {', '.join(active)} the trainer samples from another policy than the one whose "
            "log-probabilities it trains: switch that off in its config and in "
            "model.generation_config, and bar tokens with hf.restrict(trainer, vocabulary)"
        )
    return settings["temperature"]
