"""Decide the rows of a CSV file with an exported model. It needs onnxruntime and nothing else.

csopt export RUN -o model.onnx
pip install onnxruntime
python serve.py model.onnx rows.csv
"""

import csv
import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime


def number(text):
    """A text without digits, such as an empty cell or N/A, is a missing value."""
    truths = {"true": 1.0, "false": 0.0}
    return float(text) if any(map(str.isdigit, text)) else truths.get(text.lower(), np.nan)


def decide(session, rows):
    """Each row's decision and probabilities. A row maps the columns' names to their texts."""
    inputs = {}
    for column in session.get_inputs():
        cells = [row[column.name] for row in rows]
        is_text = column.type == "tensor(string)"
        values = np.array(cells, object) if is_text else np.array([number(x) for x in cells])
        inputs[column.name] = values.reshape(-1, 1)
    return session.run(["decision", "probabilities"], inputs)


if __name__ == "__main__":
    model, table = sys.argv[1:]
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(model)
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    with Path(table).open(newline="", encoding="utf-8-sig") as file:
        decisions, probabilities = decide(session, list(csv.DictReader(file)))
    output = csv.writer(sys.stdout, lineterminator="\n")
    output.writerow(["decision", *(f"p_{label}" for label in classes)])
    output.writerows([one, *proba] for one, proba in zip(decisions, probabilities, strict=True))
