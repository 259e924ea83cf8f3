import json

import pytest
from fakes import ROOT, write

from torchrl_asv.suite.discovery import discover
from torchrl_asv.suite.patterns import select
from torchrl_asv.support.errors import Error


def test_each_shipped_area_has_a_few_steady_times_in_one_process():
    suite = discover(ROOT / "benchmarks")
    cases = select(suite, [], "overview", "cpu")
    assert len(suite.areas) == 9 and all(2 <= len(names) <= 3 for names in suite.areas.values())
    named = [name for names in suite.areas.values() for name in names]
    assert sorted(named) == sorted(case.name for case in cases)
    assert all(c.timed and not (c.multiprocess or c.compiles or c.erratic) for c in cases)


@pytest.mark.parametrize(
    ("areas", "message"),
    [
        ({"a": ["work.time_gone"]}, "names work.time_gone, which is no case"),
        ({"a": "work.time_it"}, "must map areas to lists of cases"),
        ({}, "overview set of .* has no cases"),
    ],
)
def test_a_wrong_table_of_areas_is_refused(tmp_path, areas, message):
    files = {"__init__.py": "", "work.py": "def time_it(): pass", "areas.json": json.dumps(areas)}
    write(tmp_path / "suite", files)
    with pytest.raises(Error, match=message):
        select(discover(tmp_path / "suite"), [], "overview", "cpu")
