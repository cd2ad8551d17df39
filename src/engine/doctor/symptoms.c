/* What would not travel, or needs care. docs/doctor.md lists the kinds. */
#include "core/print_map.h"
#include "core/units.h"
#include "engine/doctor/examination.h"

#define HBASE_LARGEST_CELL (10 * MIB)
/* As milliseconds, the times before this are in 1973 at the latest; as seconds they reach the year 5000. */
#define LEAST_MILLISECONDS ((gint64)1e11)
#define LEAST_MICROSECONDS ((gint64)1e14)
#define FUTURE_MS ((gint64)60 * 1000)
/* The default --clock-skew allows for this much. */
#define CLOCK_DOUBT_MS 1000

G_GNUC_PRINTF(3, 4) static void note(Examination *examination, const char *kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Symptom symptom = {kind, g_strdup_vprintf(format, arguments)};
    va_end(arguments);
    g_array_append_val(examination->diagnosis->symptoms, symptom);
}

/* For what a sample shows, one example is enough. */
static gboolean is_noted(const Examination *examination, const char *kind)
{
    const GArray *symptoms = examination->diagnosis->symptoms;
    for (guint i = 0; i < symptoms->len; i++) {
        if (g_str_equal(g_array_index(symptoms, Symptom, i).kind, kind))
            return TRUE;
    }
    return FALSE;
}

static void check_family(Examination *examination, const Family *origin)
{
    const Schema *schema = examination->diagnosis->target.schema;
    const Family *found = schema != NULL ? schema_find_family(schema, span_of_bytes(origin->name)) : origin;
    g_autofree char *name = span_escape(span_of_bytes(origin->name));
    if (found == NULL) {
        note(examination, "missing-family",
             "The target has no family '%s'. Add it, map it with --rename, or leave it out with --columns.",
             name);
        return;
    }
    const Retention *source = &origin->retention, *target = &found->retention;
    if (target->versions < MIN(source->versions, examination->settings->selection->versions))
        note(examination, "fewer-versions",
             "Family '%s' keeps %" G_GINT64_FORMAT " versions on the source and %" G_GINT64_FORMAT
             " on the target. Raise VERSIONS there, or give --versions or --accept-loss versions.",
             name, source->versions, target->versions);
    if (retention_expires_sooner(target, source))
        note(examination, "shorter-ttl",
             "Family '%s' expires cells sooner on the target, with a TTL of %" G_GINT64_FORMAT
             " s and MIN_VERSIONS %" G_GINT64_FORMAT
             ", so older cells cannot be copied. Raise them there, or give --accept-loss ttl.",
             name, target->ttl_ms / 1000, target->min_versions);
    if (source->by_write_order || target->by_write_order)
        note(examination, "new-version-behavior",
             "Family '%s' has NEW_VERSION_BEHAVIOR, where the order of writes decides what a delete hides. "
             "Its visible cells travel; --raw is refused.",
             name);
}

void check_definitions(Examination *examination)
{
    const Diagnosis *diagnosis = examination->diagnosis;
    g_autoptr(Schema) origins =
        selection_target_schema(examination->settings->selection, diagnosis->source.schema);
    for (guint i = 0; i < origins->families->len; i++)
        check_family(examination, origins->families->pdata[i]);
    if (schema_has_phoenix(diagnosis->source.schema))
        note(examination, "phoenix",
             "The source has Phoenix coprocessors. Its cells travel, but Phoenix's metadata does not: create "
             "the table in Phoenix on the target, and rebuild its indexes afterwards.");
    if (examination->target_has_rows)
        note(examination, "purge-deletes",
             "The target is in use. If its applications delete copied cells, set "
             "hbase.hstore.time.to.purge.deletes there to a day or so while the job runs, so that no "
             "compaction drops a delete before hbferry has seen it.");
    if (!table_can(diagnosis->source.table, CAN_CARRY_CELL_TTL))
        note(
            examination, "cell-tags",
            "Gateways hide a cell's own TTL, visibility label and ACL. If the source's applications set any, "
            "such cells arrive without it: they never expire, and everyone can read them. An hbase:// "
            "address shows them.");
    else if (diagnosis->target.table != NULL && !table_can(diagnosis->target.table, CAN_CARRY_CELL_TTL))
        note(examination, "cell-tags",
             "A gateway takes no cell's own TTL, so cells that have one are withheld. Give the target an "
             "hbase:// address, or --accept-loss cell-ttl.");
}

