/* Puts, checked puts and deletes. Each cell's own type counts, and travels in the cell block. */
#include "backend/native/calls.h"

#include "core/keyvalue.h"

enum {
    ACTION_BYTES = 24,     /* in a request's message, at most */
    CONDITION_BYTES = 128, /* the same, besides its names and value */
};

/* Cells of one row that the server applies together. There is at least one: a delete with none would take the
 * whole row. */
typedef struct {
    const Cell *const *cells;
    gsize count;
    CheckedPut *check; /* or NULL */
    const Location *region;
    gsize bytes;
} Change;

typedef struct {
    Session *session;
    Hb__Mutation__Type type;
    const Change *changes; /* of one region */
    gsize count, bytes;
} Run;

typedef struct {
    Hb__Condition condition;
    Hb__Comparator comparator;
    Hb__BinaryComparator binary;
    Hb__Comparable comparable;
} WireCondition;

const Hb__MultiResponse *call_multi(Session *session, const Location *region, Hb__RegionAction **groups,
                                    gsize count, Span block, GError **error)
{
    Hb__MultiRequest request = HB__MULTI_REQUEST__INIT;
    request.groups = groups;
    request.n_groups = count;
    Call call = {CLIENT_SERVICE, "Multi", &request.base, &hb__multi_response__descriptor, block};
    const Hb__MultiResponse *reply = session_call(session, &region->server, &call, error);
    return reply == NULL || reply->n_groups == count || fail_garbled(error, "a region has no outcome") ? reply
                                                                                                       : NULL;
}

const Hb__RegionOutcome *call_actions(Session *session, const Location *region, Hb__Action *actions,
                                      gsize count, Span block, GError **error)
{
    Hb__RegionName name = location_name(region);
    Hb__RegionAction group = HB__REGION_ACTION__INIT;
    g_autofree Hb__Action **list = g_new(Hb__Action *, count);
    for (gsize i = 0; i < count; i++) {
        list[i] = &actions[i];
        actions[i].index = (guint32)i;
    }
    group.region = &name;
    group.actions = list;
    group.n_actions = count;
    const Hb__MultiResponse *reply =
        call_multi(session, region, (Hb__RegionAction *[]){&group}, 1, block, error);
    if (reply == NULL)
        return NULL;
    if (reply->groups[0]->exception != NULL)
        session_fail_with_exception(session, reply->groups[0]->exception, error);
    else if (reply->groups[0]->n_outcomes == count || fail_garbled(error, "an action has no outcome"))
        return reply->groups[0];
    return NULL;
}

static guint8 *store_cell(guint8 *at, const Cell *cell, Hb__Mutation__Type type)
{
    Cell marker;
    if (type == HB__MUTATION__TYPE__DELETE && !cell_is_marker(cell)) {
        marker = (Cell){cell->row, cell->family, cell->qualifier, .timestamp = cell->timestamp,
                        .type = CELL_DELETE_VERSION};
        cell = &marker;
    }
    guint8 *end = keyvalue_store(at + 4, cell);
    if (cell->ttl != 0)
        end = tags_store(end, cell);
    store_big_endian(at, (gsize)(end - at) - 4, 4);
    return end;
}

static Span store_block(const Run *run, guint8 *block)
{
    guint8 *at = block;
    for (const Change *change = run->changes; change < run->changes + run->count; change++) {
        for (gsize i = 0; i < change->count; i++)
            at = store_cell(at, change->cells[i], run->type);
    }
    return (Span){block, (gsize)(at - block)};
}

static Hb__Mutation mutation_of(const Run *run, gsize index)
{
    Hb__Mutation mutation = HB__MUTATION__INIT;
    mutation.type = run->type;
    mutation.cells = (guint32)run->changes[index].count;
    return mutation;
}

static Hb__Condition *condition_of(const CheckedPut *check, WireCondition *wire)
{
    *wire = (WireCondition){HB__CONDITION__INIT, HB__COMPARATOR__INIT, HB__BINARY_COMPARATOR__INIT,
                            HB__COMPARABLE__INIT};
    wire->condition.row = wire_bytes(check->cells[0]->row);
    wire->condition.family = wire_bytes(check->cells[0]->family);
    wire->condition.qualifier = wire_bytes(check->cells[0]->qualifier);
    wire->condition.comparator = &wire->comparator;
    wire->comparator.binary = &wire->binary;
    wire->binary.comparable = &wire->comparable;
    wire->comparable.has_value = check->expected != NULL;
    if (check->expected != NULL)
        wire->comparable.value = wire_bytes(check->expected->value);
    return &wire->condition;
}

