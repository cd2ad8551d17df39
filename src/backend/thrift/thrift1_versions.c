#include "backend/thrift/thrift1_versions.h"

#include "backend/thrift/calls.h"
#include "backend/thrift/request.h"
#include "backend/thrift/thrift1_results.h"

enum {
    /* Calls must fit the sockets' buffers, or both ends would wait to write. */
    MOST_BYTES_IN_FLIGHT = 32 * 1024,
    /* From so many columns on it pays to ask first whether the family has any older version. */
    LEAST_COLUMNS_TO_SURVEY = 3,
};

static gint64 versions_of_family(const Session *session, const Query *query, Span family)
{
    return MIN(schema_retention(session->schema, family).versions, query->versions);
}

gboolean versions_are_wanted(Session *session, const Query *query, gboolean *out_wanted, GError **error)
{
    *out_wanted = FALSE;
    if (query->versions == 1)
        return TRUE;
    if (session->schema == NULL && !thrift1_describe(&session->connection, &session->schema, error))
        return FALSE;
    if (session->schema == NULL)
        return fail(error, FERRY_ERROR_FAILED, "the table does not exist any more");
    for (guint i = 0; i < session->schema->families->len; i++) {
        const Family *family = session->schema->families->pdata[i];
        gboolean selected = query->columns == NULL || query->columns->len == 0;
        for (guint c = 0; !selected && c < query->columns->len; c++)
            selected = g_bytes_equal(g_array_index(query->columns, Column, c).family, family->name);
        *out_wanted |= selected && family->retention.versions > 1;
    }
    return !*out_wanted || query->filter == NULL ||
           fail(error, FERRY_ERROR_REFUSED,
                "Thrift1 cannot apply --filter to older versions; add --versions 1, or use Thrift2");
}

static void write_question(Session *session, const Query *query, const Cell *cell, gboolean whole_family)
{
    Link *link = session->link;
    begin_call(session, "getVerTs");
    write_binary(link, 2, cell->row);
    if (whole_family)
        write_binary(link, 3, cell->family);
    else
        link_advance(link, wire_put_column(link, link_reserve(link, cell_column_len(cell) + WIRE_FIELD_ROOM),
                                           3, cell));
    write_i64(link, 4, query->until);
    gint32 versions = whole_family ? 2 : (gint32)versions_of_family(session, query, cell->family);
    link_advance(link, wire_put_i32(link, link_reserve(link, WIRE_FIELD_ROOM), 5, versions));
    write_stop(link);
    link_end_message(link);
}

static gboolean has_room(const Session *session, gsize calls)
{
    return calls < session->link->channel->pipeline_depth && session->link->out_len < MOST_BYTES_IN_FLIGHT;
}

/* Replaces the batch's cells with the answer's, which are placed at `column`. */
static gboolean read_answer(Session *session, const Cell *column, Batch *answer, GError **error)
{
    batch_clear(answer);
    gsize count = session_begin_reply(session, "getVerTs", T_LIST) ? wire_read_list(session->link) : 0;
    for (Cell cell = *column; count > 0 && session->link->error == NULL; count--) {
        read_cell_contents(session, answer, &cell);
        batch_add(answer, &cell);
    }
    if (session_end_reply(session, error))
        return TRUE;
    /* More answers may be on their way. */
    session->connection.broken = TRUE;
    return FALSE;
}

static gboolean have_same_contents(Cells a, Cells b)
{
    for (gsize i = 0; i < a.len && a.len == b.len; i++) {
        if (a.at[i].timestamp != b.at[i].timestamp || !span_equal(a.at[i].value, b.at[i].value))
            return FALSE;
    }
    return a.len == b.len;
}

static gsize count_unsettled(const guint8 *settled, gsize len)
{
    gsize count = 0;
    for (gsize i = 0; i < len; i++)
        count += !settled[i];
    return count;
}

