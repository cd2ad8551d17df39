#include "format/schema_json.h"

json_t *json_of_span(Span bytes)
{
    g_autofree char *text = span_escape(bytes);
    return json_string(text);
}

json_t *json_of_bytes(GBytes *bytes)
{
    return json_of_span(span_of_bytes(bytes));
}

/* NULL for anything but escaped text. */
GBytes *bytes_of_json(const json_t *value)
{
    return json_is_string(value) ? span_unescape(json_string_value(value), NULL) : NULL;
}

char *unescape_text(const char *escaped)
{
    g_autoptr(GBytes) bytes = escaped != NULL ? span_unescape(escaped, NULL) : NULL;
    Span text = span_of_bytes(bytes);
    return bytes != NULL ? g_strndup(text.len > 0 ? (const char *)text.data : "", text.len) : NULL;
}

static json_t *json_of_map(GHashTable *map)
{
    json_t *object = json_object();
    GHashTableIter entries;
    gpointer key, value;
    for (g_hash_table_iter_init(&entries, map); g_hash_table_iter_next(&entries, &key, &value);) {
        g_autofree char *name = span_escape(span_of_text(key));
        json_object_set_new(object, name, json_of_span(span_of_text(value)));
    }
    return object;
}

/* With a family, the entries are its attributes. */
static gboolean map_of_json(json_t *object, GHashTable *map, Family *family)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        g_autofree char *name = unescape_text(key), *text = unescape_text(json_string_value(value));
        if (name == NULL || text == NULL)
            return FALSE;
        if (family != NULL)
            family_set(family, name, text);
        else
            g_hash_table_insert(map, g_steal_pointer(&name), g_steal_pointer(&text));
    }
    return json_is_object(object);
}

json_t *schema_to_json(const Schema *schema)
{
    json_t *families = json_array();
    for (guint i = 0; i < schema->families->len; i++) {
        const Family *family = schema->families->pdata[i];
        json_array_append_new(families, json_pack("{so so so}", "name", json_of_bytes(family->name),
                                                  "attributes", json_of_map(family->attributes),
                                                  "configuration", json_of_map(family->configuration)));
    }
    return json_pack("{so so}", "attributes", json_of_map(schema->attributes), "families", families);
}

gboolean schema_of_json(const json_t *object, Schema *schema)
{
    gsize i;
    json_t *entry;
    json_array_foreach(json_object_get(object, "families"), i, entry)
    {
        g_autoptr(GBytes) name = bytes_of_json(json_object_get(entry, "name"));
        Family *family = name != NULL ? schema_add_family(schema, span_of_bytes(name)) : NULL;
        if (family == NULL || !map_of_json(json_object_get(entry, "attributes"), NULL, family) ||
            !map_of_json(json_object_get(entry, "configuration"), family->configuration, NULL))
            return FALSE;
    }
    return schema->families->len > 0 &&
           map_of_json(json_object_get(object, "attributes"), schema->attributes, NULL);
}

json_t *json_of_keys(const GPtrArray *keys)
{
    json_t *list = json_array();
    for (guint i = 0; i < keys->len; i++)
        json_array_append_new(list, json_of_bytes(keys->pdata[i]));
    return list;
}

gboolean keys_of_json(const json_t *list, GPtrArray *keys)
{
    for (gsize i = 0; i < json_array_size(list); i++) {
        GBytes *key = bytes_of_json(json_array_get(list, i));
        if (key == NULL)
            return FALSE;
        g_ptr_array_add(keys, key);
    }
    return json_is_array(list);
}
