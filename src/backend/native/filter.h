/* HBase's filter language, which gateways parse themselves, compiled to the message that a server takes. */
#pragma once

#include "core/error.h"

/* Gives the outermost filter's message and class. */
GBytes *filter_compile(const char *text, char **out_class_name, GError **error);
