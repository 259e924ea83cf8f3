"""Our fork server, behind the interface through which asv launches benchmarks."""

import json
import math
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from asv import runner, util
from asv.console import log

from ..engine import single
from ..engine.outcomes import FailedError, NotMeasuredError, SkippedError, TimedOutError
from ..engine.server import Server
from ..project.environment import TorchRLEnvironment
from ..suite.cases import Case
from ..support.console import count

NAMED_PER_REASON = 5


class Spawner(runner.Spawner):
    def __init__(self, env: TorchRLEnvironment, benchmark_dir: str, launch_method: str | None):
        super().__init__(env, benchmark_dir)
        assert env.build
        self._cases = {(case.family, case.index): case for case in env.session.cases}
        self._server = Server(env.launch(), env.build, env.session.cases)
        self._unmeasured: dict[tuple[bool, str], dict[str, None]] = defaultdict(dict)

    @property
    def reasons(self) -> dict[str, str]:
        """Why each case, or each whole benchmark, gave no value."""
        return {name: reason for (_, reason), names in self._unmeasured.items() for name in names}

    def create_setup_cache(
        self, benchmark_id: str, timeout: float, params_str: str
    ) -> tuple[str | None, str | None]:
        case = next(case for case in self._cases.values() if case.family == benchmark_id)
        folder = tempfile.mkdtemp()
        self._override({"timeout": timeout} | dict(self.env.session.attributes))
        try:
            with self._server.case(case, folder=Path(folder)) as process:
                process.ask("make_cache")
        except NotMeasuredError as error:
            util.long_path_rmtree(folder, True)
            self._unmeasured[True, f"setup_cache: {error}"][benchmark_id] = None
            return None, error.output
        return folder, None

    def run(
        self,
        name: str,
        params_str: str,
        profile_path: str,
        result_file_name: str,
        timeout: float,
        cwd: str,
    ) -> tuple[str, int]:
        family, _, index = name.partition("-")
        case = self._cases[family, int(index or 0)]
        self._override({"timeout": timeout} | json.loads(params_str))
        try:
            result, output = self._measure(case, profile_path, Path(cwd))
        except NotMeasuredError as error:
            self._unmeasured[isinstance(error, FailedError), str(error)][case.name] = None
            result, output = math.nan, f"{error.output}\n{error}".strip()
            if not isinstance(error, SkippedError):
                return output, util.TIMEOUT_RETCODE if isinstance(error, TimedOutError) else 1
        Path(result_file_name).write_text(json.dumps(result))
        return output, 0

    def close(self) -> None:
        self._server.close()
        for (failed, reason), names in sorted(self._unmeasured.items(), reverse=True):
            listed = list(names)[:NAMED_PER_REASON] + ["..."] * (len(names) > NAMED_PER_REASON)
            heading = f"{count(len(names), 'case')} {'failed' if failed else 'skipped'}: {reason}"
            (log.error if failed else log.warning)("\n".join([heading, *listed]))

    def _override(self, attributes: dict[str, Any]) -> None:
        self._server.launch = replace(self._server.launch, attributes=attributes)

    def _measure(self, case: Case, profile_path: str, cwd: Path) -> tuple[Any, str]:
        folder = cwd if case.benchmark.get("setup_cache_key") else None
        with self._server.case(case, folder=folder) as process:
            if timing := process.setup():
                samples = single.sample(process, timing)
                result = {"samples": samples.seconds_per_call, "number": samples.calls_each}
            else:
                result = process.ask("value")["value"]
            if profile_path != "None":
                process.ask("profile", path=profile_path)
            process.ask("teardown")
        return result, process.output