void check_clocks(Examination *examination)
{
    const Patient *patients[] = {&examination->diagnosis->source, &examination->diagnosis->target};
    for (gsize i = 0; i < G_N_ELEMENTS(patients); i++) {
        gint64 ahead = patients[i]->clock_ahead;
        g_autofree char *skew = format_duration(ABS(ahead) * G_TIME_SPAN_MILLISECOND);
        if (ABS(ahead) > CLOCK_DOUBT_MS)
            note(examination, "clock-skew",
                 "The %s's clock is at least %s %s this machine's. Set the clocks, or make --clock-skew and "
                 "--overlap longer than that.",
                 patients[i]->table->role, skew, ahead > 0 ? "ahead of" : "behind");
    }
}

static void check_timestamp(Examination *examination, const Cell *cell, gint64 now)
{
    if ((cell->timestamp >= LEAST_MILLISECONDS && cell->timestamp <= now + FUTURE_MS) ||
        is_noted(examination, "odd-timestamps"))
        return;
    const char *looks = cell->timestamp >= LEAST_MICROSECONDS ? "looks like microseconds or nanoseconds"
                        : cell->timestamp > now               ? "is in the future"
                                                              : "looks like seconds or a counter";
    g_autofree char *row = span_escape(cell->row);
    note(examination, "odd-timestamps",
         "Row '%s' has the timestamp %" G_GINT64_FORMAT ", which %s. It is copied as it is, but --since and "
         "TTLs read it as milliseconds, and a sync may find such changes only in its sweeps. If the target's "
         "applications write such timestamps too, give --check-put.",
         row, cell->timestamp, looks);
}

static void check_size(Examination *examination, const Cell *cell)
{
    /* A back end keeps its requests to half of what its gateway takes by default. */
    const Table *target = examination->diagnosis->target.table;
    gsize limit =
        MIN((gsize)HBASE_LARGEST_CELL, target != NULL ? 2 * target->endpoint.max_request : G_MAXSIZE);
    if (cell_size(cell) <= limit || is_noted(examination, "oversized-cell"))
        return;
    g_autofree char *row = span_escape(cell->row);
    g_autofree char *size = format_size((double)cell_size(cell));
    note(examination, "oversized-cell",
         "Row '%s' has a cell of %s. The target rejects it unless %s is raised there; the report then names "
         "it.",
         row, size,
         cell_size(cell) > HBASE_LARGEST_CELL
             ? "hbase.server.keyvalue.maxsize, and hbase.client.keyvalue.maxsize of its gateway,"
             : "hbase.regionserver.thrift.framed.max_frame_size_in_mb");
}

void note_huge_row(gpointer data, Span row)
{
    Examination *examination = data;
    g_autofree char *key = span_escape(row);
    g_autofree char *size = format_size((double)examination->walk.pager.most_bytes);
    if (!is_noted(examination, "huge-row"))
        note(examination, "huge-row",
             "Row '%s' holds more than %s. It is copied in parts, but was not examined.", key, size);
}

static gboolean check_overlap(Examination *examination, Batch *batch, GError **error)
{
    g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(Span));
    g_auto(PrintMap) held = {0};
    selection_rename(examination->settings->selection, batch, NULL);
    cells_fingerprint(batch->cells);
    print_map_reset(&held, batch->cells.len);
    for (const Cell *cell = batch->cells.at; cell < batch->cells.at + batch->cells.len; cell++) {
        print_map_set(&held, cell->print, 1);
        if (cell == batch->cells.at || !cell_same_row(cell - 1, cell))
            g_array_append_val(keys, cell->row);
    }

    g_autoptr(Batch) found = batch_new();
    for (gsize done = 0, count; done < keys->len; done += MAX(count, 1)) {
        count = keys->len - done;
        if (!pager_read_keys(&examination->target, &g_array_index(keys, Span, done), &count, found, error))
            return FALSE;
        cells_fingerprint(found->cells);
        for (gsize i = 0; i < found->cells.len; i++) {
            if (print_map_get(&held, found->cells.at[i].print) != 0)
                continue;
            g_autofree char *row = span_escape(found->cells.at[i].row);
            note(
                examination, "overlapping-keys",
                "Row '%s' is on both sides, and the target has cells there that the source lacks. By default "
                "those stay, and what they are in the way of is reported. 'copy --dry-run' lists all.",
                row);
            return TRUE;
        }
    }
    return TRUE;
}

gboolean check_page(gpointer data, Batch *batch, GError **error)
{
    Examination *examination = data;
    gint64 now = now_ms();
    for (gsize i = 0; i < batch->cells.len; i++) {
        check_timestamp(examination, &batch->cells.at[i], now);
        check_size(examination, &batch->cells.at[i]);
    }
    return !examination->target_has_rows || is_noted(examination, "overlapping-keys") ||
           check_overlap(examination, batch, error);
}