static gboolean send_alone(const Run *run, Span block, GError **error)
{
    CheckedPut *check = run->changes->check;
    Hb__RegionName name = location_name(run->changes->region);
    Hb__Mutation mutation = mutation_of(run, 0);
    Hb__MutateRequest request = HB__MUTATE_REQUEST__INIT;
    WireCondition condition;
    request.region = &name;
    request.mutation = &mutation;
    request.condition = check != NULL ? condition_of(check, &condition) : NULL;
    Call call = {CLIENT_SERVICE, "Mutate", &request.base, &hb__mutate_response__descriptor, block};
    const Hb__MutateResponse *reply = session_call(run->session, &run->changes->region->server, &call, error);
    /* A repeat of a put that was applied fails its own check. */
    if (reply != NULL && check != NULL)
        check->applied |= reply->applied;
    return reply != NULL;
}

/* A call that succeeds can still have failed for single actions. */
static gboolean check_outcomes(Session *session, const Hb__RegionOutcome *group, GError **error)
{
    const Hb__Exception *exception = group->exception;
    for (gsize i = 0; exception == NULL && i < group->n_outcomes; i++)
        exception = group->outcomes[i]->exception;
    return exception == NULL || session_fail_with_exception(session, exception, error);
}

static gboolean send_plain(const Run *run, Span block, GError **error)
{
    g_autofree Hb__Mutation *mutations = g_new(Hb__Mutation, run->count);
    g_autofree Hb__Action *actions = g_new(Hb__Action, run->count);
    for (gsize i = 0; i < run->count; i++) {
        mutations[i] = mutation_of(run, i);
        actions[i] = (Hb__Action)HB__ACTION__INIT;
        actions[i].mutation = &mutations[i];
    }
    const Hb__RegionOutcome *group =
        call_actions(run->session, run->changes->region, actions, run->count, block, error);
    return group != NULL && check_outcomes(run->session, group, error);
}

static gboolean send_checked(const Run *run, Span block, GError **error)
{
    typedef struct {
        Hb__RegionAction group;
        Hb__Action action, *actions[1];
        Hb__Mutation mutation;
        WireCondition condition;
    } Part;
    Hb__RegionName name = location_name(run->changes->region);
    g_autofree Part *parts = g_new(Part, run->count);
    g_autofree Hb__RegionAction **groups = g_new(Hb__RegionAction *, run->count);
    for (gsize i = 0; i < run->count; i++) {
        Part *part = &parts[i];
        *part = (Part){
            HB__REGION_ACTION__INIT, HB__ACTION__INIT, {&part->action}, .mutation = mutation_of(run, i)};
        part->action.mutation = &part->mutation;
        part->group.region = &name;
        part->group.actions = part->actions;
        part->group.n_actions = 1;
        part->group.condition = condition_of(run->changes[i].check, &part->condition);
        groups[i] = &part->group;
    }
    const Hb__MultiResponse *reply =
        call_multi(run->session, run->changes->region, groups, run->count, block, error);
    gboolean sent = reply != NULL;
    for (gsize i = 0; reply != NULL && i < run->count; i++) {
        run->changes[i].check->applied |= reply->groups[i]->applied;
        sent = sent && check_outcomes(run->session, reply->groups[i], error);
    }
    return sent;
}

/* Before HBase 2.4 a server would skip the conditions of a Multi, and write. One that knows them gives its
 * verdict even on a condition with nothing to write. */
static gboolean find_conditions(Session *session, const Change *change, Conditions *out, GError **error)
{
    const Channel *channel = session_connect(session, &change->region->server, CLIENT_SERVICE, error);
    if (channel == NULL)
        return FALSE;
    if (channel->conditions == CONDITIONS_UNKNOWN) {
        Hb__RegionName name = location_name(change->region);
        Hb__RegionAction group = HB__REGION_ACTION__INIT;
        WireCondition condition;
        group.region = &name;
        group.condition = condition_of(&(CheckedPut){.cells = change->cells}, &condition);
        const Hb__MultiResponse *reply =
            call_multi(session, change->region, (Hb__RegionAction *[]){&group}, 1, (Span){0}, error);
        if (reply == NULL || !check_outcomes(session, reply->groups[0], error))
            return FALSE;
        session_channel(session)->conditions =
            reply->groups[0]->has_applied ? CONDITIONS_BATCHED : CONDITIONS_SINGLE;
    }
    *out = session_channel(session)->conditions;
    return TRUE;
}

