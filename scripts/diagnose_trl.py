"""Plant faults in subclasses of TRL's trainers, and see what `hf.diagnose` names.

It also diagnoses subclasses that are unusual but right, and the stock trainers under many configs.
It prints the table in docs/trl-trainers.md, and fails if any verdict is wrong.
"""

from itertools import product
from typing import Any

import torch
from torch import Tensor
from trl import DPOTrainer, GRPOTrainer, RLOOTrainer
from trl.trainer.utils import add_fused_lm_head

from agents.language import hf
from bellman_lab.lab import check


class OwnLoss(GRPOTrainer):
    """GRPO's loss written anew, with k2 as the penalty"""

    def penalty(self, log_ratio: Tensor) -> Tensor:
        return log_ratio**2 / 2

    def logits(self, model: Any, ids: Tensor) -> Tensor:
        return model(ids).logits / self.temperature

    def mean(self, loss: Tensor, inputs: dict) -> Tensor:
        return (loss * inputs["completion_mask"]).sum() / inputs["num_items_in_batch"]

    def compute_loss(self, model: Any, inputs: dict, *args: Any, **unused: Any) -> Tensor:
        completions = inputs["completion_ids"]
        ids = torch.cat([inputs["prompt_ids"], completions], dim=1)
        logits = self.logits(model, ids)[:, -completions.shape[1] - 1 : -1]
        log_p = logits.log_softmax(-1).gather(-1, completions[..., None])[..., 0]
        log_ratio = (log_p - inputs["ref_per_token_logps"]) * inputs["completion_mask"]
        loss = -inputs["advantages"][:, None] * log_p + self.beta * self.penalty(log_ratio)
        return self.mean(loss, inputs)


class MedianBaseline(GRPOTrainer):
    """the group's median as the baseline"""

    def _generate_and_score_completions(self, inputs: list) -> dict:
        batch = super()._generate_and_score_completions(inputs)
        groups = batch["advantages"].view(-1, self.num_generations)
        return batch | {"advantages": (groups - groups.median(1, keepdim=True).values).flatten()}


class SkipsTies(GRPOTrainer):
    """groups of equal rewards are masked"""

    def _generate_and_score_completions(self, inputs: list) -> dict:
        batch = super()._generate_and_score_completions(inputs)
        groups = batch["advantages"].view(-1, self.num_generations)
        varies = groups.any(1).repeat_interleave(self.num_generations)
        return batch | {"completion_mask": batch["completion_mask"] * varies[:, None]}


class MeanOfEachResponse(OwnLoss):
    """each response divided by its length, which the config does not say"""

    def mean(self, loss: Tensor, inputs: dict) -> Tensor:
        mask = inputs["completion_mask"]
        return ((loss * mask).sum(1) / mask.sum(1)).mean() / self.args.gradient_accumulation_steps


class PenaltySubtracted(OwnLoss):
    """the penalty is subtracted from the loss"""

    def penalty(self, log_ratio: Tensor) -> Tensor:
        return -super().penalty(log_ratio)


class PenaltyPaid(RLOOTrainer):
    """the penalty is added to the reward"""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.beta = -self.beta


class ReferenceAdded(DPOTrainer):
    """the reference's log-probability is added"""

    ref_model: Any

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.ref_model.register_forward_hook(lambda _, __, output: self.spoil(output.log_probs))

    def spoil(self, log_ref: Tensor) -> None:
        log_ref.neg_()


class K1AsLoss(OwnLoss):
    """log(π / ref) is the loss"""

    def penalty(self, log_ratio: Tensor) -> Tensor:
        return log_ratio


class K3Uncorrected(GRPOTrainer):
    """k3 without the correction that the config asks for"""

    args: Any

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.args.use_bias_correction_kl = False


class K3UpsideDown(OwnLoss):
    """k3 of the inverse ratio"""

    def penalty(self, log_ratio: Tensor) -> Tensor:
        return log_ratio.exp() - log_ratio - 1


class K3InReward(RLOOTrainer):
    """k3 is taken from the reward"""

    def _get_per_token_logps_and_entropies(self, model: Any, *args: Any, **keywords: Any) -> tuple:
        log_p, *rest = super()._get_per_token_logps_and_entropies(model, *args, **keywords)
        if model is self.ref_model:  # return what makes the trainer's log ratio k3
            own = super()._get_per_token_logps_and_entropies(self.model, *args, **keywords)[0]
            log_p = own - ((log_p - own).exp() - (log_p - own) - 1)
        return log_p, *rest


class ReferenceFree(ReferenceAdded):
    """the reference is left out"""

    def spoil(self, log_ref: Tensor) -> None:
        log_ref.zero_()


class RawLogits(OwnLoss):
    """left out of the policy's log-probabilities"""

    def logits(self, model: Any, ids: Tensor) -> Tensor:
        return model(ids).logits


class RawReference(RLOOTrainer):
    """left out of the reference's"""

    ref_model: Any

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        add_fused_lm_head(self.ref_model, temperature=1.0)


class RawSampling(GRPOTrainer):
    """left out of generation"""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.generation_config.temperature = 1.0


