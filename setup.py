"""Builds the C kernels: each native/NAME.c becomes `vocabframe.native._NAME`.

python setup.py -q build_ext --inplace     builds them in a clone
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from setuptools import Extension, setup

NATIVE = Path("src/vocabframe/native")

kernels = [
    Extension(
        f"vocabframe.native._{source.stem}",
        [source.as_posix()],
        depends=[header.as_posix() for header in sorted(NATIVE.glob("*.h"))],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
        extra_compile_args=[] if os.name == "nt" else ["-O3"],
        optional=True,  # without a compiler, the plain twins serve
    )
    for source in sorted(NATIVE.glob("*.c"))
]

# A lasting build folder would carry old modules and old kernels into the next wheel.
with TemporaryDirectory() as scratch:
    setup(
        ext_modules=kernels,
        options={"build": {"build_base": scratch}, "bdist_wheel": {"py_limited_api": "cp311"}},
    )
