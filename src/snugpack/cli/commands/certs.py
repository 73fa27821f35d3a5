"""`snugpack certs`."""

from pathlib import Path

import click


@click.group("certs")
def command() -> None:
    """Make certificates for a snugpack that runs outside the chart.

    \b
    Example:
      snugpack certs issue --dir certs --host 127.0.0.1 --host localhost
    """


@command.command("issue", context_settings={"allow_extra_args": True}, options_metavar="[OPTIONS] [HOST]...")
@click.option(
    "--dir",
    "directory",
    required=True,
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    help="Where to write. Files from an earlier run are replaced.",
)
@click.option(
    "--host",
    "hosts",
    required=True,
    multiple=True,
    metavar="HOST",
    help="A DNS name or IP address at which callers reach the server. Give as many as you need.",
)
@click.option(
    "--days",
    default=365,
    show_default=True,
    type=click.IntRange(1, 3650),
    metavar="N",
    help="How long the serving and client pairs last.",
)
@click.pass_context
def issue(context: click.Context, directory: Path, hosts: tuple[str, ...], days: int) -> None:
    """Write the certificates of a server and its scheduler.

    The server gets ca.crt, tls.crt and tls.key, and the scheduler client.crt and client.key.

    Each run makes a new CA and does not keep its key, so callers need the new ca.crt.

    \b
    Example:
      snugpack certs issue --dir certs --host 127.0.0.1 --host localhost
    """
    from datetime import timedelta

    from snugpack.certs import issue_directory
    from snugpack.cli.output import plain
    from snugpack.core.errors import InputError, at

    names = [name.strip() for given in (*hosts, *context.args) for name in given.split(",")]
    try:
        with at(str(directory)):
            issue_directory(directory, names, timedelta(days=days))
    except ValueError as error:
        raise InputError(str(error)) from None
    click.echo(plain(f"Wrote certificates for {', '.join(names)} to {directory}"), err=True)
