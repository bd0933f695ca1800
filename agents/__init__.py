"""Agents that learn from samples, and experiments that score them against the exact optimum.

To see how they work, read ``algorithms/q_learning.py`` and then ``core/loop.py``.
"""

from typing import Any

from agents.algorithms.double_q_learning import DoubleQLearning
from agents.algorithms.dyna_q_plus import DynaQPlus
from agents.algorithms.exploring_starts import MonteCarloES
from agents.algorithms.importance_sampling import OffPolicyMC, OffPolicyMCPrediction
from agents.algorithms.minimax_q_learning import MinimaxQLearning
from agents.algorithms.model_based import DynaQ, RMax
from agents.algorithms.monte_carlo import MonteCarlo
from agents.algorithms.n_step import NStepSarsa, NStepTD
from agents.algorithms.psrl import PSRL
from agents.algorithms.q_learning import QLearning
from agents.algorithms.sarsa import ExpectedSarsa, Sarsa
from agents.algorithms.sarsa_lambda import SarsaLambda
from agents.algorithms.soft_q_learning import SoftQLearning
from agents.algorithms.td_lambda import TDLambda
from agents.algorithms.ucb import UCB
from agents.algorithms.uct import UCT
from agents.approximation.actor_critic import ActorCritic
from agents.approximation.coarse_coding import state_aggregation, tile_coding
from agents.approximation.feature_matrix import feature_matrix
from agents.approximation.gradient_bandit import GradientBandit
from agents.approximation.gradient_monte_carlo import GradientMonteCarlo
from agents.approximation.linear_learner import LinearLearner
from agents.approximation.linear_sarsa import LinearSarsa
from agents.approximation.linear_td import LinearTD
from agents.approximation.memoryless import MemorylessOptimum, best_memoryless_policy
from agents.approximation.monte_carlo_policy_gradient import Reinforce
from agents.approximation.projection import (
    LinearFit,
    best_fit,
    on_policy_distribution,
    td_fixed_point,
    value_error,
)
from agents.approximation.softmax_policy import SoftmaxLearner
from agents.core.action_selection import best
from agents.core.history import History
from agents.core.learner import Learner
from agents.core.loop import Step
from agents.core.schedules import Boltzmann
from agents.diagnosis.diagnose import diagnose
from agents.diagnosis.report import Diagnosis
from agents.experiments.compare import compare
from agents.experiments.comparison import Comparison, Interval
from agents.experiments.parameter_sweeps import sweep
from agents.reading.features import FeatureObservations
from agents.reading.policy import policy_of
from agents.reading.values import q_error, q_values_of
from agents.registry import NAMES, load, make

__all__ = [
    "NAMES",
    "PSRL",
    "UCB",
    "UCT",
    "ActorCritic",
    "Boltzmann",
    "Comparison",
    "Diagnosis",
    "DoubleQLearning",
    "DynaQ",
    "DynaQPlus",
    "ExpectedSarsa",
    "FeatureObservations",
    "GradientBandit",
    "GradientMonteCarlo",
    "History",
    "Interval",
    "Learner",
    "LinearFit",
    "LinearLearner",
    "LinearSarsa",
    "LinearTD",
    "MemorylessOptimum",
    "MinimaxQLearning",
    "MonteCarlo",
    "MonteCarloES",
    "NStepSarsa",
    "NStepTD",
    "OffPolicyMC",
    "OffPolicyMCPrediction",
    "QLearning",
    "RMax",
    "Reinforce",
    "Sarsa",
    "SarsaLambda",
    "SoftQLearning",
    "SoftmaxLearner",
    "Step",
    "TDLambda",
    "best",
    "best_fit",
    "best_memoryless_policy",
    "compare",
    "diagnose",
    "feature_matrix",
    "load",
    "make",
    "on_policy_distribution",
    "policy_of",
    "q_error",
    "q_values_of",
    "state_aggregation",
    "sweep",
    "td_fixed_point",
    "tile_coding",
    "value_error",
]


def __getattr__(name: str) -> Any:
    if name != "RegretCallback":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from agents.experiments.callback import RegretCallback  # only on demand, since it loads torch

    return RegretCallback
