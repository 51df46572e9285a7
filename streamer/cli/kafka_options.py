"""The options of the commands that talk to Kafka. Each is also a STREAMER_* variable and a key of a TOML file."""

import os
import re
from collections.abc import Callable
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import click

from streamer.errors import StreamerError
from streamer.service import settings
from streamer.service.settings import Connection, Settings, Topics

Command = TypeVar("Command", bound=Callable[..., Any])
Group = TypeVar("Group", Connection, Topics)

PREFIX = "STREAMER_"
_SHARED = {"config", "group", "exactly_once", "max_message_bytes", *vars(Connection()), *vars(Topics())}
_FILE = click.Path(dir_okay=False, path_type=Path)
# Kubernetes sets these in every pod, for each Service whose name starts with "streamer".
_SERVICE_LINK = re.compile(r".*_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_\w+)?)")


def _stacked(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


security_options = _stacked(
    click.option(
        "--security-protocol",
        default=Connection.security_protocol,
        type=click.Choice(settings.SECURITY_PROTOCOLS, case_sensitive=False),
        help="SSL means TLS, with host names verified.",
    ),
    click.option("--tls-ca-file", type=_FILE, help="Authorities to trust, in PEM.  [default: the system's]"),
    click.option("--tls-cert-file", type=_FILE, help="This client's certificate, in PEM."),
    click.option("--tls-key-file", type=_FILE, help="The key of that certificate."),
    click.option("--tls-key-password-file", type=_FILE, help=f"Or set {settings.TLS_KEY_PASSWORD}."),
    click.option("--sasl-mechanism", type=click.Choice(settings.SASL_MECHANISMS, case_sensitive=False)),
    click.option("--sasl-username", metavar="NAME"),
    click.option("--sasl-password-file", type=_FILE, help=f"Or set {settings.SASL_PASSWORD}."),
)
connection_options = _stacked(
    click.option("--bootstrap-servers", default=Connection.bootstrap_servers, metavar="HOST:PORT,...", help="Brokers."),
    security_options,
)
input_topic_option = click.option("--input-topic", default=Topics.input_topic, help="Topic of graphs.")
output_topic_option = click.option("--output-topic", default=Topics.output_topic, help="Topic of results.")
topic_options = _stacked(
    input_topic_option,
    output_topic_option,
    click.option("--dead-letter-topic", default=Topics.dead_letter_topic, help="Topic of refused records."),
    click.option("--group", default=Settings.group, help="The service's consumer group."),
)
exactly_once_option = click.option("--exactly-once", is_flag=True, help="Write results in Kafka transactions.")
max_message_bytes_option = click.option(
    "--max-message-bytes",
    default=Settings.max_message_bytes,
    type=click.IntRange(min=1),
    metavar="BYTES",
    help="A longer message is refused.",
)


def take(group: type[Group], named: dict[str, Any]) -> Group:
    """Makes a group of settings from a command's arguments, and removes them there."""
    return group(**{field.name: named.pop(field.name) for field in fields(group)})


def _keys(command: click.Command) -> dict[str, click.Option]:
    options = (param for param in command.params if isinstance(param, click.Option))
    return {option.opts[0].removeprefix("--").replace("-", "_"): option for option in options}


def _is_setting(command: click.Command, key: str) -> bool:
    """The other commands share what says where the service is. How it reads messages is not how they read files."""
    return command.name == "serve" or key in _SHARED


def _refuse_unknown(key: str, shown: str, known: list[str]) -> None:
    if key not in known:
        similar = get_close_matches(key, known, n=1)
        raise StreamerError(f"unknown setting {shown}" + (f"; did you mean {similar[0]}?" if similar else ""))


def _read_settings(context: click.Context, _option: click.Parameter, path: Path | None) -> None:
    import tomllib

    from streamer.cli.serve import serve

    known = _keys(serve)
    variables = [PREFIX + key.upper() for key in known] + [settings.SASL_PASSWORD, settings.TLS_KEY_PASSWORD]
    in_kubernetes = "KUBERNETES_SERVICE_HOST" in os.environ
    for name in os.environ:
        if name.startswith(PREFIX) and not (in_kubernetes and _SERVICE_LINK.fullmatch(name)):
            _refuse_unknown(name, f"{name} in the environment", variables)
    if path is None:
        return
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise StreamerError(f"{path} is not TOML: {error}") from None
    context.default_map = {}
    for written, value in table.items():
        key = written.replace("-", "_")
        _refuse_unknown(key, f"{written} in {path}", [name for name in known if name != "config"])
        if isinstance(value, list) and key == "bootstrap_servers":
            value = ",".join(map(str, value))
        if not isinstance(value, str | int | float):
            raise StreamerError(f"{written} in {path} must be a string, a number, true or false")
        if _is_setting(context.command, key):
            context.default_map[str(known[key].name)] = str(value)  # checked as if it had been typed


def configurable(command: click.Command) -> click.Command:
    """Adds --config and the variables. The command line comes first, then the environment, then the file.

    One file serves every command: each takes those of `serve`'s settings that it has.
    """
    config = click.Option(
        ["--config"],
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        is_eager=True,
        expose_value=False,
        callback=_read_settings,
        help="TOML file of settings: group = 'x' there is --group x, and so is STREAMER_GROUP=x.",
    )
    command.params.insert(0, config)
    for key, option in _keys(command).items():
        if _is_setting(command, key):
            option.envvar = PREFIX + key.upper()
    return command
