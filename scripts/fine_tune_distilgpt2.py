"""A pretrained model on the reward-KL frontier, while TRL's RLOO fine-tunes it.

distilgpt2 goes on from a sentence in three words out of six, so all its responses can be listed. It
is paid for each different word that fits the mood. This downloads the model (350 MB), needs the
extra `trl`, and takes some minutes on a CPU.
"""

from collections import Counter
from tempfile import TemporaryDirectory

import gymnasium as gym
import numpy as np
import torch
from scipy.stats import chisquare
from transformers import AutoModelForCausalLM, AutoTokenizer, PrinterCallback
from trl import RLOOConfig, RLOOTrainer

from agents import language
from agents.language import hf
from bellman_lab import plots
from bellman_lab.lab import check, save

NAME, BETA = "distilbert/distilgpt2", 0.5
MOODS = {
    "I loved it. The film was": {" good", " fun"},
    "I hated it. The film was": {" bad", " boring"},
}
env = gym.make(
    "mdp_envs:BellmanTokens-v0",
    vocabulary=[" good", " fun", " bad", " boring", " very", " and"],
    length=3,
    prompts=list(MOODS),
    reward=lambda prompt, words: len(MOODS[prompt] & set(words)),
)
model, tokenizer = AutoModelForCausalLM.from_pretrained(NAME), AutoTokenizer.from_pretrained(NAME)
task = hf.TextTask(env, tokenizer)
task.restrict(model)

# Is the table the policy that `generate` samples from? Compare the chances of the first two tokens.
torch.manual_seed(0)
policy, prompts = (
    task.policy_of(model),
    tokenizer([task.tree.prompts[0]] * 250, return_tensors="pt"),
)
drawn: Counter[tuple[int, ...]] = Counter()
for _ in range(4):
    rows = model.generate(**prompts, do_sample=True, top_k=0, max_new_tokens=2)
    drawn.update(tuple(map(task.token_ids.index, row[-2:])) for row in rows.tolist())
after = [task.tree.encode(task.tree.prompts[0], [word]) for word in task.tree.vocabulary]
expected = 1000 * policy[0, :-1, None] * policy[after]
common = [pair for pair in np.ndindex(expected.shape) if expected[pair] >= 5]
counts = np.array([[drawn[pair], expected[pair]] for pair in common])
p_value = chisquare(*np.vstack([counts, 1000 - counts.sum(axis=0)]).T).pvalue
check(f"1,000 draws from generate fit the exact policy (p = {p_value:.2f})", p_value > 0.001)

with TemporaryDirectory() as folder:
    config = RLOOConfig(
        folder,
        beta=BETA,
        max_completion_length=3,
        num_generations=8,
        per_device_train_batch_size=16,
        learning_rate=1e-5,
        max_steps=32,
        logging_steps=2,
        disable_dropout=True,
        use_cpu=True,
        bf16=False,
        activation_checkpointing=False,
        save_strategy="no",
        disable_tqdm=True,
    )
    trainer = RLOOTrainer(model, task.reward, config, task.prompts(64), processing_class=tokenizer)
    task.restrict(trainer)  # its reference too
    metrics = hf.ExactMetrics(trainer, task)
    trainer.add_callback(metrics)
    trainer.remove_callback(PrinterCallback)
    start = metrics.measure()
    trainer.train()

history = [start, *(log for log in trainer.state.log_history if "exact/kl" in log)]
names = ["exact/reward", "exact/kl", "exact/frontier_gap"]
reward, kl, gap = np.transpose([[log[name] for name in names] for log in history])
optimum = language.frontier(metrics.mdp, [BETA])
print(f"before: reward {reward[0]:.3f}")
print(f"after: reward {reward[-1]:.3f}, KL {kl[-1]:.3f}, {gap[-1]:.3f} below the frontier")
print(f"the optimum at beta = {BETA}: reward {optimum.reward[0]:.3f}, KL {optimum.kl[0]:.3f}")
for text in MOODS:
    print(text, language.responses(env, task.policy_of(model), text, top=2))
check("training raises reward - beta * KL", reward[-1] - BETA * kl[-1] > reward[0])

curve = language.frontier(metrics.mdp)
figure, ax = plots.panels(1, 1, size=(7, 4.5))
ax.plot(curve.kl, curve.reward, "k", label="the frontier")
ax.plot(kl, reward, "o-", markersize=4, label=f"RLOO, every {config.logging_steps} steps")
ax.plot(optimum.kl, optimum.reward, "*", markersize=14, label=f"the optimum at β = {BETA}")
ax.set(xlabel="KL from distilgpt2 (nats)", ylabel="mean reward", title="Fine-tuning distilgpt2")
ax.legend()
save(figure, "fine_tune_distilgpt2")
