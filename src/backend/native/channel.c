#include "backend/native/channel.h"

#include "core/keyvalue.h"
#include "core/units.h"

enum {
    LOGIN_SIMPLE = 80,
    LOGIN_KERBEROS = 81,
    LONGEST_VARINT = 5,
    LARGEST_MESSAGE = 64 * MIB,
    LARGEST_CELL = VALUE_MAX + MIB,
};

Channel *channel_new(const Caller *caller, Stream *stream, const Server *server, const char *service)
{
    Channel *channel = g_new(Channel, 1);
    *channel = (Channel){
        .server = *server, .service = service, .caller = caller, .stream = stream, .arena = batch_new()};
    return channel;
}

void channel_free(Channel *channel)
{
    stream_free(channel->stream);
    batch_free(channel->arena);
    g_free(channel);
}

static const char *user_name(const Address *address)
{
    const char *user = address_get(address, "user");
    user = user != NULL ? user : g_getenv("HADOOP_USER_NAME");
    return user != NULL ? user : g_get_user_name();
}

gboolean channel_introduce(Channel *channel, gboolean with_kerberos, GError **error)
{
    const guint8 preamble[] = {'H', 'B', 'a', 's', 0, with_kerberos ? LOGIN_KERBEROS : LOGIN_SIMPLE};
    Span unsent = {preamble, sizeof preamble};
    Hb__Text user = HB__TEXT__INIT;
    Hb__Version version = HB__VERSION__INIT;
    Hb__ConnectionHeader header = HB__CONNECTION_HEADER__INIT;
    user.text = (char *)user_name(channel->caller->connection.endpoint->address);
    header.user = with_kerberos ? NULL : &user;
    header.service = (char *)channel->service;
    header.version = &version;
    if (with_kerberos) {
        if (!stream_write(channel->stream, unsent, (Span){0}, error) ||
            !stream_log_in(channel->stream, channel->server.host, error))
            return FALSE;
        unsent.len = 0;
    }
    gsize len = hb__connection_header__get_packed_size(&header);
    guint8 *packed = batch_reserve(channel->arena, 4 + len);
    hb__connection_header__pack(&header, store_big_endian(packed, len, 4));
    return stream_write(channel->stream, unsent, (Span){packed, 4 + len}, error);
}

static guint8 *store_message(guint8 *at, const ProtobufCMessage *message, gsize len)
{
    at = varint_put(at, len);
    return at + protobuf_c_message_pack(message, at);
}

static gboolean send_call(Channel *channel, const Call *call, GError **error)
{
    Hb__CellBlock block = HB__CELL_BLOCK__INIT;
    Hb__RequestHeader header = HB__REQUEST_HEADER__INIT;
    block.length = (guint32)call->block.len;
    header.call_id = channel->call_id = (channel->call_id + 1) & G_MAXINT32;
    header.method = (char *)call->method;
    header.block = call->block.len > 0 ? &block : NULL;
    header.timeout = (guint32)CLAMP(channel->caller->connection.timeout / 1000, 1, G_MAXINT32);

    gsize header_len = hb__request_header__get_packed_size(&header);
    gsize request_len = protobuf_c_message_get_packed_size(call->request);
    g_autofree guint8 *frame = g_malloc(4 + header_len + request_len + 2 * (gsize)LONGEST_VARINT);
    guint8 *end =
        store_message(store_message(frame + 4, &header.base, header_len), call->request, request_len);
    store_big_endian(frame, (gsize)(end - frame) - 4 + call->block.len, 4);
    return stream_write(channel->stream, (Span){frame, (gsize)(end - frame)}, call->block, error);
}

static void *arena_allocate(void *arena, size_t len)
{
    return batch_reserve(arena, (len + 8) & ~(gsize)7);
}

static void arena_keep(G_GNUC_UNUSED void *arena, G_GNUC_UNUSED void *memory)
{
}

/* Takes a message with its length off the frame, of which `block_left` bytes remain. */
static gconstpointer read_message(Channel *channel, const ProtobufCMessageDescriptor *type, GError **error)
{
    gsize len = 0;
    guint8 byte = 0x80;
    for (int i = 0; (byte & 0x80) && i < LONGEST_VARINT && channel->block_left > 0; i++) {
        if (!stream_read(channel->stream, &byte, 1, error))
            return NULL;
        channel->block_left--;
        len |= (gsize)(byte & 0x7F) << (7 * i);
    }
    gconstpointer message = NULL;
    if (!(byte & 0x80) && len <= MIN(channel->block_left, LARGEST_MESSAGE)) {
        guint8 *packed = arena_allocate(channel->arena, len);
        if (!stream_read(channel->stream, packed, len, error))
            return NULL;
        channel->block_left -= len;
        message = protobuf_c_message_unpack(
            type, &(ProtobufCAllocator){arena_allocate, arena_keep, channel->arena}, len, packed);
    }
    if (message == NULL)
        (void)fail_garbled(error, "a malformed message");
    return message;
}

gboolean fail_with_exception(const Hb__Exception *exception, GError **error)
{
    /* A trace starts with the class and the message. Its later lines would mislead the classification. */
    g_autofree char *line = g_strndup(exception->trace, strcspn(exception->trace, "\n"));
    g_autofree char *whole = g_str_has_prefix(line, exception->name)
                                 ? g_strdup(line)
                                 : g_strconcat(exception->name, ": ", line, NULL);
    const char *short_name = strrchr(exception->name, '.');
    g_autofree char *complaint =
        text_printable(whole + (short_name != NULL ? short_name + 1 - exception->name : 0));
    if (strstr(complaint, "UnsupportedOperationException") != NULL)
        return fail(error, FERRY_ERROR_UNSUPPORTED, "the server lacks this call: %.300s", complaint);
    return backend_fail_with_complaint(
        complaint, !exception->do_not_retry && !g_str_has_prefix(exception->name, "java.lang."), error);
}

