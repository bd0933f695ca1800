"""The stock questions. Each turns a ``Source`` into one student's cases."""

from bellman_lab.assignments.kinds import design, learning, planning, soft_optimum

KINDS = "planning", "learning", "design", "beyond"

QUESTIONS = {
    "backup": planning.backup,
    "evaluate_policy": planning.evaluate_policy,
    "value_iteration": planning.value_iteration,
    "policy_iteration": planning.policy_iteration,
    "q_learning": learning.q_learning,
    "sarsa": learning.sarsa,
    "train": learning.train,
    "design": design.design,
    "minimax": planning.minimax,
    "soft_optimum": soft_optimum.soft_optimum,
}
ISSUED = {"design"}  # a student must see their own instances of these
