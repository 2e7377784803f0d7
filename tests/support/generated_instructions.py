"""Seeded PTX instructions: right ones from the catalog, and many that are then damaged."""

from cudabuiltins.isa.forms import FORMS
from cudabuiltins.isa.grammar import Shape
from cudabuiltins.isa.operations import Role, Space
from cudabuiltins.ptx.opcodes import fields_of, item_count, match_opcode

HEAD = """\
.version {ptx}
.target {arch}
.address_size 64
.visible .entry kernel() {{
.reg .pred %p<4>; .reg .b16 %rs<4>; .reg .b32 %r<10>; .reg .b64 %rd<10>;
"""
FIRST_LINE = 6
_REGISTERS = {16: "%rs1", 32: "%r2", 64: "%rd2"}
_LITERALS = {Role.SIZE: "16", Role.MAP_SIZE: "128"}
_STRAYS = ["%rs2", "%r3", "%rd3", "%p2", "_", "1.5", "[%rd4]", "{%r1, %r2}", "%undeclared"]
_ALL_QUALIFIERS = sorted({name for form in FORMS for name in form.options if "override" not in name})


def module(instructions, arch, ptx):
    return HEAD.format(arch=arch, ptx=ptx) + "".join(f"{each}\n" for each in instructions) + "ret;\n}\n"


def sound(rng):
    """An opcode and its operands, which the catalog takes for some target."""
    form = rng.choice(FORMS)
    while True:
        chosen = (choice for choice in form.choices if choice.required or rng.random() < 0.35)
        words = [rng.choice(list(choice.options)) for choice in chosen]
        opcode = ".".join([form.title, *words])
        if not match_opcode(opcode).flaws and not any("override" in word for word in words):
            fields = (field for field in fields_of(opcode) if not field.optional or rng.random() < 0.5)
            return form, words, [_operand(rng, field, words) for field in fields]


def _operand(rng, field, words):
    if field.shape is Shape.ADDRESS:
        return "[%r1]" if field.space in (Space.SHARED, Space.CLUSTER) else "[%rd1]"
    if field.shape in (Shape.TENSOR, Shape.VECTOR):
        items = ", ".join([_REGISTERS[field.bits or 32]] * item_count(field, words))
        return f"[%rd1, {{{items}}}]" if field.shape is Shape.TENSOR else f"{{{items}}}"
    if field.shape is Shape.LITERAL or (
        field.shape is Shape.VALUE and field.bits < 64 and rng.random() < 0.3
    ):
        return _LITERALS.get(field.role, "1")
    shape = rng.choice([field.shape, *field.variants])
    return {Shape.PREDICATE: "%p1", Shape.SINK: "_", Shape.PAIR: "%p1|%p2"}.get(shape) or _REGISTERS[
        field.bits
    ]


def written(form, words, operands):
    return f"{'.'.join([form.title, *words])} {', '.join(operands)}".strip() + ";"


def generate(rng):
    form, words, operands = sound(rng)
    rng.shuffle(words)
    damage = rng.randrange(10)
    if damage == 0 and words:
        words.pop()
    elif damage == 1:
        words.append(rng.choice(_ALL_QUALIFIERS))
    elif damage == 2 and operands:
        operands.pop()
    elif damage == 3:
        operands.append(rng.choice(_STRAYS[:3]))
    elif damage == 4 and operands:
        operands[rng.randrange(len(operands))] = rng.choice(_STRAYS)
    return written(form, words, operands)
