"""Finds the repository's own tests that are seen to execute some changed statements."""

import contextlib
import itertools
import threading
from collections import defaultdict, deque
from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, field

import msgspec

from ..builds import testing
from ..changes.source import owner_of
from ..changes.statements import HEAD
from ..engine import cores
from ..engine.context import RunContext
from ..engine.jobs import Jobs
from ..engine.outcomes import NotMeasuredError
from ..engine.pool import Pool
from ..git.repository import Commit
from ..suite.cases import Case
from ..support.atomic import replace_text
from ..support.clock import clock
from ..support.console import count, say
from ..support.hashing import digest
from ..support.progress import Progress
from ..worker.protocol import Audition, Lack, Stay, TryTests
from .sources import tests
from .survey import Survey
from .tests_index import Lead, TestIndex, lead_to

# No further file is begun after so long. Its tests are tried for this long, and one may take that.
SEARCH_SECONDS, FILE_SECONDS, TEST_SECONDS = 8, 4, 2.5
COLLECTING_SECONDS = 30
TESTS_FOR_FUNCTION, REMEMBERED = 24, 6


@dataclass(frozen=True)
class Find:
    """A test in the outermost changed function around some of the statements."""

    case: Case
    stay: Stay
    test_seconds: float

    @property
    def probes(self) -> set[int]:
        return set(self.stay.probes)


@dataclass
class _Batch:
    """Tests of one file of one commit."""

    commit: Commit
    file: str
    tests: list[str] = field(default_factory=list)
    # The changed functions that they are tried for.
    functions: set[str] = field(default_factory=set)


