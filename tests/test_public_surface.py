"""public_surface.txt lists what the manual shows. A line goes only with an upgrade step in CHANGELOG.md."""

import dataclasses
from pathlib import Path

import click
from docs.reference import PAGE, PUBLIC_MEMBERS, parameters_of, reference

import inion
from inion.cli import main
from inion.live.server import openapi


def with_parameters(name, value):
    yield name
    yield from (f"{name}({'*, ' * (each.kind is each.KEYWORD_ONLY)}{each.name})" for each in parameters_of(value))


def python_names():
    for name in inion.__all__:
        value = getattr(inion, name)
        yield from with_parameters(f"inion.{name}", value)
        if dataclasses.is_dataclass(value):
            yield from (f"inion.{name}.{field.name}" for field in dataclasses.fields(value))
        for member in PUBLIC_MEMBERS.get(name, ()):
            yield from with_parameters(f"inion.{name}.{member}", getattr(value, member))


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


def test_the_python_reference_is_current():
    assert PAGE.read_text("utf-8") == reference(), "Run `make docs`."
