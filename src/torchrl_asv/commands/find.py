"""`asv find`: a bisection by paired comparisons, and its report."""

import contextlib
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from ..builds.builder import Build
from ..builds.cache import digest
from ..engine.pool import Pool
from ..engine.probes import Builds, CaseLab, Journal
from ..engine.sampler import Comparison, Finding
from ..git import revisions
from ..project import layout, machine
from ..project.environment import one_environment
from ..project.project import Session
from ..report import culprits, files
from ..search import blame
from ..search.bisect import Kind, Search, Span
from ..search.blame import Blame, Package
from ..search.evidence import Evidence
from ..stats.rule import Verdict
from ..suite.cases import Case
from ..support.console import count, say
from ..support.errors import Error

CHOICE = "choice"

Searcher = Callable[[Case], tuple[CaseLab, Evidence, Search]]


def run(session: Session, args: Any) -> int:
    started = time.monotonic()
    line = revisions.line(session.repository, args.range)
    for note in line.notes:
        say(note)
    env = one_environment(session.conf, args.env_spec)
    builds, last = Builds(env.builder, line.commits), len(line.commits) - 1
    wanted = Verdict.FASTER if args.invert else Verdict.SLOWER
    host = machine.load(args.machine).machine
    cases = [(case.name, case.benchmark["version"]) for case in session.cases]
    key = digest(line.commits[0].hash, line.commits[-1].hash, cases, wanted, env.name, host)
    journal = Journal(layout.state_folder("searches") / f"{key}.json")
    say(f"Searching {count(last, 'commit')} after {line.commits[0].label}")
    pools = contextlib.ExitStack()

    def searcher(case: Case) -> tuple[CaseLab, Evidence, Search]:
        pools.close()  # one case is followed at a time
        pool = pools.enter_context(contextlib.closing(Pool(env.launch(), [case])))
        lab = CaseLab(builds, env.launch(), pool, journal, case, args.show_stderr)
        evidence = Evidence(lab, wanted, case.benchmark["type"] == "time", len(cases))
        return lab, evidence, Search(evidence, last, line.change_source)

    try:
        if CHOICE not in journal.entries:
            journal.record(CHOICE, _choose(session.cases, searcher))
        choice = journal.entries[CHOICE]
        lab, evidence, search = searcher(next(c for c in session.cases if c.name == choice["case"]))
        say(f"Following {lab.case.name}")
        result = search.run()
        found = [
            _culprit(lab, evidence, share)
            for step in result.steps
            for share in (
                blame.share_out(evidence, step)
                if _tensordict_moves(builds, step.span)
                else [Blame(step, Package.TORCHRL, *step.span)]
            )
        ]
    except KeyboardInterrupt:
        raise Error("Interrupted. The same command resumes the search.") from None
    except Error:
        journal.discard()  # replaying it would only end in the same error
        raise
    finally:
        pools.close()
    report = culprits.report(
        lab,
        evidence,
        result,
        found,
        choice["bounds"],
        notes=line.notes + choice["notes"],
        machine=host,
        seconds=round(time.monotonic() - started, 1),
        **session.facts(env.runtime),
    )
    files.present(report, culprits.sections(report))
    journal.discard()
    return report["exit_status"]


def _tensordict_moves(builds: Builds, span: Span) -> bool:
    old, new = map(builds.get, span)
    return isinstance(old, Build) and isinstance(new, Build) and old.tensordict != new.tensordict


def _culprit(lab: CaseLab, evidence: Evidence, share: Blame) -> dict[str, Any]:
    broken = share.step.kind == Kind.BROKEN
    why = None if broken else lab.explain(share.base, share.head, evidence.sign)
    return culprits.culprit(lab, evidence, share, why)


def _choose(cases: Sequence[Case], searcher: Searcher) -> dict[str, Any]:
    """The case to follow: of a family, the one that changed most between the ends."""
    if len(cases) == 1:
        return {"case": cases[0].name, "notes": [], "bounds": []}
    lab, evidence, search = searcher(cases[0])
    ends: Span | None = (0, len(lab.builds.commits) - 1)
    findings = _compare(lab, cases, ends)
    broken = [f.case for f in findings if f.judgement.verdict == Verdict.BROKEN]
    if not any(finding.pairs for finding in findings):
        ends = (searcher(broken[0])[2] if broken else search).working_ends()
        findings = _compare(lab, cases, ends)
    measured = [f for f in findings if f.pairs and f.case not in broken]

    def change(finding: Finding) -> tuple[bool, float]:
        judgement = finding.judgement
        shown = judgement.verdict == evidence.wanted
        if judgement.ratio is None:  # from or to zero
            return shown, math.inf if shown else 0
        return shown, evidence.sign * math.log(judgement.ratio)

    best = max(measured or findings, key=change, default=None)
    if best and best.pairs and ends and (change(best)[0] or not broken):
        case, why = best.case, "changed most between the ends"
        searcher(case)[0].adopt(lab.builds[ends[0]], lab.builds[ends[1]], best)
    else:
        case, why = (broken[0], "breaks") if broken else (cases[0], "comes first")
    notes = [f"Of {count(len(cases), 'case')}, the search follows {case.name}, which {why}."]
    notes += [
        f"Not compared, so name it alone to search it: {f.case.name}: {f.reason}"
        for f in findings
        if f not in measured and f.case != case
    ]
    bounds = [f.judgement.high if evidence.sign > 0 else f.judgement.low for f in measured]
    return {"case": case.name, "notes": notes, "bounds": bounds}


def _compare(lab: CaseLab, cases: Sequence[Case], ends: Span | None) -> list[Finding]:
    old, new = map(lab.builds.get, ends) if ends else (None, None)
    if not (isinstance(old, Build) and isinstance(new, Build)) or old.name == new.name:
        return []
    say(f"Comparing {count(len(cases), 'case')} between the ends")
    comparison = Comparison(lab.launch, (old, new), cases)
    comparison.measure()
    return comparison.findings
