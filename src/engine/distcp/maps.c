/* The threads that work through a list of files, and their log. */
#include "engine/distcp/run.h"

enum {
    /* Each has a few sockets, and a process seldom may open more than 1,024. */
    MOST_THREADS = 128,
};

typedef struct {
    Run *run;
    const GPtrArray *nodes;
    MapTask task;
    gpointer data;
    _Atomic guint next;
    _Atomic gboolean has_failed;
    GError *failure;
} Shift;

static gpointer work(gpointer data)
{
    Shift *shift = data;
    g_autofree guint8 *buffer = g_malloc((gsize)2 * MAP_BUFFER_BYTES);
    Map map = {.run = shift->run, .buffer = buffer};
    for (guint i; !shift->has_failed && (i = shift->next++) < shift->nodes->len;) {
        g_autoptr(GError) failure = NULL;
        if (check_not_stopped(map.run->stop, &failure) &&
            shift->task(&map, shift->nodes->pdata[i], shift->data, &failure))
            continue;
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&map.run->lock);
        if (shift->failure == NULL)
            shift->failure = g_steal_pointer(&failure);
        shift->has_failed = TRUE;
    }
    return NULL;
}

gboolean for_each_node(Run *run, const GPtrArray *nodes, MapTask task, gpointer data, GError **error)
{
    Shift shift = {.run = run, .nodes = nodes, .task = task, .data = data};
    GThread *threads[MOST_THREADS];
    guint count = MIN(nodes->len, MIN((guint)run->settings->maps, MOST_THREADS));
    for (guint i = 0; i < count; i++)
        threads[i] = g_thread_new("map", work, &shift);
    for (guint i = 0; i < count; i++)
        g_thread_join(threads[i]);
    if (shift.failure != NULL)
        g_propagate_error(error, shift.failure);
    return !shift.has_failed;
}

gssize read_fully(FileStore *store, gpointer reading, guint8 *buffer, gsize len, GError **error)
{
    gsize filled = 0;
    for (gssize got = 1; got > 0 && filled < len; filled += (gsize)got) {
        got = store->read(reading, buffer + filled, len - filled, error);
        if (got < 0)
            return -1;
    }
    return (gssize)filled;
}

gboolean map_pace(Map *map, gssize bytes, GError **error)
{
    gint64 now = g_get_monotonic_time();
    pacer_charge(&map->pacer, (double)bytes, map->run->settings->bytes_per_second, now);
    gint64 delay = pacer_delay(&map->pacer, now);
    return delay < G_TIME_SPAN_MILLISECOND || sleep_unless_stopped(map->run->stop, delay, error);
}

void log_node(Run *run, const char *event, const Node *node, const char *detail)
{
    if (run->log == NULL)
        return;
    g_autofree char *line = g_strconcat(event, ": ", node->store->origin, node->path,
                                        detail != NULL ? " - " : NULL, detail, NULL);
    g_autofree char *printable = text_printable(line);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    g_string_append_printf(run->log, "%s\n", printable);
}
