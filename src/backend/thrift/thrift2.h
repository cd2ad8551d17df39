/* HBase's Thrift2 gateway on a socket. */
#pragma once

#include "backend/backend.h"

extern const Backend thrift2_backend;
