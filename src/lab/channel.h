/*
 * The conversation between host and guest: framed messages over one byte stream, a virtio-serial
 * port. One stream keeps a command's output in order with its exit status. Nothing here blocks.
 */
#pragma once

#include "base/text.h"
#include "base/vector.h"

#define CHANNEL_PORT_NAME "sonde.lab"
/* The most bytes of a command's input or output in one message. */
#define CHANNEL_CHUNK 65536
/* Above the kernel's own limit on a command's arguments and environment, which is 6 MiB. */
#define CHANNEL_LIMIT (8 << 20)

enum message_kind {
    /* From the host. */
    MESSAGE_SET_UP = 1, /* fields: the filesystem and the shares */
    MESSAGE_RUN,        /* fields: a command */
    MESSAGE_INPUT,      /* bytes, or none at the end; the next waits for MESSAGE_INPUT_TAKEN */
    MESSAGE_SIGNAL,     /* a number */
    MESSAGE_RESIZE,     /* a struct winsize */
    MESSAGE_CLOSE,      /* a number: the output stream, 1 or 2, that has lost its reader */
    /* From the guest. */
    MESSAGE_ALIVE,
    MESSAGE_READY,
    MESSAGE_FAILED,       /* why it could not be set up, or start a command */
    MESSAGE_NOT_EXECUTED, /* a number: errno */
    MESSAGE_OUTPUT,       /* bytes */
    MESSAGE_ERRORS,       /* bytes */
    MESSAGE_INPUT_TAKEN,
    MESSAGE_EXITED, /* a number: the status */
    MESSAGE_DAMAGED /* never sent: what arrived is not a message */
};

struct message {
    enum message_kind kind;
    const char *bytes; /* valid until the next channel_transfer that may receive */
    size_t size;
};

struct channel {
    int descriptor; /* non-blocking; not owned */
    struct text received, unsent;
    size_t taken; /* how much of `received` has been handed out */
};

/* These only queue. */
void channel_send(struct channel *channel, enum message_kind kind, const void *bytes, size_t size);
void channel_send_number(struct channel *channel, enum message_kind kind, int number);
/* What to poll the descriptor for. */
short channel_events(const struct channel *channel, bool receive);
/* Sends and receives what poll says it can. False once the other side is gone. */
bool channel_transfer(struct channel *channel, short events);
/* Takes the next message, if the whole of it has arrived. */
bool channel_next(struct channel *channel, struct message *message);
void channel_free(struct channel *channel);

/* Fields are "name=value" strings, one after another. A name may be repeated. */
void message_add_field(struct text *fields, const char *name, const char *value);
/* The values of every field with this name, followed by a NULL that is not counted. */
string_vector message_fields(const struct message *message, const char *name, struct arena *arena);
/* The first value, or NULL. */
const char *message_field(const struct message *message, const char *name, struct arena *arena);
/* Copies a body of a known size; false if it has another. */
bool message_read(const struct message *message, void *value, size_t size);
int message_number(const struct message *message);
