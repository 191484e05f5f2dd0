"""Proofs of a job's secret, and TLS contexts. Both ends of a fetch share this."""

import hmac
import os
from typing import TYPE_CHECKING

from fastshuffle.errors import ConfigError

if TYPE_CHECKING:
    from ssl import SSLContext

FilePath = str | os.PathLike[str]


def new_secret() -> str:
    """Return a secret that cannot be guessed."""
    return os.urandom(32).hex()


class Signer:
    """Makes the proofs of one secret. `job` names the secret without revealing it."""

    def __init__(self, secret: str | bytes) -> None:
        if not isinstance(secret, str | bytes) or not secret:
            raise ConfigError("secret must be a str or bytes, and not empty")
        self._key = _bytes(secret) if isinstance(secret, str) else secret
        self.job = self._sign(b"job")

    def request_proof(self, nonce: str, body: bytes) -> str:
        return self._sign(b"request", _bytes(nonce), body)

    def reply_proof(self, request_proof: str, statuses: str) -> str:
        # Signing the statuses stops a relay from reusing the proof of a server that shares the
        # secret but lacks the outputs.
        return self._sign(b"reply", _bytes(request_proof), _bytes(statuses))

    def _sign(self, *fields: bytes) -> str:
        return hmac.digest(self._key, b"\n".join(fields), "sha256").hex()


def same_proof(given: str, expected: str) -> bool:
    """Compare in constant time."""
    return hmac.compare_digest(_bytes(given), _bytes(expected))


def tls_context(
    given: "SSLContext | None",
    certificate: FilePath | None,
    key: FilePath | None,
    ca: FilePath | None,
    *,
    server_side: bool,
) -> "SSLContext | None":
    """Return the context that the options ask for, or None for plain HTTP."""
    files = {"certificate": certificate, "key": key, "ca": ca}
    named = ", ".join(f"{option} {path}" for option, path in files.items() if path is not None)
    if not named:
        return given
    if given is not None:
        raise ConfigError(f"give ssl_context or {named}, not both")
    if certificate is None and (server_side or key is not None):
        raise ConfigError(f"a certificate must come with {named}")

    import ssl

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server_side else ssl.PROTOCOL_TLS_CLIENT)
    try:
        if certificate is not None:
            # Without a password, OpenSSL would wait at the terminal for an encrypted key's.
            context.load_cert_chain(certificate, key, password="")
        if ca is not None:
            context.load_verify_locations(ca)
            context.verify_mode = ssl.CERT_REQUIRED
        elif not server_side:
            context.load_default_certs()
    except OSError as error:
        raise ConfigError(f"cannot load {named} as unencrypted PEM: {error}") from error
    return context


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
