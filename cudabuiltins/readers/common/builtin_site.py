"""Lays a builtin call's arguments out as operands, and fills in the implicit `src_size`."""

from collections.abc import Sequence

from cudabuiltins.isa.builtins import BUILTINS, Param
from cudabuiltins.isa.operations import Role
from cudabuiltins.model.expr import const, unknown, wrap
from cudabuiltins.model.site import INT, Call, Function, Operand, Site, Spelling, Value
from cudabuiltins.model.source import Span


def site_of_call(
    name: str, arguments: Sequence[Value] | None, span: Span, function: Function, plain_c: bool = False
) -> Site:
    """Make the Site of a builtin's use. With `arguments` None, its name is used without being called."""
    builtin = BUILTINS.get(name)
    values = tuple(arguments or ())
    call = Call(builtin, values, plain_c, called=arguments is not None, result=unknown())
    if builtin is None:
        return Site(span, Spelling.BUILTIN, name, name, None, (), None, function, call=call)
    operands = []
    if call.called and builtin.required <= len(values) <= len(builtin.params):
        operands = [_operand(param, value) for param, value in zip(builtin.params, values, strict=False)]
        if builtin.size:
            size = Value(str(builtin.size), span, INT, const(builtin.size), is_constant=True)
            if len(values) == builtin.required:
                operands.append(Operand(Role.SRC_SIZE, size, implicit=True))
            operands.append(Operand(Role.SIZE, size, implicit=True))
    return Site(
        span,
        Spelling.BUILTIN,
        name,
        builtin.instruction,
        builtin.kind,
        tuple(operands),
        builtin.requires,
        function,
        call=call,
    )


def _operand(param: Param, value: Value) -> Operand:
    if param.space is None and not param.optional:
        value = value._replace(expr=wrap(value.expr, 32 if param.base == "int" else 64, True))
    return Operand(param.role, value, param.space)
