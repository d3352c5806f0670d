"""The headset's side of the air: a Bumble device that does whatever the firmware asks of its `bluetooth` module."""

import asyncio
import math
import time
from contextlib import suppress

from bumble.core import UUID, BaseBumbleError
from bumble.gatt import Characteristic, CharacteristicValue, Service
from bumble.keys import MemoryKeyStore
from bumble.pairing import PairingConfig, PairingDelegate

_FLAG_WRITE, _FLAG_NOTIFY, _FLAG_WRITE_ENCRYPTED = 0x0008, 0x0010, 0x1000
_SUPERVISION_TIMEOUT = 0x08


class Peripheral:
    """`time_s` is the headset's. `secure_pairings` has, for each pairing, whether it used LE Secure Connections.

    While `commands_blocked`, writes never reach the firmware, which holds a handshake open.
    """

    def __init__(self, device, bench, air):
        self.device = device
        self.secure_pairings = []
        self.time_s = 0.0
        self.scan_response = b""
        self._full_until_s = 0.0
        self._bench = bench
        bench.faults_from_s = math.inf
        self._connection = None
        self._data = None
        self._air = air
        self._secret = None
        self.commands_blocked = False
        device.keystore = MemoryKeyStore()
        device.host.long_term_key_provider = self._long_term_key
        device.on("connection", self._on_connection)

    async def run(self):
        """Play the headset in real time."""
        started_s = None
        while True:
            events = self._bench.step()
            started_s = started_s or time.monotonic()
            await asyncio.sleep(started_s + self._bench.time_s - time.monotonic())
            self.time_s = self._bench.time_s
            for _, kind, details in events:
                if handler := getattr(self, f"_do_{kind}", None):
                    await handler(*details)

    @property
    def fault_time_s(self):
        """Faults are timed from the first frame, as a loaded machine can take any time to connect."""
        return self.time_s - self._bench.faults_from_s

    @property
    def is_full(self):
        """Whether notifications hold all the stack's buffers."""
        return self.time_s < self._full_until_s

    async def _do_full(self):
        self._full_until_s = self.time_s + 0.02

    async def go_silent(self):
        await self.device.stop_advertising()
        await self._hang_up(_SUPERVISION_TIMEOUT)

    async def _hang_up(self, *reason):
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(BaseBumbleError):  # the central may have been quicker
                await connection.disconnect(*reason)

    async def _do_off(self):
        await self.go_silent()

    async def _do_link_lost(self):
        await self._hang_up(_SUPERVISION_TIMEOUT)

    async def _do_hang_up(self):
        await self._hang_up()

    async def _long_term_key(self, handle, rand, ediv):
        """As NimBLE under MicroPython: the key of a pairing in progress, or else whatever the firmware holds."""
        connection = self.device.lookup_connection(handle)
        if connection is None:
            return None
        if key := self.device.smp_manager.get_long_term_key(connection, rand, ediv):
            return key
        self._secret = asyncio.get_running_loop().create_future()
        self._bench.act("ask_secret", str(connection.peer_address))
        return await self._secret

    async def _do_secret(self, secret):
        if not self._secret.done():
            self._secret.set_result(secret and bytes.fromhex(secret))

    async def _do_service(self, uuid, characteristics, settings):
        config = PairingConfig(
            sc=settings["le_secure"],
            mitm=settings["mitm"],
            bonding=settings["bond"],
            delegate=PairingDelegate(PairingDelegate.IoCapability(settings["io"])),
            identity_address_type=PairingConfig.AddressType.RANDOM,
        )
        self.device.pairing_config_factory = lambda _: config
        self.device.gatt_server.max_mtu = settings["mtu"]
        if self._data is None:
            self.device.add_service(Service(_uuid(uuid), [self._characteristic(*row[1:]) for row in characteristics]))

    async def _do_advertising(self, data, response, interval_us):
        self.scan_response = bytes.fromhex(response)
        if self._connection is not None:
            return  # the firmware has yet to hear of it
        await self.device.start_advertising(
            advertising_data=bytes.fromhex(data),
            scan_response_data=bytes.fromhex(response),
            advertising_interval_min=interval_us // 1000,
            advertising_interval_max=interval_us // 1000,
        )

    async def _do_notify(self, packet):
        if packet < "80":
            self._bench.faults_from_s = min(self._bench.faults_from_s, self.time_s)
        if self._connection is not None:
            for carried in self._air.carry(bytes.fromhex(packet), self.fault_time_s):
                await self.device.notify_subscriber(self._connection, self._data, carried, force=True)

    def _characteristic(self, uuid, flags):
        properties = Characteristic.Properties(flags & 0xFF)
        permissions = Characteristic.Permissions(0)
        if flags & _FLAG_WRITE:
            permissions |= Characteristic.WRITEABLE
        if flags & _FLAG_WRITE_ENCRYPTED:
            permissions |= Characteristic.WRITE_REQUIRES_ENCRYPTION
        value = CharacteristicValue(write=self._on_write)
        characteristic = Characteristic(_uuid(uuid), properties, permissions, value)
        if flags & _FLAG_NOTIFY:
            self._data = characteristic
        return characteristic

    def _on_write(self, _, data):
        if not self.commands_blocked:
            self._bench.act("write", bytes(data).hex())

    def _on_connection(self, connection):
        act = self._bench.act
        self._connection = connection
        self._air.reconnect()
        act("connect")

        def on_pairing(keys):
            self.secure_pairings.append(connection.sc)
            act("bond", str(connection.peer_address), keys.ltk.value.hex())

        def on_disconnection(_):
            if self._connection is connection:
                self._connection = None
                act("disconnect")

        connection.on("pairing", on_pairing)
        connection.on("disconnection", on_disconnection)
        connection.on("connection_att_mtu_update", lambda: act("mtu", connection.att_mtu))
        connection.on("connection_encryption_change", lambda: connection.is_encrypted and act("encrypt"))


def _uuid(little_endian_hex):
    return UUID.from_bytes(bytes.fromhex(little_endian_hex))
