"""The built-in learners and losses, found as any plugin is: by entry point."""

from importlib.metadata import entry_points


def _load(group, *names):
    return [entry_points(group=group)[name].load() for name in names]


Forest, Linear, Network, Svm, XGBoost = _load(
    "csopt.backends", "forest", "linear", "network", "svm", "xgboost"
)
Bregman, CrossEntropy = _load("csopt.losses", "bregman", "cross_entropy")
