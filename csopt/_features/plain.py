"""The feature step that adds nothing to the columns."""

import numpy as np
import pandas as pd

from csopt._features.generated import Generated, Recipes
from csopt.protocols import Array, FeatureRequest


class Plain(Generated):
    """The columns as they are."""

    def declines(self, rows: pd.DataFrame) -> str | None:
        return None

    def fit(self, request: FeatureRequest) -> tuple[Recipes, Array]:
        return Recipes([]), np.empty((len(request.rows), 0))
