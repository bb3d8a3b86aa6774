"""PyTorch files put together from pickle's opcodes, so that they can be made without torch, and made wrong."""

import io
import pickle
import zipfile

import numpy as np


def plain(value):
    """The opcodes that make a number, a string or a tuple of them."""
    return pickle.dumps(value, 2)[2:-1]


def call(name, *arguments):
    module, _, function = name.rpartition(".")
    return f"c{module}\n{function}\n".encode() + b"(" + b"".join(arguments) + b"tR"


def tensor(shape, strides, offset=0, kind="Float", key="0", old=False):
    storage = plain("storage") + f"ctorch\n{kind}Storage\n".encode() + plain(key) + plain("cpu") + plain(0)
    reference = b"(" + storage + b"N" * old + b"tQ"
    return call("torch._utils._rebuild_tensor_v2", reference, plain(offset), plain(shape), plain(strides), b"\x89}")


def mapping(**values):
    return b"}(" + b"".join(plain(key) + value for key, value in values.items()) + b"u"


def zipped(opcodes, values=None, order="little", compression=zipfile.ZIP_STORED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", compression) as archive:
        archive.writestr("x/data.pkl", b"\x80\x02" + opcodes + b".")
        archive.writestr("x/byteorder", order)
        archive.writestr("x/data/0", (np.arange(24, dtype="<f4") if values is None else values).tobytes())
    return data.getvalue()


def old_format(opcodes):
    lead = b"".join(pickle.dumps(part, 2) for part in (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}))
    storage = (24).to_bytes(8, "little") + np.arange(24, dtype="<f4").tobytes()
    return lead + b"\x80\x02" + opcodes + b"." + pickle.dumps(["0"], 2) + storage
