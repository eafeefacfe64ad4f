"""Draw where the Bregman loss pays attention, and how that depends on R.

Sensitivity is how sharply the expected loss rises when an estimate leaves the true probability.
As R grows it gathers at the decision boundaries, the only place where an error costs anything.
Writes sensitivity.png.
"""

import numpy as np
from matplotlib.figure import Figure

import csopt

TWO_CLASSES = np.array([[0, 1], [5, 0]])
THREE_CLASSES = np.array([[0, 1, 2], [6, 0, 1], [3, 2, 0]])
CORNERS = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
STEP = 1e-4


def sensitivity(proba, costs, R, direction):
    """The second derivative of the expected loss along `direction`, for each row of `proba`."""
    n_rows, n_classes = proba.shape
    labels = np.tile(np.arange(n_classes), n_rows)

    def expected_loss(estimate):
        losses = csopt.bregman_divergence(labels, estimate.repeat(n_classes, axis=0), costs, R)
        return (proba * losses.reshape(n_rows, n_classes)).sum(axis=1)

    step = STEP * np.array(direction) / np.linalg.norm(direction)
    rise = expected_loss(proba + step) + expected_loss(proba - step) - 2 * expected_loss(proba)
    return rise / STEP**2


def draw_two_classes(axes):
    bad = np.linspace(0.001, 0.999, 999)
    for R in (2, 8, 32, 128):
        curve = sensitivity(np.column_stack([1 - bad, bad]), TWO_CLASSES, R, [-1, 1])
        axes.plot(bad, curve / curve.max(), label=f"R = {R}")
    axes.axvline(1 / 6, color="black", linestyle=":", label="decision boundary")
    axes.set(
        title="Two classes: a miss costs 5 and a false alarm 1",
        xlabel="probability of the positive class",
        ylabel="sensitivity, as a share of its peak",
        xlim=(0, 1),
    )
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def draw_three_classes(axes, R):
    grid = np.array([(i, j, 150 - i - j) for i in range(151) for j in range(151 - i)]) + 0.3
    proba = grid / grid.sum(axis=1, keepdims=True)
    total = sum(sensitivity(proba, THREE_CLASSES, R, way) for way in ([1, -1, 0], [1, 1, -2]))
    x, y = (proba @ CORNERS).T
    axes.tripcolor(x, y, total, cmap="Blues", shading="gouraud", vmin=0)
    expected = proba @ THREE_CLASSES
    for decision in (0, 2):
        lead = np.delete(expected, decision, axis=1).min(axis=1) - expected[:, decision]
        axes.tricontour(x, y, lead, [0], colors="black", linewidths=0.6)
    axes.fill(*CORNERS.T, fill=False, edgecolor="grey")
    for name, corner, side in zip("ABC", CORNERS, ("top", "top", "bottom"), strict=True):
        axes.text(*corner, name, ha="center", va=side)
    axes.set_title(f"Three classes, R = {R}", pad=14)
    axes.set_aspect("equal")
    axes.set_axis_off()


figure = Figure(figsize=(9, 6.5), layout="constrained")
top, bottom = figure.subfigures(2, 1)
draw_two_classes(top.subplots())
for axes, R in zip(bottom.subplots(1, 3), (2, 16, 128), strict=True):
    draw_three_classes(axes, R)
bottom.supxlabel("Darker is more sensitive. The lines are the decision boundaries.", size="medium")
figure.savefig("sensitivity.png", dpi=110)
print("Wrote sensitivity.png")
