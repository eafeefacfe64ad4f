"""A job without learners, for testing the engine. Run it as a script for a real process."""

import json
import os
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from csopt._base.errors import CsoptError, RunError
from csopt._base.records import Candidate, Scores
from csopt._base.spec import SearchSpec
from csopt._search.study.job import Outcome, Proposal
from csopt.protocols import Choice, Float, Int


@dataclass
class ToyJob:
    """Is best with the bowl at x = 1 and R = 1.1. Its first trial is planned."""

    fixed: dict = field(default_factory=lambda: {"data": "abc"})
    sleep: float = 0.0
    reserved: float = 0.0
    hold_from: int | None = None
    """Trials from this slot on wait while the file `gate` exists."""
    gate: str | None = None
    log: str | None = None

    def identity(self):
        return self.fixed

    def searched(self):
        return {}

    def adopt(self, searched):
        return []

    def learns_from(self, slot):
        return range(slot - 3)

    def propose(self, suggest, slot, history):
        first = slot == 0
        backend = suggest("backend", Choice(("bowl", "slope")), "bowl" if first else None)
        if backend == "bowl":
            params = {
                "x": suggest("bowl.x", Float(-5, 5), 4.0 if first else None),
                "R": suggest("bowl.R", Float(1.01, 1000, True, 1.0), 8.0 if first else None),
            }
        else:
            params = {"depth": suggest("slope.depth", Int(1, 9))}
        return Proposal(Candidate(backend, "none", params, {"slot": slot, "seen": len(history)}))

    def evaluate(self, proposal, limits):
        params = proposal.candidate.params
        self.note("began", slot=params["slot"])
        held = self.hold_from is not None and params["slot"] >= self.hold_from
        while held and Path(self.gate).exists():
            time.sleep(0.02)
        time.sleep(self.sleep)
        if proposal.candidate.backend == "bowl":
            value = (params["x"] - 1) ** 2 + abs(params["R"] - 1.1) ** 0.25
        else:
            value = 10.0 + params["depth"]
        self.note("evaluated", slot=params["slot"])
        return Outcome(Scores(value, [value]), payload={"pid": os.getpid(), "limits": limits})

    def reserve(self, history):
        return self.reserved

    def note(self, event, **details):
        if self.log:
            with Path(self.log).open("a") as log:
                log.write(json.dumps({"event": event, "pid": os.getpid(), **details}) + "\n")

    def __setstate__(self, state):
        vars(self).update(state)
        self.note("unpickled")


def main(settings):
    from csopt._search.study.engine import run_study

    job = ToyJob(**settings["job"])
    try:
        result = run_study(
            job,
            SearchSpec(**settings["search"]),
            seed=0,
            folder=Path(settings["folder"]),
            on_open=lambda study_id, earlier: job.note("opened", id=study_id),
            on_trial=lambda record, payload: job.note("reported", slot=record.number),
        )
    except (CsoptError, RunError) as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, CsoptError) else 1
    with result.finalising() as elsewhere:
        if not elsewhere:
            job.note("finalising")
            while Path(settings["final_gate"]).exists():
                time.sleep(0.02)
            job.note("finalised", n=len(result.records), interrupted=result.interrupted)
    return 0


if __name__ == "__main__":
    from toy_job import main  # So that the job pickles by name.

    sys.exit(main(json.loads(sys.argv[1])))
