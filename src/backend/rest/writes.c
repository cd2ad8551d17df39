/* Keys travel in the body, where any bytes are safe. The row in the URL is not looked at. */
#include "backend/rest/client.h"

static gboolean send_cells(Client *client, const char *path, const Cell *const *cells, gsize count,
                           GError **error)
{
    cell_set_write(client->body, cells, count);
    WebRequest request = {"PUT",
                          path,
                          CELL_SET_TYPE,
                          CELL_SET_TYPE,
                          {client->body->data, client->body->len},
                          TRUE,
                          client->connection.endpoint->stop};
    return client_begin(client, request, error);
}

gboolean rest_put(Connection *connection, const Cell *const *cells, gsize count, GError **error)
{
    return send_cells((Client *)connection, "row", cells, count, error) &&
           client_finish((Client *)connection, error);
}

/* The check is the row's last cell. To HBase, expecting an empty value is expecting none. */
static gboolean send_with_check(Client *client, const char *path, GPtrArray *cells, const Cell *check,
                                gboolean *out_passed, GError **error)
{
    g_ptr_array_add(cells, (gpointer)check);
    if (!send_cells(client, path, (const Cell *const *)cells->pdata, cells->len, error))
        return FALSE;
    *out_passed = client_status(client) != 304;
    return !*out_passed || client_finish(client, error);
}

gboolean rest_check_and_put(Connection *connection, CheckedPut *puts, gsize count, GError **error)
{
    for (CheckedPut *put = puts; put < puts + count; put++) {
        g_autoptr(GPtrArray) cells = g_ptr_array_new();
        Cell check = *put->cells[0];
        gboolean passed;
        /* A repeat of a put that was applied would fail its own check. */
        if (put->applied)
            continue;
        if (check.qualifier.len == 0)
            return fail(error, FERRY_ERROR_REJECTED, "REST cannot check a column whose qualifier is empty");
        check.value = put->expected != NULL ? put->expected->value : (Span){0};
        for (gsize i = 0; i < put->count; i++)
            g_ptr_array_add(cells, (gpointer)put->cells[i]);
        if (!send_with_check((Client *)connection, "row?check=put", cells, &check, &passed, error))
            return FALSE;
        put->applied = passed;
    }
    return TRUE;
}

/* Only a checked delete names exact versions. Its check is that a column which nobody has is absent. */
gboolean rest_delete(Connection *connection, const Cell *const *cells, gsize count, GError **error)
{
    g_autofree Cell *versions = g_new(Cell, count);
    for (gsize first = 0, end; first < count; first = end) {
        g_autoptr(GPtrArray) row = g_ptr_array_new();
        g_autofree char *nobodys = g_uuid_string_random();
        Cell check = {
            .row = cells[first]->row, .family = cells[first]->family, .qualifier = span_of_text(nobodys)};
        gboolean passed;
        end = first + row_length(cells + first, count - first);
        for (gsize i = first; i < end; i++) {
            versions[i] = *cells[i];
            versions[i].value = (Span){0};
            g_ptr_array_add(row, &versions[i]);
        }
        if (!send_with_check((Client *)connection, "row?check=delete", row, &check, &passed, error))
            return FALSE;
        if (!passed)
            return fail(error, FERRY_ERROR_DOUBTFUL, "the gateway left a delete undone");
    }
    return TRUE;
}
