"""A rule that says what an output depends on, for Make or for Ninja. Neither can read all of the other's."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_ALWAYS = "imgconv-always-rebuild"
_UNSPEAKABLE = {
    # GNU make has no way to quote a line break, a backslash, or what it takes for archive(member).
    "make": re.compile(r"[\n\r\t\v\f\\]|\(.*\)$| $"),
    # Ninja 1.11 ends a name at any of these, and at a final colon.
    "ninja": re.compile(r"""[\x00-\x1f\x7f"&'*;<>?\\^`|]|:$|: """),
}


class Rule(NamedTuple):
    targets: list[list[str]]
    """The spellings of each output. Ninja is given only the last, since it refuses one that it does not know."""
    files: Iterable[str]
    folders: Iterable[str]
    """A folder's time changes when a file is added to it."""
    products: Iterable[str]
    """All that the run wrote, without which the targets are not whole."""
    reads_urls: bool
    """Neither tool can tell their age, so the rule always rebuilds."""


def likely_format() -> str:
    """Ninja runs every command in its build folder, and leaves no sign in the environment."""
    in_make = "MAKELEVEL" in os.environ and any(map(os.path.exists, ("GNUmakefile", "Makefile", "makefile")))
    return "ninja" if any(map(os.path.exists, ("build.ninja", ".ninja_log"))) and not in_make else "make"


def written(rule: Rule, format: str) -> tuple[Iterator[bytes], list[str]]:
    """The depfile in pieces, and the names that the tool cannot read. With any, it always rebuilds."""
    names = [*map(_plain, rule.files), *(_folder(_plain(folder)) for folder in rule.folders)]
    unreadable = [name for name in names if _UNSPEAKABLE[format].search(name)]
    names = [name for name in dict.fromkeys(names) if not _UNSPEAKABLE[format].search(name)]
    if unreadable or rule.reads_urls:
        names.append(_ALWAYS)
    return map(os.fsencode, (_for_ninja if format == "ninja" else _for_make)(rule, names)), unreadable


def _for_make(rule: Rule, names: list[str]) -> Iterator[str]:
    """Each prerequisite gets an empty rule of its own, so that removing it rebuilds instead of stopping make."""
    yield " ".join(_quoted(_plain(target), as_target=True) for spellings in rule.targets for target in spellings) + ":"
    yield from (f" \\\n  {_quoted(name, as_target=False)}" for name in names)
    # A product is no prerequisite, or a Makefile that derives it from the target would have a cycle.
    yield from (f" \\\n  $(if $(wildcard {_pattern(_plain(name))}),,{_ALWAYS})" for name in rule.products)
    yield "\n\n"
    yield from (f"{_quoted(name, as_target=True)} :\n" for name in dict.fromkeys([*names, _ALWAYS]))


def _for_ninja(rule: Rule, names: list[str]) -> Iterator[str]:
    def quoted(name: str) -> str:
        return re.sub("[ #]", r"\\\g<0>", name.replace("$", "$$"))

    yield " ".join(quoted(_plain(spellings[-1])) for spellings in rule.targets) + ":"
    yield from (f" \\\n  {quoted(name)}" for name in names)
    yield "\n"


def _pattern(name: str) -> str:
    """A name inside $(wildcard), with a ? for each character that make would act on."""
    return re.sub(r"[\x00-*,:-?\[-^`{-\x7f]", "?", name)


def _plain(path: str) -> str:
    return path.replace(os.sep, "/")


def _folder(path: str) -> str:
    path = path.rstrip("/") or "/"
    # `/.` keeps a name such as "photos (2)" readable, and a folder apart from a phony target of its name.
    return path if path == "." else f"{path}/."


def _quoted(name: str, as_target: bool) -> str:
    name = re.sub(r"[ #:*?\[\]]", r"\\\g<0>", name.replace("$", "$$"))
    name = name.replace("%", r"\%") if as_target else name.replace("|", r"\|")
    # make looks for = and ; before it looks for backslashes, so a function has to produce them.
    name = re.sub("[=;]", lambda found: "$(if ,,=)" if found[0] == "=" else r"$(if ,,\;)", name)
    return rf"[~]{name[1:]}" if name.startswith("~") else name
