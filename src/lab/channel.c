#include "lab/channel.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

/* Both sides are the same binary, so they agree on byte order. */
struct header {
    uint32_t kind, size;
};

void channel_send(struct channel *channel, enum message_kind kind, const void *bytes, size_t size)
{
    struct header header = {kind, (uint32_t)size};
    text_append_bytes(&channel->unsent, &header, sizeof header);
    if (size)
        text_append_bytes(&channel->unsent, bytes, size);
}

void channel_send_number(struct channel *channel, enum message_kind kind, int number)
{
    channel_send(channel, kind, &number, sizeof number);
}

short channel_events(const struct channel *channel, bool receive)
{
    return (short)((receive ? POLLIN : 0) | (channel->unsent.length ? POLLOUT : 0));
}

static bool send_some(struct channel *channel)
{
    ssize_t size = write(channel->descriptor, channel->unsent.bytes, channel->unsent.length);
    if (size > 0)
        text_remove_start(&channel->unsent, (size_t)size);
    return size >= 0 || errno == EAGAIN;
}

static bool receive_some(struct channel *channel)
{
    text_remove_start(&channel->received, channel->taken);
    channel->taken = 0;
    char *room = text_reserve(&channel->received, CHANNEL_CHUNK);
    ssize_t size = read(channel->descriptor, room, CHANNEL_CHUNK);
    if (size > 0)
        channel->received.length += (size_t)size;
    return size > 0 || (size < 0 && errno == EAGAIN);
}

bool channel_transfer(struct channel *channel, short events)
{
    /* A failed write is not the end while there are still last words to read. */
    bool sent = !(events & POLLOUT) || send_some(channel);
    if (events & POLLIN)
        return receive_some(channel);
    return sent && !(events & (POLLHUP | POLLERR));
}

bool channel_next(struct channel *channel, struct message *message)
{
    struct header header;
    size_t available = channel->received.length - channel->taken;
    if (available < sizeof header)
        return false;
    const char *start = channel->received.bytes + channel->taken;
    memcpy(&header, start, sizeof header);
    if (header.kind < MESSAGE_SET_UP || header.kind >= MESSAGE_DAMAGED ||
        header.size > CHANNEL_LIMIT) {
        *message = (struct message){MESSAGE_DAMAGED, start, 0};
        channel->taken += available;
        return true;
    }
    if (available - sizeof header < header.size)
        return false;
    *message = (struct message){header.kind, start + sizeof header, header.size};
    channel->taken += sizeof header + header.size;
    return true;
}

void channel_free(struct channel *channel)
{
    text_free(&channel->received);
    text_free(&channel->unsent);
    *channel = (struct channel){.descriptor = -1};
}

void message_add_field(struct text *fields, const char *name, const char *value)
{
    text_printf(fields, "%s=%s", name, value);
    text_append_char(fields, '\0');
}

string_vector message_fields(const struct message *message, const char *name, struct arena *arena)
{
    string_vector values = {0};
    for (size_t offset = 0; offset < message->size;) {
        const char *field = message->bytes + offset;
        size_t length = strnlen(field, message->size - offset), prefix = strlen(name) + 1;
        if (length >= prefix && field[prefix - 1] == '=' && memcmp(field, name, prefix - 1) == 0)
            arena_push(arena, &values, arena_copy(arena, field + prefix, length - prefix));
        offset += length + 1;
    }
    arena_push(arena, &values, NULL);
    values.count--;
    return values;
}

const char *message_field(const struct message *message, const char *name, struct arena *arena)
{
    return message_fields(message, name, arena).items[0];
}

bool message_read(const struct message *message, void *value, size_t size)
{
    if (message->size == size)
        memcpy(value, message->bytes, size);
    return message->size == size;
}

int message_number(const struct message *message)
{
    int number = 0;
    message_read(message, &number, sizeof number);
    return number;
}
