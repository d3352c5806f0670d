from importlib.util import find_spec
from pathlib import Path

import click

from inion.errors import InionError


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Write each report into this folder.")
def command(folder: Path, out: Path | None) -> None:
    """Offer the workflows and `ask` to your own assistant, over MCP on standard input and output.

    It can analyse the recordings in FOLDER and no others, and gets only allow-listed summaries, under masked names.
    """
    if not find_spec("mcp"):
        raise InionError("`inion mcp` needs an extra: pip install 'inion[mcp]'.", "missing_extra")
    from inion.agent.mcp.server import build_server

    build_server(folder, out).run()
