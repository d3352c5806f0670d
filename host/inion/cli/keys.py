"""`inion keys`."""

from pathlib import Path

import click

from inion.errors import InionError
from inion.link import keys
from inion.output import refuse_existing

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.group(invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """List the headsets that this computer has a key for, or move a key."""
    if context.invoked_subcommand is None:
        click.echo("\n".join(keys.known_names()) or "This computer has no headset's key. `inion flash` makes one.")


@command.command("export")
@click.argument("name")
@click.argument("file", type=_FILE)
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
def export_key(name: str, file: Path, overwrite: bool) -> None:
    """Write the key of headset NAME to FILE."""
    key = keys.load_key(name)
    refuse_existing(file, overwrite)
    keys.write_key_file(file, keys.read_key_file(keys.key_path(name))[0], key)
    click.echo(f"Wrote {file}. Whoever has it can read this headset, so delete it after `inion keys import`.")


@command.command("import")
@click.argument("file", type=_FILE)
@click.option("--overwrite", is_flag=True, help="Replace another key for the same headset.")
def import_key(file: Path, overwrite: bool) -> None:
    """Take in a key that `inion keys export` wrote."""
    name, key = keys.read_key_file(file)
    path = keys.key_path(name)
    if not overwrite and path.exists() and keys.read_key_file(path)[1] != key:
        raise InionError(f"This computer has another key for {name}. Pass --overwrite to replace it.", "exists")
    keys.save_key(name, key)
    click.echo(f"This computer now has the key for {name}.")
