from importlib.util import find_spec
from pathlib import Path

import click

from inion.errors import InionError


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def command(folder: Path) -> None:
    """Offer the workflows and `ask` to your own assistant, over MCP on standard input and output.

    It can analyse the recordings in FOLDER and no others, and gets only allow-listed summaries.
    """
    if not find_spec("mcp"):
        raise InionError("`inion mcp` needs an extra: pip install 'inion[mcp]'.", "missing_extra")
    from inion.agent.mcp_server import build_server

    build_server(folder).run()
