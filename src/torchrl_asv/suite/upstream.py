"""Where TorchRL keeps the benchmark tests that upstream ids name."""

from pathlib import Path

import msgspec

# In the suite's folder: each file's test functions.
FILES = "upstream-files.json"


def test_files(suite_folder: Path) -> dict[str, str]:
    """The name of each test function's file. Empty for a suite that does not say."""
    if not (path := suite_folder / FILES).exists():
        return {}
    listed = msgspec.json.decode(path.read_bytes(), type=dict[str, list[str]])
    return {function: file for file, functions in listed.items() for function in functions}
