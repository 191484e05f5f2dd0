"""Answers one request for ranges.

A reply opens with the status of every range, so there are two passes: a survey, then the
sending. Each holds one file open at a time. The survey also reads the leading small ranges, so
a request for many tiny segments opens each file once and is answered with one write.
"""

import asyncio
import os
from collections.abc import Generator
from contextlib import closing
from itertools import groupby
from operator import itemgetter

from aiohttp import web

from fastshuffle.shuffle import protocol
from fastshuffle.shuffle.auth import same_proof
from fastshuffle.shuffle.protocol import Range
from fastshuffle.shuffle.served import Registry, ServedJob

_SENDFILE_FROM_BYTES = 64 << 10  # Shorter ranges are copied, so that they share a write.
_WRITE_BYTES = 256 << 10


async def answer(registry: Registry, request: web.BaseRequest) -> web.StreamResponse:
    """Check the request's proof and send what it asks for."""
    if request.method != "POST" or request.path != protocol.PATH:
        return _refusal(404, f"this server answers only POST {protocol.PATH}")
    job = registry.find(request.headers.get(protocol.JOB_HEADER, ""))
    if job is None:
        return _refusal(403, "no folder is served under this secret")
    if request.content_length is None or request.content_length > protocol.MAX_REQUEST_BYTES:
        return _refusal(413, f"a request states its length, at most {protocol.MAX_REQUEST_BYTES}")
    try:
        body = await request.content.read()
    except ConnectionError:
        return _refusal(400, "the request was cut off")
    proof = job.signer.request_proof(request.headers.get(protocol.NONCE_HEADER, ""), body)
    if not same_proof(request.headers.get(protocol.PROOF_HEADER, ""), proof):
        return _refusal(403, "the request does not prove the secret")
    try:
        statuses, head, rest = _survey(job, protocol.decode_ranges(body))
    except (ValueError, RecursionError) as error:
        return _refusal(400, str(error))
    except OSError as error:
        return _refusal(503, str(error.strerror))

    headers = {
        protocol.STATUSES_HEADER: statuses,
        protocol.PROOF_HEADER: job.signer.reply_proof(proof, statuses),
    }
    if not rest:
        return web.Response(body=head, headers=headers)
    response = web.StreamResponse(headers=headers)
    response.content_length = len(head) + sum(length for _, _, length in rest)
    try:
        await response.prepare(request)
        await response.write(head)
        await _send(job, rest, request, response)
    except OSError:
        # The client left or a file changed. A cut is the only way left to say so.
        if request.transport is not None:
            request.transport.abort()
    return response


def _refusal(status: int, reason: str) -> web.Response:
    response = web.Response(status=status, text=reason)
    response.force_close()
    return response


def _with_files(
    job: ServedJob, ranges: list[Range]
) -> Generator[tuple[Range, int, str], None, None]:
    """Yield each range with its file's descriptor and its status. Neighbours share an open."""
    for name, neighbours in groupby(ranges, itemgetter(0)):
        opened = job.open(name)
        if opened is None:
            yield from ((item, -1, protocol.MISSING) for item in neighbours)
            continue
        descriptor, size = opened
        try:
            for item in neighbours:
                fits = item[1] + item[2] <= size
                yield item, descriptor, protocol.FOUND if fits else protocol.SHORT
        finally:
            os.close(descriptor)


def _survey(job: ServedJob, ranges: list[Range]) -> tuple[str, bytearray, list[Range]]:
    """Return the statuses, the start of the body, and the ranges that make up its rest."""
    statuses = []
    head = bytearray()
    rest: list[Range] = []
    for item, descriptor, status in _with_files(job, ranges):
        _, offset, length = item
        if status == protocol.FOUND and length:
            if rest or length >= _SENDFILE_FROM_BYTES or len(head) >= _WRITE_BYTES:
                rest.append(item)
            else:
                try:
                    head += _read(descriptor, offset, length)
                except OSError:
                    status = protocol.SHORT
        statuses.append(status)
    return "".join(statuses), head, rest


async def _send(
    job: ServedJob, ranges: list[Range], request: web.BaseRequest, response: web.StreamResponse
) -> None:
    pending = bytearray()

    async def flush() -> None:
        nonlocal pending
        if pending:
            full, pending = pending, bytearray()  # The transport may keep what it is given.
            await response.write(full)
        await asyncio.sleep(0)  # A fast reader never blocks a write, and would starve the others.

    with closing(_with_files(job, ranges)) as files:
        for (name, offset, length), descriptor, status in files:
            if status != protocol.FOUND:
                raise OSError(f"{name} changed after the survey")
            if length >= _SENDFILE_FROM_BYTES and not request.secure:
                await flush()
                await _sendfile(request.transport, descriptor, offset, length)
                continue
            end = offset + length
            for start in range(offset, end, _WRITE_BYTES):
                pending += _read(descriptor, start, min(_WRITE_BYTES, end - start))
                if len(pending) >= _WRITE_BYTES:
                    await flush()
    await flush()


def _read(descriptor: int, offset: int, length: int) -> bytes:
    data = os.pread(descriptor, length, offset)
    if len(data) != length:
        raise OSError("the file shrank")
    return data


async def _sendfile(
    transport: asyncio.Transport | None, descriptor: int, offset: int, length: int
) -> None:
    if transport is None or transport.is_closing():
        raise ConnectionResetError("the client left")
    with open(descriptor, "rb", buffering=0, closefd=False) as file:
        file.seek(offset)  # Where sendfile is unavailable, asyncio does not seek to an offset of 0.
        if await asyncio.get_running_loop().sendfile(transport, file, offset, length) != length:
            raise OSError("the file shrank")
