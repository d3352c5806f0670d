"""`inion keys`."""

from pathlib import Path

import click

from inion.errors import InionError
from inion.link import keys
from inion.output import refuse_existing
from inion.plural import counted


@click.group(invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """List the headsets that this computer has a key for, or move or remove keys."""
    if context.invoked_subcommand is None:
        click.echo("\n".join(keys.known_names()) or "This computer has no headset's key. `inion flash` makes one.")


@command.command("export")
@click.argument("names", metavar="NAME...", nargs=-1)
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--all", "every", is_flag=True, help="Every key on this computer, in place of NAME.")
@click.option("--overwrite", is_flag=True, help="Replace files that exist.")
def export_keys(names: tuple[str, ...], out: Path, every: bool, overwrite: bool) -> None:
    """Write one headset's key to the file OUT, or the keys of several into the folder OUT."""
    found = {_stored_name(name): keys.load_key(name) for name in _chosen(names, every)}
    is_folder = every or len(names) > 1 or out.is_dir()
    files = {name: out / f"{name}.key" if is_folder else out for name in found}
    for file in files.values():
        refuse_existing(file, overwrite)
    if is_folder:
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name, key in found.items():
        keys.write_key_file(files[name], name, key)
    wrote = f"{counted(len(found), 'key')} into {out}" if is_folder else out
    click.echo(f"Wrote {wrote}. Whoever has a key can read its headset, so delete it after `inion keys import`.")


@command.command("import")
@click.argument("paths", metavar="FILE_OR_FOLDER...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--overwrite", is_flag=True, help="Replace another key for the same headset.")
def import_keys(paths: tuple[Path, ...], overwrite: bool) -> None:
    """Take in keys that `inion keys export` wrote. If one is refused, none is taken."""
    found: dict[Path, tuple[str, bytes]] = {}
    for file in [file for path in paths for file in _key_files(path)]:
        name, key = keys.read_key_file(file)
        path = keys.key_path(name)
        if found.setdefault(path, (name, key))[1] != key:
            raise InionError(f"{file} and another of these files hold different keys for {name}. Import the newer one.")
        if not overwrite and path.exists() and keys.read_key_file(path)[1] != key:
            raise InionError(f"This computer has another key for {name}. Pass --overwrite to replace it.", "exists")
    for path, (name, key) in found.items():
        if overwrite or not path.exists():
            keys.save_key(name, key)
        click.echo(f"This computer now has the key for {name}.")


@command.command("remove")
@click.argument("names", metavar="NAME...", nargs=-1)
@click.option("--all", "every", is_flag=True, help="Every key on this computer, in place of NAME.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def remove_keys(names: tuple[str, ...], every: bool, yes: bool) -> None:
    """Delete this computer's copy of these keys. Each headset keeps its own, which `inion flash` fetches again."""
    chosen = _chosen(names, every)
    if absent := [name for name in chosen if not keys.key_path(name).exists()]:
        raise InionError(f"This computer has no key for {', '.join(absent)}, so nothing was removed.", "no_key")
    if not yes:
        click.confirm(f"This computer will no longer record from {', '.join(chosen)}. Go on?", abort=True)
    for name in chosen:
        keys.key_path(name).unlink(missing_ok=True)
        click.echo(f"Removed the key for {name}.")


def _chosen(names: tuple[str, ...], every: bool) -> list[str]:
    if bool(names) == every:
        raise click.UsageError("Name the headsets, or give --all.")
    if not (chosen := list(names) or keys.known_names()):
        raise InionError("This computer has no headset's key.", "no_key")
    return chosen


def _stored_name(name: str) -> str:
    """The name in the letter case that it was flashed with."""
    keys.load_key(name)
    return keys.read_key_file(keys.key_path(name))[0]


def _key_files(path: Path) -> list[Path]:
    if not (files := sorted(path.glob("[!.]*.key")) if path.is_dir() else [path]):
        raise InionError(f"{path} holds no .key file.")
    return files
