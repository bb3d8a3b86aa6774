"""Builds the native kernel. It is optional: without a compiler, the Python path gives the same bytes."""

import sys
import sysconfig
from glob import glob

from setuptools import Extension, setup

# A fused multiply-add would round the filter weights differently from one CPU to the next.
FLAGS = ["/O2", "/fp:precise"] if sys.platform == "win32" else ["-O3", "-ffp-contract=off"]

# One build serves every Python from 3.11 on, except the free-threaded ones, which have no stable ABI.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")

setup(
    ext_modules=[
        Extension(
            "imgconv.transform._kernel",
            sources=sorted(glob("imgconv/transform/native/*.c")),
            depends=["imgconv/transform/native/kernel.h"],
            define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
            extra_compile_args=FLAGS,
            py_limited_api=STABLE_ABI,
            optional=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if STABLE_ABI else {},
)
