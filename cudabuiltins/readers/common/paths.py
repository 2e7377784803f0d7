"""The guards along the branches of code that has labels and jumps."""

from cudabuiltins.model.expr import ONE, Expr, negate, truth, unknown
from cudabuiltins.model.ranges import Guards

_MAX_GUARDS = 16


def with_guard(guards: Guards, guard: Expr) -> Guards:
    if guard == ONE:
        return guards
    return (
        (*guards, guard)
        if len(guards) < _MAX_GUARDS
        else (truth(unknown()), *guards[_MAX_GUARDS // 2 :], guard)
    )


def joined(paths: list[Guards]) -> Guards:
    """What holds where these paths meet."""
    if len(paths) == 1:
        return paths[0]
    merged: list[Guards] = []
    for path in sorted(set(paths), key=len, reverse=True):
        while path and (other := (*path[:-1], negate(path[-1]))) in merged:
            merged.remove(other)
            path = path[:-1]
        merged.append(path)
    if len(merged) == 1:
        return merged[0]
    common = [guard for guard in (merged[0] if merged else ()) if all(guard in path for path in merged)]
    return with_guard(tuple(common), truth(unknown()))
