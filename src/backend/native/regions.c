/* The table's regions, as hbase:meta lists them. A region's name fixes its keys for good, so a stale map can
 * make a call fail, but never gives a wrong answer. */
#include "backend/native/scanner.h"

#include "core/keyvalue.h"
#include "core/units.h"

#define META_REGION "hbase:meta,,1"
#define META_REPLY_BYTES (4 * MIB)
#define LARGEST_LISTING (1024 * MIB)

static void location_clear(gpointer data)
{
    Location *location = data;
    key_range_clear(&location->range);
    g_bytes_unref(location->name);
}

static Span find_value(Cells row, const char *qualifier)
{
    for (gsize i = 0; i < row.len; i++) {
        if (span_equal(row.at[i].qualifier, span_of_text(qualifier)))
            return row.at[i].value;
    }
    return (Span){0};
}

static void take_assignment(Location *location, Cells row)
{
    g_autofree char *place = span_escape(find_value(row, "server"));
    Span start_code = find_value(row, "serverstartcode");
    char *colon = strrchr(place, ':');
    if (colon != NULL) {
        *colon = '\0';
        server_set(&location->server, place, (guint)g_ascii_strtoull(colon + 1, NULL, 10));
    }
    location->start_code = start_code.len == 8 ? (gint64)load_big_endian(start_code.data, 8) : 0;
}

static int compare_locations(gconstpointer a, gconstpointer b)
{
    const Location *first = a, *second = b;
    int order = span_compare(key_range_start(&first->range), key_range_start(&second->range));
    return order != 0 ? order : (first->id > second->id) - (first->id < second->id);
}

GArray *map_of_meta_rows(Cells rows, GError **error)
{
    g_autoptr(GArray) map = g_array_new(FALSE, TRUE, sizeof(Location));
    g_array_set_clear_func(map, location_clear);
    while (rows.len > 0) {
        Cells row = cells_take_row(&rows, rows.at->row);
        Span packed = find_value(row, "regioninfo");
        if (packed.len == 0)
            continue;
        Hb__RegionInfo *info = packed.len > 4 && memcmp(packed.data, "PBUF", 4) == 0
                                   ? hb__region_info__unpack(NULL, packed.len - 4, packed.data + 4)
                                   : NULL;
        if (info == NULL) {
            (void)fail_garbled(error, "hbase:meta has a malformed region");
            return NULL;
        }
        if (!info->offline && !info->split && info->replica == 0) {
            Location location = {.range = key_range_of(span_of_wire(info->start), span_of_wire(info->stop)),
                                 .name = span_to_bytes(row.at->row),
                                 .id = (gint64)info->id};
            take_assignment(&location, row);
            g_array_append_val(map, location);
        }
        hb__region_info__free_unpacked(info, NULL);
    }
    g_array_sort(map, compare_locations);
    return g_steal_pointer(&map);
}

static gboolean scan_meta(Session *session, Batch *rows, GError **error)
{
    Landmarks landmarks;
    if (!session_find_landmarks(session, &landmarks, error))
        return FALSE;
    if (landmarks.meta.port == 0)
        return fail(error, FERRY_ERROR_TRANSIENT, "hbase:meta is not online");

    const char *table = session->caller.connection.endpoint->address->table;
    g_autoptr(GString) start = g_string_append(g_string_new(table), ",,");
    g_autoptr(GString) stop = g_string_append_len(g_string_new(table), "\0,,", 3);
    g_autoptr(GBytes) name = span_to_bytes(span_of_text(META_REGION));
    Hb__Column info = HB__COLUMN__INIT, *columns[] = {&info};
    Hb__Scan scan = HB__SCAN__INIT;
    info.family = wire_bytes(span_of_text("info"));
    scan.columns = columns;
    scan.n_columns = scan.versions = 1;
    scan.start = wire_bytes((Span){(guint8 *)start->str, start->len});
    scan.stop = wire_bytes((Span){(guint8 *)stop->str, stop->len});
    scan.cache_blocks = TRUE;
    scan.reply_bytes = META_REPLY_BYTES;

    g_auto(Scanner) scanner = {0};
    gboolean read =
        scanner_open(&scanner, session, &(Location){.name = name, .server = landmarks.meta}, &scan, 0, error);
    while (read && scanner_has_more(&scanner)) {
        read = scanner_read(&scanner, 0, LARGEST_LISTING, rows, error) &&
               (rows->bytes < LARGEST_LISTING || fail_garbled(error, "hbase:meta has no end"));
    }
    return read;
}

gboolean session_load_map(Session *session, gboolean fresh, GError **error)
{
    Cluster *cluster = session->cluster;
    g_clear_pointer(&session->map, g_array_unref);
    g_mutex_lock(&cluster->lock);
    session->map = cluster->map != NULL && !fresh ? g_array_ref(cluster->map) : NULL;
    g_mutex_unlock(&cluster->lock);
    if (session->map != NULL)
        return TRUE;

    g_autoptr(Batch) rows = batch_new();
    if (!scan_meta(session, rows, error)) {
        session_forget_landmarks(session);
        return FALSE;
    }
    if (rows->cells.len == 0)
        return fail(error, FERRY_ERROR_FAILED, "the table does not exist (TableNotFound)");
    session->map = map_of_meta_rows(rows->cells, error);
    if (session->map == NULL)
        return FALSE;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cluster->lock);
    g_clear_pointer(&cluster->map, g_array_unref);
    cluster->map = g_array_ref(session->map);
    return TRUE;
}

const Location *session_locate(Session *session, Span row, GError **error)
{
    const Location *all = (gconstpointer)session->map->data;
    gsize low = 0;
    for (gsize high = session->map->len; low < high;) {
        gsize middle = low + (high - low) / 2;
        if (span_compare(key_range_start(&all[middle].range), row) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (low > 0 && all[low - 1].server.port != 0 && key_range_contains(&all[low - 1].range, row))
        return &all[low - 1];
    g_autofree char *key = span_escape(row);
    session_fail(session,
                 g_error_new(FERRY_ERROR, FERRY_ERROR_TRANSIENT, "no region for row '%.200s' is online", key),
                 error);
    return NULL;
}
