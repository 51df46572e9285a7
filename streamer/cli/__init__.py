"""The `streamer` command. A command's module imports heavy libraries inside its function, to keep `--help` quick."""

from importlib import import_module
from typing import Any

import click

from streamer.errors import StreamerError

COMMANDS = ("demo", "train", "evaluate", "classify", "inspect", "explain", "embed", "serve", "submit", "check", "dlq")


class _UnusableInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"streamer.cli.{cmd_name}"), cmd_name) if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (StreamerError, OSError) as error:
            raise _UnusableInput(str(error)) from error
        except ModuleNotFoundError as error:
            raise _UnusableInput(f"this command needs the module {error.name}, which is not installed") from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="graph-streamer")
def main() -> None:
    """Classify molecules and networks, from Kafka or from files."""
