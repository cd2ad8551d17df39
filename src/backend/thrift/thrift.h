#pragma once

#include "backend/backend.h"

#define THRIFT_PORT 9090

/* Reaching an endpoint picks the one that its gateway speaks. */
extern const Backend thrift1_backend, thrift2_backend;