/* Sends the first changes, and lowers `run->count` to their number. */
static gboolean send_run(Run *run, GError **error)
{
    const Change *first = run->changes;
    Conditions conditions = CONDITIONS_BATCHED;
    if (first->check != NULL && run->count > 1 && !find_conditions(run->session, first, &conditions, error))
        return FALSE;
    gsize most = conditions == CONDITIONS_BATCHED ? run->count : 1;
    run->bytes = first->bytes;
    for (run->count = 1; run->count < most && first[run->count].region == first->region &&
                         run->bytes + first[run->count].bytes <= LARGEST_MULTI;)
        run->bytes += first[run->count++].bytes;

    g_autofree guint8 *room = g_malloc(run->bytes);
    Span block = store_block(run, room);
    if (run->count == 1)
        return send_alone(run, block, error);
    return first->check != NULL ? send_checked(run, block, error) : send_plain(run, block, error);
}

static gboolean measure(Change *change, Hb__Mutation__Type type, GError **error)
{
    change->bytes = ACTION_BYTES;
    for (gsize i = 0; i < change->count; i++) {
        const Cell *cell = change->cells[i];
        const char *flaw = cell_find_flaw(cell);
        if (flaw != NULL)
            return fail(error, FERRY_ERROR_REJECTED, "%s", flaw);
        change->bytes += 4 + keyvalue_size(cell) + (cell->ttl != 0 ? 2 + TTL_TAG_BYTES : 0);
        if (type == HB__MUTATION__TYPE__DELETE && !cell_is_marker(cell))
            change->bytes -= cell->value.len;
    }
    if (change->check != NULL)
        change->bytes += CONDITION_BYTES + g_bytes_get_size(change->region->name) +
                         key_size(change->cells[0]) +
                         (change->check->expected != NULL ? change->check->expected->value.len : 0);
    return TRUE;
}

static int compare_regions(gconstpointer a, gconstpointer b)
{
    const Location *first = ((const Change *)a)->region, *second = ((const Change *)b)->region;
    return (first > second) - (first < second);
}

static gboolean send_changes(Session *session, Hb__Mutation__Type type, GArray *list, GError **error)
{
    Change *changes = (gpointer)list->data;
    gboolean in_order = TRUE;
    if (!session_load_map(session, FALSE, error))
        return FALSE;
    for (guint i = 0; i < list->len; i++) {
        Span row = changes[i].cells[0]->row;
        gboolean stays = i > 0 && key_range_contains(&changes[i - 1].region->range, row);
        changes[i].region = stays ? changes[i - 1].region : session_locate(session, row, error);
        if (changes[i].region == NULL || !measure(&changes[i], type, error))
            return FALSE;
        in_order &= i == 0 || changes[i - 1].region <= changes[i].region;
    }
    /* The sort is stable, so the later of two writes to one cell still wins. */
    if (!in_order)
        g_array_sort(list, compare_regions);
    for (guint at = 0; at < list->len;) {
        Run run = {session, type, changes + at, list->len - at, 0};
        if (!send_run(&run, error))
            return FALSE;
        at += run.count;
    }
    return TRUE;
}

static gboolean send_rows(Connection *connection, Hb__Mutation__Type type, const Cell *const *cells,
                          gsize count, GError **error)
{
    g_autoptr(GArray) changes = g_array_sized_new(FALSE, FALSE, sizeof(Change), (guint)count);
    for (gsize at = 0; at < count;) {
        Change change = {.cells = cells + at, .count = row_length(cells + at, count - at)};
        g_array_append_val(changes, change);
        at += change.count;
    }
    return send_changes((Session *)connection, type, changes, error);
}

gboolean native_put(Connection *connection, const Cell *const *cells, gsize count, GError **error)
{
    return send_rows(connection, HB__MUTATION__TYPE__PUT, cells, count, error);
}

gboolean native_delete(Connection *connection, const Cell *const *cells, gsize count, GError **error)
{
    return send_rows(connection, HB__MUTATION__TYPE__DELETE, cells, count, error);
}

gboolean native_check_and_put(Connection *connection, CheckedPut *puts, gsize count, GError **error)
{
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(Change));
    for (gsize i = 0; i < count; i++) {
        Change change = {.cells = puts[i].cells, .count = puts[i].count, .check = &puts[i]};
        if (!puts[i].applied)
            g_array_append_val(changes, change);
    }
    return send_changes((Session *)connection, HB__MUTATION__TYPE__PUT, changes, error);
}
