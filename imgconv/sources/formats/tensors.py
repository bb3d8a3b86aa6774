"""A tensor as a source of images: one for each sample, with its stored numbers."""

import json
import re
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath

import numpy as np

from imgconv.codecs.base import ImageFile, Wanted
from imgconv.containers.address import Address
from imgconv.containers.axes import Clues
from imgconv.containers.buffer import BUFFER_FLAGS, Buffer
from imgconv.containers.formats.bare import NeedsShape
from imgconv.containers.frames import Frames, find_frames
from imgconv.containers.tensor import Tensor
from imgconv.containers.tensors import open_tensor
from imgconv.core import notation, remote
from imgconv.core.errors import ImgconvError, UsageError
from imgconv.core.page import Array, Page, dtype_named
from imgconv.sources.inputs import Input
from imgconv.sources.listing import Listing
from imgconv.sources.source import Member, Reader, Source

_FLAG = re.compile(rf"--({'|'.join(flag.replace('_', '-') for flag in ('key', *BUFFER_FLAGS))})\b")


class TensorReader(Reader):
    """A member's bytes are a line of JSON that describes the sample, and then its values."""

    def __init__(self, archive: str, part: Hashable = None) -> None:
        key, flags = json.loads(str(part))
        self.frames = _frames(Address(archive, key, flags))
        manifest, image = self.frames.tensor.manifest, self.frames.image
        alpha = manifest.alpha if manifest and manifest.alpha is not None else image.channels in (2, 4)
        facts = [self.frames.tensor.dtype.name, [*image[1:], image.channels], alpha and image.channels in (2, 4)]
        self._heading = json.dumps(facts).encode() + b"\n"

    def read(self, member: Member) -> bytes:
        return self._heading + self.frames.planes(member.position).transpose(1, 2, 3, 0).tobytes()

    @staticmethod
    def image(data: bytes) -> ImageFile:
        heading, _, values = data.partition(b"\n")
        dtype, shape, alpha = json.loads(heading)
        return _Volume(np.frombuffer(values, dtype_named(dtype)).reshape(shape), alpha)


class _Volume(ImageFile):
    format = "tensor"

    def __init__(self, planes: Array, alpha: bool) -> None:
        if planes.dtype == bool:
            planes = planes * np.uint8(255)
        self.planes = planes.astype(np.float32) if planes.dtype.name == "bfloat16" else planes
        self.alpha, self.index = alpha, 0
        self.pages, self.height, self.width, channels = planes.shape
        self.pixel_bytes = channels * self.planes.itemsize

    def seek(self, index: int) -> None:
        self.index = index

    def decode(self, wanted: Wanted) -> Page:
        return Page.of(self.planes[self.index], self.alpha)


def sources(listing: Listing, entry: Input, alone: bool) -> Iterator[Source]:
    """The only input keeps the names in its manifest. Otherwise a sample is `FILESTEM/INDEX`."""
    path, name, address = entry.path, entry.name, entry.addressed()
    frames = _frames(address)
    tensor, image = frames.tensor, frames.image
    listing.remarks += tensor.notes
    if frames.guessed and alone:
        listing.remarks.append(
            f"took {tensor.origin} {tensor.shape} for {frames.layout}; for another, add [layout=NAME] after its name"
        )
    stem = "/".join(filter(None, [str(PurePosixPath(name).with_suffix("")), None if alone else address.key]))
    names = tensor.manifest.names if tensor.manifest and alone else []
    if len(set(names)) != frames.count:
        names = [stem] if frames.count == 1 else [f"{stem}/{index}" for index in range(frames.count)]
    part, size = json.dumps([address.key, address.flags]), image.size * tensor.dtype.itemsize
    for index, own in enumerate(names):
        member = Member(path, TensorReader, index, size, part)
        yield Source(own, member=member, file=f"{path}, sample {index}", split=entry.split)


def open_array(address: Address) -> Tensor:
    with _flags_in_brackets(address):
        return open_tensor(address.path, address.key, Buffer.parse(None, **address.flags))


def _frames(address: Address) -> Frames:
    tensor, flags = open_array(address), address.flags
    with _flags_in_brackets(address):
        if not tensor.size:
            raise ImgconvError(f"{tensor.origin} is empty: its shape is {tensor.shape}.")
        shape = notation.shape("--shape", flags["shape"]) if "shape" in flags else None
        return find_frames(tensor, Clues(layout=flags.get("layout"), shape=shape))


@contextmanager
def _flags_in_brackets(address: Address) -> Iterator[None]:
    """`to-npy` has no reading flags, or means other things by them, so advice must speak of the brackets."""
    path = remote.shown(address.path)
    try:
        yield
    except NeedsShape:
        raise UsageError(
            f"{path} is bare bytes. Give its shape and type in brackets, as in "
            f"'{path}[shape=1,3,224,224,dtype=float32]'. `imgconv inspect {path}` suggests them."
        ) from None
    except ImgconvError as error:
        if not (flag := _FLAG.search(str(error))):
            raise
        text = _FLAG.sub(r"[\1=...]", str(error))
        raise type(error)(f"{text} Such options follow the name, as in '{path}[{flag[1]}=...]'.") from None
