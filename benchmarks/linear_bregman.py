"""What the Bregman loss saves a linear model, when a miss costs 9 false alarms.

python benchmarks/linear_bregman.py DATA_DIR
"""

import argparse
import tempfile
from pathlib import Path
from statistics import geometric_mean, mean

import csopt

POSITIVE = {"pageblocks": "[2,3,4,5]", "satimage": "4", "ijcnn1": "1"}


def tuned_cost(data_dir: Path, name: str, loss: str, seed: int) -> float:
    """The mean test cost of a default search with one loss."""
    with tempfile.TemporaryDirectory() as folder:
        result = csopt.run(
            [
                f"dataset.path={data_dir / name}.csv.gz",
                f"dataset.positive={POSITIVE[name]}",
                *("costs.fn=9", "costs.fp=1", "backend=linear", "tracking.enabled=false"),
                *(f"loss={loss}", f"seed={seed}", f"output={folder}"),
            ]
        )
    return result["test"]["mean_cost"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_dir", type=Path, help="folder of the .csv.gz data sets")
    parser.add_argument("--seeds", type=int, default=3, help="splits of each set (default 3)")
    args = parser.parse_args()
    print("| Data | Bregman | Cross-entropy | Ratio |\n| --- | --- | --- | --- |")
    ratios = []
    for name in POSITIVE:
        bregman, plain = (
            mean(tuned_cost(args.data_dir, name, loss, seed) for seed in range(args.seeds))
            for loss in ("bregman", "cross_entropy")
        )
        ratios.append(bregman / plain)
        print(f"| {name} | {bregman:.4f} | {plain:.4f} | {ratios[-1]:.3f} |", flush=True)
    print(f"| Geometric mean | | | {geometric_mean(ratios):.3f} |")


if __name__ == "__main__":
    main()
