"""Read a row's `args`, which orders the operands in its signature."""

from collections.abc import Mapping

from einsmith.model.kernel import Kernel
from einsmith.read.entry import Entry
from einsmith.read.matrices import hidden_letters
from einsmith.read.meaning import Meaning
from einsmith.read.wording import shown, suggestion


def check_types(fields: Mapping[str, Entry]) -> bool:
    """Refuse `types` in order beside `args`, since either order might be meant."""
    types = fields.get("types")
    text = types.value if types and isinstance(types.value, str) else ""
    if types and "args" in fields and ("," in text or "->" in text):
        types.error(
            f"types = {types} goes by position, but the row has args; "
            'give the dtypes by name, as in { a = "f32" }, or one dtype for all'
        )
        return False
    return True


def read_args(entry: Entry | None, kernel: Kernel, meaning: Meaning) -> tuple[str, ...]:
    """The names of all the kernel's parameters; none if the key is absent or wrong."""
    if entry is None:
        return ()
    passed, before = [x.name for x in kernel.parameters], len(entry.problems)
    found: list[str] = []
    for item in entry.items():
        if (name := item.text(passed[0])) is None:
            continue
        if name in found:
            item.error(f"args lists {name} twice; remove one")
        elif name in passed:
            found.append(name)
        elif name in meaning.named_operands:
            is_temporary = meaning.named_operands[name].role == "temporary"
            what = "a temporary" if is_temporary else "under constants"
            item.error(f"{name} is {what}, so it is not passed; take it out of args")
        elif name in kernel.sizes.keys() - hidden_letters(meaning.formula):
            item.error(f"{name} is a size, and sizes follow the operands; take it out of args")
        else:
            item.error(f"the row has no operand {shown(name)}; {suggestion(name, passed)}")
    missing = [x for x in passed if x not in found]
    if missing and len(entry.problems) == before:
        entry.error(
            f"args lacks {', '.join(missing)}; list every operand and scalar that is passed"
        )
    return tuple(found) if len(entry.problems) == before else ()
