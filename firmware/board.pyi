"""What a file in boards/ defines. `inion flash` puts the chosen one on the headset as `board`."""

CHIP: str
SPI_BUS: int
SCK_PIN: int
MOSI_PIN: int
MISO_PIN: int
CS_PIN: int
DRDY_PIN: int
RESET_PIN: int
PWDN_PIN: int | None
START_PIN: int | None
CLKSEL_PIN: int | None
TRIGGER_PIN: int | None
LED_PIN: int | None
BATTERY_PIN: int | None
BATTERY_DIVIDER_PERCENT: int
ACCEL_SDA_PIN: int | None
ACCEL_SCL_PIN: int | None
MOVEMENT_MG: int
CHANNELS: tuple[tuple[str, int], ...]
REFERENCE: str
LEAD_RESISTOR_OHMS: int
RATE_HZ: int
GAIN: int | tuple[int, ...]
MAINS_HZ: int
BUFFER_FRAMES: int
STANDBY_MINUTES: int
