from torchrl_asv.report.profiles import path_of
from torchrl_asv.suite.cases import Case
from torchrl_asv.suite.tasks import Task


def test_each_case_has_files_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = ["1", "-1", "'1'", "(1,)", "'a'", "'A'", "'é'", "'ü'", "1" * 300, "1" * 301]
    names = [path_of(Task(Case.named(f"a.time_it({value})")), "html").name for value in values]
    assert len({name.lower() for name in names}) == len(values)
    assert names[0].startswith("a.time_it-1-") and max(map(len, names)) < 200
