"""The virtual headset: stand-ins for the chip and the radio, under the real firmware."""
