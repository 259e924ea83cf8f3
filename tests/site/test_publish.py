"""`asv publish`, `asv gh-pages` and ci/publish.sh, against local bare repositories."""

import json
import shutil

import pytest
from fakes import ROOT, Checkout, write
from stored import BENCHMARK, LIST, record, save

from torchrl_asv.git.command import git
from torchrl_asv.git.remote import Remote
from torchrl_asv.site import libraries, pages
from torchrl_asv.site.output import MARKER

PUBLISH = ROOT / "ci/publish.sh"


@pytest.fixture
def commits(project, checkout):
    found = [checkout.first] + [checkout.commit({"README.md": str(n)}) for n in range(5)]
    save(project.path, *(record(commit, [1, 2]) for commit in found))
    return found


@pytest.fixture
def remote(tmp_path):
    """It has pages of its own."""
    docs = Checkout(tmp_path / "docs")
    docs.commit({"CNAME": "example.invalid", "dev/index.html": "Docs"})
    git(tmp_path, "init", "--bare", "the remote.git")
    docs.git("push", tmp_path / "the remote.git", "main:gh-pages")
    return tmp_path / "the remote.git"


def files(repository, branch="gh-pages"):
    rows = git(repository, "ls-tree", "-r", branch).splitlines()
    return dict(row.split("\t")[::-1] for row in rows)


def site_data(project, name):
    return json.loads((project.path / ".asv/html" / name).read_text())


def test_a_folder_that_we_did_not_make_is_refused(project, commits):
    write(project.path, {"thesis/chapter.txt": "Years of work"})
    for folder in ("thesis", ".", "thesis/chapter.txt"):
        assert "is not a site that" in project.refused("publish", "-o", folder)
    assert (project.path / "thesis/chapter.txt").exists()
    for _ in range(2):
        project.asv("publish", "-o", "new site")
    assert (project.path / "new site/index.html").exists()


def test_nothing_to_publish_is_an_error(project):
    assert "`asv run` stores some" in project.refused("publish")


def test_a_tag_off_main_is_a_release_and_no_step_on_main(project, checkout, commits):
    checkout.git("switch", "-c", "release/0.7", commits[2])
    tagged = checkout.commit({"README.md": "release"})
    checkout.git("tag", "-a", "-m", "Release", "v0.7.0")
    checkout.git("tag", "v0.6.0", commits[0])
    save(project.path, record(tagged, [9, 9]))
    project.asv("publish")
    assert site_data(project, "entry/site.json")["pages"] == 0
    assert site_data(project, "regressions.json") == {"regressions": []}
    graphs = {
        path.parts[-6]: [values for _, values in json.loads(path.read_text())]
        for path in project.path.glob(".asv/html/graphs/branch-*/**/area.*")
    }
    assert graphs == {"branch-main": [[1, 2]] * 6, "branch-releases": [[1, 2], [9, 9]]}


@pytest.mark.parametrize("unmeasured", [0, 2])
def test_asvs_list_gives_a_steps_range_only_where_it_spans_commits(
    project, checkout, commits, unmeasured
):
    later = [checkout.commit({"README.md": f"later {n}"}) for n in range(6)][unmeasured:]
    save(project.path, *(record(commit, [1, 4]) for commit in later))
    project.asv("publish")
    ((*_, jumps),) = site_data(project, "regressions.json")["regressions"]
    hashes = site_data(project, "index.json")["revision_to_hash"]
    assert [(hashes.get(str(old)), hashes[str(new)], *values) for old, new, *values in jumps] == [
        (commits[-1] if unmeasured else None, later[0], 2, 4)
    ]


def test_run_tags_reaches_the_site(project, checkout):
    checkout.git("switch", "-c", "release/0.7")
    checkout.commit({"torchrl/work.py": "VALUE = 4"})
    checkout.git("tag", "v0.7.0")
    project.asv("run", "TAGS")
    project.asv("publish")
    assert site_data(project, "entry/cases-0.json")["basic.track_value"]["value"] == 4


def test_a_new_torch_is_marked_and_a_new_kernel_is_not_even_that(project, checkout, commits):
    later = [checkout.commit({"README.md": f"later {n}"}) for n in range(3)]
    updated = record(later[0], [1, 2])
    updated.header["params"]["os"] = "Linux 99"
    save(project.path, updated, *(record(commit, [3, 6], torch="2.14.0") for commit in later[1:]))
    project.asv("publish")
    (entry,) = site_data(project, "entry/changes-0.json")
    assert (entry["kind"], entry["commit"]["hash"]) == ("environment", later[1])
    assert entry["versions"] == [["torch", "2.13.0", "2.14.0"]]
    assert len(site_data(project, "index.json")["graph_param_list"]) == 2


def test_a_new_version_restarts_the_series(project, commits):
    save(project.path, benchmark=BENCHMARK | {"version": "2"})
    project.asv("publish")
    assert site_data(project, "entry/cases-0.json")[LIST]["state"] == "stale"


def test_without_npm_the_charts_keep_their_cdns(project, commits, tmp_path):
    (project.path / ".asv/npm").unlink()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    assert "from CDNs" in project.asv("publish", PATH=tmp_path / "bin")
    assert (
        len(libraries.REMOTE_FILE.findall((project.path / ".asv/html/charts.html").read_text()))
        == 10
    )


def test_only_our_folder_is_touched(project, commits, remote):
    before = files(remote)
    project.run(PUBLISH, remote, TORCHRL_ASV_PAGES_FOLDER="dev/asv")
    after = files(remote)
    assert {name: blob for name, blob in after.items() if not name.startswith("dev/asv/")} == before
    assert "dev/asv/index.html" in after and "dev/asv/libraries/jquery/dist/jquery.min.js" in after
    refusal = project.run(PUBLISH, remote, status=2, TORCHRL_ASV_PAGES_FOLDER="dev")
    assert "did not make" in refusal and files(remote) == after
    assert "such as dev/asv" in project.run(
        PUBLISH, remote, status=2, TORCHRL_ASV_PAGES_FOLDER=".."
    )
    assert "not a git remote" in project.run(PUBLISH, status=2)


def test_gh_pages_from_a_fresh_clone(project, commits, remote):
    git(project.path, "init")
    git(project.path, "remote", "add", "origin", remote)
    before = files(remote)
    project.asv("gh-pages", "--no-push")
    assert files(remote) == before and "asv/index.html" in files(project.path)
    project.asv("gh-pages")
    assert git(remote, "rev-list", "--count", "gh-pages") == "3"
    project.asv("gh-pages", "--rewrite")
    assert git(remote, "rev-list", "--count", "gh-pages") == "1"
    assert before.items() < files(remote).items()


def test_the_publisher_who_loses_a_race_builds_on_the_winner(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    git(tmp_path, "init", "--bare", "remote")
    write(tmp_path, {f"site/{MARKER}": "", "site/index.html": "Site"})
    remote, commit = Remote.named("remote"), pages._commit

    def overtaken(*arguments):
        monkeypatch.setattr(pages, "_commit", commit)
        pages.publish(tmp_path / "site", remote, "winner", rewrite=False, push=True)
        return commit(*arguments)

    monkeypatch.setattr(pages, "_commit", overtaken)
    pages.publish(tmp_path / "site", remote, "loser", rewrite=False, push=True)
    assert "Someone else pushed" in capsys.readouterr().out
    assert {"winner/index.html", "loser/index.html", ".nojekyll"} < files(
        tmp_path / "remote"
    ).keys()
