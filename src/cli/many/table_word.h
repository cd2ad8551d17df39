/* Tables' names and patterns, and an address as typed that is cut around one. */
#pragma once

#include <glib.h>

typedef struct {
    char *before, *table, *after;
} TableWord;

TableWord table_word_cut(const char *word);
void table_word_clear(TableWord *word);
char *table_word_with(const TableWord *word, const char *table);

/* `thrift://host/shop:*`, or a cluster alone. */
gboolean table_word_is_pattern(const TableWord *word);

/* A pattern without a namespace is for the default one, but `*` alone matches all. */
gboolean table_matches(const char *pattern, const char *table);

/* What a target's pattern makes of a table's name. */
char *table_rename(const char *pattern, const char *table);

/* The same, but where both patterns have more than a * for the name, it stands for the same letters in both.
 * `from` is NULL for files. */
char *table_rename_matched(const char *from, const char *to, const char *table);

GPtrArray *names_new(void);
/* Names or patterns, between commas or on lines; # starts a comment. `text` may be NULL. */
gboolean names_add(GPtrArray *names, const char *text, GError **error);
/* And drops repeats. */
void names_sort(GPtrArray *names);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TableWord, table_word_clear)
