"""Builds the native kernel. It is optional: without a compiler, the Python path gives the same bytes."""

import sys
from glob import glob

from setuptools import Extension, setup

# A fused multiply-add would round the filter weights differently from one CPU to the next.
FLAGS = ["/O2", "/fp:precise"] if sys.platform == "win32" else ["-O3", "-ffp-contract=off"]

setup(
    ext_modules=[
        Extension(
            "imgconv.transform._kernel",
            sources=sorted(glob("imgconv/transform/native/*.c")),
            depends=["imgconv/transform/native/kernel.h"],
            define_macros=[("Py_LIMITED_API", "0x030B0000")],
            extra_compile_args=FLAGS,
            py_limited_api=True,
            optional=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
