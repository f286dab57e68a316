"""A stock Firefox, driven by its own Marionette protocol. Playwright needs a patched build, or a newer one than ESR."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager

PREFERENCES = {
    "marionette.port": 0,  # any free one, which it then writes into the profile
    # With no names to look up and no proxy to ask, it cannot call home.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
}


class Firefox:
    """Each message is its length, a colon, and JSON."""

    def __init__(self, stream):
        self.stream = stream
        self._receive()
        self.send("NewSession")

    def send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result.get("value")

    def evaluate(self, function):
        return self.send("ExecuteScript", script=f"return ({function})()", args=[])

    def click(self, selector):
        (element,) = self.send("FindElement", using="css selector", value=selector).values()
        self.send("ElementClick", id=element)

    def _receive(self):
        length = b""
        while (digit := self.stream.read(1)).isdigit():
            length += digit
        return json.loads(self.stream.read(int(length)))


@contextmanager
def started(program, profile):
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    # With this variable, Firefox stops rather than connect to another machine.
    environment = os.environ | {"HOME": str(profile), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, env=environment) as process:
        try:
            port, deadline = profile / "MarionetteActivePort", time.monotonic() + 120
            while not (port.exists() and port.read_text()):
                assert process.poll() is None and time.monotonic() < deadline, "Firefox did not start"
                time.sleep(0.1)
            with socket.create_connection(("127.0.0.1", int(port.read_text())), 120) as connection:
                yield Firefox(connection.makefile("rwb"))
        finally:
            process.terminate()
