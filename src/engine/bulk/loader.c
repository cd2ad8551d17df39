#include "engine/bulk/loader.h"

#include "core/units.h"
#include "engine/pager.h"

#define LOOK_AGAIN_IN (200 * G_TIME_SPAN_MILLISECOND)
#define ASK_AGAIN_IN (2 * G_TIME_SPAN_SECOND)

enum {
    /* A load adds its file and that of the flush which it causes, and the next flush must find room too. */
    SPARE_FILES = 3,
    /* A server does not compact so few. */
    FEWEST_FILES = 2,
    MOST_REWRITES = 4,
    MOST_REFUSALS = 4,
    MOST_REPEATS = 4,
    REGION_LOCKS = 64,
    NEEDS_NO_PRECEDENCE = -1,
};

struct Loader {
    Table *target;
    Throttle *throttle;
    gboolean keeps_files;
    GMutex lock;
    GArray *regions;
    GMutex region_locks[REGION_LOCKS];
};

/* The way of one queue of files into the table. */
typedef struct {
    Loader *loader;
    LoadRun *run;
    GQueue *files;
    GQueue group;     /* for one region, and at most one for each family */
    KeyRange rows;    /* of the group */
    gint64 last_load; /* in the group's store, before its own */
    guint rewrites, refusals, repeats;
    Backoff backoff;
} Delivery;

gboolean check_table_loads_files(const Table *target, const char *what, GError **error)
{
    return target->endpoint.backend->load_files != NULL ||
           fail(error, FERRY_ERROR_USAGE,
                "%s needs the target cluster itself, since no gateway loads files; name it as "
                "hbase://ZOOKEEPER/%s",
                what, target->endpoint.address->table);
}

static gboolean has_setting(GHashTable *settings, const char *key, const char *unless)
{
    const char *value = g_hash_table_lookup(settings, key);
    return value != NULL && *value != '\0' && g_ascii_strcasecmp(value, unless) != 0;
}

gboolean check_files_evade_nothing(const Schema *written, const Schema *target, const BulkSettings *settings,
                                   GError **error)
{
    if (has_setting(target->attributes, "READONLY", "false"))
        return fail(error, FERRY_ERROR_REFUSED, "the target is READONLY, which a load would ignore");
    for (guint i = 0; i < written->families->len; i++) {
        Span name = span_of_bytes(((const Family *)written->families->pdata[i])->name);
        const Family *family = schema_find_family(target, name);
        g_autofree char *shown = span_escape(name);
        if (!settings->may_skip_replication && has_setting(family->attributes, "REPLICATION_SCOPE", "0"))
            return fail(error, FERRY_ERROR_REFUSED,
                        "the target's family '%s' is replicated, and loaded files reach no peer without "
                        "hbase.replication.bulkload.enabled (--accept-loss replication loads them anyway)",
                        shown);
        if (!settings->may_skip_encryption && has_setting(family->attributes, "ENCRYPTION", ""))
            return fail(error, FERRY_ERROR_REFUSED,
                        "the target's family '%s' is encrypted, and loaded files lie in the clear until they "
                        "are compacted (--accept-loss encryption loads them anyway)",
                        shown);
    }
    return TRUE;
}

Loader *loader_new(Table *target, Throttle *throttle, gboolean keeps_files)
{
    Loader *loader = g_new(Loader, 1);
    *loader = (Loader){.target = target, .throttle = throttle, .keeps_files = keeps_files};
    return loader;
}

void loader_free(Loader *loader)
{
    if (loader != NULL)
        g_clear_pointer(&loader->regions, g_array_unref);
    g_free(loader);
}

LoadRun load_run_of(LastCheck check, gpointer data)
{
    return (LoadRun){.check = check, .data = data, .changed = row_set_new()};
}

void load_run_clear(LoadRun *run)
{
    g_hash_table_unref(run->changed);
}

static GArray *known_regions(Loader *loader, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&loader->lock);
    if (loader->regions == NULL)
        loader->regions = table_list_regions(loader->target, error);
    return loader->regions != NULL ? g_array_ref(loader->regions) : NULL;
}

static void forget_regions(Loader *loader)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&loader->lock);
    g_clear_pointer(&loader->regions, g_array_unref);
}

static guint find_region(const GArray *regions, Span row)
{
    guint at = 0;
    while (at + 1 < regions->len && !key_range_contains(&g_array_index(regions, Region, at).range, row))
        at++;
    return at;
}

static int compare_family(gconstpointer file, gconstpointer family)
{
    return !g_bytes_equal(((const StoreFile *)file)->family, family);
}

