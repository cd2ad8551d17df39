/* Whether two files hold the same bytes. Checksums can prove that they do. Only the bytes can prove that they
 * do not, since a checksum also depends on blocks, erasure coding and encryption. */
#include "engine/distcp/run.h"

typedef struct {
    FileStore *store;
    const char *path;
    HdfsChecksum checksum;
    gpointer reading;
} Side;

static void side_clear(Side *side)
{
    if (side->reading != NULL)
        side->store->close(g_steal_pointer(&side->reading));
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Side, side_clear)

static gboolean ask_checksum(Side *side, GError **error)
{
    return side->store->checksum == NULL ||
           side->store->checksum(side->store, side->path, &side->checksum, error);
}

static gssize side_read(Side *side, guint8 *buffer, gint64 left, GError **error)
{
    if (side->reading == NULL &&
        (side->reading = side->store->open(side->store, side->path, 0, error)) == NULL)
        return -1;
    return read_fully(side->store, side->reading, buffer, (gsize)MIN(left, MAP_BUFFER_BYTES), error);
}

/* Looking at a local file costs no bandwidth. */
static gboolean pace(Map *map, const Side *side, gssize bytes, GError **error)
{
    return *side->store->origin == '\0' || map_pace(map, bytes, error);
}

static gboolean has_checksum(Map *map, Side *side, gint64 len, const HdfsChecksum *wanted,
                             gboolean *out_alike, GError **error)
{
    g_autoptr(HdfsSummer) summer = hdfs_summer_new(wanted);
    for (gssize got = 1; len > 0 && got > 0; len -= got) {
        if ((got = side_read(side, map->buffer, len, error)) < 0 || !pace(map, side, got, error))
            return FALSE;
        hdfs_summer_add(summer, (Span){map->buffer, (gsize)got});
    }
    side_clear(side);
    *out_alike = len == 0 && hdfs_summer_matches(summer);
    return TRUE;
}

static gboolean have_same_bytes(Map *map, Side *a, Side *b, gint64 len, gboolean *out_alike, GError **error)
{
    guint8 *of_a = map->buffer, *of_b = map->buffer + MAP_BUFFER_BYTES;
    *out_alike = TRUE;
    for (gssize got = 0; len > 0 && *out_alike; len -= got) {
        got = side_read(a, of_a, len, error);
        gssize other = got < 0 ? -1 : side_read(b, of_b, len, error);
        if (other < 0 || !pace(map, a, got, error) || !pace(map, b, other, error))
            return FALSE;
        *out_alike = got > 0 && got == other && memcmp(of_a, of_b, (gsize)got) == 0;
    }
    return TRUE;
}

gboolean starts_alike(Map *map, const Node *source, const char *path, gint64 len, gboolean *out_alike,
                      GError **error)
{
    g_auto(Side) original = {.store = source->store, .path = source->path};
    g_auto(Side) copy = {.store = map->run->target, .path = path};
    *out_alike = len == 0;
    if (len == 0)
        return TRUE;
    if ((len == source->info.size && !ask_checksum(&original, error)) || !ask_checksum(&copy, error))
        return FALSE;
    gboolean of_original = original.checksum.chunk_bytes > 0, of_copy = copy.checksum.chunk_bytes > 0;
    *out_alike = hdfs_checksums_equal(&original.checksum, &copy.checksum);
    if (of_original != of_copy &&
        !has_checksum(map, of_copy ? &original : &copy, len, of_copy ? &copy.checksum : &original.checksum,
                      out_alike, error))
        return FALSE;
    return *out_alike || have_same_bytes(map, &original, &copy, len, out_alike, error);
}
