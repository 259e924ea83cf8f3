"""What runs in a copy of the tree cannot write to the checkout through a link."""

import pytest
from fakes import write

from torchrl_asv.git.repository import Repository

LINKS = {
    "absolute": "{checkout}/data",
    "top": "{checkout}",
    "ignored": "{checkout}/outputs",
    "inner": "data",
    "chained": "absolute",
    "around": "../my rl/data",
    "far": "../" * 40 + "{checkout}/data",
    "returning": "{outside}/back",
    "above": "..",
}


@pytest.fixture
def linked(checkout, tmp_path):
    write(tmp_path, {"outside/set.txt": "a data set", "my rl/outputs/old.txt": ""})
    (tmp_path / "outside/back").symlink_to(checkout.path / "data")
    checkout.commit({"data/in.txt": "input", ".gitignore": "outputs"})
    for name, target in LINKS.items():
        places = {"checkout": checkout.path, "outside": tmp_path / "outside"}
        (checkout.path / name).symlink_to(target.format(**places))
    (checkout.path / "file").symlink_to(checkout.path / "data/in.txt")
    (checkout.path / "sets").symlink_to("../outside")


def test_links_lead_to_the_copy_or_to_the_same_place_outside(checkout, linked, tmp_path):
    commit = Repository(checkout.path).commit(checkout.commit({}))
    commit.export(tmp_path / "cache/draft")
    tree = (tmp_path / "cache/draft").rename(tmp_path / "cache/tree")
    places = {path.name: path.resolve() for path in tree.iterdir() if path.is_symlink()}
    assert places == {
        **dict.fromkeys(LINKS.keys() - {"above"}, tree / "data"),
        **{"top": tree, "ignored": tree / "outputs", "file": tree / "data/in.txt"},
        "sets": tmp_path / "outside",
    }
    assert list((tree / "ignored").iterdir()) == []


def test_a_link_of_the_package_leads_into_its_build(checkout, tmp_path):
    (checkout.path / "torchrl/alias.py").symlink_to(checkout.path / "torchrl/work.py")
    (checkout.path / "torchrl/top").symlink_to(checkout.path)
    Repository(checkout.path).commit(checkout.commit({})).export(tmp_path / "build", "torchrl")
    assert (tmp_path / "build/alias.py").resolve() == tmp_path / "build/work.py"
    assert not (tmp_path / "build/top").is_symlink()


def test_a_script_and_a_test_write_to_their_copy(project, checkout, linked, with_pytest):
    text = f"""
        from pathlib import Path
        def test_it():
            top = Path(__file__).parent
            assert (top / "sets/set.txt").read_text() == "a data set"
            (top / "file").write_text("overwritten")
            for name in {sorted(LINKS.keys() - {"above"})}:
                (top / name / "new.txt").write_text("written")
        if __name__ == "__main__": test_it()
        """
    write(checkout.path, {"test_it.py": text, "torchrl/work.py": "VALUE = 2"})
    before = checkout.snapshot()
    cases = ("-b", "script:test_it.py", "-b", "pytest:test_it.py")
    project.asv("continuous", "main", "WORKTREE", "--quick", *cases, status=2)
    assert [case["verdict"] for case in project.report()["cases"]] == ["undecided"] * 2
    assert checkout.snapshot() == before
