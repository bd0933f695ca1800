"""Ground truth for Hugging Face models and TRL's trainers. It needs the extra ``trl``.

``ExactMetrics`` logs a run's reward, KL and distance to the optimum, and ``TextTask`` reads a
causal model as an exact policy. ``diagnose`` says which objective a trainer's gradient follows. To
see how that works, read ``probe.py``, ``estimators.py`` and then ``trainer_diagnosis.py``.
"""

from importlib.util import find_spec

if find_spec("trl") is None:
    raise ImportError(
        'agents.language.hf needs TRL: pip install trl, or in a clone, pip install ".[trl]"',
        name="trl",
    )

from agents.language.hf.exact_metrics import ExactMetrics
from agents.language.hf.model_policy import restrict
from agents.language.hf.text_task import TextTask
from agents.language.hf.tiny import tiny_model
from agents.language.hf.trainer_diagnosis import diagnose
from agents.language.hf.trainer_report import Report

__all__ = ["ExactMetrics", "Report", "TextTask", "diagnose", "restrict", "tiny_model"]
