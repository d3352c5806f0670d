"""The challenges by which a wearer answers, and the one rule that judges them."""
