#include "core/keyvalue.h"

#include "core/key_range.h"

enum {
    TAG_ACL = 1,
    TAG_VISIBILITY = 2,
    TAG_MOB_REFERENCE = 5,
    TAG_VISIBILITY_AS_TEXT = 7,
    TAG_TTL = 8,
};

guint8 *tags_store(guint8 *at, const Cell *cell)
{
    if (cell->ttl == 0)
        return store_big_endian(at, 0, 2);
    at = store_big_endian(store_big_endian(at, TTL_TAG_BYTES, 2), TTL_TAG_BYTES - 2, 2);
    return store_big_endian(store_big_endian(at, TAG_TTL, 1), (guint64)cell->ttl, 8);
}

TagFindings tags_parse(Span tags, Cell *cell)
{
    TagFindings found = 0;
    while (tags.len > 0) {
        gsize size = tags.len > 2 ? 2 + load_big_endian(tags.data, 2) : 0;
        if (size <= 2 || size > tags.len || (tags.data[2] == TAG_TTL && size != TTL_TAG_BYTES))
            return TAGS_MALFORMED;
        guint8 type = tags.data[2];
        /* HBase goes by the first TTL. */
        if (type == TAG_TTL && cell->ttl == 0)
            cell->ttl = MAX((gint64)load_big_endian(tags.data + 3, 8), 1);
        if (type == TAG_ACL || type == TAG_VISIBILITY || type == TAG_VISIBILITY_AS_TEXT)
            found |= TAGS_GUARD;
        if (type == TAG_MOB_REFERENCE)
            found |= TAGS_MOB_REFERENCE;
        tags = (Span){tags.data + size, tags.len - size};
    }
    return found;
}

const char *cell_find_flaw(const Cell *cell)
{
    if (cell->row.len == 0 || cell->row.len > ROW_KEY_MAX)
        return "a row key has 1 to 32767 bytes";
    if (cell->family.len == 0 || cell->family.len > FAMILY_MAX)
        return "a family's name has 1 to 127 bytes";
    if (cell->timestamp < 0)
        return "no read would find a cell with a negative timestamp";
    return cell->timestamp == G_MAXINT64 ? "the server would replace this timestamp by its own time" : NULL;
}

gint64 sequence_id_in_name(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    const char *mark = strstr(name, "_SeqId_");
    return mark != NULL ? g_ascii_strtoll(mark + strlen("_SeqId_"), NULL, 10) : 0;
}
