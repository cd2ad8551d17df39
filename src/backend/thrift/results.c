#include "backend/thrift/results.h"

void results_skip_field(ThriftProtocol *protocol, const Field *field)
{
    Link *link = (Link *)protocol->transport;
    if (field->type == T_BOOL)
        wire_read_bool(link, field);
    else if (field->type == T_STRING)
        link_read_slowly(link, NULL, wire_read_length(link, VALUE_MAX));
    else if (thrift_protocol_skip(protocol, field->type, NULL) < 0)
        link_fail_garbled(link, "a field of unknown type");
}

/* Cells that share the bytes of their family compare quickly. */
static inline Span read_family(Link *link, Batch *batch)
{
    guint8 name[FAMILY_MAX];
    Span family = {name, wire_read_length(link, sizeof name)};
    link_read(link, name, family.len);
    const Cell *last = batch_last(batch);
    return last != NULL && span_equal(last->family, family) ? last->family : batch_keep(batch, family);
}

static gboolean is_known_type(guint8 type)
{
    return type == CELL_PUT || (type >= CELL_DELETE_VERSION && type <= CELL_DELETE_FAMILY && type % 2 == 0);
}

static void read_cell(ThriftProtocol *protocol, Span row, gboolean raw, Batch *batch)
{
    Link *link = (Link *)protocol->transport;
    Cell cell = {.row = row, .type = raw ? 0 : CELL_PUT, .timestamp = -1};
    for (Field field = {0}; wire_read_field(link, &field);) {
        if (wire_is(&field, 1, T_STRING))
            cell.family = read_family(link, batch);
        else if (wire_is(&field, 2, T_STRING))
            cell.qualifier = wire_read_span(link, batch);
        else if (wire_is(&field, 3, T_STRING))
            cell.value = wire_read_span(link, batch);
        else if (wire_is(&field, 4, T_I64))
            cell.timestamp = wire_read_i64(link);
        else if (wire_is(&field, 6, T_BYTE))
            cell.type = wire_read_byte(link);
        else
            results_skip_field(protocol, &field);
    }
    if (cell.type == 0 && link->error == NULL)
        ferry_set_error(
            &link->error, FERRY_ERROR_FAILED,
            "the gateway does not tell delete markers from empty cells, though its release should");
    if (cell.family.len == 0 || cell.qualifier.data == NULL || cell.value.data == NULL ||
        cell.timestamp < 0 || !is_known_type(cell.type))
        link_fail_garbled(link, "an incomplete cell");
    batch_add(batch, &cell);
}

/* A row that comes in several results is stored once. */
static Span keep_row(const Results *results, Link *link, Batch *batch)
{
    Span row = {results->row, results->row_len};
    const Cell *last = batch_last(batch);
    int order = last != NULL ? span_compare(last->row, row) : -1;
    if (order > 0 || row.len == 0)
        link_fail_garbled(link, "rows out of order");
    return order == 0 ? last->row : batch_keep(batch, row);
}

static void read_result_field(Results *results, ThriftProtocol *protocol)
{
    Link *link = (Link *)protocol->transport;
    if (!wire_read_field(link, &results->field)) {
        results->in_result = FALSE;
    } else if (wire_is(&results->field, 1, T_STRING)) {
        results->row_len = wire_read_length(link, sizeof results->row);
        link_read(link, results->row, results->row_len);
    } else if (wire_is(&results->field, 2, T_LIST)) {
        results->cells_left = results->cells_in_last_result = wire_read_list(link);
    } else if (wire_is(&results->field, 4, T_BOOL)) {
        results->partial = wire_read_bool(link, &results->field);
    } else {
        results_skip_field(protocol, &results->field);
    }
}

void results_begin(Results *results, Link *link)
{
    results->count = results->results_left = wire_read_list(link);
    results->cells_left = results->cells_in_last_result = 0;
    results->in_result = results->partial = FALSE;
}

gboolean results_read(Results *results, ThriftProtocol *protocol, gsize bytes, Batch *batch)
{
    Link *link = (Link *)protocol->transport;
    while (link->error == NULL) {
        if (results->cells_left > 0) {
            if (batch->bytes >= bytes)
                return FALSE;
            Span row = keep_row(results, link, batch);
            for (; results->cells_left > 0 && link->error == NULL; results->cells_left--) {
                read_cell(protocol, row, results->raw, batch);
                if (batch->bytes >= bytes && results->cells_left > 1) {
                    results->cells_left--;
                    break;
                }
            }
        } else if (results->in_result) {
            read_result_field(results, protocol);
        } else if (results->results_left > 0) {
            results->results_left--;
            results->in_result = TRUE;
            results->partial = FALSE;
            results->field = (Field){0};
            results->row_len = 0;
        } else {
            break;
        }
    }
    return TRUE;
}
