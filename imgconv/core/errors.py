"""Every expected failure, and the phrases that messages share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class ImgconvError(Exception):
    """An expected failure. The message has the file, the cause and the way out."""


class UsageError(ImgconvError, ValueError):
    """Options that cannot be understood, or that contradict each other."""


class ImageError(ImgconvError):
    """One image cannot be converted. It holds the plain cause; the caller adds the file's name."""


@contextmanager
def os_errors(action: str, path: object) -> Iterator[None]:
    """Turn the system's refusal into an ImgconvError. A closed pipe has an exit code of its own."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ImgconvError(f"cannot {action} {path}: {error.strerror or error}.") from error


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Sequence[object], most: int = 5) -> str:
    shown = ", ".join(str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def byte_size(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if size < 1000 or unit == "TB":
            break
        size /= 1000
    return f"{size:.0f} {unit}" if unit == "bytes" else f"{size:.1f} {unit}"
