"""Everything in public_surface.txt is promised to users: a line may be added, but never changed or taken away."""

import dataclasses
import inspect
from pathlib import Path

import click

import inion
from inion.cli import main
from inion.live.server import openapi


def arguments(name, function):
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name != "self":
            yield f"{name}({'*, ' * (parameter.kind is parameter.KEYWORD_ONLY)}{parameter.name})"


def python_names():
    for name in inion.__all__:
        value, name = getattr(inion, name), f"inion.{name}"
        yield name
        if dataclasses.is_dataclass(value):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(value) if field.name not in vars(value))
        else:
            yield from arguments(name, value)
        if inspect.isclass(value):
            yield from (f"{name}.{member}" for member in vars(value) if not member.startswith("_"))


def flags(command, name):
    yield name
    yield from (
        f"{name} {flag}"
        for option in command.get_params(click.Context(command, help_option_names=[]))
        for flag in option.opts
        if flag.startswith("-")
    )
    if isinstance(command, click.Group):
        for child in command.list_commands(None):
            yield from flags(command.get_command(None, child), f"{name} {child}")


def surface():
    routes = [f"{method.upper()} {path}" for path, methods in openapi()["paths"].items() for method in methods]
    return [*python_names(), *flags(main, "inion"), *routes]


def test_the_public_names_flags_and_routes_are_those_listed():
    assert sorted(surface()) == sorted((Path(__file__).parent / "public_surface.txt").read_text("utf-8").splitlines())
