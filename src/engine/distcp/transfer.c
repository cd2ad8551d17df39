/* One file: whether to skip it, append to it or replace it, and doing so. */
#include "engine/distcp/run.h"
#include "format/reader.h"

enum {
    MOST_TRIES = 3,
};

typedef enum {
    ACTION_SKIP,
    ACTION_WITHHOLD, /* it differs, and no flag allows to replace it */
    ACTION_APPEND,
    ACTION_REPLACE,
} Action;

static FileAttributes attributes_to_keep(const Run *run, const Node *source)
{
    const FileAttributes *of = &source->info.attributes;
    return (FileAttributes){.owner = preserves(run, 'u') ? of->owner : NULL,
                            .group = preserves(run, 'g') ? of->group : NULL,
                            .mode = preserves(run, 'p') || preserves(run, 'a') ? of->mode : -1,
                            .replication = preserves(run, 'r') ? of->replication : -1,
                            /* Always, so that the checksums can be compared. */
                            .block_size = of->block_size,
                            .modified_ms = preserves(run, 't') ? of->modified_ms : -1,
                            .accessed_ms = preserves(run, 't') ? of->accessed_ms : -1};
}

static gboolean bring_extra(Run *run, const Node *source, const char *path, FileExtra extra, GError **error)
{
    g_autoptr(json_t) value = source->store->get_extra(source->store, source->path, extra, error);
    return value != NULL && run->target->set_extra(run->target, path, extra, value, error);
}

gboolean bring_attributes(Run *run, const Node *source, const char *path, const Node *present, GError **error)
{
    FileAttributes to = attributes_to_keep(run, source);
    if (present != NULL) {
        const FileAttributes *has = &present->info.attributes;
        to.owner = to.owner != has->owner ? to.owner : NULL;
        to.group = to.group != has->group ? to.group : NULL;
        to.mode = to.mode != has->mode ? to.mode : -1;
        to.replication = to.replication != has->replication ? to.replication : -1;
        if (to.modified_ms == has->modified_ms)
            to.modified_ms = to.accessed_ms = -1;
    }
    return run->settings->dry_run ||
           ((!preserves(run, 'x') || bring_extra(run, source, path, FILE_XATTRS, error)) &&
            (!preserves(run, 'a') || bring_extra(run, source, path, FILE_ACL, error)) &&
            run->target->set_attributes(run->target, path, &to, error));
}

static gboolean decide(Map *map, const Node *source, const Node *present, Action *out_action, GError **error)
{
    const DistcpSettings *settings = map->run->settings;
    *out_action = ACTION_REPLACE;
    if (present == NULL || map->run->replaces_all)
        return TRUE;
    gint64 size = present->info.size;
    gint64 blocks = source->info.attributes.block_size, present_blocks = present->info.attributes.block_size;
    gboolean has_grown = settings->append && size < source->info.size && !present->is_link;
    gboolean alike = (has_grown || size == source->info.size) &&
                     (!settings->update || !preserves(map->run, 'b') || blocks < 0 || present_blocks < 0 ||
                      blocks == present_blocks);
    if (alike && !settings->skip_checksums && !source->is_unchanged &&
        !starts_alike(map, source, present->path, size, &alike, error))
        return FALSE;
    if (alike)
        *out_action = has_grown ? ACTION_APPEND : ACTION_SKIP;
    else if (!settings->update)
        *out_action = ACTION_WITHHOLD;
    return TRUE;
}

static gboolean pour(Map *map, const Node *source, gpointer reading, gpointer writing, gint64 at,
                     GError **error)
{
    for (gssize got = MAP_BUFFER_BYTES; got == MAP_BUFFER_BYTES && at <= source->info.size; at += got) {
        got = read_fully(source->store, reading, map->buffer, MAP_BUFFER_BYTES, error);
        if (got < 0 || !map->run->target->write(writing, (Span){map->buffer, (gsize)got}, error) ||
            !map_pace(map, got, error))
            return FALSE;
    }
    return at == source->info.size ||
           fail(error, FERRY_ERROR_FAILED,
                "%s%s changes while it is copied; run again when its writer has closed it",
                source->store->origin, source->path);
}

