"""Eight channels at 500 Hz, with the analog side wired as on a Cyton, every control pin on a GPIO, and a trigger input.

The ESP32-S3 is still the processor: this firmware does not run on a Cyton's own. esp32s3_ads1299.py explains each name.
"""

CHIP = "esp32s3"

SPI_BUS = 1
SCK_PIN = 12
MOSI_PIN = 11
MISO_PIN = 13
CS_PIN = 10
DRDY_PIN = 9
RESET_PIN = 8
PWDN_PIN = 15
START_PIN = 16
CLKSEL_PIN = 17
TRIGGER_PIN = 5
LED_PIN = 2
BATTERY_PIN = 4
BATTERY_DIVIDER_PERCENT = 50
ACCEL_SDA_PIN = None
ACCEL_SCL_PIN = None
MOVEMENT_MG = 50

# The electrodes go to IN1N to IN8N, and the reference to SRB2.
CHANNELS = (("Fp1", 1), ("Fp2", 2), ("C3", 3), ("C4", 4), ("P7", 5), ("P8", 6), ("O1", 7), ("O2", 8))
REFERENCE = "SRB2"
LEAD_RESISTOR_OHMS = 2200
RATE_HZ = 500
GAIN = 24
MAINS_HZ = 60
# A frame is 16 ms and 235 bytes, so a module without PSRAM holds about 5 s.
BUFFER_FRAMES = 1024
STANDBY_MINUTES = 15
