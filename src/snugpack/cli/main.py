"""The `snugpack` command: finds its subcommands, and turns errors into messages and exit codes."""

import errno
import importlib
import io
import logging
import os
import pkgutil
import signal
import sys
from typing import Any

import click

from snugpack import __version__
from snugpack.cli import commands
from snugpack.cli.output import plain
from snugpack.core.errors import ReportedError

BAD_INPUT = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
        except ReportedError as error:
            click.echo("Error: " + "\n".join(map(plain, str(error).split("\n"))), err=True)
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)
        except BrokenPipeError:
            _discard_output()
            ctx.exit(128 + signal.SIGPIPE)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            _discard_output()
            click.echo(f"Error: cannot write the result: {error.strerror}", err=True)
            ctx.exit(BAD_INPUT)
        return result


def _discard_output() -> None:
    """Python flushes stdout once more on its way out, and would complain again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class _Notes(logging.Handler):
    """Readers log what they skipped. A person sees each as one line on stderr."""

    def emit(self, record: logging.LogRecord) -> None:
        # A progress bar replaces sys.stderr to keep lines above itself, and click.echo would go past it.
        sys.stderr.write(f"Note: {plain(record.getMessage())}\n")


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="snugpack")
def cli() -> None:
    """Cut idle nodes and cross-zone traffic in Kubernetes.

    \b
    Examples:
      snugpack demo      see it beside stock Kubernetes, on a local control plane
      snugpack report    see what it would save on your cluster, read-only
    \b
    Shell completion (also zsh_source and fish_source):
      eval "$(_SNUGPACK_COMPLETE=bash_source snugpack)"
    """
    logging.getLogger("snugpack.readers").handlers = [_Notes()]
    logging.getLogger("snugpack.readers").propagate = False


def main() -> None:
    # Our arrays are small. BLAS threads would only spin on cores that the scheduler needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may not exist in the terminal's encoding.
    cli(prog_name="snugpack")
