"""The docs' commands parse and name real cases, their links lead somewhere, and examples run."""

import re
import shlex

import pytest
from asv.commands import make_argparser
from fakes import ROOT, write

from torchrl_asv import cli
from torchrl_asv.project.settings import FIELDS
from torchrl_asv.stats.measures import Measure
from torchrl_asv.suite.discovery import discover
from torchrl_asv.suite.patterns import matching

PAGES = {p.name: p for p in (ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md"))}
# It has the name of the real case that the examples use.
SUITE = """
import torchrl
class DQN:
    params = [["eager"], ["forward"]]
    now = 0
    def timer(self): return self.now
    def time_loss(self, *_): self.now += torchrl.cost()
"""


def blocks(page, language="sh"):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.M | re.S)


def commands(block):
    """Each command's variables and words."""
    for line in re.split(r"\n|&&", block.replace("\\\n", "")):
        words = shlex.split(line, comments=True)
        variables = dict(word.split("=", 1) for word in words if re.match(r"[A-Z_]+=", word))
        if words[len(variables) :]:
            yield variables, words[len(variables) :]


def test_every_command_parses_and_names_real_cases():
    parsers = {"asv": make_argparser()[0], "torchrl-asv": cli._parser()}
    suite, parsed = discover(ROOT / "benchmarks"), 0
    for block in (block for page in PAGES for block in blocks(page)):
        for _, (program, *words) in commands(block):
            if program in parsers:
                named = getattr(parsers[program].parse_args(words), "bench", None) or []
                parsed += 1
                for pattern in [named] if isinstance(named, str) else named:
                    assert pattern.startswith(("pytest:", "script:", "extra.")) or matching(
                        suite, pattern
                    )
    assert parsed > 25


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / name if name else PAGES[page]
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_manual_names_every_variable_and_measure():
    assert [
        name for name in FIELDS if f"`{name}`" not in PAGES["configuration.md"].read_text()
    ] == []
    assert [name for name in Measure if f"`{name}`" not in PAGES["judging.md"].read_text()] == []


def test_the_readme_links_every_page():
    linked = re.findall(r"\]\((?:docs/)?([\w-]+\.md)", PAGES["README.md"].read_text())
    assert {*linked, "README.md"} == set(PAGES)


def test_the_architecture_has_every_folder_and_names_real_files():
    text, source = PAGES["architecture.md"].read_text(), ROOT / "src/torchrl_asv"
    assert all(f"`{path.parent.name}/`" in text for path in source.glob("*/__init__.py"))
    for name in re.findall(r"`(\w+/[\w/]+\.py)`", text):
        assert (source / name).exists() or (ROOT / name).exists(), name


@pytest.mark.parametrize(
    ("page", "statuses", "said"),
    [
        ("comparing.md", [1, 1], "2.00x slower"),
        ("selection.md", [0, 1], "3.00x slower"),
        ("find.md", [0], "Found 1 change"),
        ("history.md", [0, 1, 0], "Still slow: 1 open"),
        ("coverage.md", [0, 0], "All"),
    ],
)
def test_a_pages_first_example_runs(project, checkout, page, statuses, said):
    del project.variables["TORCHRL_ASV_SET"]
    project.suite(losses=SUITE)
    work = "def cost(): return {}\n".format
    for tag, seconds in (("v0.14.0", 0.001), ("v0.14.1", 0.001), ("v0.15.0", 0.002)):
        checkout.git("tag", tag, checkout.commit({"torchrl/work.py": work(seconds)}))
    checkout.git("switch", "-c", "branch")
    checkout.commit({"torchrl/work.py": work(0.004)})
    write(checkout.path, {"torchrl/work.py": work(0.006)})
    # `asv preview` serves until it is stopped.
    example = [each for each in commands(blocks(page)[0]) if each[1] != ["asv", "preview"]]
    output = "".join(
        project.run(*words, status=status, **variables)
        for (variables, words), status in zip(example, statuses, strict=True)
    )
    assert said in output
