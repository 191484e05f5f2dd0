"""As much of Thrift's compact protocol as it takes to change numbers in a Parquet footer."""

from io import BytesIO
from typing import Any

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, STRUCT = *range(1, 10), 12

# Each field's kind and value, by its number. A list is its items' kind and the items.
Struct = dict[int, list[Any]]


def load(data: bytes) -> Struct:
    return _read_struct(BytesIO(data))


def dump(struct: Struct) -> bytes:
    """A struct within it may be given as the bytes that an earlier call returned."""
    out, last = bytearray(), 0
    for number, (kind, value) in struct.items():
        if 0 < number - last < 16:
            out.append((number - last) << 4 | kind)
        else:
            out += bytes([kind]) + _encoded(I16, number)
        if kind > FALSE:  # A boolean field is all in its kind.
            out += _encoded(kind, value)
        last = number
    return bytes(out + b"\0")


def _encoded(kind: int, value: Any) -> bytes:
    if I16 <= kind <= I64:
        return _varint(value << 1 ^ value >> 63)
    if kind == BINARY:
        return b"".join([_varint(len(value)), value])
    if kind == LIST:
        kind, items = value
        count = _varint(len(items)) if len(items) >= 15 else b""
        head = bytes([min(len(items), 15) << 4 | kind]) + count
        return head + b"".join([_encoded(kind, item) for item in items])
    return value if isinstance(value, bytes) else dump(value)


def _varint(number: int) -> bytes:
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    out.append(number)
    return bytes(out)


def _read_struct(stream: BytesIO) -> Struct:
    struct, number = {}, 0
    while head := stream.read(1)[0]:
        step, kind = divmod(head, 16)
        number = number + step if step else _read(stream, I16)
        struct[number] = [kind, _read(stream, kind) if kind > FALSE else None]
    return struct


def _read(stream: BytesIO, kind: int) -> Any:
    if I16 <= kind <= I64:
        number = _read_varint(stream)
        return number >> 1 ^ -(number & 1)
    if kind == STRUCT:
        return _read_struct(stream)
    if kind == LIST:
        count, kind = divmod(stream.read(1)[0], 16)
        count = _read_varint(stream) if count == 15 else count
        return kind, [_read(stream, kind) for _ in range(count)]
    if kind > LIST:
        raise ValueError(f"unexpected Thrift type {kind}")
    return stream.read(_read_varint(stream) if kind == BINARY else 8 if kind == DOUBLE else 1)


def _read_varint(stream: BytesIO) -> int:
    number = shift = 0
    while (byte := stream.read(1)[0]) > 127:
        number |= (byte & 127) << shift
        shift += 7
    return number | byte << shift
