"""The reference headset: an ESP32-S3 and an eight-input ADS1299. To port, copy this file and change it."""

# "esp32s3", or "other" to turn off the checks of which pins that chip has.
CHIP = "esp32s3"

# GPIO numbers. 10 to 13 are the native pins of the S3's SPI2, which MicroPython calls bus 1.
SPI_BUS = 1
SCK_PIN = 12
MOSI_PIN = 11
MISO_PIN = 13
CS_PIN = 10
DRDY_PIN = 9
RESET_PIN = 8
# None where the ADS1299's pin is strapped: PWDN and CLKSEL to DVDD, and START to ground.
PWDN_PIN = None
START_PIN = None
CLKSEL_PIN = None
# A rising edge here becomes a marker. Only a photodiode or an isolated line may drive it. None if there is none.
TRIGGER_PIN = None
# Lit when high. None if there is no LED.
LED_PIN = 2
# On ADC1, as the radio can block ADC2. None if the battery is not wired to a pin.
BATTERY_PIN = 4
# The share of the battery's voltage that reaches the pin.
BATTERY_DIVIDER_PERCENT = 50
# The I2C lines of a LIS3DH accelerometer. None if there is none.
ACCEL_SDA_PIN = None
ACCEL_SCL_PIN = None
# A change of this many thousandths of a g, along any axis, is flagged as movement. 50 is a tilt of three degrees.
MOVEMENT_MG = 50

# One to eight electrodes in the order that they are sent, each with its input (1 to 8).
CHANNELS = (("CP5", 1), ("CP6", 2), ("PO3", 3), ("PO4", 4), ("O1", 5), ("Oz", 6), ("O2", 7))
# "SRB1", with the electrodes on the positive inputs; or "SRB2", with them on the negative ones.
REFERENCE = "SRB1"
# The resistance in series with each electrode on the board. It is taken off a measured impedance.
LEAD_RESISTOR_OHMS = 0
# 250 or 500.
RATE_HZ = 250
# 1, 2, 4, 6, 8, 12 or 24. Or one of those for each channel, as in (24, 24, 24, 24, 12, 12, 12).
GAIN = 24
# 50 or 60. The checks look past hum at this frequency; the samples are never filtered.
MAINS_HZ = 50
# The most frames to keep, from 64 to 4096; fewer are kept if memory is short. Here one is 32 ms and 211 bytes.
BUFFER_FRAMES = 512
# The amplifier is turned off after this long with no computer, and wakes when one connects. 0 keeps it on.
STANDBY_MINUTES = 15
