import pytest
from fakes import TENSORDICTS

from torchrl_asv.builds import pairing
from torchrl_asv.builds.index import Published
from torchrl_asv.builds.reason import Reason, decode_choice, encode_choice
from torchrl_asv.git.repository import Repository


class Listing:
    def versions(self, project, *, nightly):
        wheels = [Published.parse(project, version) for version in TENSORDICTS]
        return sorted((wheel for wheel in wheels if wheel.nightly == nightly), reverse=True)


def candidates(checkout, revision="HEAD"):
    commit = Repository(checkout.path).commit(revision)
    return [str(wheel) for wheel, _ in pairing.candidates(commit, Listing())]


@pytest.mark.parametrize(
    ("date", "nightly"),
    [("2025-02-01", "2025.2.1"), ("2025-02-04", "2025.2.1"), ("2026-01-01", "2025.3.1")],
)
def test_main_takes_the_latest_nightly_by_its_date_even_when_tagged(checkout, date, nightly):
    checkout.commit({}, date=date)
    checkout.git("tag", "v0.7.0")
    checkout.git("branch", "release/0.7.0")
    assert candidates(checkout)[0] == f"nightly-{nightly}"


def test_a_branch_of_main_takes_a_nightly_and_falls_back_to_near_ones(checkout):
    checkout.git("switch", "-c", "feature")
    checkout.commit({})
    checkout.git("tag", "my-experiment")
    assert candidates(checkout)[:3] == ["nightly-2025.2.1", "nightly-2025.2.5", "nightly-2025.1.30"]


@pytest.mark.parametrize("ref", ["refs/remotes/origin/release/0.7.1", "refs/tags/v0.7.1"])
def test_a_release_branch_takes_the_series_that_it_declares(checkout, ref):
    checkout.git("switch", "--detach")
    early, tip = checkout.commit({"a": ""}), checkout.commit({"b": ""})
    checkout.git("update-ref", ref, tip)
    fix = checkout.commit({"c": ""})
    for commit in (early, tip, fix):
        assert candidates(checkout, commit)[:2] == ["0.7.2", "0.7.0"]


def test_descendants_keep_a_recorded_pairing_while_they_allow_it(checkout):
    checkout.commit({pairing.RECORD: "0.7.0\n"})
    checkout.git("commit", "--allow-empty", "-m", "Later", date="2026-01-01")
    assert candidates(checkout)[0] == "0.7.0"
    checkout.commit({"pyproject.toml": "[project]\ndependencies = ['tensordict>=0.8,<0.9']"})
    assert candidates(checkout)[0] == "0.8.0"


def test_a_cached_pairing_keeps_its_state():
    reason = Reason("a nightly near 2026-01-01; warning: 40 days away", far=True)
    assert decode_choice(encode_choice("2026.2.10", reason)) == ("2026.2.10", reason)
