"""An emulated headset on an emulated radio:

firmware on MicroPython -> Bumble peripheral -> Bumble central -> org.bluez on a private D-Bus -> bleak -> Inion
"""
