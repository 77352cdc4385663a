"""A report with its proofs and artifacts, as a ZIP file that can be checked with no node.

Each proof opens one result and no other entry. The orchestrator's own signature covers the rest.
"""

import hashlib
import tempfile
import zipfile
import zlib
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator, Iterator
from typing import IO

import trio

from ....base.errors import Malformed, check_version
from ....base.files import reporting
from ....store import Event, disclosure
from ....store.blobs import root_of
from ....store.channels import Attachment
from ...contract import Value
from ...core.audit import AuditProof, check_proof
from ...core.files import File, safe_name, shown
from ..tasks import RESULT, fields_of
from .rendering import markdown
from .results import parts_of, text_of, value_in
from .turn import JobServices
from .values import Report, Section, Verified

VERSION = 1
_INDEX, _SEAL, _REPORT = "job.json", "seal.json", "report.md"
_SEALED = "chain.reported"
# Room for the largest results of the largest plan.
_MAX_INDEX = 1 << 30
_PIECE_BYTES = 1 << 20


class _Version(Value):
    version: int


class ArchiveIndex(_Version):
    """The contents of job.json, which the orchestrator signs."""

    report: Report
    proofs: dict[str, str]  # by result
    artifacts: dict[str, str]  # the id of each member that is one


def _artifacts(report: Report) -> Iterator[tuple[str, File]]:
    for section in report.sections:
        for number, file in enumerate(section.files, 1):
            yield f"artifacts/{section.number}.{number} {safe_name(file.name)}", file


async def pack(services: JobServices, report: Report) -> AsyncIterator[bytes]:
    with services.store.read() as snapshot:
        results = snapshot.timeline.many({bytes.fromhex(each.result) for each in report.sections})
    proofs = {
        e.id.hex(): b64encode(disclosure.disclose(services.store, e)).decode() for e in results
    }
    names = {name: file.id for name, file in _artifacts(report)}
    index = ArchiveIndex(
        version=VERSION, report=report, proofs=dict(sorted(proofs.items())), artifacts=names
    )
    digest = hashlib.sha256(data := index.model_dump_json(indent=1).encode()).hexdigest()
    (noted,) = await services.store.write(
        services.audit.post(_SEALED, once=True, subject=report.job, detail=digest)
    )
    with (
        reporting(services.store.directory),
        tempfile.TemporaryFile(dir=services.store.directory) as spool,
    ):
        with zipfile.ZipFile(spool, "w") as archive:
            seal = services.audit.export(noted.id.hex()).model_dump_json(indent=1)
            for name, content in {_REPORT: markdown(report), _INDEX: data, _SEAL: seal}.items():
                await trio.to_thread.run_sync(archive.writestr, name, content, zipfile.ZIP_DEFLATED)
            for name, id in names.items():
                with archive.open(name, "w", force_zip64=True) as member:
                    async for piece in services.files.read(id):
                        await trio.to_thread.run_sync(member.write, piece)
        spool.seek(0)
        while piece := await trio.to_thread.run_sync(spool.read, _PIECE_BYTES):
            yield piece


def _read(archive: zipfile.ZipFile, name: str, most: int) -> bytes:
    if name not in archive.namelist() or archive.getinfo(name).file_size > most:
        raise Malformed(f"its {name} is missing, or is too large")
    return archive.read(name)


def _check_section(section: Section, result: Event) -> None:
    is_result = result.type == RESULT and fields_of(result).get("status") == "completed"
    if not is_result or (result.id.hex(), result.author) != (section.result, section.worker):
        raise Malformed(f"section {section.number} cites what that worker did not sign")
    value = value_in(result, section.within)
    files = parts_of(result, is_group=bool(section.within)).get((*section.within,))
    is_theirs = files is not None and section.files == [*map(shown, files)]
    if (text_of(value), text_of(section.value), is_theirs) != (section.text, section.text, True):
        raise Malformed(f"section {section.number} is not what its worker signed")


def _check_artifact(archive: zipfile.ZipFile, name: str, said: Attachment | None) -> None:
    if not said or name not in archive.namelist() or archive.getinfo(name).file_size != said.size:
        raise Malformed(f"{name} is missing, or is not what its worker signed")
    with archive.open(name) as member:
        if root_of(said.key, member) != said.root:
            raise Malformed(f"{name} is not what its worker signed")


def _verify(archive: zipfile.ZipFile) -> Verified:
    data = _read(archive, _INDEX, _MAX_INDEX)
    check_version("this archive", _Version.model_validate_json(data).version, VERSION)
    index = ArchiveIndex.model_validate_json(data)
    results = {id: disclosure.check(b64decode(proof)).event for id, proof in index.proofs.items()}
    for section in (report := index.report).sections:
        _check_section(section, results[section.result])
    for id, result in results.items():
        cited = sorted((*each.within,) for each in report.sections if each.result == id)
        if cited not in ([()], sorted(parts_of(result, is_group=True))):
            raise Malformed("it leaves out a part of what a worker signed")
    attached = {each.id.hex(): each for result in results.values() for each in result.attachments}
    for name, id in index.artifacts.items():
        _check_artifact(archive, name, attached.get(id))
    text = markdown(report).encode()
    if _read(archive, _REPORT, 2 * len(text)) != text:
        raise Malformed(f"its {_REPORT} is not made of the signed results")
    members = [each.filename for each in archive.infolist() if not each.is_dir()]
    is_all = index.artifacts == {name: file.id for name, file in _artifacts(report)}
    if not is_all or sorted(members) != sorted([_INDEX, _SEAL, _REPORT, *index.artifacts]):
        raise Malformed("it lacks a file, or holds one that nobody signed")
    seal = check_proof(AuditProof.model_validate_json(_read(archive, _SEAL, 1 << 20)))
    if (seal.action, seal.detail) != (_SEALED, hashlib.sha256(data).hexdigest()):
        raise Malformed(f"its {_INDEX} was changed after its orchestrator signed it")
    return Verified(report=report, orchestrator=seal.owner, artifacts=len(index.artifacts))


def verify(file: IO[bytes]) -> Verified:
    """Blocking. It cannot tell whether a device was revoked, or which request a result answered."""
    try:
        with zipfile.ZipFile(file) as archive:
            return _verify(archive)
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        ValueError,
        LookupError,
        TypeError,
    ):
        raise Malformed("it is damaged, or is no archive of a job") from None
