"""`python -m support.addresses [NAME...]` starts gateways beside a running pair, and prints each address."""

import sys
import tempfile
from types import SimpleNamespace

from support.backends import EACH_ONCE, EACH_RELEASE, realm, start_all
from support.endpoints import Reach
from support.ferry import Ferry


def main(names):
    known = {str(each): each for each in EACH_ONCE + EACH_RELEASE if not each.needs_front}
    if set(names) - known.keys():
        return f"the back ends are {', '.join(known)}"
    chosen = [known[name] for name in names or known]
    start_all(chosen)
    with tempfile.TemporaryDirectory() as home, Reach(Ferry(home)) as reach:
        for each in chosen:
            address = reach(each).url(SimpleNamespace(name="TABLE"))
            print(f"{each!s:32} '{address}' --info-port {each.cluster.info_port}")
    if any(each.login == "kerberos" for each in chosen):
        print(f"export KRB5_CONFIG={realm().configuration}")
    return None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
