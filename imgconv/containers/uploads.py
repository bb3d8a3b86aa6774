"""Sending finished files to URLs. A store cannot replace several at once, so a marker stands while it does."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from imgconv.core import remote
from imgconv.core.errors import ImgconvError
from imgconv.core.remote import Location, Url
from imgconv.core.threads import ordered_map

_AT_ONCE = 8
_MARKER_TEXT = b"imgconv has not finished uploading this output. If it has stopped, run the same command again.\n"


def marker_of(output: Location) -> Location:
    return output.with_name(output.name + ".incomplete")


def require_complete(output: Location) -> None:
    if output.name and _exists(marker_of(output)):
        raise ImgconvError(
            f"{output} is incomplete: its upload has not finished. Run the command that writes it again."
        )


def existing(paths: Sequence[Location]) -> list[Location]:
    """Those that are there. Requests overlap."""
    are_remote = any(isinstance(path, Url) for path in paths)
    answers = ordered_map(_exists, paths, _AT_ONCE) if are_remote else map(_exists, paths)
    return [path for path, is_there in zip(paths, answers, strict=True) if is_there]


def upload_all(files: Mapping[Url, Path], manifests: Mapping[Url, Path], outputs: Iterable[Location]) -> None:
    """Whatever replaces a file goes up under a hidden name first, so that a failed upload leaves the previous one."""
    staged = {**files, **manifests}
    tag = os.urandom(6).hex()
    there = set(existing(list(staged)))
    hidden = {url: url.with_name(f".imgconv-{tag}-{url.name}.tmp") for url in staged if url in there}
    markers = [marker_of(output) for output in outputs]
    new_markers = set(markers) - set(existing(markers)) if len(staged) > 1 else set()
    litter: list[Location] = [*hidden.values()]

    def send(url: Url) -> None:
        _put(staged[url], hidden.get(url, url), url)

    def swap(url: Url) -> None:
        system, path = remote.file_system(url.text)
        with remote.errors("replace", url):
            system.mv(remote.file_system(hidden[url].text)[1], path)

    try:
        _each(send, hidden)
        litter += [*(url for url in staged if url not in hidden), *new_markers]
        for marker in new_markers:
            marker.write_bytes(_MARKER_TEXT)
        _each(send, [url for url in files if url not in hidden])
        if hidden:
            litter = [*hidden.values()]  # past this point there is no way back, so the markers stay
        _each(swap, [url for url in files if url in hidden])
        for url in manifests:
            (swap if url in hidden else send)(url)
    except BaseException as error:
        is_tidy = _removed(litter)
        if isinstance(error, ImgconvError):
            is_marked = not is_tidy or not new_markers <= set(litter)
            raise ImgconvError(f"{error} {_state(markers, is_marked)}") from None
        raise
    for marker in markers:
        marker.unlink(missing_ok=True)


def _exists(path: Location) -> bool:
    return path.exists() if isinstance(path, Url) else os.path.exists(path)


def _put(staged: Path, place: Url, target: Url) -> None:
    system, path = remote.file_system(place.text)
    with remote.errors("upload", target):
        if not system.async_impl:  # object stores have no folders, and s3fs would make a missing bucket
            system.makedirs(remote.file_system(place.parent.text)[1], exist_ok=True)
        system.put_file(str(staged), path)


def _each(action: Callable[[Url], None], urls: Iterable[Url]) -> None:
    for _ in ordered_map(action, urls, _AT_ONCE):
        pass


def _removed(paths: list[Location]) -> bool:
    """In order, stopping at the first refusal: a marker must outlive the files that it stands for."""
    with suppress(ImgconvError):
        for path in paths:
            path.unlink(missing_ok=True)
        return True
    return False


def _state(markers: list[Location], is_marked: bool) -> str:
    if markers and is_marked:
        return f"If {markers[0]} is there, the output is incomplete; if not, it is as it was. Run this again."
    return "Nothing was changed."