static const Hb__ResponseHeader *read_header(Channel *channel, GError **error)
{
    return stream_read_length(channel->stream, G_MAXINT32, &channel->block_left, error)
               ? read_message(channel, &hb__response_header__descriptor, error)
               : NULL;
}

/* A server that hangs up before it has the whole request may have said why. */
static const Hb__ResponseHeader *exchange(Channel *channel, const Call *call, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (send_call(channel, call, &failure))
        return read_header(channel, error);
    const Hb__ResponseHeader *parting =
        error_is(failure, FERRY_ERROR_TRANSIENT) ? read_header(channel, NULL) : NULL;
    if (parting != NULL && parting->exception != NULL)
        fail_with_exception(parting->exception, error);
    else
        g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

gconstpointer channel_call(Channel *channel, const Call *call, GError **error)
{
    batch_clear(channel->arena);
    channel->failed = TRUE;
    const Hb__ResponseHeader *header = exchange(channel, call, error);
    if (header == NULL)
        return NULL;
    /* An exception with another id is about the connection, which the server then closes. */
    gboolean is_answer = header->has_call_id && header->call_id == channel->call_id;
    if (header->exception != NULL) {
        channel->failed = !is_answer;
        fail_with_exception(header->exception, error);
        return NULL;
    }
    gconstpointer reply = read_message(channel, call->reply, error);
    if (reply == NULL)
        return NULL;
    channel->failed =
        !is_answer || channel->block_left != (header->block != NULL ? header->block->length : 0);
    if (channel->failed)
        (void)fail_garbled(error, "its header does not fit the call");
    return channel->failed ? NULL : reply;
}

static gboolean take_tags(const Channel *channel, Span rest, Cell *cell, GError **error)
{
    TagFindings found = rest.len >= 2 && load_big_endian(rest.data, 2) == rest.len - 2
                            ? tags_parse((Span){rest.data + 2, rest.len - 2}, cell)
                            : TAGS_MALFORMED;
    if (found & TAGS_MALFORMED)
        return fail_garbled(error, "malformed tags");
    const Endpoint *endpoint = channel->caller->connection.endpoint;
    if (!(found & TAGS_GUARD) || !endpoint->is_source || address_get(endpoint->address, "labels") != NULL)
        return TRUE;
    g_autofree char *row = span_escape(cell->row);
    return fail(error, FERRY_ERROR_FAILED,
                "a cell in row '%.200s' has visibility labels or an ACL, and its copy would be open to all "
                "readers; add ?labels=ignore to this address to go on regardless",
                row);
}

static inline gboolean add_cell(const Channel *channel, Span bytes, Batch *batch, GError **error)
{
    Cell cell = {0};
    if (!keyvalue_parse(&bytes, &cell))
        return fail_garbled(error, "a malformed cell");
    if (G_UNLIKELY(bytes.len > 0) && !take_tags(channel, bytes, &cell, error))
        return FALSE;
    /* Shared spans compare at once, all through the engine. */
    const Cell *last = batch_last(batch);
    if (last != NULL && cell_same_row(last, &cell))
        cell.row = last->row;
    if (last != NULL && span_equal(last->family, cell.family))
        cell.family = last->family;
    batch_add(batch, &cell);
    return TRUE;
}

static gboolean read_whole_block(Channel *channel, gsize *count, Batch *batch, GError **error)
{
    guint8 *at = batch_reserve(batch, channel->block_left);
    if (!stream_read(channel->stream, at, channel->block_left, error))
        return FALSE;
    batch_expect(batch, batch->cells.len + *count);
    for (; *count > 0 && channel->block_left >= 4; (*count)--) {
        gsize len = load_big_endian(at, 4);
        if (len > channel->block_left - 4)
            return fail_garbled(error, "a cell of impossible length");
        if (!add_cell(channel, (Span){at + 4, len}, batch, error))
            return FALSE;
        at += 4 + len;
        channel->block_left -= 4 + len;
    }
    return TRUE;
}

static gboolean read_cell_by_cell(Channel *channel, gsize *count, gsize bytes, Batch *batch, GError **error)
{
    for (gboolean has_room = TRUE; has_room && *count > 0 && channel->block_left >= 4; (*count)--) {
        gsize len;
        has_room = batch->bytes < bytes;
        if (!stream_read_length(channel->stream, MIN(channel->block_left - 4, LARGEST_CELL), &len, error))
            return FALSE;
        guint8 *at = batch_reserve(batch, len);
        if (!stream_read(channel->stream, at, len, error) ||
            !add_cell(channel, (Span){at, len}, batch, error))
            return FALSE;
        channel->block_left -= 4 + len;
    }
    return TRUE;
}

gboolean channel_read_cells(Channel *channel, gsize *count, gsize bytes, Batch *batch, GError **error)
{
    gboolean fits = batch->bytes + channel->block_left + *count * sizeof(Cell) <= bytes + bytes / 4;
    channel->failed = TRUE;
    if (channel->block_left > 0 && !(fits ? read_whole_block(channel, count, batch, error)
                                          : read_cell_by_cell(channel, count, bytes, batch, error)))
        return FALSE;
    if (*count == 0 ? channel->block_left > 0 : channel->block_left < 4)
        return fail_garbled(error, "its cells are not as many as it says");
    channel->failed = FALSE;
    return TRUE;
}