class TestSearch:
    def __init__(self, context: RunContext, survey: Survey, wanted: Collection[int]) -> None:
        """Tests are tried on head. Those of base's tree go first."""
        self._context = context
        self._base, self._head = survey.probed_builds()
        self._sources = [known.source for known in survey.known]
        statements = self._statements = survey.statements
        self._maker = tests.InFunctions(
            context.project.cache, self._sources[HEAD], survey.timed_names(), unasked=True
        )
        self._memory = context.project.cache.workspace("found-tests")
        self._wanted = defaultdict[str, set[int]](set)
        for probe in sorted(wanted):
            self._wanted[statements.functions[probe]].add(probe)
        self._leads = {name: self._lead_to(name) for name in self._wanted}
        # The tests that were ranked for each function, the likeliest first.
        self._ranked: dict[str, list[str]] = {}
        self._tried: list[Audition] = []
        self.finds: list[Find] = []

    def run(self) -> None:
        if not (waiting := deque(self._batches())):
            return
        wanted = count(len(self._unseen(self._wanted)), "changed statement")
        say(f"Looking for tests that execute {wanted}")
        testing.packages_for(self._context.environment.runtime, self._context.project.cache)
        any_test = tests.any_test(self._head.commit, self._context.project.cache)
        usable = cores.usable(self._context.project.settings.jobs)[: len(waiting)]
        lock, until = threading.Lock(), clock.now() + SEARCH_SECONDS

        def take() -> _Batch | None:
            with lock:
                while waiting and clock.now() < until:
                    if self._unseen((batch := waiting.popleft()).functions):
                        return batch
            return None

        def work(core: cores.Cpus) -> Generator[tuple[_Batch, list[Audition]], None, None]:
            (server,) = pool.started([self._head], [any_test], 0, usable.index(core))
            while batch := take():
                try:
                    seconds = COLLECTING_SECONDS + FILE_SECONDS
                    with server.process(batch.file, seconds, [any_test.module]) as process:
                        found = process.ask(self._request(batch, str(process.folder)))
                except NotMeasuredError:
                    found = [Audition(test, lack=Lack("fail")) for test in batch.tests]
                yield batch, found

        with (
            Pool(self._context, [any_test]) as pool,
            contextlib.closing(Jobs(work).run(usable)) as results,
            Progress() as progress,
        ):
            for batch, auditions in results:
                self._learn(batch, auditions)
                progress.show(f"Tried {len(self._tried)} of the repository's tests")
        self._remember()

    def lack_of(self, function: str) -> Lack | None:
        """Why a test that executes it could not be used; or else why the likeliest could not."""
        by_test, unseen = defaultdict(list), self._unseen([function])
        for each in self._tried:
            if each.lack and any(unseen.intersection(s.probes) for s in each.stays.values()):
                return each.lack
            by_test[each.node.partition("[")[0]].append(each)
        tried = [by_test[test] for test in self._ranked.get(function, ()) if test in by_test]
        if not tried or not all(each.lack for each in tried[0]):
            return None
        lacks = [each.lack for each in tried[0] if each.lack]
        return max(lacks, key=lambda lack: bool(lack.module))

    def is_untried(self, function: str) -> bool:
        """Whether it has likely tests, for none of which there was time."""
        ranked = self._ranked.get(function, ())
        return bool(ranked) and {e.node.partition("[")[0] for e in self._tried}.isdisjoint(ranked)

    def can_run_on_base(self, function: str) -> bool:
        """Whether base has it or its class, or something that now calls it."""
        base = self._sources[0]
        known = {*base.classes, *base.functions}
        callers = self._sources[HEAD].namers.get(owner_of(function), ())
        return any(
            owner_of(each) in known or base.relocated(each) in known
            for each in (function, *callers)
        )

    def _lead_to(self, function: str) -> Lead:
        words = [self._statements.changed[probe].words for probe in self._wanted[function]]
        return lead_to(function, frozenset[str]().union(*words), self._sources[HEAD])

    def _batches(self) -> Iterator[_Batch]:
        """The functions take turns. Of head's tests, only those that it adds or edits are left."""
        base, head = self._base.commit, self._head.commit
        functions = [name for name in self._wanted if self.can_run_on_base(name)]
        for commit in (base, head) if functions else ():
            among = None if commit is base else set(tests.edited_tests(base, head))
            if among == set() or not any(map(tests.TEST_FILE.search, commit.files)):
                continue
            index = TestIndex(testing.tests_of(commit, self._context.project.cache))
            queues = [
                [(test, f) for test in self._rank(f, index, commit, among)] for f in functions
            ]
            batches: dict[str, _Batch] = {}
            for test, function in filter(None, itertools.chain(*itertools.zip_longest(*queues))):
                file = test.partition("::")[0]
                batch = batches.setdefault(file, _Batch(commit, file))
                batch.functions.add(function)
                if test not in batch.tests:
                    batch.tests.append(test)
            yield from batches.values()

    def _rank(
        self, function: str, index: TestIndex, commit: Commit, among: Collection[str] | None
    ) -> list[str]:
        known = [node.partition("[")[0] for node in self._remembered(function)]
        found = [test for test in known if test.partition("::")[0] in commit.files]
        found = [test for test in found if among is None or test in among]
        found += index.ranked(self._leads[function], TESTS_FOR_FUNCTION, among)
        self._ranked.setdefault(function, []).extend(found)
        return list(dict.fromkeys(found))

    def _unseen(self, functions: Collection[str]) -> set[int]:
        seen = {probe for find in self.finds for probe in find.probes}
        return {probe for name in functions for probe in self._wanted[name]} - seen

    def _request(self, batch: _Batch, folder: str) -> TryTests:
        base = self._sources[0]
        changed = [f for f in self._statements.by_function if f not in self._statements.readers]
        return TryTests(
            root=str(testing.tests_of(batch.commit, self._context.project.cache)),
            folder=folder,
            file=batch.file,
            tests=batch.tests,
            known=[node for name in batch.functions for node in self._remembered(name)],
            words=sorted({part for name in batch.functions for part in self._leads[name].parts}),
            functions=[name for name in changed if base.relocated(name) in base.functions],
            wanted=sorted(self._unseen(self._wanted)),
            awaited=sorted(self._unseen(batch.functions)),
            seconds=FILE_SECONDS,
            patience=TEST_SECONDS,
        )

    def _learn(self, batch: _Batch, auditions: Sequence[Audition]) -> None:
        self._tried += auditions
        for each in (each for each in auditions if not each.lack):
            for function, stay in each.stays.items():
                case = self._maker.case(batch.commit, each.node, function)
                if stay.probes and all(find.case.name != case.name for find in self.finds):
                    self.finds.append(Find(case, stay, each.seconds))

    def _remembered(self, function: str) -> list[str]:
        """The tests that have executed a change of it before."""
        try:
            return msgspec.json.decode(
                (self._memory / digest(function)).read_bytes(), type=list[str]
            )
        except (OSError, msgspec.DecodeError):
            return []

    def _remember(self) -> None:
        for function, probes in self._wanted.items():
            found = [tests.node_of(f.case) for f in self.finds if probes & f.probes]
            if found:
                nodes = list(dict.fromkeys([*found, *self._remembered(function)]))[:REMEMBERED]
                replace_text(self._memory / digest(function), msgspec.json.encode(nodes).decode())
