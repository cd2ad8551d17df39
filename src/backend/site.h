/* The cluster that this machine's own HBase configuration names: $HBASE_CONF_DIR/hbase-site.xml. */
#pragma once

#include "backend/address.h"

#define QUORUM_KEY "hbase.zookeeper.quorum"
#define PORT_KEY "hbase.zookeeper.property.clientPort"
#define PARENT_KEY "zookeeper.znode.parent"

gboolean site_is_named(void);

/* Fills in the scheme and the parameters of hbase:///TABLE. Returns its hosts as HOST:PORT,HOST:PORT. */
char *site_complete_address(Address *address, GError **error);

/* An address without its table, from the three keys above. One that is NULL is the site's, or HBase's
 * default. */
char *site_cluster_url(const char *quorum, const char *port, const char *parent, GError **error);
