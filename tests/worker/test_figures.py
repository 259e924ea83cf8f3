"""A script's own figure: which number it is, and which way is better."""

import pytest

from torchrl_asv.project.settings import Settings
from torchrl_asv.support.errors import Error
from torchrl_asv.worker.errors import UnusableError
from torchrl_asv.worker.figures import last_in

NARROW, WIDE = r"([\d.]+) steps/s", r"([\d,.e+-]+) steps/s"


@pytest.mark.parametrize(
    ("output", "regex", "figure"),
    [
        ("1 steps/s\n550.0 steps/s", NARROW, 550),
        ("1,100.0 steps/s", WIDE, 1100),
        ("1.02e+03 steps/s", WIDE, 1020),
        ("." * 100_000 + "\n550.0 steps/s", NARROW, 550),
        ("." * 100_000 + "550.0 steps/s", NARROW, 550),
        ("epoch-3 steps/s", NARROW, 3),
        ("It ran at fps 12.5.", r"fps ([\d.]+)", 12.5),
        ("3,550.0", r"^\d+,([\d.]+)", 550),
        ("1.5k it", r"([\d.]+)k it", 1.5),
        ("550,300", r"^(\d+),\d+", 550),
        ("550.0,300", r"^([\d.]+),", 550),
        ("0m5.2s", r"0m([\d.]+)s", 5.2),
        ("0 min 5.2 s", r"([\d.]+) s", 5.2),
        ("after 5 min, 550 steps/s", NARROW, 550),
        ("worker1:55 steps/s", NARROW, 55),
        ('{"fps":900}\n{' + '"a":1,' * 50 + '"fps":550,' + '"b":2,' * 50, r'"fps":(\d+)', 550),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_the_figure_is_the_whole_number(output, regex, figure):
    assert last_in(output, regex)[0] == figure


@pytest.mark.parametrize(
    ("output", "regex"),
    [
        ("1,100.0 steps/s", NARROW),
        ("1.02e+03 steps/s", NARROW),
        ("1_100 steps/s", NARROW),
        ("1,5 steps/s", NARROW),
        ("gain -4 steps/s", NARROW),
        ("550.25 steps/s", r"(\d+) steps/s"),
        ("550 steps/s", r".*(\d+) steps/s"),
        ("fps 1,100", r"fps ([\d.]+)"),
        ("fps 1.02e+03", r"fps ([\d.]+)"),
        ("fps 1.2k", r"fps ([\d.]+)"),
        ("fps 1.2 k", r"fps ([\d.]+)"),
        ("rate 1.02kit/s", r"rate ([\d.]+)"),
        ("1.2k steps/s", r"([\d.]+)k? steps/s"),
        ("fps 1,100.0, loss 3", r"fps ([\d.]+),"),
        ("1\xa0100.0 steps/s", NARROW),
        ("real 1m5.2s", r"([\d.]+)s"),
        ("took 1m 5s", r"took ([\d.]+)"),
        ("1:05.2 elapsed", r"([\d.]+) elapsed"),
        ("took 1:05", r"took ([\d.]+)"),
        ("took 1m 5s", r"([\d.]+)s"),
        ("real 1m5.2s", r"m([\d.]+)s"),
        ("took 1min 50s", r"took ([\d.]+)"),
        ("took 1 minute and 5 seconds", r"([\d.]+) seconds"),
        ("took 1 h, 5 min", r"([\d.]+) min"),
    ],
)
def test_a_part_of_a_longer_number_is_refused(output, regex):
    with pytest.raises(UnusableError, match="part of a longer number"):
        last_in(output, regex)


@pytest.mark.parametrize(
    ("base", "head", "agree"),
    [
        ("took 900 ms", "took 1.8 s", False),
        ("took 900µs", "took 1.8ms", False),
        ("took 900 ms", "took 1.8", False),
        ("took 50 seconds", "took 2 minutes", False),
        ("took 900 MiB", "took 1.8 GiB", False),
        ("took 900 Mbps", "took 1.8 Gbps", False),
        ("took 1.1it/s", "took 1.1s/it", False),
        ("took 900 fps", "took 1.8 kfps", False),
        ("took (ms): 900", "took (s): 1.8", False),
        ("took_ms=900", "took_s=1.8", False),
        ("took 900 ms", "took 1800 ms, or so", True),
        ("took 1 second", "took 2 seconds", True),
        ("took 1 eager", "took 2 compiled", True),
        ("took 1\nms", "took 2\ns", True),
    ],
)
def test_the_unit_beside_a_figure_is_noted(base, head, agree):
    units = {last_in(output, r"took\D*([\d.]+)")[1] for output in (base, head)}
    assert (len(units) == 1) == agree


def figure(unit):
    return Settings.read({"TORCHRL_ASV_FIGURE": f"{unit}=(.*)"}).figure


@pytest.mark.parametrize(
    ("text", "unit", "higher"),
    [
        ("train_fps", "train_fps", True),
        ("steps/s", "steps/s", True),
        ("ms/step", "ms/step", False),
        ("peak_MB", "peak_MB", False),
        ("higher:score", "score", True),
        ("lower: stalls/s", "stalls/s", False),
    ],
)
def test_the_unit_or_its_prefix_says_which_way_is_better(text, unit, higher):
    assert (figure(text).unit, figure(text).higher_is_better) == (unit, higher)
    assert ("more is better" in str(figure(text))) == higher


@pytest.mark.parametrize("unit", ["throughput", "frames", "steps", "speedup"])
def test_any_other_unit_must_state_it(unit):
    with pytest.raises(Error, match=f"higher:{unit}= or lower:{unit}="):
        figure(unit)
