"""Makes a virtualenv that sees this Python's packages behind its own, with pip from a wheel.

`--system-site-packages` would miss them where this Python is a virtualenv's, and a machine may
have no ensurepip. It runs before this package is installed.
"""

import os
import runpy
import site
import subprocess
import sys
import venv
from pathlib import Path

OFFLINE = runpy.run_path(str(Path(__file__).parents[1] / "src/torchrl_asv/support/offline.py"))


def main(folder: Path) -> int | str:
    if Path(sys.prefix).resolve() == folder.resolve():
        return f"TORCHRL_ASV_PYTHON is {folder}'s own. Set it to the python that has torch."
    if not (pip := OFFLINE["carried"]("pip-*.whl")):
        links = os.environ.get("PIP_FIND_LINKS", "")
        return f"PIP_FIND_LINKS is {links!r}, which has no wheel of pip.\n{OFFLINE['ADVICE']}"
    venv.create(folder, clear=True, symlinks=True)
    user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    lines = [f"import sys; sys.pycache_prefix = {str(folder.absolute() / 'bytecode')!a}"]
    lines += [f"import site; site.addsitedir({each!a})" for each in user + site.getsitepackages()]
    (next(folder.glob("lib/*/site-packages")) / "own_environment.pth").write_text("\n".join(lines))
    install = ["install", "--quiet", "--no-compile", "--ignore-installed", pip]
    return subprocess.call([folder / "bin/python", pip / "pip", *install])


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
