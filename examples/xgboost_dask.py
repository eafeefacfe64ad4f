"""Train on partitioned Parquet with a cost for each row, without gathering the rows anywhere.

Needs the `dask` extra. To use a real cluster, give `Client` its scheduler's address and drop
`coll_cfg`, which keeps XGBoost's tracker on this machine.
"""

import tempfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from xgboost import collective
from xgboost import dask as dxgb

import csopt

FEATURES = ["income", "debt", "age"]
# Refusing a good loan forgoes the interest; granting a bad one loses most of the amount.
SHARE_LOST = np.array([[0, 0.1], [0.7, 0]])


def write_loans(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for part in range(4):
        loans = pd.DataFrame(rng.normal(size=(2_000, 3)), columns=FEATURES)
        loans["amount"] = rng.lognormal(8, 1, len(loans))
        loans["bad"] = (loans.debt - loans.income + rng.logistic(size=len(loans)) > 2).astype(int)
        loans.to_parquet(folder / f"part-{part}.parquet")


def main(client: Client, folder: Path) -> None:
    # Persisting fixes the partitions, which Dask would otherwise merge differently by column.
    loans = dd.read_parquet(folder).persist()
    amounts = loans.amount.to_dask_array(lengths=True)
    objective = csopt.xgboost_objective(amounts[:, None, None] * SHARE_LOST)

    X = loans[FEATURES].to_dask_array(lengths=True)
    y = loans.bad.to_dask_array(lengths=True)
    data = dxgb.DaskDMatrix(client, X, y, **objective.row_numbers())
    trained = dxgb.train(
        client,
        {**objective.params(y), "max_depth": 3},
        data,
        num_boost_round=20,
        obj=objective,
        evals=[(data, "train")],
        custom_metric=objective.metric(),
        verbose_eval=False,
        coll_cfg=collective.Config(tracker_host_ip="127.0.0.1"),
    )
    print(f"Mean cost on the training rows: {trained['history']['train']['cost'][-1]:.0f}")

    def refused(part: pd.DataFrame) -> pd.Series:
        rows, costs = part[FEATURES].to_numpy(), part.amount.to_numpy()[:, None, None] * SHARE_LOST
        return pd.Series(objective.decide(trained["booster"], rows, costs=costs))

    print(f"Share refused: {loans.map_partitions(refused, meta=(None, int)).mean().compute():.0%}")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        write_loans(Path(scratch))
        main(client, Path(scratch))