/* Leaves the group empty if it had to cut a file first. */
static gboolean gather(Delivery *delivery, const GArray *regions, const KeyRange *region, GError **error)
{
    g_autoptr(GBytes) first = g_bytes_ref(((StoreFile *)g_queue_peek_head(delivery->files))->first_row);
    Span last = {0};
    for (GList *link = delivery->files->head; link != NULL; link = link->next) {
        const StoreFile *file = link->data;
        if (!key_range_contains(region, span_of_bytes(file->first_row)))
            break;
        if (!key_range_contains(region, span_of_bytes(file->last_row))) {
            g_autoptr(StoreFile) crossing = link->data;
            g_queue_delete_link(delivery->files, link);
            return store_file_rewrite(crossing, regions, NULL, delivery->files, error);
        }
    }
    for (GList *link = delivery->files->head, *next; link != NULL; link = next) {
        StoreFile *file = link->data;
        next = link->next;
        if (!key_range_contains(region, span_of_bytes(file->first_row)))
            break;
        if (g_queue_find_custom(&delivery->group, file->family, compare_family) != NULL)
            continue;
        g_queue_delete_link(delivery->files, link);
        g_queue_push_tail(&delivery->group, file);
        if (span_compare(span_of_bytes(file->last_row), last) > 0)
            last = span_of_bytes(file->last_row);
    }
    key_range_clear(&delivery->rows);
    delivery->rows = (KeyRange){g_steal_pointer(&first), key_after(last)};
    return TRUE;
}

static gboolean count_files(Table *target, const StoreFile *file, gboolean asks_to_compact,
                            StoreListing *out_listing, GError **error)
{
    for (g_auto(Attempt) attempt = {.table = target}; attempt_next(&attempt, error);) {
        if (attempt.backend->count_files(attempt.connection, span_of_bytes(file->first_row),
                                         span_of_bytes(file->family), asks_to_compact, out_listing,
                                         &attempt.error))
            return TRUE;
    }
    return FALSE;
}

/* Past its limit a store may not flush, and the applications' writes soon block. */
static gboolean wait_for_room(const Loader *loader, const StoreFile *file, GError **error)
{
    Span row = span_of_bytes(file->first_row);
    gint64 started = g_get_monotonic_time(), asked = started - ASK_AGAIN_IN;
    for (gboolean asks = FALSE;;) {
        Ticket ticket = {0};
        if (!throttle_wait(loader->throttle, row, (Load){0}, loader->target->endpoint.stop, &ticket, error))
            return FALSE;
        throttle_settle(loader->throttle, &ticket);
        gsize limit = throttle_file_limit(loader->throttle, row);
        StoreListing store = {0};
        if (limit > 0 && !count_files(loader->target, file, asks, &store, error))
            return FALSE;
        if (store.count <= FEWEST_FILES || store.count + SPARE_FILES <= limit)
            return TRUE;
        gint64 now = g_get_monotonic_time();
        if (now - started > loader->target->retry_for) {
            g_autofree char *region = throttle_name_region(loader->throttle, row);
            g_autofree char *waited = format_duration(loader->target->retry_for);
            return fail(error, FERRY_ERROR_FAILED,
                        "%s has had %zu store files for %s (--retry-for), and flushes block at %zu. Run a "
                        "major compaction there, and then the same command again",
                        region, store.count, waited, limit);
        }
        asks = now - asked >= ASK_AGAIN_IN;
        asked = asks ? now : asked;
        throttle_note_full_store(loader->throttle, row);
        if (!sleep_unless_stopped(loader->target->endpoint.stop, LOOK_AGAIN_IN, error))
            return FALSE;
    }
}

