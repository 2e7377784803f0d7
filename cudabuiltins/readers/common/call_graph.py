"""What the functions of a module mean to each other: a callee may end the thread, and a caller guards it.

No value is followed into a call or out of one. A function that the module only declares is taken to return,
unless its name or its attributes say otherwise.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, NamedTuple, TypeVar

from cudabuiltins.model.expr import ONE, ZERO, Expr, truth
from cudabuiltins.model.ranges import Guards
from cudabuiltins.readers.common.paths import NEVER
from cudabuiltins.readers.common.unknowns import WHICH_THREAD, Inputs, Unknowns

#: Functions of the runtime that never return.
ABORTS = frozenset({"__assertfail", "__assert_fail", "abort"})
#: Functions of the runtime that hold no asynchronous operation.
HARMLESS = frozenset({"vprintf", "__nvvm_reflect", *ABORTS})
F = TypeVar("F", bound=Hashable)


class Call(NamedTuple, Generic[F]):
    caller: F
    callee: F | None  # None for a call through a pointer
    place: int


class CallGraph(Generic[F]):
    def __init__(self, calls: Iterable[Call[F]], stopping: Iterable[F], unknowns: Unknowns) -> None:
        """Index the calls. `stopping` are the functions that may themselves trap or exit."""
        self._unknowns = unknowns
        self._calls_of: dict[F | None, list[Call[F]]] = {}
        for call in calls:
            self._calls_of.setdefault(call.callee, []).append(call)
        self._stopping = self._with_callers(stopping)
        self._returns: dict[F, bool] = {}
        self._entry_guards: dict[F, Guards] = {}

    def _with_callers(self, functions: Iterable[F]) -> set[F | None]:
        found: set[F | None] = set(functions)
        if found:
            found.add(None)
        pending = list(found)
        while pending:
            callers = {call.caller for call in self._calls_of.get(pending.pop(), ())}
            pending += callers - found
            found |= callers
        return found

    def calls_leading_to(self, functions: Iterable[F]) -> list[tuple[Call[F], F]]:
        """Each direct call from which one of some functions is reached, with its callee."""
        reaching = list(functions)
        seen = set(reaching)
        found = []
        for callee in reaching:
            for call in self._calls_of.get(callee, ()):
                found.append((call, callee))
                if call.caller not in seen:
                    seen.add(call.caller)
                    reaching.append(call.caller)
        return found

    def callees(self) -> dict[F, list[F]]:
        """What each function calls directly, for those that call any."""
        found: dict[F, list[F]] = {}
        for call in (call for calls in self._calls_of.values() for call in calls):
            if call.callee is not None:
                found.setdefault(call.caller, []).append(call.callee)
        return found

    def is_called(self, function: F) -> bool:
        return function in self._calls_of

    def may_stop(self, callee: F | None) -> bool:
        return callee in self._stopping

    def never_returns(self, callee: F | None, can_return: Callable[[F], bool]) -> bool:
        if callee is None or callee not in self._stopping:
            return False
        if callee not in self._returns:
            self._returns[callee] = True  # It may call itself.
            self._returns[callee] = can_return(callee)
        return not self._returns[callee]

    def gets_past(self, callee: F | None, can_return: Callable[[F], bool], arguments: Inputs) -> Expr:
        """The condition under which a thread gets past a call."""
        if not self.may_stop(callee):
            return ONE
        if self.never_returns(callee, can_return):
            return ZERO
        return truth(self._unknowns.made_from(lambda: (*arguments(), *WHICH_THREAD)))

    def entry_guards(self, function: F, guards_at: Callable[[Call[F]], Guards]) -> Guards:
        """The guards of the call that is easiest to reach. Anyone may call a function that has none here."""
        if function not in self._entry_guards:
            self._entry_guards[function] = (self._unknowns.condition_on(()),)  # It may call itself.
            calls = [call for call in self._calls_of.get(function, ()) if call.caller != function]
            self._entry_guards[function] = self._easiest(map(guards_at, calls))
        return self._entry_guards[function]

    def _easiest(self, paths: Iterable[Guards]) -> Guards:
        found = []
        for path in paths:
            if not path:
                return ()
            found.append(path)
        return min(found, key=_difficulty, default=())


def _difficulty(path: Guards) -> tuple[bool, bool, int]:
    return NEVER[0] in path, not all(guard.is_understood for guard in path), len(path)
