"""An area's line moves only where a case's own value does."""

import pytest

from torchrl_asv.history.timelines import Point, Revision, Timeline
from torchrl_asv.site.trends import runs_of, trend

COMMITS = [Revision(str(n), n, 0, "", ()) for n in range(5)]
# Not measured, and failed.
_, F = ..., None


def line_of(selected=False, references="aaaaa", **series):
    line = Timeline("box", "env", "main", {}, {}, paired=True)
    for name, values in series.items():
        for commit, value, reference in zip(COMMITS, values, references, strict=True):
            if value is not _:
                state = "ok" if value else "failed"
                line.series[name].append(Point(commit, value, state, "", 0.01, reference))
                line.tensordicts[commit] = "1"
    line.selected = {commit.hash for commit in COMMITS if selected}
    return line


def levels(line):
    runs = [run for name in "ab" for run in runs_of(line, name, higher_is_better=False)]
    return [figure.ratio for _, figure in trend("area", runs, COMMITS)]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (line_of(a=[1, 2, 2, 2, 2], b=[_, _, 9, 9, 36]), [1, 2, 2, 2, 4]),
        (line_of(a=[1, 1, 1, 2, 2], b=[1, 4, F, F, F]), [1, 2, 2, 4, 4]),
        (line_of(a=[1, 1, 4, 4, 4], b=[1, F, F, 1, 1]), [1, 1, 2, 2, 2]),
        (line_of(a=[1, 1, 1, 1, 1], b=[1, F, F, 4, 4]), [1, 1, 1, 2, 2]),
        (line_of(a=[1, 2, 50, 50, 25], references="aabbb"), [1, 2, 2, 2, 1]),
        (line_of(a=[1, 1, 1, 1, 4], b=[1, 1, _, _, _], selected=True), [1, 1, 1, 1, 2]),
    ],
    ids=["appears", "fails", "returns", "returns slower", "new reference", "not reached"],
)
def test_no_jump_where_a_case_comes_or_goes(line, expected):
    assert levels(line) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([1, 2, 2, _, _], [_, _, _, 9, 18], [1, 2, 2, 2, 4]),
        ([1, 2, 2, _, _], [_, _, 9, 18, 18], [1, 2, 2, 4, 4]),
        ([1, 1, 2, 2, _], [_, 9, 18, 18, 18], [1, 1, 2, 2, 2]),
    ],
    ids=["apart", "one commit in both", "a step in both"],
)
def test_a_border_is_no_step_and_no_step_counts_twice(old, new, expected):
    old, new = line_of(a=old), line_of(a=new)
    old.later, new.earlier = [new], [old]
    assert levels(new) == pytest.approx(expected) and levels(old) == pytest.approx(expected)
