#include "backend/thrift/thrift1_results.h"

void read_cell_contents(Session *session, Batch *batch, Cell *cell)
{
    Link *link = session->link;
    cell->type = CELL_PUT;
    cell->timestamp = -1;
    cell->value = span_of_text("");
    for (Field field = {0}; wire_read_field(link, &field);) {
        if (wire_is(&field, 1, T_STRING))
            cell->value = wire_read_span(link, batch);
        else if (wire_is(&field, 2, T_I64))
            cell->timestamp = wire_read_i64(link);
        else
            results_skip_field(session->protocol, &field);
    }
    if (cell->timestamp < 0)
        link_fail_garbled(link, "an incomplete cell");
}

static void keep_cell(Reading *reading, const Cell *cell)
{
    Batch *batch = reading->batch;
    if (cell->timestamp < reading->query->since || reading->overflowed)
        return;
    reading->overflowed = batch->bytes >= reading->most_bytes && batch->cells.len > 0;
    if (reading->overflowed)
        reading->last_row_cut = cell_same_row(cell, batch_last(batch));
    else
        batch_add_copy(batch, cell);
}

/* A map's entry is a TColumn without its fields' headers. */
static void read_column(Reading *reading, gboolean is_entry)
{
    Session *session = reading->session;
    Link *link = session->link;
    gboolean is_kept = reading->query->since == 0 && reading->batch->bytes < reading->most_bytes;
    Batch *into = is_kept ? reading->batch : reading->passing;
    Cell cell = {.row = reading->row};
    Span column = is_entry ? wire_read_span(link, into) : (Span){0};
    if (is_entry)
        read_cell_contents(session, into, &cell);
    for (Field field = {0}; !is_entry && wire_read_field(link, &field);) {
        if (wire_is(&field, 1, T_STRING))
            column = wire_read_span(link, into);
        else if (wire_is(&field, 2, T_STRUCT))
            read_cell_contents(session, into, &cell);
        else
            results_skip_field(session->protocol, &field);
    }
    reading->bytes += cell.value.len + column.len + sizeof cell;
    if (!cell_set_column(&cell, column) || cell.type != CELL_PUT || cell.row.len == 0)
        link_fail_garbled(link, "an incomplete cell");
    else if (is_kept)
        batch_add(into, &cell);
    else
        keep_cell(reading, &cell);
    if (!is_kept)
        batch_clear(reading->passing);
}

static void read_key(Reading *reading)
{
    Session *session = reading->session;
    Span key = {session->results.row, wire_read_length(session->link, ROW_KEY_MAX)};
    link_read(session->link, session->results.row, key.len);
    const Cell *last = batch_last(reading->batch);
    int order = last != NULL ? span_compare(last->row, key) : -1;
    if (order > 0)
        link_fail_garbled(session->link, "rows out of order");
    if (order == 0)
        reading->row = last->row;
    else if (reading->query->since == 0 && reading->batch->bytes < reading->most_bytes)
        reading->row = batch_keep(reading->batch, key);
    else
        reading->row = key;
}

static void read_result(Reading *reading)
{
    Link *link = reading->session->link;
    Batch *batch = reading->batch;
    reading->row = (Span){0};
    for (Field field = {0}; wire_read_field(link, &field);) {
        gboolean is_map = wire_is(&field, 2, T_MAP);
        gsize first = batch->cells.len;
        if (wire_is(&field, 1, T_STRING)) {
            read_key(reading);
        } else if (is_map || wire_is(&field, 3, T_LIST)) {
            reading->cells_in_last_result = is_map ? wire_read_map(link) : wire_read_list(link);
            for (gsize i = 0; i < reading->cells_in_last_result && link->error == NULL; i++)
                read_column(reading, is_map);
        } else {
            results_skip_field(reading->session->protocol, &field);
        }
        /* Java orders the map by signed bytes. */
        if (is_map && batch->cells.len > first)
            cells_sort((Cells){batch->cells.at + first, batch->cells.len - first});
    }
}

gboolean read_results(Reading *reading, const char *method, GError **error)
{
    Session *session = reading->session;
    g_autoptr(Batch) passing = reading->passing = batch_new();
    reading->bytes = 0;
    reading->results = session_begin_reply(session, method, T_LIST) ? wire_read_list(session->link) : 0;
    for (gsize i = 0; i < reading->results && session->link->error == NULL; i++)
        read_result(reading);
    return session_end_reply(session, error);
}