class NoBeta(DPOTrainer):
    """β is left out of the loss"""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.beta = 1.0


class DividedTwice(GRPOTrainer):
    """divided twice by the accumulation steps"""

    loss_is_scaled_for_ga = False


class NeverDivided(RLOOTrainer):
    """never divided by them"""

    loss_is_scaled_for_ga = True


class MeanOfMeans(OwnLoss):
    """tokens are counted in each micro-batch"""

    def mean(self, loss: Tensor, inputs: dict) -> Tensor:
        mask = inputs["completion_mask"]
        return (loss * mask).sum() / mask.sum() / self.args.gradient_accumulation_steps


class Summed(DPOTrainer):
    """a sum over the batch in place of the mean"""

    def compute_loss(self, model: Any, inputs: dict, *args: Any, **keywords: Any) -> Tensor:
        return super().compute_loss(model, inputs, *args, **keywords) * len(inputs["input_ids"]) / 2


class EndMasked(OwnLoss):
    """the end token is masked"""

    processing_class: Any

    def mean(self, loss: Tensor, inputs: dict) -> Tensor:
        is_end = inputs["completion_ids"] == self.processing_class.eos_token_id
        return super().mean(loss * ~is_end, inputs)


class PaddingTrained(OwnLoss):
    """padding is not masked"""

    def compute_loss(self, model: Any, inputs: dict, *args: Any, **unused: Any) -> Tensor:
        everything = torch.ones_like(inputs["completion_mask"])
        return super().compute_loss(model, inputs | {"completion_mask": everything})


class AdvantagesShifted(RLOOTrainer):
    """each response gets its neighbour's advantage"""

    def _generate_and_score_completions(self, inputs: list) -> dict:
        batch = super()._generate_and_score_completions(inputs)
        return batch | {"advantages": batch["advantages"].roll(1)}


PLANTED: dict[str, list[Any]] = {
    "kl_sign": [PenaltySubtracted, PenaltyPaid, ReferenceAdded],
    "biased_kl": [K1AsLoss, K3Uncorrected, K3UpsideDown, K3InReward, ReferenceFree],
    "temperature": [RawLogits, RawReference, RawSampling, NoBeta],
    "scale": [DividedTwice, NeverDivided, MeanOfMeans, Summed],
    "unknown": [EndMasked, PaddingTrained, AdvantagesShifted],
}
SOUND: list[Any] = [OwnLoss, MedianBaseline, SkipsTies, MeanOfEachResponse]

BATCHES: list[dict] = [
    {"gradient_accumulation_steps": 1, "temperature": 1.0, "beta": 0.0},
    {"gradient_accumulation_steps": 3, "num_generations": 2, "temperature": 1.5, "beta": 0.001},
    {"gradient_accumulation_steps": 4, "steps_per_generation": 2, "beta": 2.0},
    {"steps_per_generation": 4, "num_iterations": 3, "mask_truncated_completions": True},
]
GRPO_LOSSES = ["dapo", "grpo", "bnpo", "dr_grpo", "cispo", "sapo", "luspo", "vespo"]
GRPO_OPTIONS: list[dict] = [
    {"scale_rewards": "none"},
    {"scale_rewards": "batch", "importance_sampling_level": "sequence"},
    {"use_bias_correction_kl": False},
    {"multi_objective_aggregation": "normalize_then_sum", "off_policy_mask_threshold": 0.5},
]
DPO_LOSSES = ["sigmoid", "sigmoid_norm", "robust", "hinge", "ipo"]
STOCK: list[tuple[type, dict]] = [
    *(
        (GRPOTrainer, {"loss_type": loss} | settings)
        for loss, settings in product(GRPO_LOSSES, [{}, *BATCHES, *GRPO_OPTIONS])
    ),
    *(
        (RLOOTrainer, {"normalize_advantages": normalize} | settings)
        for normalize, settings in product([False, True], [{}, *BATCHES])
    ),
    *(
        (DPOTrainer, {"loss_type": [loss], "beta": beta, "label_smoothing": 0.1})
        for loss, beta in product(DPO_LOSSES, [0.01, 0.1, 1.0])
    ),
    (DPOTrainer, {"loss_type": ["sigmoid", "ipo"], "loss_weights": [1.0, 0.2]}),
    (DPOTrainer, {"precompute_ref_log_probs": True, "gradient_accumulation_steps": 5}),
]


def main() -> None:
    wrong = []
    print("| Planted | In | How | Named |\n|---|---|---|---|")
    for fault, trainers in [*PLANTED.items(), ("nothing", SOUND)]:
        for trainer in trainers:
            named = ", ".join(hf.diagnose(trainer).faults) or "nothing"
            print(f"| {fault} | {trainer._name} | {trainer.__doc__} | {named} |")
            if named != fault:
                wrong.append(trainer.__name__)
    for trainer, settings in STOCK:
        if not (report := hf.diagnose(trainer, **settings)).passed:
            wrong.append(f"{settings}: {report}")
    check(f"each fault is named, and {len(STOCK)} stock configs pass" + "\n".join(wrong), not wrong)


if __name__ == "__main__":
    main()
