"""The kinds of back end, and the real server behind each. Servers start on first use and serve all tests."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache

from support.certificates import KEYSTORE_PASSWORD, Authority
from support.clusters import NEWEST
from support.realm import NAME, Realm
from support.releases import OLDEST, RELEASES, cluster_of

APIS = ("thrift2", "thrift1", "rest")
CAPABILITIES = {
    "thrift2": {"markers", "exact-delete", "check-put", "schema"},
    "native": {"markers", "exact-delete", "check-put", "schema", "cell-ttl"},
    "thrift1": {"schema"},
    "rest": {"exact-delete", "check-put", "schema"},
}


@cache
def authority():
    return Authority(cluster_of(NEWEST).folder / "certificates")


@cache
def realm():
    return Realm(cluster_of(NEWEST).folder / "realm")


def _tls_settings(prefix):
    keystore = {"store": authority().keystore, "type": "pkcs12", "password": KEYSTORE_PASSWORD}
    return {f"{prefix}.ssl.enabled": True} | {f"{prefix}.ssl.keystore.{k}": v for k, v in keystore.items()}


def _kerberos_settings(prefix):
    """The gateway demands Kerberos of its clients, and falls back to no login towards its cluster."""
    service, web, keytab = f"hbase/localhost@{NAME}", f"HTTP/localhost@{NAME}", realm().service_keytab
    return {
        "hadoop.security.authentication": "kerberos",
        "hbase.security.authentication": "kerberos",
        "hbase.ipc.client.fallback-to-simple-auth-allowed": "true",
        "hbase.master.kerberos.principal": service,
        "hbase.regionserver.kerberos.principal": service,
        f"{prefix}.kerberos.principal": service,
        f"{prefix}.keytab.file": keytab,
        "hbase.thrift.spnego.principal": web,
        "hbase.thrift.spnego.keytab.file": keytab,
        "hbase.rest.authentication.type": "kerberos",
        "hbase.rest.authentication.kerberos.principal": web,
        "hbase.rest.authentication.kerberos.keytab": keytab,
    }


@dataclass(frozen=True)
class Backend:
    """`api`, `transport` and `login` are spelt as doctor reports them."""

    api: str
    transport: str
    login: str = "none"
    qop: str | None = None
    release: str = NEWEST

    def __str__(self):
        usual = (None, plain(self.api).transport, "none", NEWEST)
        words = (self.api, self.transport, self.login, self.qop, self.release)
        return "-".join(word for word in words if word not in usual)

    @property
    def cluster(self):
        return cluster_of(self.release)

    @property
    def scheme(self):
        if self.api == "native":
            return "hbase+rpc" if self.transport == "registry" else "hbase"
        if self.api == "rest":
            return "rest+https" if self.transport == "https" else "rest"
        return "thrift" if self.transport == "socket" else f"thrift+{self.transport}"

    @property
    def capabilities(self):
        too_old = {"markers", "schema"} if (self.api, self.release) == ("thrift2", OLDEST) else set()
        return CAPABILITIES[self.api] - too_old

    @property
    def needs_front(self):
        """HBase has no such login itself, so a proxy demands it in front of a plain gateway."""
        return self.login not in ("none", "kerberos")

    @property
    def port(self):
        """Of the real gateway, or of what knows where the regions are."""
        if self.api == "native":
            return self.cluster.master_port if self.transport == "registry" else self.cluster.zookeeper_port
        if self.needs_front:
            return Backend(self.api, "http", release=self.release).port
        if self == plain("thrift2", self.release):
            return self.cluster.port
        api = "thrift" if self.api == "thrift1" else self.api
        krb5 = f"-Djava.security.krb5.conf={realm().configuration}" if self.login == "kerberos" else ""
        return self.cluster.shared_gateway(replace(self, release=NEWEST), api, self._settings(), krb5)

    def _settings(self):
        prefix = "hbase.rest" if self.api == "rest" else "hbase.thrift"
        settings = {"hbase.regionserver.thrift.http": self.transport != "socket"}
        if self.transport == "https":
            settings |= _tls_settings(prefix)
        if self.login == "kerberos":
            settings |= _kerberos_settings(prefix)
        if self.qop:
            settings["hbase.thrift.security.qop"] = self.qop
        return settings


def plain(api, release=NEWEST):
    return Backend(api, {"rest": "http", "native": "zookeeper"}.get(api, "socket"), release=release)


THRIFT2, THRIFT1, REST = map(plain, APIS)
OLD_THRIFT2, OLD_THRIFT1, OLD_REST = (plain(api, OLDEST) for api in APIS)
THRIFT2_HTTP, THRIFT1_HTTP = Backend("thrift2", "http"), Backend("thrift1", "http")
THRIFT2_HTTPS, REST_HTTPS = Backend("thrift2", "https"), Backend("rest", "https")
SASL_AUTHENTICATION = Backend("thrift2", "socket", "kerberos", "authentication")
SASL_INTEGRITY = Backend("thrift1", "socket", "kerberos", "integrity")
SASL_PRIVACY = Backend("thrift2", "socket", "kerberos", "privacy")
THRIFT2_SPNEGO, REST_SPNEGO = Backend("thrift2", "http", "kerberos"), Backend("rest", "http", "kerberos")
NATIVE, OLD_NATIVE, REGISTRY = plain("native"), plain("native", OLDEST), Backend("native", "registry")
BASIC = Backend("rest", "http", "basic")
HEADERS = Backend("thrift2", "http", "headers")
CERTIFICATE = Backend("rest", "https", "certificate")

# Sources and targets: each transport and login once, and each API of the oldest and newest release both ways.
PAIRINGS = (
    (OLD_THRIFT2, REST_HTTPS),
    (REST_SPNEGO, OLD_THRIFT2),
    (OLD_REST, SASL_INTEGRITY),
    (THRIFT1_HTTP, OLD_REST),
    (OLD_THRIFT1, THRIFT2_HTTPS),
    (SASL_AUTHENTICATION, OLD_THRIFT1),
    (BASIC, THRIFT2_SPNEGO),
    (HEADERS, CERTIFICATE),
    (SASL_PRIVACY, REST),
    (THRIFT1, THRIFT2_HTTP),
    (NATIVE, OLD_NATIVE),
    (OLD_NATIVE, REGISTRY),
    (REGISTRY, THRIFT2),
    (REST, NATIVE),
)
EACH_ONCE = tuple(dict.fromkeys(backend for pairing in PAIRINGS for backend in pairing))
EACH_RELEASE = tuple(plain(api, release) for release in RELEASES for api in APIS)
EACH_NATIVE = (*(plain("native", release) for release in RELEASES), replace(REGISTRY, release=RELEASES[1]))


def start_all(backends):
    """Ahead of the tests, so that none of them runs beside a crowd of starting JVMs."""
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda backend: backend.port, backends))
