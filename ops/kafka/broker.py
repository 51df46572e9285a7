"""Runs Apache Kafka on loopback from its own jars, for `make kafka`, the tests and the benchmarks.

python -m ops.kafka.broker              one node on 127.0.0.1:9092, until interrupted
python -m ops.kafka.broker --classpath  where the jars are, for Kafka's command-line tools
"""

import argparse
import base64
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

POM = Path(__file__).with_name("pom.xml")
QUICK_START = ("-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
FULL_SPEED = ("-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20")
MESSAGE_BYTES = 65 << 20  # 64 MiB for a value, and room for its key and headers
START_SECONDS = 180


def missing_tools() -> str | None:
    """Why Apache Kafka cannot run on this machine, if it cannot."""
    needed = ["java"] if _jar_folder().exists() else ["java", "mvn"]
    missing = [tool for tool in needed if shutil.which(tool) is None]
    return f"Apache Kafka needs Java 17 and Maven: {' and '.join(missing)} not found on PATH" if missing else None


def _jar_folder() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return user_cache / "streamer-kafka" / hashlib.sha256(POM.read_bytes()).hexdigest()[:12]


def classpath() -> str:
    folder = _jar_folder()
    if not folder.exists():
        print("Fetching Apache Kafka with Maven (once)...", file=sys.stderr)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            jars = Path(scratch, "jars")
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={jars}"]
            subprocess.run(["mvn", "-q", "-B", "-f", shutil.copy(POM, scratch), *goal], check=True, stdout=sys.stderr)
            with suppress(OSError):  # another process got there first
                jars.rename(folder)
    return str(folder / "*")


def java(main_class: str, *arguments: object, flags: Sequence[str] = QUICK_START) -> list[str]:
    """The command that runs one of Kafka's classes."""
    return ["java", *flags, "-cp", classpath(), main_class, *map(str, arguments)]


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Node:
    """One broker and controller. It can be killed and started again on the same data."""

    def __init__(self, folder: Path, port: int, settings: Mapping[str, object], flags: Sequence[str]) -> None:
        folder.mkdir()
        self.port = port
        self.log = folder / "kafka.log"
        self.properties = folder / "server.properties"
        settings = {**settings, "log.dirs": folder / "data"}
        self.properties.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        self._flags = flags
        self._process: subprocess.Popen[bytes] | None = None
        self._log_start = 0

    def launch(self) -> None:
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            command = java("kafka.Kafka", self.properties, flags=self._flags)
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def wait_until_started(self) -> None:
        assert self._process is not None
        deadline = time.monotonic() + START_SECONDS
        while b"Kafka Server started" not in (written := self.log.read_bytes()[self._log_start :]):
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Apache Kafka did not start:\n{written[-3000:].decode(errors='replace')}")
            time.sleep(0.1)

    def start(self) -> None:
        self.launch()
        self.wait_until_started()

    def wait(self) -> None:
        assert self._process is not None
        self._process.wait()

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()


class Cluster:
    """A KRaft cluster on a temporary folder. `listeners` maps the name of each further listener to its protocol."""

    def __init__(
        self,
        size: int = 1,
        *,
        port: int | None = None,
        flags: Sequence[str] = QUICK_START,
        settings: Mapping[str, object] | None = None,
        listeners: Mapping[str, str] | None = None,
        format_options: Sequence[str] = (),
    ) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="streamer-kafka-")
        self._format_options = format_options
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        spare = iter(free_ports(size * len(protocols)))
        self.ports = [{name: next(spare) for name in protocols} for _ in range(size)]
        if port is not None:
            self.ports[0]["PLAINTEXT"] = port
        voters = ",".join(f"{number}@127.0.0.1:{ports['CONTROLLER']}" for number, ports in enumerate(self.ports))
        common = {
            "process.roles": "broker,controller",
            "controller.quorum.voters": voters,
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in protocols.items()),
            "num.partitions": 6,
            "message.max.bytes": MESSAGE_BYTES,
            "replica.fetch.max.bytes": MESSAGE_BYTES,
            "default.replication.factor": size,
            "min.insync.replicas": size // 2 + 1,
            "offsets.topic.replication.factor": size,
            "offsets.topic.num.partitions": 3,
            "transaction.state.log.replication.factor": size,
            "transaction.state.log.min.isr": size // 2 + 1,
            "transaction.state.log.num.partitions": 3,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 4 << 20,
            **(settings or {}),
        }
        self.nodes = []
        for number, ports in enumerate(self.ports):
            addresses = ",".join(f"{name}://127.0.0.1:{listening}" for name, listening in ports.items())
            own = {"node.id": number, "listeners": addresses, "advertised.listeners": addresses}
            self.nodes.append(Node(Path(self._folder.name, str(number)), ports["PLAINTEXT"], common | own, flags))

    @property
    def address(self) -> str:
        return ",".join(f"127.0.0.1:{node.port}" for node in self.nodes)

    def __enter__(self) -> Self:
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        try:
            for node in self.nodes:
                options = [f"--cluster-id={cluster_id}", "--config", node.properties, *self._format_options]
                formatted = subprocess.run(java("kafka.tools.StorageTool", "format", *options), capture_output=True)
                if formatted.returncode:
                    raise RuntimeError(f"Apache Kafka could not format its storage:\n{formatted.stderr.decode()}")
            for node in self.nodes:
                node.launch()
            for node in self.nodes:
                node.wait_until_started()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in self.nodes:
            node.kill()
        self._folder.cleanup()


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs a one-node Apache Kafka until interrupted. It keeps no data.")
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--classpath", action="store_true", help="print the class path of Kafka's jars and exit")
    arguments = parser.parse_args()
    if reason := missing_tools():
        sys.exit(reason)
    if arguments.classpath:
        print(classpath())
        return
    try:
        socket.create_server(("127.0.0.1", arguments.port)).close()
    except OSError as error:
        sys.exit(f"Cannot listen on 127.0.0.1:{arguments.port} ({error.strerror}); --port chooses another.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Cluster(port=arguments.port, flags=FULL_SPEED) as cluster:
        print(f"Apache Kafka is listening on {cluster.address}. Ctrl-C stops it and deletes its data.", flush=True)
        cluster.nodes[0].wait()
        sys.exit(f"Apache Kafka stopped:\n{cluster.nodes[0].log.read_text()[-3000:]}")


if __name__ == "__main__":
    main()
