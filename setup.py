"""What pyproject.toml cannot say: where the folders install, and what has a wheel here."""

import runpy
import sys

from Cython.Build import cythonize
from packaging.tags import sys_tags
from setuptools import Extension, find_packages, setup
from setuptools.command.build_py import build_py

FOLDERS = ["api", "base", "crypto", "ext", "features", "store", "sync"]

REQUIRED = [
    "automerge==0.2.0.dev4",
    "base58>=2.1",
    "beautifulsoup4>=4.13",
    "cbor2>=6.3,<7",
    "cryptography>=43",
    "diff-match-patch>=20241021",
    "fastapi>=0.170",
    "fastapi-offline>=1.7",
    "filelock>=3.16",
    "http-ece>=1.2",
    "httptools>=0.9",
    "httpx>=0.28",
    "httpx-sse>=0.4.3",
    "icu4py>=1.2",
    "ifaddr>=0.2",
    "jsonschema>=4.23",
    "lmdb>=3,<3.1",  # store/structure.py extends its verifier
    "lxml>=5",
    "mcp>=2.4,<3",
    "mnemonic>=0.21",
    "nh3>=0.3",
    "noiseprotocol>=0.3.1",
    "pathvalidate>=3.2",
    "platformdirs>=4",
    "prometheus-client>=0.21",
    "publicsuffixlist>=1",
    "pydantic>=2.13",
    "pyjwt>=2.10",
    "pynacl>=1.6",
    "pypdf[crypto]>=7.4",
    "pyromark>=0.10",
    "python-docx>=1.1",
    "pyyaml>=6",
    "rapidfuzz>=3.9",
    "regex>=2024.11",
    "rich>=14",
    "segno>=1.6",
    "spake2>=0.9",
    "trio>=0.30",
    "typer>=0.31",
    "watchfiles>=1",
    "wsproto>=1.3",
    "zeroconf>=0.148",
]
# These come only as wheels, and no marker can tell musl from glibc. The rest works without them.
_IROH = {"manylinux_2_28_x86_64", "manylinux_2_28_aarch64", "macosx_11_0_arm64", "win_amd64"}
_LIBTORRENT = _IROH - {"macosx_11_0_arm64"} | {"macosx_14_0_arm64"}
here = {tag.platform for tag in sys_tags()}
if here & _IROH:
    REQUIRED.append("iroh==1.2.0")
if here & _LIBTORRENT and sys.implementation.name == "cpython" and sys.version_info < (3, 14):
    REQUIRED.append("libtorrent>=2.1,<2.2")

packages = find_packages(include=[*FOLDERS, *(f"{folder}.*" for folder in FOLDERS)])
kernel = Extension(
    "kithmesh.ext._kernel",
    sources=["ext/_kernel.pyx", "ext/sha256.c"],
    depends=["ext/sha256.h", "ext/sha256_x86.h", "ext/sha256_arm.h"],
    include_dirs=["ext"],
)


class BuildWithApp(build_py):
    def run(self):
        runpy.run_path("api/web/compiling.py")["compile_app"]()
        # Which files there are may have been worked out before these were.
        self.__dict__.pop("data_files", None)
        super().run()


setup(
    cmdclass={"build_py": BuildWithApp},
    packages=[f"kithmesh.{package}" for package in packages],
    install_requires=REQUIRED,
    package_dir={f"kithmesh.{folder}": folder for folder in FOLDERS},
    package_data={"": ["py.typed", "*.pyi"], "kithmesh.api.web": ["dist/**/*"]},
    include_package_data=False,
    ext_modules=cythonize([kernel], build_dir="build/cython"),
)
