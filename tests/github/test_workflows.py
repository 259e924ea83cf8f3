"""What actionlint does not check: who holds a write token, and that the parts fit together."""

import re
import subprocess

import pytest
import yaml
from fakes import ROOT

from torchrl_asv.github.comment import PAGES

WORKFLOWS = {path.stem: yaml.safe_load(path.read_text()) for path in ROOT.glob(".github/*/*.yml")}
CALLERS = {path.stem: yaml.safe_load(path.read_text()) for path in ROOT.glob("docs/callers/*.yml")}
ON = True  # as YAML reads that key


def steps(name, action=""):
    found = [step for job in WORKFLOWS[name]["jobs"].values() for step in job["steps"]]
    return [step for step in found if action in step.get("uses", "")]


@pytest.mark.parametrize("name", ["compare", "find", "tests"])
def test_jobs_that_run_others_code_hold_no_write_token(name):
    assert WORKFLOWS[name]["permissions"] == {"contents": "read"}
    assert not any("permissions" in job for job in WORKFLOWS[name]["jobs"].values())
    assert {step["with"]["persist-credentials"] for step in steps(name, "checkout")} == {False}
    assert not re.search(r"secrets\.|github\.token", str(WORKFLOWS[name]))


def test_the_job_that_comments_has_only_the_suite_and_the_report():
    (checkout,) = steps("comment", "checkout")
    (setup,) = steps("comment", "./")
    (download,) = steps("comment", "download")
    assert checkout["with"]["repository"] == "${{ inputs.suite }}"
    assert "with" not in setup and not steps("comment", "cache")
    assert download["with"]["path"].startswith("${{ runner.temp }}")
    *_, report, pages = (step["with"]["name"] for step in steps("compare", "upload"))
    assert (download["with"]["name"], PAGES) == (report, pages)


def test_the_shards_flame_graphs_meet_in_the_folder_that_is_uploaded():
    (download,) = steps("compare", "download")
    assert download["with"]["merge-multiple"] is True
    assert steps("compare", "upload")[-1]["with"]["path"] == f"{download['with']['path']}/profiles"


def test_every_shard_measures_the_commits_of_the_plan():
    shard = WORKFLOWS["compare"]["jobs"]["shard"]
    (torchrl,) = (s["with"] for s in shard["steps"] if s.get("with", {}).get("path") == "rl")
    assert torchrl["ref"] == "${{ needs.plan.outputs.torchrl }}"
    for side in ("tensordict", "base-tensordict"):
        variable = f"TORCHRL_ASV_{side.upper().replace('-', '_')}"
        assert shard["env"][variable].endswith(f"${{{{ needs.plan.outputs.{side} }}}}")


def test_the_plan_turns_revisions_into_commits(checkout):
    def pinned(*revisions):
        command = [ROOT / "ci/pin-revisions.sh", checkout.path, *revisions]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, done.stdout

    tip = checkout.commit({"a": ""})
    assert pinned("main^", "main") == (0, f"base={checkout.first}\nhead={tip}\n")
    assert pinned("", "main") == (0, f"head={tip}\n")
    assert pinned("", "absent") == (2, "")


@pytest.mark.parametrize("name", WORKFLOWS)
def test_no_expression_becomes_shell_code(name):
    assert not any("${{" in step.get("run", "") for step in steps(name))


@pytest.mark.parametrize("name", CALLERS)
def test_the_callers_give_what_their_workflows_need(name):
    (job,) = CALLERS[name]["jobs"].values()
    called = WORKFLOWS[re.search(r"(\w+)\.yml@", job["uses"])[1]]
    inputs = called[ON]["workflow_call"]["inputs"]
    assert CALLERS[name]["permissions"] == called["permissions"]
    assert {k for k, v in inputs.items() if v.get("required")} <= set(job["with"]) <= set(inputs)


def test_every_cache_key_holds_the_system_and_the_architecture():
    setup = yaml.safe_load((ROOT / ".github/actions/setup/action.yml").read_text())["runs"]["steps"]
    options = [s["with"] for name in WORKFLOWS for s in steps(name, "actions/cache")]
    options += [step["with"] for step in setup if "actions/cache" in step.get("uses", "")]
    keys = [value for each in options for name, value in each.items() if "key" in name]
    assert len(keys) == 4 and all("${{ runner.os }}-${{ runner.arch }}-" in key for key in keys)
