"""Drive the system's Firefox over its Marionette protocol. Playwright needs a build of its own."""

import json
import socket
import subprocess
from contextlib import contextmanager

from support.servers import find_free_port, wait_until


@contextmanager
def run_firefox(directory):
    """Yield a function that sends a WebDriver command. Downloads go to `directory`."""
    port = find_free_port()
    preferences = {
        "marionette.port": port,
        "browser.download.folderList": 2,
        "browser.download.dir": str(directory),
    }
    lines = (f'user_pref("{key}", {json.dumps(value)});' for key, value in preferences.items())
    (directory / "user.js").write_text("\n".join(lines))

    def read_message():
        length = b"".join(iter(lambda: stream.read(1) or b":", b":"))
        return json.loads(stream.read(int(length)))

    def send_command(name, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        connection.sendall(b"%d:%s" % (len(message), message))
        _, _, error, result = read_message()
        assert error is None
        return result.get("value")

    command = ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", directory]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            with socket.socket() as connection:
                wait_until(lambda: connection.connect_ex(("127.0.0.1", port)) == 0)
                connection.settimeout(120)
                stream = connection.makefile("rb")
                read_message()
                send_command("NewSession")
                yield send_command
        finally:
            process.kill()
