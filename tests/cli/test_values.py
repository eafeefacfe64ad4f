"""What no command shows: how values are parsed, and what is handed to a database or a launcher."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from csopt._cli import values
from csopt._cli.compose import Composer
from csopt._cli.overrides import Override

BARE = st.text("abé日 01.<>=()#~-_/", min_size=1).map(str.strip).filter(bool)
ANY_TEXT = st.text(st.characters(exclude_characters="\\"), min_size=1)


def trees(leaves):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(leaves, inner, max_size=3),
    )


def written(tree, leaf):
    if isinstance(tree, dict):
        return "{" + ", ".join(f"{leaf(k)}: {written(v, leaf)}" for k, v in tree.items()) + "}"
    if isinstance(tree, list):
        return "[" + ",".join(written(item, leaf) for item in tree) + "]"
    return leaf(tree)


def quoted(text):
    return "'" + text.replace("'", "\\'") + "'"


@given(trees(BARE))
def test_labels_need_no_quotes_at_any_depth(tree):
    assert values.parse(written(tree, str)) == tree


@given(trees(ANY_TEXT))
def test_quotes_protect_any_text(tree):
    assert values.parse(written(tree, quoted)) == tree


@given(st.lists(trees(ANY_TEXT), min_size=1, max_size=4))
def test_a_sweep_splits_only_between_its_values(options):
    texts = [written(option, quoted) for option in options]
    assert values.split(",".join(texts)) == texts


def test_an_apostrophe_is_not_a_quote():
    assert values.split("l'an.csv,d'ici.csv") == ["l'an.csv", "d'ici.csv"]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("[[0,1],[5,0]", "] is missing"),
        ("[[0,1][5,0]]", "comma"),
        ("[1]]", "follows"),
        ("{low=2}", "colon"),
        ("{a:1,a:2}", "twice"),
        ("[1,,2]", "a value"),
    ],
)
def test_broken_brackets_are_named(text, fault):
    with pytest.raises(ValueError, match=fault):
        values.parse(text)


def test_passwords_stay_in_the_spec_alone():
    url = "postgresql://ann:s3,cr=t@127.0.0.1/db"
    plan = Composer().plan([Override("dataset", "german"), Override("search.storage", url)])
    assert plan.spec.search.storage == url
    for text in (plan.command, plan.config_text):
        assert "ann:***@127.0.0.1" in text
        assert "s3" not in text


def test_the_slurm_config_asks_for_the_searchs_cores():
    config = Composer().hydra_config([Override("launcher", "slurm")])
    config.search.n_jobs = 4
    assert config.hydra.launcher._target_.endswith("SlurmLauncher")
    assert config.hydra.launcher.cpus_per_task == 4