/* A family's cells come with no qualifiers, which is enough to see that it has just the newest. */
static gboolean survey_families(Session *session, const Query *query, Cells newest, guint8 *settled,
                                GError **error)
{
    g_autoptr(Batch) answer = batch_new();
    g_autoptr(GArray) asked = g_array_new(FALSE, FALSE, sizeof(Cells));
    for (Cells left = newest, row = {0}; left.len + row.len > 0; g_array_set_size(asked, 0)) {
        while (left.len + row.len > 0 && has_room(session, asked->len)) {
            if (row.len == 0)
                row = cells_take_row(&left, left.at->row);
            Cells family = cells_take_family(&row, row.at->family);
            if (count_unsettled(settled + (family.at - newest.at), family.len) >= LEAST_COLUMNS_TO_SURVEY) {
                write_question(session, query, family.at, TRUE);
                g_array_append_val(asked, family);
            }
        }
        if (asked->len > 0)
            link_send(session->link);
        for (guint i = 0; i < asked->len; i++) {
            Cells family = g_array_index(asked, Cells, i);
            if (!read_answer(session, family.at, answer, error))
                return FALSE;
            if (have_same_contents(family, answer->cells))
                memset(settled + (family.at - newest.at), TRUE, family.len);
        }
    }
    return TRUE;
}

static gboolean has_whole_families(const Query *query)
{
    for (guint i = 0; query->columns != NULL && i < query->columns->len; i++) {
        if (g_array_index(query->columns, Column, i).qualifier != NULL)
            return FALSE;
    }
    return query->since == 0;
}

/* Gives the number of columns that one round of calls has dealt with, or 0 after a failure. */
static gsize fetch_columns(Session *session, const Query *query, Cells newest, const guint8 *settled,
                           Batch *batch, GError **error)
{
    g_autoptr(Batch) answer = batch_new();
    gsize count = 0, calls = 0;
    for (; count < newest.len && has_room(session, calls); count++) {
        if (!settled[count]) {
            write_question(session, query, &newest.at[count], FALSE);
            calls++;
        }
    }
    if (calls > 0)
        link_send(session->link);
    for (gsize i = 0; i < count; i++) {
        gsize before = batch->cells.len;
        if (!settled[i] && !read_answer(session, &newest.at[i], answer, error))
            return 0;
        for (gsize v = 0;
             !settled[i] && v < answer->cells.len && answer->cells.at[v].timestamp >= query->since; v++)
            batch_add_copy(batch, &answer->cells.at[v]);
        /* A column that has gone since the scan stays as it was seen, so that a page never ends up empty. */
        if (batch->cells.len == before)
            batch_add_copy(batch, &newest.at[i]);
    }
    return count;
}

Cells whole_rows_of(Cells newest, const Page *page)
{
    Cells whole = newest;
    while (page != NULL && page->last_row_cut && whole.len > 0 &&
           cell_same_row(&newest.at[whole.len - 1], &newest.at[newest.len - 1]))
        whole.len--;
    return whole;
}

gboolean versions_fetch(Session *session, const Query *query, Cells newest, const guint8 *lone, Page *page,
                        Batch *batch, GError **error)
{
    g_autofree guint8 *settled = g_malloc0(newest.len + 1);
    Cells whole_rows = whole_rows_of(newest, page);
    for (gsize i = 0; i < newest.len; i++)
        settled[i] = i >= whole_rows.len || (lone != NULL && lone[i]) ||
                     versions_of_family(session, query, newest.at[i].family) == 1;
    if (page != NULL && has_whole_families(query) &&
        !survey_families(session, query, whole_rows, settled, error))
        return FALSE;

    for (gsize at = 0, count; at < newest.len; at += count) {
        if (page != NULL && at > 0 && batch->bytes >= page->bytes) {
            page->overflowed = TRUE;
            page->last_row_cut = cell_same_row(&newest.at[at], &newest.at[at - 1]);
            break;
        }
        count = fetch_columns(session, query, (Cells){newest.at + at, newest.len - at}, settled + at, batch,
                              error);
        if (count == 0)
            return FALSE;
    }
    return TRUE;
}
