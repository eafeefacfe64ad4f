"""What to do with a model, in one sentence. It is read from a result of any release."""

from dataclasses import dataclass
from typing import Literal

from csopt._base.result import Comparison, Result
from csopt._evidence.results.words import baseline_titles, standing
from csopt._evidence.verdict import constant_title


@dataclass(frozen=True)
class Advice:
    action: str
    reason: str
    tone: Literal["better", "worse", "unsure"] = "unsure"

    def __str__(self) -> str:
        return f"{self.action}: {self.reason}."


def advice(evidence: Result) -> Advice:
    """A doubt comes before a loss, and a loss before a gain."""
    if not (test := evidence.get("test")):
        return Advice("Test the model before you use it", "it has not been tried on new rows")
    rivals = _rivals(evidence)
    if evidence.get("doubts"):
        return Advice("Do not rely on these figures yet", "the test is in doubt, as said below")
    if test.get("floor") and not test["floor"]["met"]:
        return Advice("Check the floor before you use the model", "the test rows missed it")
    if by_key := _of_keys(evidence):
        return by_key
    to_beat = {title: one for name, title, one in rivals if name in ("incumbent", "constant")}
    for name, title, baseline in rivals:
        # A loss on new customers alone is no reason to give up what known ones save.
        if standing(baseline) == "worse" and (title in to_beat or not evidence.get("keys")):
            action = "Keep today's rule" if name == "incumbent" else "Use a simpler rule"
            winner = "it" if name == "incumbent" else title
            return Advice(action, f"{winner} clearly beats the model", "worse")
    for title, baseline in to_beat.items():
        if standing(baseline) != "better":
            return _undecided(title, baseline)
    if not to_beat:
        return Advice("Judge the model by its score", "there is no baseline to compare it with")
    is_uneven = any(one["loses_to"] for one in evidence.get("slices", ()))
    reason = f"it clearly beats {next(iter(to_beat))}{', though not in every slice' * is_uneven}"
    return Advice("Use the model", reason, "better")


def _rivals(evidence: Result) -> list[tuple[str, str, Comparison]]:
    """The names, titles and figures of the baselines that are simpler than the model."""
    titles, rivals = baseline_titles(evidence), []
    for name, baseline in evidence["baselines"].items():
        if other := baseline.get("best_on_these_rows"):
            rivals.append((name, constant_title(other["decision"]), other))
        elif name != "teacher":
            rivals.append((name, titles[name], baseline))
    return rivals


def _of_keys(evidence: Result) -> Advice | None:
    """For a model that is only clearly better on known customers, or only on new ones."""
    if not (keys := evidence.get("keys")):
        return None
    standings = {standing(one) == "better": one for one in keys["savings"]}
    if len(standings) < 2:
        return None
    rival = baseline_titles(evidence)[keys["against"]]
    return Advice(
        f"Use the model only where {keys['column']} is {standings[True]['keys']}",
        f"on {standings[False]['keys']} ones it does not clearly beat {rival}",
    )


def _undecided(title: str, baseline: Comparison) -> Advice:
    match standing(baseline):
        case "unknown":
            return Advice("Get more outcomes", f"too many are hidden to compare with {title}")
        case "in doubt":
            return Advice("Do not rely on these figures yet", f"the gain over {title} is in doubt")
        case "level":
            return Advice("The model adds nothing here", f"it does no better than {title}")
    return Advice("Too close to call", f"get more rows to see if the model beats {title}")
