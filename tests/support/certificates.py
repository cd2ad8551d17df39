"""A throwaway certificate authority, with a certificate for the server "localhost" and one for a client."""

import ssl
import subprocess

from support.rig import once

KEYSTORE_PASSWORD = "throwaway"
CA_EXTENSIONS = ("keyUsage=critical,keyCertSign",)
LEAF_EXTENSIONS = ("basicConstraints=CA:FALSE", "subjectAltName=DNS:localhost")


class Authority:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self.ca, self.keystore = folder / "ca.pem", folder / "server.p12"
        self.client_certificate, self.client_key = folder / "client.pem", folder / "client.key"
        once(folder / "made", self._make)

    def _openssl(self, words):
        subprocess.run(["openssl", *words.split()], cwd=self._folder, check=True, capture_output=True)

    def _issue(self, name, extensions, signer=""):
        self._openssl(
            f"req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=rig-{name} {signer}"
            f" -keyout {name}.key -out {name}.pem -addext {' -addext '.join(extensions)}"
        )

    def _make(self):
        self._issue("ca", CA_EXTENSIONS)
        for name in ("server", "client"):
            self._issue(name, LEAF_EXTENSIONS, "-CA ca.pem -CAkey ca.key")
        self._openssl(
            f"pkcs12 -export -in server.pem -inkey server.key -passout pass:{KEYSTORE_PASSWORD}"
            f" -out {self.keystore.name}"
        )
        return self.ca

    def client_context(self):
        return ssl.create_default_context(cafile=self.ca)

    def mutual_context(self):
        """For a server that turns away clients with no certificate from this authority."""
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.ca)
        context.load_cert_chain(self._folder / "server.pem", self._folder / "server.key")
        context.verify_mode = ssl.CERT_REQUIRED
        return context
