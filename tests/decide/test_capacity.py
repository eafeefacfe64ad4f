import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from csopt._decide.constraints import Shortlist


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 5)), max_size=40),
    st.integers(0, 6),
    st.integers(1, 9),
)
def test_a_shortlist_fed_in_pieces_equals_sorting_each_group(offers, capacity, piece):
    groups, savings = np.array(offers, dtype=int).reshape(-1, 2).T
    shortlist = Shortlist(capacity)
    for start in range(0, len(offers), piece):
        part = np.arange(len(offers))[start : start + piece]
        shortlist.offer(part, savings[part], groups[part])

    queues = {
        group: sorted(np.flatnonzero(groups == group), key=lambda row: -savings[row])
        for group in set(groups.tolist())
    }
    admitted = sorted(row for queue in queues.values() for row in queue[:capacity])
    assert shortlist.admitted().tolist() == admitted
    assert shortlist.worth_of_one_more() == {
        group: savings[queue[capacity]] for group, queue in queues.items() if len(queue) > capacity
    }
