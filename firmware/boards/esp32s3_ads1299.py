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
# Lit when high. None if there is no LED.
LED_PIN = 2
# On ADC1, as the radio can block ADC2. None if the battery is not wired to a pin.
BATTERY_PIN = 4
# The share of the battery's voltage that reaches the pin.
BATTERY_DIVIDER_PERCENT = 50

# Seven electrodes in the order that they are sent, each with its input (1 to 8). The reference is on SRB1.
CHANNELS = (("CP5", 1), ("CP6", 2), ("PO3", 3), ("PO4", 4), ("O1", 5), ("Oz", 6), ("O2", 7))
# 1, 2, 4, 6, 8, 12 or 24.
GAIN = 24
# 50 or 60. The checks look past hum at this frequency; the samples are never filtered.
MAINS_HZ = 50
# A power of two from 256 to 4096. A frame is 32 ms and takes 217 bytes, so 512 bridge an outage of 16 s.
BUFFER_FRAMES = 512
