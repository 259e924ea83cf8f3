"""What happens around a command (its terminal, its machine, its config) never makes an answer."""

import json
import os
import shlex
import signal
import subprocess

import psutil
import pytest
from fakes import BIN, SETUP, eventually
from reports import report, row, saved

SLOWER = {"torchrl/work.py": "VALUE = 1.5"}


@pytest.mark.parametrize(
    ("command", "status"),
    [("torchrl-asv merge shard.json", 1), ("asv continuous HEAD", 2), ("torchrl-asv list", 2)],
)
@pytest.mark.parametrize("full", [False, True])
def test_an_output_that_takes_nothing_gives_the_true_status_or_2(
    project, checkout, command, status, full
):
    checkout.commit(SLOWER)
    shard = {"number": 1, "plan": [{"case": []}]}
    saved(project.path / "shard.json", report(row("case", "slower", 2), shard=shard))
    reading, writing = os.pipe()
    os.close(reading)
    with open("/dev/full" if full else writing, "w") as sink:
        program, *arguments = command.split()
        env = os.environ | project.variables
        done = subprocess.run(
            [BIN / program, *arguments], cwd=project.path, env=env, stdout=sink, stderr=sink
        )
    assert done.returncode == status


def test_a_pair_that_was_suspended_is_measured_again(project, checkout, tmp_path):
    waiting, proceed = tmp_path / "waiting", tmp_path / "proceed"
    project.suite(
        basic=f"""
        import os, time, torchrl
        def track_value():
            if os.path.exists({str(proceed)!r}): return torchrl.VALUE
            open({str(waiting)!r}, "w").close()
            while not os.path.exists({str(proceed)!r}): time.sleep(0.02)
            return 1000
        """
    )
    checkout.commit(SLOWER)
    process = project.start("asv", "continuous", "HEAD")
    eventually(waiting.exists)
    process.send_signal(signal.SIGSTOP)
    eventually(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)
    process.send_signal(signal.SIGCONT)
    proceed.touch()
    output, _ = process.communicate()
    (case,) = project.report()["cases"]
    assert (process.returncode, case["ratio"], case["flaky"]) == (1, pytest.approx(1.5), False), (
        output
    )


@pytest.mark.parametrize(
    ("file", "fault"),
    [
        ("setup.py", "open('/dev/full', 'w', buffering=1).write('\\n')"),
        ("setup.py", "os.killpg(0, 9)"),
        ("setup.py", "raise OSError(101, 'Network is unreachable')"),
        ("torchrl/work.py", "bytearray(2**60)"),
        ("torchrl/work.py", "os.kill(os.getpid(), 9)"),
    ],
)
def test_a_fault_of_the_machine_in_a_build_is_not_blamed_cached_or_stored(
    project, checkout, tmp_path, file, fault
):
    (faulty := tmp_path / "faulty").touch()
    source = f"import os\nif os.path.exists({str(faulty)!r}): {fault}\n"
    checkout.commit({file: source + (SETUP if file == "setup.py" else "VALUE = 1")})
    for command in (("run", "HEAD^!"), ("find", "HEAD~1..HEAD", "track_value")):
        output = project.refused(*command)
        assert "fault of this machine" in output and "does not" not in output
    assert not list(project.path.glob(".asv/results/*/*-*.json"))
    faulty.unlink()
    project.asv("find", "HEAD~1..HEAD", "track_value", status=1)


def test_a_full_disk_in_a_case_is_not_blamed_or_stored(project, checkout):
    project.suite(
        basic="""
        import torchrl
        def track_value(): return torchrl.VALUE == 1 or open("/dev/full", "wb", 0).write(b"x")
        """
    )
    checkout.commit(SLOWER)
    for command in (("continuous", "HEAD"), ("find", "HEAD~1..HEAD", "value"), ("run", "HEAD^!")):
        assert "No space left" in project.refused(*command)
    assert not list(project.path.glob(".asv/results/*/*-*.json"))


