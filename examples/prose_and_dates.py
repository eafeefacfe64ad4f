"""Find the support tickets that will escalate, from their wording and their dates.

The tickets are generated here. One escalates more often if it threatens to leave, came in at the
weekend, or came long after the order. Plain columns show none of that to a learner.
"""

import tempfile

import numpy as np
import pandas as pd

import csopt

N_TICKETS = 3000
SUBJECTS = ["my parcel", "the invoice", "this charger", "the second chair", "our subscription"]
TROUBLES = ["has not arrived", "is wrong", "stopped working", "was charged twice", "is damaged"]
CALM = ["please advise", "thanks in advance", "no hurry", "can you check", "what should I do"]
ANGRY = ["I will cancel", "my lawyer will write", "cancelling unless you fix it"]

rng = np.random.default_rng(0)
angry, delay = rng.random(N_TICKETS) < 0.15, rng.integers(1, 60, N_TICKETS)
ordered = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(1000, size=N_TICKETS), "D")
opened = ordered + pd.to_timedelta(delay, "D")
messages = [
    f"Order {rng.integers(10**5)}: {rng.choice(SUBJECTS)} {rng.choice(TROUBLES)}, "
    f"{rng.choice(ANGRY if is_angry else CALM)}"
    for is_angry in angry
]
risk = 4 * angry + 2 * (opened.day_of_week > 4) + 2 * (delay > 40) - 4.5
tickets = pd.DataFrame({"message": messages, "ordered": ordered, "opened": opened})
tickets["escalated"] = np.where(risk > rng.logistic(size=N_TICKETS), "yes", "no")

keys = ["costs.fn=5", "costs.fp=1", "search.n_trials=3", "search.folds=3", "tracking=off"]
with tempfile.TemporaryDirectory() as folder:
    for features in ("plain", "auto"):
        output = f"output={folder}/{features}"
        result = csopt.run([*keys, f"features={features}", output], data=tickets)
        print(f"features={features}: {result['test']['mean_cost']:.3f} a ticket")
for name, rise in list(result["importance"]["generated"].items())[:3]:
    print(f"{rise:.3f}  {name}")
