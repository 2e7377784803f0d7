"""The functions of an LLVM module, with their values and their guards, and what their calls do to these."""

from functools import partial

from cudabuiltins.model.expr import ONE, ZERO, Expr, Symbol, truth
from cudabuiltins.model.ranges import Guards
from cudabuiltins.model.site import Enclosures
from cudabuiltins.model.source import Source
from cudabuiltins.readers.common.call_graph import ABORTS, HARMLESS, Call, CallGraph
from cudabuiltins.readers.common.integers import held
from cudabuiltins.readers.common.lists import split_list
from cudabuiltins.readers.common.stops import Stop
from cudabuiltins.readers.common.unknowns import Unknowns
from cudabuiltins.readers.llvm.flow import Flow
from cudabuiltins.readers.llvm.functions import Attributes, CallText, Definition, definitions_in
from cudabuiltins.readers.llvm.globals import Globals
from cudabuiltins.readers.llvm.inline import asm_goes_on, asm_of
from cudabuiltins.readers.llvm.intrinsics import STOPS
from cudabuiltins.readers.llvm.types import is_global_pointer, split_operand
from cudabuiltins.readers.llvm.values import Values

_ENDS_THREAD = ABORTS | STOPS


def is_function_call(call: CallText) -> bool:
    """Whether it calls a function, directly or not, and no intrinsic or inline asm."""
    return call.template is None and not (call.callee or "").startswith("llvm.")


def _stops_by_itself(call: CallText) -> bool:
    if call.template is not None:
        return asm_of(call.template).may_stop
    return call.callee in _ENDS_THREAD or call.callee == "llvm.assume"


def _may_stop(function: Definition) -> bool:
    return bool(function.unreachables) or any(map(_stops_by_itself, function.calls))


class Module:
    def __init__(self, source: Source, text: str) -> None:
        self._text = text
        self._globals = Globals(source, text)
        self.unknowns = Unknowns()
        self.attributes = Attributes(text)
        self.functions = list(definitions_in(text))
        self.by_name = {function.name: function for function in self.functions}
        self._values: dict[Definition, Values] = {}
        self._flows: dict[Definition, Flow] = {}
        self._entry_guards: dict[Definition, Guards] = {}
        calls = [
            Call(function.name, call.callee, call.start)
            for function in self.functions
            for call in filter(is_function_call, function.calls)
            if call.callee not in HARMLESS
        ]
        stopping = [each.name for each in self.functions if _may_stop(each)] if calls else []
        self.graph = CallGraph(calls, stopping, self.unknowns)

    def values(self, function: Definition) -> Values:
        if function not in self._values:
            params = dict(self._param(function, *each) for each in enumerate(function.params))
            deciders = partial(self._deciders, function)
            self._values[function] = Values(function, params, self._globals, deciders, self.unknowns)
        return self._values[function]

    def _param(self, function: Definition, index: int, text: str) -> tuple[str, Expr]:
        """A parameter's name and value."""
        kind, name = split_operand(text)
        key = function.params_end + index
        if self.attributes.is_kernel(function):
            pointer = is_global_pointer(kind) and "byval" not in text
            return name, Expr("input", data=Symbol(key, name[1:], pointer))
        if self.graph.is_called(function.name):
            return name, self.unknowns.made_from(tuple)
        return name, Expr("param", data=Symbol(key, name[1:], False))

    def _deciders(self, function: Definition, labels: list[str]) -> list[Expr]:
        return self._flow(function).deciders(labels)

    def guards(self, function: Definition, offset: int) -> Guards:
        """The conditions under which a thread gets to a place."""
        if function not in self._entry_guards:
            self._entry_guards[function] = self._guards_on_entry(function)
        return (*self._entry_guards[function], *self._flow(function).guards(offset))

    def enclosures(self, function: Definition, offset: int) -> Enclosures:
        return self._flow(function).enclosures(offset)

    def _guards_on_entry(self, function: Definition) -> Guards:
        from_callers = self.graph.entry_guards(function.name, self._guards_at)
        bounds = self.attributes.launch_bounds(function)
        return (*bounds.guards, *from_callers, *self._flow(function).index_bounds())

    def _guards_at(self, call: Call[str]) -> Guards:
        return self.guards(self.by_name[call.caller], call.place)

    def _flow(self, function: Definition) -> Flow:
        if function not in self._flows:
            values = self.values(function)
            calls = filter(self._may_not_return, function.calls)
            stops = [Stop(call.start, partial(self._gets_past, values, call)) for call in calls]
            self._flows[function] = Flow(function, values, stops, self.unknowns)
        return self._flows[function]

    def _may_not_return(self, call: CallText) -> bool:
        return _stops_by_itself(call) or (is_function_call(call) and self.graph.may_stop(call.callee))

    def _can_return(self, name: str) -> bool:
        return self._flow(self.by_name[name]).can_return()

    def _gets_past(self, values: Values, call: CallText) -> Expr:
        if call.callee in _ENDS_THREAD:
            return ZERO
        start, end = call.arguments
        arguments = [values.typed(part) for part in split_list(self._text[start:end])]
        if call.template is not None:
            return asm_goes_on(call.template, call.match["constraints"], arguments, self.unknowns)
        if call.callee == "llvm.assume":
            return truth(held(arguments[0], 1)) if arguments else ONE
        return self.graph.gets_past(call.callee, self._can_return, lambda: arguments)