def test_the_advice_on_a_timeout_works_for_every_command(project, checkout):
    project.suite(
        basic="""
        import os, time, torchrl
        def track_value():
            return torchrl.VALUE if "TORCHRL_ASV_TIMEOUT" in os.environ else time.sleep(600)
        track_value.timeout = 0.1
        """
    )
    checkout.commit(SLOWER)
    for command, status in (
        ("asv find HEAD~1..HEAD value", 0),
        ("torchrl-asv explain HEAD~1 HEAD -b value", 0),
        ("asv run HEAD^! -a timeout=0.15", 0),
    ):
        assert "TORCHRL_ASV_TIMEOUT=SECONDS" in project.run(*command.split(), status=2)
        project.run(*command.split(), status=status, TORCHRL_ASV_TIMEOUT=60)


def test_the_advice_to_choose_an_environment_works(project, checkout):
    checkout.commit(SLOWER)
    project.configure(checkout.path, matrix={"env_nobuild": {"KIND": ["a", "b"]}})
    explain = ["torchrl-asv", "explain", "HEAD~1", "HEAD", "-b", "value"]
    project.run(*explain, "-E", project.run(*explain, status=2).split()[-1])


def test_any_locale_prints_and_no_text_reorders_the_report(project, checkout):
    project.suite(
        basic="""
        import torchrl
        def track_it(_): return torchrl.VALUE * 1e-5
        track_it.params = [type("P", (), {"__repr__": lambda _: "a\\u202eb"})()]
        track_it.unit = "seconds"
        """
    )
    checkout.commit(SLOWER)
    checkout.git("commit", "--amend", "-m", "Innocent \u202e?siht daer uoy nac")
    plain = {"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0}
    output = project.asv("find", "HEAD~1..HEAD", "track_it", **plain)
    for text in (output, (project.path / ".asv/reports/latest.md").read_text()):
        assert "\u202e" not in text and "Innocent \\u202e" in text and "μs" in text
    advice = next(line for line in output.splitlines() if "torchrl-asv explain" in line)
    project.run("/bin/bash", "-c", f"{shlex.quote(str(BIN))}/{advice.strip()}", LC_ALL="C.UTF-8")
    for command in (("run", "HEAD^!"), ("publish",)):
        project.asv(*command, **plain)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (json.dumps(report(cases=[{}] * 300_000)), "limit of 20,000"),
        (json.dumps(report())[:-1] + ', "more": ' + "[" * 900 + "]" * 900 + "}", "limit of 12"),
        ("[" * 100_000, "limit of 12"),
    ],
    ids=["long", "deep", "deeper"],
)
def test_a_huge_report_is_refused_by_a_stated_limit(project, text, limit):
    (project.path / "shard.json").write_text(text)
    assert limit in project.run("torchrl-asv", "merge", "shard.json", status=2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"branchs": ["main"]}, "Write `branches`"),
        ({"result_dir": "x"}, "Write `results_dir`"),
        ({"branches": "main"}, "`branches` in asv.conf.json is 'main'. Make it a list"),
        ({"plugins": ["torchrl_asv.plugin"]}, "with the dot"),
        ("", "must hold one JSON object"),
        ("null", "must hold one JSON object"),
        ("{}", "No version specified"),
    ],
)
def test_a_mistake_in_the_config_is_named(project, checkout, change, message):
    if isinstance(change, dict):
        project.configure(checkout.path, **change)
    else:
        (project.path / "asv.conf.json").write_text(change)
    assert message in project.refused("continuous", "HEAD")
    assert message in project.report()["error"]
    if "plugins" not in change:
        assert message in project.run("torchrl-asv", "list", status=2)


def test_a_repository_whose_default_branch_is_master(project, checkout):
    checkout.git("branch", "-m", "master")
    assert "Did you mean master? Correct `branches` in asv.conf.json" in project.refused("run")
    (project.path / "asv.conf.json").unlink()
    assert "continuous master HEAD" in project.run("torchrl-asv", "init", "--repo", checkout.path)
    assert json.loads((project.path / "asv.conf.json").read_text())["branches"] == ["master"]
