"""The rules that name causes, in the order in which they are tried."""

from imgconv.diagnose.causes.cause import Diagnosis, Mismatch
from imgconv.diagnose.causes.misreading import other_byte_order, other_dtype
from imgconv.diagnose.causes.search import moved_or_changed

RULES = (other_byte_order, other_dtype, moved_or_changed)


def diagnose(mismatch: Mismatch) -> Diagnosis:
    """The answer of the first rule that has one."""
    if not mismatch.a.tensor.size or not mismatch.b.tensor.size:
        return Diagnosis()
    return next(filter(None, (rule(mismatch) for rule in RULES)), Diagnosis())
