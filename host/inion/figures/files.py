"""A plot as the bytes of a file."""

from inion.figures.plot import Plot


def plot_bytes(plot: Plot, file_format: str) -> bytes:
    """`file_format` is "png" or "svg". Each loads only the library that it needs."""
    if file_format == "png":
        from inion.figures.png import png_bytes

        return png_bytes(plot)
    from inion.figures.to_matplotlib import svg_bytes

    return svg_bytes(plot)
