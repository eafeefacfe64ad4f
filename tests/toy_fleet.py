"""Starts the toy job in real processes, and reads what they did."""

import json
import subprocess
import sys
import time
from pathlib import Path

PATIENCE = 240


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


class Fleet:
    def __init__(self, folder):
        self.folder = folder
        self.gate, self.final_gate = folder / "gate", folder / "final_gate"
        self.log = folder / "events.jsonl"
        self.log.touch()
        self.gate.touch()
        self.processes = []

    def job(self, **settings):
        return {"log": str(self.log), "gate": str(self.gate), **settings}

    def start(self, output, job=None, **search):
        settings = {
            "job": self.job(**job or {}),
            "search": search,
            "folder": str(self.folder / output),
            "final_gate": str(self.final_gate),
        }
        return self.run(Path(__file__).with_name("toy_job.py"), json.dumps(settings))

    def run(self, *arguments, **options):
        options = {"stderr": subprocess.PIPE, "text": True} | options
        self.processes.append(subprocess.Popen([sys.executable, *arguments], **options))
        return self.processes[-1]

    def events(self, event, **wanted):
        lines = self.log.read_text().split("\n")[:-1]
        wanted["event"] = event
        return [found for found in map(json.loads, lines) if wanted.items() <= found.items()]

    def slots(self, event, **wanted):
        return sorted(found["slot"] for found in self.events(event, **wanted))

    def wait_for(self, event, count=1, **wanted):
        wait_until(lambda: len(self.events(event, **wanted)) >= count)
        return self.events(event, **wanted)

    def finish(self, process, code=0):
        _, errors = process.communicate(timeout=PATIENCE)
        assert process.returncode == code, errors
        return errors

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
            if process.stderr:
                process.stderr.close()
