"""A cluster's certificate authority, and the kubeconfig files of its clients."""

import base64
import json

from tests.support.lab import run

_NEW_KEY = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")


class Authority:
    """Keeps each key and certificate in `folder`, as NAME.key and NAME.crt. Its own name is `ca`."""

    def __init__(self, folder):
        self.folder = folder
        self._make("ca", "/CN=lab", "-addext", "keyUsage=critical,keyCertSign")

    def _make(self, name, subject, *options):
        files = ("-keyout", f"{name}.key", "-out", f"{name}.crt")
        run("openssl", "req", "-x509", *_NEW_KEY, "-subj", subject, *files, *options, cwd=self.folder)

    def sign(self, name, subject, *extensions):
        """Make a key and its certificate."""
        options = ["-CA", "ca.crt", "-CAkey", "ca.key"]
        for extension in ("basicConstraints=CA:FALSE", *extensions):
            options += ["-addext", extension]
        self._make(name, subject, *options)

    def kubeconfig(self, server, user, group):
        """Return the text of a kubeconfig file for a new client."""
        self.sign(user, f"/O={group}/CN={user}")
        cluster = {"server": server, "certificate-authority-data": self._data("ca.crt")}
        client = {"client-certificate-data": self._data(f"{user}.crt"), "client-key-data": self._data(f"{user}.key")}
        return json.dumps(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "lab", "cluster": cluster}],
                "users": [{"name": user, "user": client}],
                "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}],
                "current-context": "lab",
            }
        )

    def _data(self, file_name):
        return base64.b64encode((self.folder / file_name).read_bytes()).decode()
