"""`inion repair`."""

from pathlib import Path

import click

from inion.cli.progress import showing_progress
from inion.formats.inion.store import repair

_MOST_GAPS_LISTED = 10


@click.command()
@click.argument("file", metavar="FILE.inion", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("out", metavar="OUT.inion", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--overwrite", is_flag=True, help="Replace OUT if it exists.")
def command(file: Path, out: Path, overwrite: bool) -> None:
    """Save all that is intact in a damaged recording, with gaps in place of the rest. FILE is left as it is.

    It also turns a file of the first release, with its -wal side file, into one file.
    """
    with showing_progress("Repairing"):
        saved = repair(file, out, overwrite=overwrite)
    click.echo(f"Wrote {out}: {saved.sample_count:,} samples and {saved.marker_count:,} markers.")
    if not saved.was_damaged:
        click.echo("Nothing was damaged.")
        return
    click.echo(f"{sum(gap.sample_count for gap in saved.lost):,} samples were lost with the damage, and are now gaps.")
    for gap in saved.lost[:_MOST_GAPS_LISTED]:
        click.echo(f"  {gap.sample_count:,} from sample {gap.start_sample:,}")
    click.echo("A marker or a note in the damaged part may be missing.")
