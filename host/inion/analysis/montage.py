"""The headset's seven sites: where they are, and how they are grouped."""

POSTERIOR = ("PO3", "PO4", "O1", "Oz", "O2")
# (left, right)
MIRRORS = (("O1", "O2"), ("PO3", "PO4"))
NEIGHBOURS = {
    "CP5": ("PO3", "CP6"),
    "CP6": ("PO4", "CP5"),
    "PO3": ("O1", "Oz", "PO4", "CP5"),
    "PO4": ("O2", "Oz", "PO3", "CP6"),
    "O1": ("Oz", "PO3"),
    "Oz": ("O1", "O2", "PO3", "PO4"),
    "O2": ("Oz", "PO4"),
}
# A schematic view from above, on a head of radius 1 with the nose at +y.
POSITIONS = {
    "CP5": (-0.66, -0.24),
    "CP6": (0.66, -0.24),
    "PO3": (-0.33, -0.52),
    "PO4": (0.33, -0.52),
    "O1": (-0.31, -0.82),
    "Oz": (0.0, -0.84),
    "O2": (0.31, -0.82),
}
