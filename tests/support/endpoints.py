"""A back end as one test reaches it: its address, and the login that goes with it."""

import base64
from contextlib import ExitStack
from urllib.parse import quote

from support.backends import authority, plain, realm
from support.front import METHODS, Front, demand
from support.pairs import Pair
from support.proxy import ALWAYS
from support.realm import USER
from support.rig import LOOPBACK

BASIC_USER, PASSWORD = "alice", "open:sesame &7Zq"
BASIC_TOKEN = base64.b64encode(f"{BASIC_USER}:{PASSWORD}".encode()).decode()
LOGIN_HEADERS = {"ACCESSKEYID": "key-id-4Xv9", "ACCESSSIGNATURE": "signature/8Kp+2="}


class Endpoint:
    def __init__(self, backend):
        self.backend = backend
        self.cluster = backend.cluster
        self.port = backend.port
        # The certificate and the service principals name "localhost" alone.
        named = backend.transport == "https" or backend.login == "kerberos"
        self.host = "localhost" if named else LOOPBACK
        self.parameters = {}
        self.front = None

    def url(self, table, *, ports=None, **changes):
        """A parameter's "_" stands for "-", and None leaves it out. `ports` are those of proxies to use."""
        parameters = self.parameters | changes
        query = "&".join(
            f"{name.replace('_', '-')}={quote(str(value), safe='/:,@')}"
            for name, value in parameters.items()
            if value is not None
        )
        hosts = ",".join(f"{self.host}:{port}" for port in ports or [self.port])
        return f"{self.backend.scheme}://{hosts}/{table.name}{'?' * bool(query)}{query}"

    def stand_behind(self, front):
        self.front, self.port = front, front.port
        return front


class Reach(ExitStack):
    """Opens endpoints for one runner, and closes their proxies in the end."""

    def __init__(self, ferry):
        super().__init__()
        self.ferry = ferry

    def __call__(self, backend, *, front=False):
        """`front` puts a Front before a gateway that speaks plain HTTP."""
        endpoint = Endpoint(backend)
        if backend.transport == "https":
            endpoint.parameters["ca"] = authority().ca
        if "schema" not in backend.capabilities:
            endpoint.parameters["schema"] = f"rest://{LOOPBACK}:{plain('rest', backend.release).port}"
        if front or backend.needs_front:
            tls = authority().mutual_context() if backend.login == "certificate" else None
            endpoint.stand_behind(self.enter_context(Front(endpoint.port, tls=tls)))
        if backend.login != "none":
            endpoint.parameters |= getattr(self, f"_log_in_by_{backend.login}")(endpoint.front)
        return endpoint

    def pair(self, source, target, families=None):
        """New tables behind two endpoints."""
        return self.between(Pair.create(self.ferry, source.cluster, target.cluster, families), source, target)

    def between(self, pair, source, target):
        """Has the pair's commands go to these endpoints, and the throttle to the target's cluster."""
        pair.addresses = [source.url(pair.source), target.url(pair.target)]
        self.ferry.use_info_port(target.cluster.info_port)
        return pair

    def _log_in_by_kerberos(self, _front):
        self.ferry.env["KRB5_CONFIG"] = str(realm().configuration)
        return {"keytab": realm().keytab(), "principal": USER}

    def _log_in_by_basic(self, front):
        front.before(METHODS, demand({"Authorization": f"Basic {BASIC_TOKEN}"}, "Basic"), times=ALWAYS)
        self.ferry.env["GATEWAY_PASSWORD"] = PASSWORD
        return {"user": BASIC_USER, "password_env": "GATEWAY_PASSWORD"}

    def _log_in_by_headers(self, front):
        front.before(METHODS, demand(LOGIN_HEADERS), times=ALWAYS)
        self.ferry.env |= {f"CLOUD_{name}": value for name, value in LOGIN_HEADERS.items()}
        return {"headers_env": ",".join(f"{name}:CLOUD_{name}" for name in LOGIN_HEADERS)}

    def _log_in_by_certificate(self, _front):
        return {"cert": authority().client_certificate, "key": authority().client_key}
