"""A throwaway MIT Kerberos realm on loopback, with all its files in one folder."""

import os
import subprocess

from support.ferry import direct_environment, wait_until
from support.rig import LOOPBACK, started_once

NAME = "RIG.TEST"
USER = "copier"
# This user's tickets expire after BRIEF_SECONDS, and can be renewed.
BRIEF_USER = "brief"
BRIEF_SECONDS = 16
CONFIGURATION = """\
[libdefaults]
  default_realm = {name}
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  qualify_shortname = ""
  rdns = false
  udp_preference_limit = 1
[realms]
  {name} = {{
    kdc = {address}
    kdc_listen = {address}
    kdc_tcp_listen = {address}
    database_name = {folder}/principals
    key_stash_file = {folder}/stash
    max_renewable_life = 1d
  }}
[logging]
  kdc = FILE:{folder}/kdc.log
"""


class Realm:
    """Its KDC starts on first use. The folder lies in a cluster's, so the KDC ends with that cluster."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self.configuration = folder / "krb5.conf"
        self.service_keytab = folder / "service.keytab"
        started_once(folder / "kdc.port", self._start)

    def keytab(self, user=USER):
        return self._folder / f"{user}.keytab"

    def kinit(self, cache, user=USER, *options):
        self._run("kinit", "-c", cache, "-k", "-t", self.keytab(user), *options, user).check_returncode()

    def has_ticket(self, cache):
        """Whether the cache holds one that has not expired."""
        return self._run("klist", "-s", "-c", cache).returncode == 0

    def _run(self, *command):
        env = direct_environment() | {
            "KRB5_CONFIG": str(self.configuration),
            "KRB5_KDC_PROFILE": str(self.configuration),
            "PATH": f"{os.environ['PATH']}:/usr/sbin",
        }
        with (self._folder / "tools.log").open("a") as log:
            return subprocess.run(command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def _add(self, principal, keytab, *options):
        self._run("kadmin.local", "addprinc", "-randkey", *options, principal).check_returncode()
        self._run("kadmin.local", "ktadd", "-k", keytab, principal).check_returncode()

    def _start(self, port):
        text = CONFIGURATION.format(name=NAME, address=f"{LOOPBACK}:{port}", folder=self._folder)
        self.configuration.write_text(text)
        self._run("kdb5_util", "create", "-s", "-P", "throwaway").check_returncode()
        for service in ("hbase", "HTTP"):
            self._add(f"{service}/localhost", self.service_keytab)
        self._add(USER, self.keytab())
        self._add(BRIEF_USER, self.keytab(BRIEF_USER), "-maxlife", f"{BRIEF_SECONDS}s")
        self._run("krb5kdc", "-P", self._folder / "kdc.pid").check_returncode()
        first_login = ("kinit", "-c", self._folder / "tickets", "-k", "-t", self.keytab(), USER)
        wait_until(lambda: self._run(*first_login).returncode == 0, "the KDC")
