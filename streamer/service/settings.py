"""What the service can be told. Light to import: the command line's help needs it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from streamer.errors import StreamerError
from streamer.formats.options import ReadOptions

SECURITY_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
SASL_PASSWORD, TLS_KEY_PASSWORD = "STREAMER_SASL_PASSWORD", "STREAMER_TLS_KEY_PASSWORD"
MAX_MESSAGE_BYTES = 64 << 20


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def split_address(address: str, option: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[([^\]]+)\]|([^:/@\s]+)):(\d{1,5})", address.strip())
    if match is None or int(match[3]) > 65535:
        shown = address.rpartition("@")[2]  # what stands before an @ may be a password
        raise StreamerError(f"{option} takes HOST:PORT, not {shown!r}")
    return match[1] or match[2], int(match[3])


@dataclass(frozen=True)
class Connection:
    """How to reach the brokers. It holds no secret: passwords are read from their file or variable at each use."""

    bootstrap_servers: str = "127.0.0.1:9092"
    security_protocol: str = "PLAINTEXT"
    tls_ca_file: Path | None = None
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None
    tls_key_password_file: Path | None = None
    sasl_mechanism: str | None = None
    sasl_username: str | None = None
    sasl_password_file: Path | None = None

    def __post_init__(self) -> None:
        self.addresses()
        if self.security_protocol not in SECURITY_PROTOCOLS:
            raise StreamerError(f"--security-protocol is one of {', '.join(SECURITY_PROTOCOLS)}")
        for name, value in vars(self).items():
            for prefix, used, mend in (("tls_", self._tls, "SSL or SASL_SSL"), ("sasl_", self._sasl, "SASL_SSL")):
                if name.startswith(prefix) and value is not None and not used:
                    raise StreamerError(f"{_flag(name)} has no effect without --security-protocol {mend}")
        if self.tls_key_file and not self.tls_cert_file:
            raise StreamerError("--tls-key-file needs --tls-cert-file")
        if self._sasl and (self.sasl_mechanism not in SASL_MECHANISMS or not self.sasl_username):
            raise StreamerError(f"SASL needs --sasl-username and --sasl-mechanism ({', '.join(SASL_MECHANISMS)})")

    @property
    def _tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    @property
    def _sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    def addresses(self) -> list[tuple[str, int]]:
        return [split_address(address, "--bootstrap-servers") for address in self.bootstrap_servers.split(",")]

    def security(self) -> dict[str, Any]:
        """aiokafka's arguments for encryption and authentication."""
        arguments: dict[str, Any] = {"security_protocol": self.security_protocol}
        if self._tls:
            arguments["ssl_context"] = self._tls_context()
        if self._sasl:
            password = _secret(self.sasl_password_file, SASL_PASSWORD)
            if not password:
                raise StreamerError(f"SASL needs a password: set --sasl-password-file or {SASL_PASSWORD}")
            arguments["sasl_mechanism"] = self.sasl_mechanism
            arguments |= {"sasl_plain_username": self.sasl_username, "sasl_plain_password": password}
        return arguments

    def arguments(self) -> dict[str, Any]:
        """What every aiokafka client of this project is made with."""
        servers = [address.strip() for address in self.bootstrap_servers.split(",")]
        return {"bootstrap_servers": servers, "client_id": "streamer", "metadata_max_age_ms": 30_000, **self.security()}

    def _tls_context(self) -> Any:
        import ssl

        try:
            context = ssl.create_default_context(cafile=self.tls_ca_file)  # verifies the chain and the host name
        except OSError as error:
            raise StreamerError(f"--tls-ca-file {self.tls_ca_file} cannot be used: {error}") from None
        if self.tls_cert_file:
            password = _secret(self.tls_key_password_file, TLS_KEY_PASSWORD)  # never None: OpenSSL would prompt
            try:
                context.load_cert_chain(self.tls_cert_file, self.tls_key_file, password)
            except OSError as error:
                raise StreamerError(
                    f"--tls-cert-file and --tls-key-file cannot be used ({error}); they must be a matching PEM pair, "
                    f"and an encrypted key needs --tls-key-password-file or {TLS_KEY_PASSWORD}"
                ) from None
        return context


def _secret(file: Path | None, variable: str) -> str:
    if file is None:
        return os.environ.get(variable, "")
    try:
        return Path(file).read_text(encoding="utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise StreamerError(f"the password file cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise StreamerError("the password file is not UTF-8 text") from None


@dataclass(frozen=True)
class Topics:
    input_topic: str = "graphs"
    output_topic: str = "graph-labels"
    dead_letter_topic: str = "graphs-dlq"

    def __post_init__(self) -> None:
        named: dict[str, str] = {}
        for name, topic in vars(self).items():
            if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic) or topic in (".", ".."):
                raise StreamerError(f"{_flag(name)} {topic!r} is no topic name: use letters, digits, '.', '_' and '-'")
            if named.setdefault(topic, name) != name:
                raise StreamerError(
                    f"{_flag(named[topic])} and {_flag(name)} are both {topic!r}: each needs a topic of its own, "
                    "and the service never reads a topic that it writes"
                )

    def options(self) -> dict[str, str]:
        """The option that names each topic."""
        return {topic: _flag(name) for name, topic in vars(self).items()}


@dataclass(frozen=True)
class Settings:
    """An instance of the daemon. None stands for a default that is taken from the machine."""

    model: Path
    connection: Connection = field(default_factory=Connection)
    topics: Topics = field(default_factory=Topics)
    reading: ReadOptions = field(default_factory=ReadOptions)
    group: str = "streamer"
    exactly_once: bool = False
    max_message_bytes: int = MAX_MESSAGE_BYTES
    workers: int | None = None
    memory_bytes: int | None = None
    http: str = "127.0.0.1:9464"
    record_timeout: float = 300.0
    session_timeout: float = 10.0
    fetch_wait_ms: int = 100  # how long a broker holds an empty fetch, and so a resumed partition waits for its turn

    def __post_init__(self) -> None:
        if not self.group.strip():
            raise StreamerError("--group needs a name")


def transactional_id(group: str, topic: str, partition: int) -> str:
    """One for each input partition, so that whoever takes the partition over fences its last owner."""
    return f"{group}-{topic}-{partition}"
