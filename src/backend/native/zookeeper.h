/* Reads HBase's nodes in ZooKeeper, in a session of its own each time: they are needed seldom. */
#pragma once

#include "backend/native/stream.h"

#include <protobuf-c/protobuf-c.h>

#define ZOOKEEPER_PORT 2181

typedef struct {
    const char *name; /* below HBase's own node */
    const ProtobufCMessageDescriptor *type;
    gpointer message; /* NULL for a node that is missing */
} Node;

/* On success, the caller clears the nodes. */
gboolean zookeeper_read(const Caller *caller, Node *nodes, gsize count, GError **error);
void nodes_clear(Node *nodes, gsize count);

/* NULL for data that is not HBase's. */
gpointer node_unpack(const ProtobufCMessageDescriptor *type, Span data);

const char *zookeeper_parent(const Address *address);
