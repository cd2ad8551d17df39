#pragma once

#include "backend/backend.h"

#define REST_PORT 8080

extern const Backend rest_backend;
