import io

import pytest
from exact_learner import CASES, ExactLearner

from csopt._decide.cone.strategies import load_strategy
from csopt._decide.cone.t_search import search_t
from csopt._evidence.report.cone_chart import bound_figure, cone_figure


@pytest.fixture(params=["cone", "threshold"])
def search(request):
    case = next(case for case in CASES if case["beta"] > 1)
    learner = ExactLearner.of(case)
    found = search_t(learner, load_strategy(request.param), learner.totals)
    return found.report("the rows", r"$\odd$ model")


def drawn(figure):
    figure.savefig(io.BytesIO(), format="svg")
    return {line.get_label().split(",")[0]: line for line in figure.axes[0].lines}


def test_the_plane_shows_every_fit_the_best_and_the_sentence(search):
    figure = cone_figure(search)
    lines, points = drawn(figure), [[fit["t"], fit["f_measure"]] for fit in search["fits"]]
    assert lines["fits"].get_xydata().tolist() == points
    assert lines["best fit"].get_xydata().tolist() == [points[search["best_fit"]]]
    assert max(points)[0] < figure.axes[0].get_xlim()[1]
    assert figure.get_supxlabel().split() == search["note"].split()


def test_the_bounds_are_drawn_by_step(search):
    search["steps"] = search.pop("fits")
    lines = drawn(bound_figure(search, note=False))
    assert lines["polygon bound"].get_ydata()[-1] == search["value"]
    assert lines["best"].get_ydata()[-1] == search["reached"]
