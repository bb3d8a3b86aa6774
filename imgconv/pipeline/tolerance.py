"""How many files may fail."""

import math
from typing import NamedTuple

from imgconv.core import choices, notation
from imgconv.core.errors import ImgconvError, counted


class Tolerance(NamedTuple):
    skip: bool = False
    most: float | None = None
    percent: bool = False

    @classmethod
    def parse(cls, on_error: str, max_errors: int | str | None) -> "Tolerance":
        word = notation.word("--on-error", on_error, choices.ON_ERROR)
        if max_errors is None:
            return cls(word == "skip")
        text, wanted = str(max_errors).strip(), "a count, or a share such as 1%"
        if not text.endswith("%"):
            return cls(True, notation.integers("--max-errors", text, wanted, (1,), least=0)[0])
        (share,) = notation.numbers("--max-errors", text[:-1], wanted, (1,))
        if not 0 <= share <= 100:
            raise notation.refuse("--max-errors", max_errors, wanted)
        return cls(True, share, percent=True)

    def allowed(self, total: int | None) -> float:
        if self.most is None or (self.percent and total is None):
            return math.inf
        return math.floor(round(self.most * (total or 0) / 100, 6)) if self.percent else self.most

    def check(self, skipped: list[dict[str, str]], total: int | None) -> None:
        if len(skipped) > self.allowed(total):
            raise ImgconvError(
                f"{counted(len(skipped), 'file')} failed, more than --max-errors allows. "
                f"The last was {skipped[-1]['name']}: {skipped[-1]['reason']}"
            )


def nothing_converted(skipped: list[dict[str, str]]) -> ImgconvError:
    if not skipped:
        return ImgconvError("found no images to convert.")
    return ImgconvError(f"no image could be converted. The first was {skipped[0]['name']}: {skipped[0]['reason']}")
