/* The command lines of HBase's own tools. Each is only translated into one of hbferry's. */
#pragma once

#include <glib.h>

typedef struct StockTool StockTool;

/* By its short or its full class name; NULL for any other word. */
const StockTool *stock_find(const char *name);
void stock_print_help(const StockTool *tool);

/* From the words after the tool's name to hbferry's, which start with a command. */
GStrv stock_translate(const StockTool *tool, char **words, GError **error);

/* As a shell would take them. */
char *stock_spell(char **translated);
