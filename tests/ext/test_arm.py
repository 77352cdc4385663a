import hashlib
import shutil
import subprocess

import pytest

from ..helpers import ROOT

COMPILER, EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"


@pytest.mark.slow
@pytest.mark.skipif(
    not (shutil.which(COMPILER) and shutil.which(EMULATOR)),
    reason="it needs Debian's gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user",
)
def test_an_arm_processor_gets_its_sha_instructions_and_the_right_digests(tmp_path):
    sources = [ROOT / "tests/ext/hash_lengths.c", ROOT / "ext/sha256.c"]
    flags = ["-O3", "-static", "-Wall", "-Werror", "-I", ROOT / "ext"]
    subprocess.run([COMPILER, *flags, *sources, "-o", tmp_path / "hash"], check=True)
    printed = subprocess.check_output(
        [EMULATOR, "-cpu", "cortex-a72", tmp_path / "hash"], text=True
    )
    data = bytes(n % 256 for n in range(300))
    digests = "".join(hashlib.sha256(data[: n * 77 % 300]).hexdigest() for n in range(300))
    assert printed == f"portable {digests}\narm-sha2 {digests}\n"
