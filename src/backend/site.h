/* The cluster that this machine's own HBase configuration names. */
#pragma once

#include "backend/address.h"

/* Turns hbase:///TABLE into the address that $HBASE_CONF_DIR/hbase-site.xml gives. Parameters that the
 * address has already stay. Returns its hosts as HOST:PORT,HOST:PORT. */
char *site_complete_address(Address *address, GError **error);
