"""One case in its own process. It does what the driver asks, and leaves the policy to it."""

import dis
import os
import sys
import traceback
from collections.abc import Callable, Sequence

from asv_runner.benchmarks.mark import SkipNotImplemented

from . import clocks
from . import protocol as p
from .channel import Channel
from .errors import UnusableError
from .workloads.base import Workload
from .workloads.scripts import Script
from .workloads.suite import SuiteCase


def workload_of(request: p.Open) -> Workload:
    match spec := request.spec:
        case p.SuiteSpec():
            return SuiteCase(spec, request)
        case p.InFunctionSpec():
            from .workloads.in_function import InFunction

            return InFunction(spec, request)
        case p.TestSpec():
            from .workloads.tests import Test  # only a server of tests has pytest

            return Test(spec, request)
        case p.ScriptSpec():
            return Script(spec, request)


def serve(channel: Channel, load: Callable[[Sequence[str]], None]) -> None:
    """`load` imports modules, where the server has not."""
    os.register_at_fork(after_in_child=channel.close)  # so that our death closes it
    Session(channel, load).answer_until_close()


# CPython keeps frames in blocks of 16 kB, and maps and unmaps one on each call that crosses an end.
# At an unlucky depth that doubles a case's time. This frame opens a block with room for all others.
serve.__code__ = serve.__code__.replace(co_stacksize=2**16)


class Session:
    _workload: Workload

    def __init__(self, channel: Channel, load: Callable[[Sequence[str]], None]) -> None:
        self._channel = channel
        self._load = load
        # The top package of the case's own code.
        self._package = ""

    def answer_until_close(self) -> None:
        while not isinstance(request := self._channel.take(), p.Close):
            try:
                self._handle(request)
            except BaseException as error:
                problem = self._problem(error)
                _flush()
                self._channel.post(problem)

    def _handle(self, request: object) -> None:
        answer = self._answer
        match request:
            case p.Time(calls):
                answer(request, self._workload.time(calls))
            case p.Import(modules):
                answer(request, self._load(modules))
            case p.Prove(code):
                exec(code, {})
                answer(request, None)
            case p.Collect(root, selectors):
                from .workloads.tests import collect

                answer(request, collect(root, selectors))
            case p.TryTests():
                from .auditions import try_tests

                answer(request, try_tests(request))
            case p.Open():
                self._package = request.spec.module.partition(".")[0]
                self._workload = workload_of(request)
                answer(request, None)
            case p.MakeCache():
                self._workload.make_cache()
                answer(request, None)
            case p.SetUp():
                self._host(request)
            case p.Value():
                answer(request, p.Amount(self._workload.value(), self._workload.unit))
            case p.HoldClocks(file):
                clocks.hold(file, self._package)
                answer(request, None)
            case p.Read():
                answer(request, self._workload.costs())
            case p.Look(calls):
                answer(request, self._workload.look(calls))
            case p.CheckRepeatable():
                self._workload.check_repeatable()
                answer(request, None)
            case p.Count(calls):
                self._workload.count(calls)
                answer(request, None)
            case p.Summarize():
                answer(request, self._workload.summarize(request))
            case p.Sample(calls):
                self._workload.sample(calls)
                answer(request, None)
            case p.Trace(calls):
                answer(request, self._workload.trace(calls))
            case p.CountWork(calls):
                answer(request, self._workload.count_work(calls))
            case p.FindWaits():
                answer(request, self._workload.find_waits())
            case p.Results():
                answer(request, self._workload.results())
            case _:
                raise TypeError(f"{request} is no request to a case")

    def _host(self, request: p.SetUp) -> None:
        """The requests from `SetUp` to `Close` are answered from within the workload."""

        def serve_calls(ready: p.Ready) -> None:
            self._answer(request, ready)
            self.answer_until_close()

        self._workload.host(serve_calls)
        self._answer(p.Close(), self._workload.at_end)

    def _answer(self, request: p.Message[p.Reply], reply: p.Reply) -> None:
        _flush()
        self._channel.answer(request, reply)

    def _problem(self, error: BaseException) -> p.Skipped | p.Failed:
        if isinstance(error, UnusableError):
            print(error, file=sys.stderr)
            return p.Failed(str(error).strip().splitlines()[-1])
        if _is_skip(error, self._package):
            return p.Skipped(str(error) or "the benchmark gave no reason")
        traceback.print_exc()
        first_line = f"{type(error).__name__}: {error}".strip().splitlines()[0]
        return p.Failed(". ".join([first_line, *getattr(error, "advice", ())]))


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()


def _is_skip(error: BaseException, suite: str) -> bool:
    """Only the suite may skip. TorchRL's own NotImplementedError is a failure."""
    if isinstance(error, SkipNotImplemented):
        return True
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    return (
        isinstance(error, NotImplementedError)
        and last is not None
        and last.tb_frame.f_globals.get("__name__", "").partition(".")[0] == suite
        and dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    )