/* Sends the source to a new file, or what the `present` one lacks to its end. */
static gboolean send_file(Map *map, const Node *source, const char *path, const Node *present, GError **error)
{
    FileStore *target = map->run->target;
    FileAttributes like = attributes_to_keep(map->run, source);
    gint64 offset = present != NULL ? present->info.size : 0;
    /* A local file's .crc stays behind, so this is the last chance to see that the file is damaged. */
    if (source->store->checksum == NULL && target->checksum != NULL &&
        !file_check_crcs(source->store, source->path, error))
        return FALSE;
    gpointer reading = source->store->open(source->store, source->path, offset, error);
    if (reading == NULL)
        return FALSE;
    gpointer writing = present != NULL ? target->append(target, path, offset, error)
                                       : target->create_like(target, path, &like, error);
    gboolean poured = writing != NULL && pour(map, source, reading, writing, offset, error);
    source->store->close(reading);
    if (!poured && writing != NULL)
        target->abandon(writing);
    gboolean alike = TRUE;
    if (!poured || !target->finish(writing, error) ||
        (!map->run->settings->skip_checksums &&
         !starts_alike(map, source, path, source->info.size, &alike, error)))
        return FALSE;
    return alike ? bring_attributes(map->run, source, path, NULL, error)
                 : fail(error, FERRY_ERROR_FAILED,
                        "the copy of %s%s differs from it; it is being written, or was damaged on the way",
                        source->store->origin, source->path);
}

/* Hadoop keeps the checksums of a local file beside it, and would take the new contents for damage. */
static gboolean drop_stale_crc(const Run *run, const Node *present, GError **error)
{
    if (present == NULL || present->parent == NULL || run->target->checksum != NULL)
        return TRUE;
    g_autofree char *name = g_strconcat(present->parent->name, "/.", node_base_name(present), ".crc", NULL);
    const Node *crc = tree_find(run->present, name);
    return crc == NULL || tree_find(run->sources, name) != NULL ||
           run->target->remove(run->target, crc->path, error);
}

static gboolean replace(Map *map, const Node *source, GError **error)
{
    FileStore *target = map->run->target;
    g_autofree char *path = target_path_of(map->run, source->name), *folder = g_path_get_dirname(path);
    g_autofree char *unique = g_uuid_string_random();
    g_autofree char *partial =
        g_strconcat(g_str_equal(folder, "/") ? "" : folder, "/" PARTIAL_PREFIX, unique, NULL);
    if (send_file(map, source, partial, NULL, error) && target->rename(target, partial, path, error))
        return TRUE;
    target->remove(target, partial, NULL);
    return FALSE;
}

static gboolean withhold(Run *run, const Node *source, const Node *present)
{
    run->tally->withheld++;
    g_warning("left as it is, though it differs (-update replaces it): %s%s", run->target->origin,
              present->path);
    log_node(run, "SKIP", source, "the target's file differs");
    return TRUE;
}

static gboolean skip(Run *run, const Node *source, const Node *present, GError **error)
{
    if (!bring_attributes(run, source, present->path, present, error))
        return FALSE;
    run->tally->skipped++;
    log_node(run, "SKIP", source, NULL);
    return TRUE;
}

static gboolean try_file(Map *map, const Node *source, gboolean is_first_try, GError **error)
{
    Run *run = map->run;
    const Node *present = tree_find(run->present, source->name);
    Action action;
    if (source->info.kind != FILE_PLAIN)
        return fail(error, FERRY_ERROR_FAILED, "%s%s is %s; filter it out, or go on past it with -i",
                    source->store->origin, source->path,
                    source->info.kind == FILE_MISSING ? "gone, or a broken link" : "no plain file");
    if (!decide(map, source, present, &action, error))
        return FALSE;
    if (action == ACTION_SKIP)
        return skip(run, source, present, error);
    if (action == ACTION_WITHHOLD)
        return withhold(run, source, present);
    /* After a failure the end of the target's file is in doubt. */
    gboolean appends = action == ACTION_APPEND && is_first_try;
    if (!run->settings->dry_run &&
        !(drop_stale_crc(run, present, error) &&
          (appends ? send_file(map, source, present->path, present, error) : replace(map, source, error))))
        return FALSE;
    run->tally->files++;
    run->tally->bytes += source->info.size - (appends ? present->info.size : 0);
    if (run->settings->log_copies)
        log_node(run, appends ? "FILE_APPENDED" : "FILE_COPIED", source, NULL);
    return TRUE;
}

gboolean bring_file(Map *map, Node *source, G_GNUC_UNUSED gpointer unused, GError **error)
{
    Run *run = map->run;
    g_autoptr(GError) failure = NULL;
    for (guint tries = 0; tries < MOST_TRIES; tries++) {
        g_clear_error(&failure);
        if ((tries == 0 || source->store->stat(source->store, source->path, &source->info, &failure)) &&
            try_file(map, source, tries == 0, &failure))
            return TRUE;
        if (!check_not_stopped(run->stop, error))
            return FALSE;
    }
    run->tally->failed++;
    log_node(run, "FAIL", source, failure->message);
    if (!run->settings->ignore_failures)
        return fail(error, FERRY_ERROR_FAILED, "%s", failure->message);
    g_warning("%s", failure->message);
    return TRUE;
}
