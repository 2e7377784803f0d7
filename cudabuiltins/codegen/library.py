"""Opens a call that picks its own instructions up into the Sites of those."""

from functools import reduce

from cudabuiltins.isa import library
from cudabuiltins.isa.grammar import Field
from cudabuiltins.isa.library import LibraryUse
from cudabuiltins.isa.operations import Kind, Role, Space
from cudabuiltins.isa.outcomes import PLAIN_COPY, Alternative, Circumstances, LibraryStep, outcomes
from cudabuiltins.isa.targets import AMPERE, CLUSTERS, HOPPER, Requirement, Target
from cudabuiltins.model.address import place_of
from cudabuiltins.model.expr import ONE, Expr, Symbol, binary, convert
from cudabuiltins.model.site import INT, Operand, Site, Value, literal
from cudabuiltins.ptx.opcodes import fields_of, match_opcode


def outcomes_of(site: Site, target: Target) -> list[Alternative] | None:
    """The ways in which a library's call may go, or None for an operation that is one instruction."""
    if not _chooses(site, target):
        return None
    count = site.operand(Role.COUNT)
    arrives_often = count is not None and count.value.expr != ONE
    return outcomes(
        site.name, Circumstances(target, site.library or LibraryUse(), _is_to_shared(site), arrives_often)
    )


def _chooses(site: Site, target: Target) -> bool:
    if site.name in library.HOPPER_WAITS:
        return not CLUSTERS.met_by(target)
    if site.name == library.MEMCPY_TX:
        return HOPPER.met_by(target)
    if site.name not in (library.PIPELINE_COPY, library.PIPELINE_WAIT, library.PIPELINE_COMMIT):
        return site.kind in (Kind.MEMCPY, Kind.COMPANION)
    fixed = site.operand(Role.SIZE) or site.operand(Role.PENDING)
    return not AMPERE.met_by(target) or (fixed is not None and fixed.value.expr.constant is None)


def _is_to_shared(site: Site) -> bool | None:
    answers = set()
    for role, wanted in ((Role.DST, Space.SHARED), (Role.SRC, Space.GLOBAL)):
        operand = site.operand(role)
        place = operand and place_of(operand.value.expr)
        answers.add(place.space is wanted if place and place.space else None)
    if False in answers:
        return False
    return None if None in answers else True


def site_of_step(call: Site, step: LibraryStep, target: Target) -> Site:
    """The Site of one instruction that a call becomes. That of a plain copy is of the kind `MEMCPY`."""
    if step.opcode == PLAIN_COPY:
        ends = [
            each._replace(space=Space.GENERIC) for each in call.operands if each.role in (Role.DST, Role.SRC)
        ]
        return call._replace(
            kind=Kind.MEMCPY, operands=(*ends, Operand(Role.SIZE, literal(step.number or 1, call.span)))
        )
    form, _, features, _ = match_opcode(step.opcode)
    assert form
    operands = [each for field in fields_of(step.opcode) if (each := _operand(call, step, field, target))]
    requires = reduce(Requirement.joined, (each.requires for each in features))
    return call._replace(
        instruction=step.opcode,
        kind=form.kind,
        operands=tuple(operands),
        requires=requires,
        retries=step.retries,
    )


def _operand(call: Site, step: LibraryStep, field: Field, target: Target) -> Operand | None:
    given = call.operand(field.role)
    if step.number is not None and field.role in (Role.SIZE, Role.PENDING):
        return Operand(field.role, literal(step.number, call.span))
    if step.number is not None and field.role is Role.SRC_SIZE and (given is None or given.implicit):
        return Operand(field.role, literal(step.number, call.span), implicit=True)
    if field.role is Role.COUNT and given:
        return _arrivals(given, step, target)
    if field.role is Role.TX_COUNT:
        given = call.operand(Role.SIZE)
    if given:
        return Operand(field.role, given.value, field.space)
    if field.role is Role.BARRIER and call.barrier:
        return Operand(field.role, _barrier(call, call.barrier), field.space)
    if field.role is Role.RESULT and field.bits:  # A wait in the same call takes this state.
        return Operand(field.role, _kept_by_library(call, Role.STATE))
    if field.optional or field.role is Role.RESULT:
        return None
    return Operand(field.role, _kept_by_library(call, field.role), field.space)


def _arrivals(count: Operand, step: LibraryStep, target: Target) -> Operand | None:
    """Before sm_90, only an arrival that cannot complete the phase takes a count."""
    if "noComplete" in step.opcode:
        value = count.value
        return count._replace(
            value=value._replace(text=f"{value.text} - 1", expr=binary("sub", value.expr, ONE))
        )
    return count if target.arch and HOPPER.met_by(target) else None


def _barrier(call: Site, barrier: Value) -> Value:
    """A `cuda::barrier` as the call's instructions take it, under the name that the outermost caller has."""
    place = place_of(barrier.expr)
    is_named = place is not None and place.base.op in ("object", "input", "param", "capture")
    name = place.base.data.name if place and is_named else barrier.text.lstrip("&")
    if any(atom.op == "load" for atom in barrier.expr.atoms):  # The call reads its address only once.
        return _kept_by_library(call, Role.BARRIER)._replace(text=name)
    return barrier._replace(text=name, expr=convert(barrier.expr, Space.SHARED))


def _kept_by_library(call: Site, role: Role) -> Value:
    """A value that no argument gives as it is, such as the barrier of a pipeline's stage."""
    return Value(role.value, call.span, INT, Expr("param", data=Symbol(id(call), role.value, False)))
