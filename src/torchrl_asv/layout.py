"""Where things live: the suite, and the state under `.asv/`."""

from pathlib import Path

STATE = Path(".asv")
BUILT_IN_HISTORY = ".asv/releases"
# As `benchmark_dir`, this stands for `installed_suite()`, so a config works on any machine.
INSTALLED_SUITE = "<installed>"


def installed_suite() -> Path:
    package = Path(__file__).parent
    bundled = package / "bundled" / "benchmarks"
    return bundled if bundled.is_dir() else package.parent.parent / "benchmarks"


def suite_folder(benchmark_dir: str) -> Path:
    return installed_suite() if benchmark_dir == INSTALLED_SUITE else Path(benchmark_dir).absolute()


def state_folder(name: str) -> Path:
    """A folder under `.asv/`, which git ignores wherever it is."""
    folder = (STATE / name).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    ignore = STATE / ".gitignore"
    if not ignore.exists():
        ignore.write_text("*\n")
    return folder
