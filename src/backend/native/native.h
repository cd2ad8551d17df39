/* HBase's own RPC, straight to the region servers. */
#pragma once

#include "backend/backend.h"

extern const Backend native_backend;
