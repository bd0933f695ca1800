"""A stock of 3 may be state 0. No agent is given the one where it means the other."""

from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import DQN

import agents
import planners
from mdp_envs import MDP, MDPEnv

DEMAND = [0.2, 0.3, 0.3, 0.2]


def day(stock, order):
    for demand, p in enumerate(DEMAND):
        sold = min(demand, stock + order)
        left = stock + order - sold
        yield p, min(6, left), 5 * sold - 2 * order - 0.5 * left


def shop(initial=3, actions=range(7), shift=0):
    def shifted(stock, order):
        return [(p, left + shift, r) for p, left, r in day(stock - shift, order)]

    return MDP.from_function(shifted, initial=initial + shift, actions=actions, gamma=0.95)


class Shop(gym.Env):
    """The same shop as its owner would write it. The observation is the stock."""

    observation_space, action_space = gym.spaces.Discrete(7), gym.spaces.Discrete(7)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock = 3
        return self.stock, {}

    def step(self, order):
        _, self.stock, reward = list(day(self.stock, int(order)))[
            self.np_random.choice(4, p=DEMAND)
        ]
        return self.stock, reward, False, False, {}


def regret(problem, agent):
    return planners.score(problem, agents.policy_of(agent, problem)).regret


@pytest.mark.parametrize("shift", [0, 1, -3, 100, 0.5])
@pytest.mark.parametrize("actions", [range(7), [3, 0, 2, 1, 6, 5, 4]])
def test_a_rule_that_calculates_is_given_labels(shift, actions):
    mdp = shop(shift=shift, actions=actions)

    def rule(stock):
        return max(0, 3 + shift - stock)

    assert mdp.states != tuple(range(7))
    for agent in rule, SimpleNamespace(predict=rule), {label: rule(label) for label in mdp.states}:
        assert regret(mdp, agent) < 1e-6


def test_a_look_up_is_read_in_the_one_way_that_it_can_be():
    mdp = shop(shift=100)
    best = planners.solve(mdp).policy
    by_stock = dict(zip(mdp.states, best, strict=True))
    assert regret(mdp, lambda s: best[s]) < 1e-6
    assert regret(mdp, lambda stock: by_stock[stock]) < 1e-6


def test_a_look_up_that_could_mean_either_is_refused_and_both_ways_out_work():
    mdp = shop()
    best, orders = planners.solve(mdp), [3, 2, 1, 0, 0, 0, 0]
    for agent in lambda s: best.policy[int(s)], lambda stock: orders[stock]:
        with pytest.raises(ValueError, match=r"mdp\.tabulate.*MDPEnv"):
            agents.policy_of(agent, mdp)
    with pytest.raises(ValueError, match="could mean either"):
        agents.q_error(lambda s: best.Q[s], mdp)
    assert regret(MDPEnv(mdp), lambda s: best.policy[s]) < 1e-6
    assert planners.score(mdp, mdp.tabulate(lambda stock: orders[stock])).regret < 1e-6


@pytest.mark.parametrize("trained_on", [Shop(), MDPEnv(shop(initial=0, actions=range(6, -1, -1)))])
def test_an_agent_that_was_trained_on_other_numbers_is_matched_by_label(trained_on):
    mdp = shop(actions=[3, 0, 2, 1, 6, 5, 4])
    own = getattr(trained_on, "mdp", SimpleNamespace(states=range(7), actions=range(7)))
    rows = [own.states.index(stock) for stock in mdp.states]
    columns = [own.actions.index(order) for order in mdp.actions]

    tabular = agents.QLearning(trained_on, seed=0, gamma=0.95).learn(500)
    deep = DQN("MlpPolicy", trained_on, buffer_size=10, seed=0)
    deep_Q = deep.q_net(deep.policy.obs_to_tensor(np.arange(7))[0]).detach().numpy()
    mine = SimpleNamespace(env=trained_on, Q=deep_Q, policy=deep_Q.argmax(axis=1))
    for agent, Q in (tabular, tabular.Q), (deep, deep_Q), (mine, deep_Q):
        np.testing.assert_allclose(agents.q_values_of(agent, mdp), Q[rows][:, columns], atol=1e-6)
        chosen = np.eye(7)[Q.argmax(axis=1)]
        assert np.array_equal(agents.policy_of(agent, mdp), chosen[rows][:, columns])


def test_a_network_that_has_lost_its_environment_is_refused():
    with pytest.raises(ValueError, match="could mean either"):
        agents.policy_of(DQN("MlpPolicy", Shop(), buffer_size=10).policy, shop())


def test_in_an_experiment_an_agent_is_read_as_it_was_trained():
    mdp = shop()

    class Knowing:
        def __init__(self, env, seed):
            self.env, self.policy = env, dict(enumerate(planners.solve(mdp).policy))

        def learn(self, steps):
            self.env.step(self.policy[self.env.reset()[0]])

    assert agents.compare(mdp, Knowing, steps=1, seeds=1, n_jobs=1).final("Knowing").mean < 1e-6


def test_pandas_objects_and_dicts_are_read_by_label():
    pd = pytest.importorskip("pandas")
    mdp = shop(shift=1)
    best = planners.solve(mdp)
    Q = pd.DataFrame(best.Q, index=mdp.states).sort_index()
    assert (
        agents.q_error(Q, mdp)
        == agents.q_error(dict(zip(mdp.states, best.Q, strict=True)), mdp)
        == 0
    )
    assert regret(mdp, Q.idxmax(axis=1)) < 1e-6


def test_a_one_hot_code_is_a_look_up_and_a_test_for_one_stock_is_not():
    mdp = shop()
    Q = planners.solve(mdp).Q
    with pytest.raises(ValueError, match="could mean either"):
        agents.policy_of(lambda s: ((np.arange(7) == s) @ Q).argmax(), mdp)
    table = agents.policy_of(lambda stock: 3 if stock == 0 else 0, mdp)
    assert table[mdp.states.index(0), 3] == 1
