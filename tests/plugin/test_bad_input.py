"""Each mistake gets exit status 2 and a message with its cause, and no traceback."""

import pytest


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"TORCHRL_ASV_DEVICE": "gpu"}, "one of: cpu, cuda"),
        ({"TORCHRL_ASV_SET": "Core"}, "one of: core, compiled"),
        ({"TORCHRL_ASV_SET": "extended-eager"}, "has no cases"),
        ({"TORCHRL_ASV_STOCK": "yes"}, "one of: 0, 1"),
        ({"TORCHRL_ASV_DEVISE": "cpu"}, "use TORCHRL_ASV_DEVICE"),
        ({"TORCHRL_ASV_CACHE_MB": "2G"}, "whole number"),
        ({"TORCHRL_ASV_TORCH": "latest"}, "a torch version"),
        ({"TORCHRL_ASV_TENSORDICT": "nowhere"}, "neither a version"),
        ({"TORCHRL_ASV_TENSORDICT": "0.99"}, "could not download tensordict==0.99"),
        ({"TORCHRL_REPO": "nowhere"}, "There is no folder"),
        ({"TORCHRL_REPO": "~no-such-user/rl"}, "There is no folder"),
        ({"TORCHRL_ASV_EXTRA": "~no-such-user/a.py"}, "no folder or .py file"),
        ({"TORCHRL_REPO": "benchmarks"}, "not the top of a git repository"),
        ({"TORCHRL_REPO": "file:///nowhere/rl.git"}, "Cannot read file:///nowhere/rl.git"),
        ({"CXX": "no-such-compiler"}, "No working C++ compiler"),
    ],
)
def test_variables(project, variables, message):
    assert project.refused("run", **variables).count(message) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "mian^!"), "no revision 'mian'. Did you mean main?"),
        (("run", "v9..main"), "no revision 'v9'"),
        (("run", "--", "--no-such-option"), "not a range of commits"),
        (("continuous", "main", "nothing"), "no revision 'nothing'"),
        (("find", "nothing..main", "value"), "no revision 'nothing'"),
        (("profile", "value", "nothing"), "no revision 'nothing'"),
        (("run", "-b", "track_(value"), "not a valid regular expression"),
        (("run", "-b", "value", "-b", "track_valeu"), "Near matches:"),
        (("run", "--python=same"), "cannot hold a Build"),
    ],
)
def test_arguments(project, arguments, message):
    assert project.refused(*arguments).count(message) == 1


@pytest.mark.parametrize(
    ("pattern", "values", "message"),
    [
        ("script:{x}", ",v.py", "names no file"),
        ("script:{x} v.py", ",v.py", "names no file"),
        ("script:'' {x}", "1,2", "names no file"),
        ("script:{x}", "~no-such-user/v.py,v.py", "There is no script"),
        ("script:{x}", "loop,v.py", "There is no script"),
        ("script:{x}", "v" * 300 + ",v.py", "There is no script"),
    ],
)
def test_the_path_of_a_script(project, pattern, values, message):
    (project.path / "v.py").touch()
    (project.path / "loop").symlink_to("loop")
    options = ("-b", pattern, "--over", "x", "--param", f"x={values}")
    output = project.run("torchrl-asv", "versus", *options, status=2)
    assert message in output and "Traceback" not in output


def test_a_repository_that_is_not_torchrl(project, checkout):
    checkout.git("mv", "torchrl", "other")
    checkout.git("commit", "--amend", "--no-edit")
    assert "is not TorchRL" in project.refused("run")


def test_a_torch_that_cannot_be_installed(project):
    (project.path / ".asv/env").unlink()
    output = project.refused("run", TORCHRL_ASV_TORCH="99.0", UV_TORCH_BACKEND="")
    assert "torch==99.0" in output
    assert "environment-torch.log" in output


def test_cuda_without_a_gpu(project, checkout):
    project.configure(checkout.path, "<installed>")
    output = project.refused("run", TORCHRL_ASV_DEVICE="cuda", CUDA_VISIBLE_DEVICES="")
    assert "sees no GPU" in output
