import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from snugpack.cli.main import cli
from snugpack.cli.output import table

SNUGPACK = [sys.executable, "-P", "-m", "snugpack"]


def leaves(command=cli, path=()):
    if not isinstance(command, click.Group):
        return [path]
    context = click.Context(command)
    return [
        leaf
        for name in command.list_commands(context)
        for leaf in leaves(command.get_command(context, name), (*path, name))
    ]


@pytest.mark.parametrize("path", leaves(), ids=" ".join)
def test_every_command_has_an_example(path):
    shown = CliRunner().invoke(cli, [*path, "--help"]).output
    assert f"snugpack {' '.join(path)}" in shown.partition("Example")[2]


@pytest.mark.parametrize("group", sorted({path[:-1] for path in leaves()}), ids=" ".join)
def test_no_summary_is_cut_off_at_80_columns(group):
    shown = CliRunner().invoke(cli, [*group, "--help"], terminal_width=78).output
    assert "..." not in shown.partition("Commands:")[2]


def test_help_loads_nothing_heavy():
    imported = subprocess.run(
        [sys.executable, "-X", "importtime", *SNUGPACK[1:], "--help"], capture_output=True, text=True
    )
    modules = {line.rpartition("|")[2].strip() for line in imported.stderr.splitlines()}
    assert "click" in modules
    assert modules.isdisjoint({"aiohttp", "cryptography", "kubernetes_asyncio", "numpy", "rich", "highspy"})


def test_the_shell_can_complete_commands():
    asked = {"_SNUGPACK_COMPLETE": "bash_complete", "COMP_WORDS": "snugpack ser", "COMP_CWORD": "1"}
    assert subprocess.check_output(SNUGPACK, env=os.environ | asked, text=True).strip() == "plain,serve"


def test_bad_input_is_one_line_and_exit_code_2(tmp_path):
    result = CliRunner().invoke(cli, ["demo", "--scenario", str(tmp_path / "no\x1b[2Jne")])
    assert result.exit_code == 2
    assert result.stderr == f"Error: {tmp_path}/no\\x1b[2Jne: No such file or directory\n"


def test_a_closed_pipe_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*SNUGPACK, "apf", "defaults"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_full_disk_is_one_line():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*SNUGPACK, "apf", "defaults"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "Error: cannot write the result: No space left on device\n")


def test_a_name_outside_the_terminals_encoding_is_spelt_out():
    latin = os.environ | {"PYTHONIOENCODING": "latin-1"}
    assert b"\\u6771" in subprocess.check_output([*SNUGPACK, "zones", "東=1,b=2"], env=latin)


@pytest.mark.parametrize("path", leaves(), ids=" ".join)
def test_the_shell_can_complete_file_names(path):
    command = cli
    for name in path:
        command = command.get_command(click.Context(command), name)
    files = [each for each in command.params if re.search("FILE|CSV|DIR", each.metavar or "")]
    assert [each.name for each in files if not isinstance(each.type, click.Path)] == []


def test_a_table_aligns_numbers_right_and_spells_out_control_characters():
    assert table(["name", "cpu"], [["a\nb", "1500m"], ["c", 2]]) == [
        "name    cpu",
        "a\\nb  1500m",
        "c         2",
    ]
