"""Small token tasks, and their responses listed by plain Python, one token at a time."""

import math
from itertools import product

import numpy as np

from mdp_envs.problems.tokens import END, tokens


def graded(prompt, words):
    """Rewards of both signs, with ties."""
    return words.count(prompt) - 0.5 * (len(words) == 1)


def small(**changes):
    options = {"vocabulary": ["a", "b"], "length": 2, "prompts": ["a", "b"], "reward": graded}
    return tokens(**options | {"reference": [3, 2, 2]} | changes)


def uneven():
    """The small task, with one prompt three times as likely as the other."""
    mdp = small()
    initial = np.zeros(mdp.n_states)
    initial[[mdp.states.encode("a"), mdp.states.encode("b")]] = 0.75, 0.25
    return mdp.replace(initial=initial)


def random_policy(mdp, seed=0):
    return np.random.default_rng(seed).dirichlet(np.full(mdp.n_actions, 3.0), mdp.n_states)


def prompts(mdp):
    return [(x, mdp.initial[mdp.states.encode(x)]) for x in mdp.states.prompts]


def all_responses(mdp):
    tree = mdp.states
    ended = [(*y, END) for n in range(tree.length) for y in product(tree.vocabulary, repeat=n)]
    return ended + list(product(tree.vocabulary, repeat=tree.length))


def path(mdp, x, y):
    return [(mdp.states.encode(x, y[:t]), mdp.actions.index(y[t])) for t in range(len(y))]


def chance(mdp, policy, x, y):
    return math.prod(policy[pair] for pair in path(mdp, x, y))


def reward(mdp, x, y):
    return sum(mdp.R[pair] for pair in path(mdp, x, y))


def plain_reward(mdp, policy):
    return sum(
        weight * chance(mdp, policy, x, y) * reward(mdp, x, y)
        for (x, weight), y in product(prompts(mdp), all_responses(mdp))
    )


def plain_kl(mdp, policy, other):
    return sum(
        weight * p * math.log(p / chance(mdp, other, x, y))
        for (x, weight), y in product(prompts(mdp), all_responses(mdp))
        if (p := chance(mdp, policy, x, y))
    )