static gboolean drop_changed_rows(Delivery *delivery, GError **error)
{
    LoadRun *run = delivery->run;
    GQueue *all = delivery->files;
    run->gave_up = ++delivery->rewrites > MOST_REWRITES;
    /* Files of other families that wait behind the group may have those rows too. */
    for (StoreFile *file; (file = g_queue_pop_head(all)) != NULL;)
        g_queue_push_tail(&delivery->group, file);
    while (!run->gave_up && delivery->group.length > 0) {
        g_autoptr(StoreFile) file = g_queue_pop_head(&delivery->group);
        if (!store_file_rewrite(file, NULL, run->changed, all, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean call_load(const Delivery *delivery, gboolean *out_loaded, GError **error)
{
    const Loader *loader = delivery->loader;
    g_autofree FileToLoad *files = g_new(FileToLoad, delivery->group.length);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    BulkLoad load = {.row = key_range_start(&delivery->rows), .files = files};
    for (const GList *link = delivery->group.head; link != NULL; link = link->next) {
        const StoreFile *file = link->data;
        g_ptr_array_add(names, staging_name_for_servers(file->staging, file->path));
        files[load.count] = (FileToLoad){span_of_bytes(file->family), names->pdata[load.count],
                                         file->staging->is_shared_disk ? file->path : NULL};
        load.count++;
        load.keeps_files |= loader->keeps_files && !file->is_ours;
        load.is_only_copy |= !loader->keeps_files && !file->is_ours;
    }
    Connection *connection = table_borrow(loader->target, error);
    if (connection == NULL)
        return FALSE;
    gboolean answered = loader->target->endpoint.backend->load_files(connection, &load, out_loaded, error);
    table_give_back(loader->target, connection);
    return answered;
}

/* A server that has moved a file has loaded it, or is about to, or has died with it. */
static gboolean look_for_files(Delivery *delivery, GError **error)
{
    for (const GList *link = delivery->group.head; link != NULL; link = link->next) {
        const StoreFile *file = link->data;
        FileInfo info;
        if (!file->staging->store->stat(file->staging->store, file->path, &info, error))
            return FALSE;
        delivery->run->gave_up |= info.kind == FILE_MISSING;
    }
    return TRUE;
}

static gboolean fail_refused(const Delivery *delivery, GError **error)
{
    const StoreFile *file = delivery->group.head->data;
    g_autofree char *name = staging_name_for_servers(file->staging, file->path);
    g_autofree char *region =
        throttle_name_region(delivery->loader->throttle, span_of_bytes(file->first_row));
    return fail(
        error, FERRY_ERROR_FAILED,
        "%s does not load %s, and only that server's log says why. Check that it can read and write the "
        "file under that name (--bulk-as gives another) and has its compression (--compress gives another)",
        region, name);
}

/* A server that is flushing the region gives a file no sequence id, and reports success all the same. Its
 * cells then lose to any with the same key, and those of another cluster's store file may stay unseen. A load
 * into several families keeps flushes out. */
static gboolean note_last_load(Delivery *delivery, GError **error)
{
    const Loader *loader = delivery->loader;
    const StoreFile *file = g_queue_peek_head(&delivery->group);
    gboolean matters = loader->keeps_files && !file->is_ours;
    StoreListing store = {.last_load = NEEDS_NO_PRECEDENCE};
    if (!matters && delivery->group.length == 1 && !delivery->run->replaces_nothing &&
        !table_has_rows(loader->target, &delivery->rows, &matters, error))
        return FALSE;
    if (matters && !count_files(loader->target, file, FALSE, &store, error))
        return FALSE;
    delivery->last_load = store.last_load;
    return TRUE;
}

/* A file without precedence is loaded again, if it is still there. */
static gboolean confirm_load(Delivery *delivery, GError **error)
{
    LoadRun *run = delivery->run;
    StoreListing store = {0};
    if (delivery->last_load != NEEDS_NO_PRECEDENCE &&
        !count_files(delivery->loader->target, g_queue_peek_head(&delivery->group), FALSE, &store, error))
        return FALSE;
    run->lacks_precedence = store.last_load <= delivery->last_load;
    if (run->lacks_precedence) {
        run->gave_up = ++delivery->repeats == MOST_REPEATS;
        return look_for_files(delivery, error);
    }
    run->files_loaded += delivery->group.length;
    delivery->rewrites = delivery->refusals = delivery->repeats = 0;
    delivery->backoff = (Backoff){0};
    store_files_clear(&delivery->group);
    return TRUE;
}

/* Each try starts from the regions and the last check again, since both may be out of date by then. */
static gboolean send_group(Delivery *delivery, GError **error)
{
    Table *target = delivery->loader->target;
    GError *failure = NULL;
    gboolean loaded = FALSE;
    if (call_load(delivery, &loaded, &failure) && loaded)
        return confirm_load(delivery, error);
    forget_regions(delivery->loader);
    if (failure == NULL && ++delivery->refusals == MOST_REFUSALS)
        return fail_refused(delivery, error);
    return (failure != NULL ? table_back_off(target, &delivery->backoff, failure, error)
                            : sleep_unless_stopped(target->endpoint.stop,
                                                   LOOK_AGAIN_IN * (delivery->refusals - 1), error)) &&
           look_for_files(delivery, error);
}

static gboolean deliver_group(Delivery *delivery, GError **error)
{
    LoadRun *run = delivery->run;
    guint changed_before = g_hash_table_size(run->changed);
    for (const GList *link = delivery->group.head; link != NULL; link = link->next) {
        if (!wait_for_room(delivery->loader, link->data, error))
            return FALSE;
    }
    if (!note_last_load(delivery, error) ||
        !run->check(&delivery->rows, &delivery->group, run->changed, run->data, error))
        return FALSE;
    return g_hash_table_size(run->changed) > changed_before ? drop_changed_rows(delivery, error)
                                                            : send_group(delivery, error);
}

static gboolean deliver_next(Delivery *delivery, GError **error)
{
    Loader *loader = delivery->loader;
    g_autoptr(GArray) regions = known_regions(loader, error);
    if (regions == NULL)
        return FALSE;
    guint at =
        find_region(regions, span_of_bytes(((StoreFile *)g_queue_peek_head(delivery->files))->first_row));
    if (!gather(delivery, regions, &g_array_index(regions, Region, at).range, error))
        return FALSE;
    /* So that two loads do not count on the same room. */
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&loader->region_locks[at % REGION_LOCKS]);
    gboolean going = delivery->group.length == 0 || deliver_group(delivery, error);
    for (StoreFile *file; (file = g_queue_pop_head(&delivery->group)) != NULL;)
        store_files_insert(delivery->files, file);
    return going;
}

gboolean loader_load(Loader *loader, GQueue *files, LoadRun *run, GError **error)
{
    Delivery delivery = {.loader = loader, .run = run, .files = files};
    gboolean going = TRUE;
    while (going && files->length > 0 && !run->gave_up)
        going = deliver_next(&delivery, error);
    key_range_clear(&delivery.rows);
    store_files_clear(files);
    return going;
}
