"""Ground truth for Hugging Face models and TRL's trainers. It needs the extra ``trl``.

``ExactMetrics`` logs a run's reward, KL and distance to the optimum, and ``TextTask`` reads a
causal model as an exact policy. ``diagnose`` says which objective a trainer's gradient follows. To
see how that works, read ``probe.py``, ``estimators.py`` and then ``trainer_diagnosis.py``.
"""

# ruff: noqa: E402
from mdp_envs import extras

extras.require("trl", "agents.language.hf")

from agents.language.hf.exact_metrics import ExactMetrics
from agents.language.hf.model_policy import restrict
from agents.language.hf.text_task import TextTask
from agents.language.hf.tiny import tiny_model
from agents.language.hf.trainer_diagnosis import diagnose
from agents.language.hf.trainer_report import Report

__all__ = ["ExactMetrics", "Report", "TextTask", "diagnose", "restrict", "tiny_model"]
