"""The headset's side of the air: a Bumble device that does whatever the firmware asks of its `bluetooth` module."""

import asyncio
import math
import time

from bumble.core import UUID
from bumble.gatt import Characteristic, CharacteristicValue, Service
from bumble.keys import MemoryKeyStore
from bumble.pairing import PairingConfig, PairingDelegate

_FLAG_WRITE, _FLAG_NOTIFY, _FLAG_WRITE_ENCRYPTED = 0x0008, 0x0010, 0x1000


class Peripheral:
    """`time_s` is the headset's. `secure_pairings` has, for each pairing, whether it used LE Secure Connections."""

    def __init__(self, device, bench):
        self.device = device
        self.secure_pairings = []
        self.time_s = 0.0
        self.scan_response = b""
        self._full_until_s = 0.0
        self._bench = bench
        bench.faults_from_s = math.inf
        self._connection = None
        self._data = None
        self._kept_bonds = None
        device.keystore = MemoryKeyStore()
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
        self._full_until_s = self.time_s + 0.03

    async def _do_off(self):
        self._kept_bonds = set()
        connection, self._connection = self._connection, None
        await self.device.stop_advertising()
        if connection is not None:
            await connection.disconnect()

    async def _do_hang_up(self):
        connection, self._connection = self._connection, None
        if connection is not None:
            await connection.disconnect()

    async def _do_bond(self, secret):
        self._kept_bonds.add(secret)

    async def _do_service(self, uuid, characteristics, settings):
        # After a restart the stack knows only the bonds that the firmware handed back to it.
        for peer, keys in await self.device.keystore.get_all():
            if keys.ltk.value.hex() not in self._kept_bonds:
                await self.device.keystore.delete(peer)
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

    async def _do_advertising(self, data, response):
        self.scan_response = bytes.fromhex(response)
        await self.device.start_advertising(
            advertising_data=bytes.fromhex(data),
            scan_response_data=bytes.fromhex(response),
            advertising_interval_min=100,
            advertising_interval_max=100,
        )

    async def _do_notify(self, packet):
        if packet < "80":
            self._bench.faults_from_s = min(self._bench.faults_from_s, self.time_s)
        if self._connection is not None:
            await self.device.notify_subscriber(self._connection, self._data, bytes.fromhex(packet), force=True)

    def _characteristic(self, uuid, flags):
        properties = Characteristic.Properties(flags & 0xFF)
        permissions = Characteristic.Permissions(0)
        if flags & _FLAG_WRITE:
            permissions |= Characteristic.WRITEABLE
        if flags & _FLAG_WRITE_ENCRYPTED:
            permissions |= Characteristic.WRITE_REQUIRES_ENCRYPTION
        value = CharacteristicValue(write=lambda _, data: self._bench.act("write", bytes(data).hex()))
        characteristic = Characteristic(_uuid(uuid), properties, permissions, value)
        if flags & _FLAG_NOTIFY:
            self._data = characteristic
        return characteristic

    def _on_connection(self, connection):
        act = self._bench.act
        self._connection = connection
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
