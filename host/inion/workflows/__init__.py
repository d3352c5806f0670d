"""The registry of workflows. The command line, the live page, the agent and MCP can run these and nothing else.

A workflow is a package. Its `workflow` module holds a `Workflow` under the name `WORKFLOW`, and its `entry.toml` says
what the agent knows of it. Nothing is imported until it is asked for, so `ask` can read the entries without NumPy.
"""

# Each workflow's name and its package, from the plainest to the most particular.
PACKAGES: dict[str, str] = {}


def register_workflow(package: str) -> None:
    """Add the workflow in this package, under the last part of the package's name."""
    PACKAGES[package.rpartition(".")[2]] = package


register_workflow("inion.workflows.quality")
register_workflow("inion.workflows.psd")
register_workflow("inion.workflows.alpha")
register_workflow("inion.workflows.load")
register_workflow("inion.workflows.compare")
register_workflow("inion.workflows.conditions")
register_workflow("inion.workflows.ssvep")
register_workflow("inion.workflows.cvep")
register_workflow("inion.workflows.erp")
register_workflow("inion.workflows.tfr")
