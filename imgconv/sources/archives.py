"""Images inside zip and tar archives, read without unpacking them to disk."""

import posixpath
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO, TYPE_CHECKING, Any, cast

from imgconv.core.errors import ImgconvError, byte_size
from imgconv.core.order import path_key
from imgconv.sources.source import Member, Source, is_hidden, is_image

if TYPE_CHECKING:
    import tarfile

MAX_MEMBER_BYTES = 2**31


def is_compressed_tar(path: str) -> bool:
    return not path.lower().endswith((".zip", ".tar"))


def members(path: str, lead: str, base: str, ignored: Counter[str], with_data: bool) -> Iterator[Source]:
    """An archive's images, named `lead` + their own name. `with_data` reads a tar's bytes on the way."""
    with _damage(path):
        found = _zip_members(path) if path.lower().endswith(".zip") else _tar_members(path, with_data)
        for name, member, data in found:
            if not name or any(map(is_hidden, name.split("/"))):
                continue
            if is_image(name.rpartition("/")[2], ignored):
                yield Source(lead + name, base, member, data, problem=_problem(member))


def _problem(member: Member) -> str | None:
    if member.position < 0:
        return "it is a link to something that the archive does not hold before it."
    if member.size > MAX_MEMBER_BYTES:
        return f"it unpacks to {byte_size(member.size)}, past the limit of 2 GiB for a member. Extract it first."
    return None


def _plain(name: str) -> str:
    """A member's name with nothing that could lead out of a folder."""
    return "/".join(part for part in name.replace("\\", "/").split("/") if part not in ("", ".", ".."))


def _zip_members(path: str) -> list[tuple[str, Member, None]]:
    with zipfile.ZipFile(path) as archive:
        found = [
            (_plain(info.filename), Member(path, index, info.file_size), None)
            for index, info in enumerate(archive.infolist())
            if not info.filename.endswith(("/", "\\"))
        ]
    return sorted(found, key=lambda entry: path_key(entry[0]))


def _tar_members(path: str, with_data: bool) -> Iterator[tuple[str, Member, bytes | None]]:
    seen: dict[str, Member] = {}
    with _open_tar(path) as archive, closing(ArchiveReader()) as earlier:
        stream = cast(IO[bytes], archive.fileobj)
        while info := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # tarfile would keep every header
            name = _plain(info.name)
            if info.islnk() or info.issym():
                folder = posixpath.dirname(name) if info.issym() else ""
                target = _plain(posixpath.normpath(posixpath.join(folder, info.linkname)))
                member = seen.get(target, Member(path, -1, 0))
                yield name, member, earlier.read(member) if with_data and not _problem(member) else None
            elif info.isfile():
                runs = None if info.sparse is None else tuple(cast(Any, info.sparse))
                member = seen[name] = Member(path, info.offset_data, info.size, runs)
                wanted = with_data and not _problem(member) and is_image(name, Counter())
                yield name, member, _from_tar(stream, member) if wanted else None
        # tarfile takes a cut or damaged header for the end. A real end is zeros, and gzip's checksum.
        if stream.tell() - archive.offset < 512:
            raise EOFError("it ends too early")
        while block := stream.read(1 << 20):
            if any(block):
                raise EOFError("there is data after a damaged header")


def _from_tar(stream: IO[bytes], member: Member) -> bytes:
    stream.seek(member.position)
    if member.runs is None:
        return stream.read(member.size)
    data = bytearray(member.size)
    for start, length in member.runs:
        data[start : start + length] = stream.read(length)
    return bytes(data)


def _open_tar(path: str) -> "tarfile.TarFile":
    import tarfile

    try:
        return tarfile.open(path)
    except tarfile.ReadError as error:  # its message has a line for every compression that it tried
        raise tarfile.ReadError("not a tar file") from error


@contextmanager
def _damage(path: str) -> Iterator[None]:
    try:
        yield
    except ImgconvError:
        raise
    except Exception as error:  # each decompressor has errors of its own
        raise ImgconvError(f"the archive {path} cannot be read ({error}). Is it fully downloaded?") from error


class ArchiveReader:
    """Fetches members' bytes. It keeps one archive open, so members in order are read front to back."""

    def __init__(self) -> None:
        self._path: str | None = None
        self._archive: zipfile.ZipFile | tarfile.TarFile | None = None

    def fetch(self, source: Source) -> Source:
        """The source with its bytes at hand, if it is an archive's member."""
        if source.member is None or source.data is not None or source.problem or source.rows:
            return source
        try:
            return source._replace(data=self.read(source.member))
        except ImgconvError:
            raise
        except Exception as error:
            cause = "it needs a password" if "password" in str(error) else error
            return source._replace(problem=f"it cannot be unpacked ({cause}).")

    def read(self, member: Member) -> bytes:
        if self._archive is None or self._path != member.archive:
            self.close()
            with _damage(member.archive):
                is_zip = member.archive.lower().endswith(".zip")
                self._archive = zipfile.ZipFile(member.archive) if is_zip else _open_tar(member.archive)
            self._path = member.archive
        if isinstance(self._archive, zipfile.ZipFile):
            return self._archive.read(self._archive.infolist()[member.position])
        return _from_tar(cast(IO[bytes], self._archive.fileobj), member)

    def close(self) -> None:
        if self._archive is not None:
            self._archive.close()
            self._archive = None
