"""Runs on MicroPython: the virtual headset, with the heap locked while the firmware samples, frames and sends."""

import sys

import micropython

sys.path.insert(0, sys.argv[1])

from bench.run import Python, main


class Locked(Python):
    def guarded(self, function):
        def locked(argument):
            micropython.heap_lock()
            try:
                function(argument)
            finally:
                micropython.heap_unlock()

        return locked

    def unguarded(self, function):
        def unlocked(connection, handle, data):
            micropython.heap_unlock()
            try:
                function(connection, handle, data)
            finally:
                micropython.heap_lock()

        return unlocked

    def before_main(self):
        from headset.session import Session

        send = Session.send

        def locked_send(session, battery_mv):
            micropython.heap_lock()
            try:
                send(session, battery_mv)
            finally:
                micropython.heap_unlock()

        Session.send = locked_send


main(Locked())
