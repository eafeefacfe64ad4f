"""Running and storing trials, with no idea of models; the only importer of Optuna."""

from csopt._study.cone_sampler import ConeSampler
from csopt._study.engine import StudyResult, check_search, cores, run_study
from csopt._study.importance import param_importances
from csopt._study.job import Limits, Outcome, Proposal, Suggest
from csopt._study.stored import differences

__all__ = [
    "ConeSampler",
    "Limits",
    "Outcome",
    "Proposal",
    "StudyResult",
    "Suggest",
    "check_search",
    "cores",
    "differences",
    "param_importances",
    "run_study",
]
