"""What pyproject.toml cannot say: the folders at the root install under `kithmesh`."""

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

FOLDERS = ["api", "base", "crypto", "ext", "features", "store", "sync"]

packages = find_packages(include=[*FOLDERS, *(f"{folder}.*" for folder in FOLDERS)])
kernel = Extension(
    "kithmesh.ext._kernel",
    sources=["ext/_kernel.pyx", "ext/sha256.c"],
    depends=["ext/sha256.h", "ext/sha256_x86.h", "ext/sha256_arm.h"],
    include_dirs=["ext"],
)

setup(
    packages=[f"kithmesh.{package}" for package in packages],
    package_dir={f"kithmesh.{folder}": folder for folder in FOLDERS},
    package_data={"": ["py.typed", "*.pyi"]},
    include_package_data=False,
    ext_modules=cythonize([kernel], build_dir="build/cython"),
)
