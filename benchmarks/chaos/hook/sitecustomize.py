"""Makes every Python process of a run wait for the director before it writes or prints a page.

Python imports this as it starts, since its folder is on the run's PYTHONPATH. It only watches:
the faults come from outside, at a point that does not depend on how fast the machine is.
"""

import json
import os
import re
import socket
import sys
from contextlib import suppress

_STORE, _DIRECTOR = os.environ["CHAOS_STORE"], os.environ["CHAOS_DIRECTOR"]
_PUT = re.compile(rb"PUT (/[^ ?]+)")
_PRINTS = {b'"Page.printToPDF"': "work/synth", b'"Page.captureScreenshot"': "work/html"}
_write = os.write


def _announce(name, act):
    with suppress(OSError), socket.socket(socket.AF_UNIX) as director:
        director.connect(_DIRECTOR)
        director.sendall(json.dumps([os.environ["CHAOS_RUN"], os.getpid(), name, act]).encode())
        director.recv(1)


def _audit(event, arguments):
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        path = str(arguments[0])
    elif event in ("os.link", "os.rename"):
        path = str(arguments[1])
    elif event == "http.client.send" and isinstance(arguments[1], bytes):
        path = f"s3:/{put[1].decode()}" if (put := _PUT.match(arguments[1])) else ""
    else:
        return
    if path.startswith(f"{_STORE}/"):
        _announce(path.removeprefix(f"{_STORE}/"), "write")


def _watched_write(descriptor, data):
    """Requests to Chromium go down a pipe, for which there is no audit event."""
    for method, folder in _PRINTS.items():
        if bytes(data[:64]).startswith(b'{"id": 1, "method": ' + method):
            _announce(folder, "print")
    return _write(descriptor, data)


sys.addaudithook(_audit)
os.write = _watched_write
