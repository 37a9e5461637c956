/* Sending an event to the runtime. It is built in the ring itself, and counted if there is no room.
 */
#include "lang/limits.h"
#include "lang/lower/lowerer.h"

/* How many runs of a timer the ring should hold while the runtime is busy. */
enum { TIMER_BACKLOG = 1024 };

static bool is_order(enum event_kind kind)
{
    return kind >= EVENT_MAP;
}

static void note_volume(struct lowerer *lowerer, enum event_kind kind, uint32_t size)
{
    const struct family_traits *family = lowerer->targets->items[0]->family;
    bool is_single = family->phase == PHASE_BEGIN || family->phase == PHASE_END ||
                     family->phase == PHASE_TEST || family->phase == PHASE_SIGNAL;
    uint64_t bytes = size + BPF_RINGBUF_HDR_SZ;
    /* Nothing drains the ring while a program that the runtime itself started is running. */
    if (family->phase == PHASE_ITERATOR || (is_single && lowerer->loop))
        lowerer->occasional_bytes += bytes * lowerer->program->settings.max_map_keys;
    else if (is_single || kind == EVENT_EXIT)
        lowerer->occasional_bytes += bytes;
    else if (family->is_timer && !lowerer->loop)
        lowerer->occasional_bytes += bytes * TIMER_BACKLOG;
    else
        lowerer->streams = true;
    if (size > lowerer->program->largest_record)
        lowerer->program->largest_record = size;
}

static uint32_t register_event(struct lowerer *lowerer, const struct node *node, struct event event)
{
    struct program *program = lowerer->program;
    if (event.payload->size > LIMIT_VALUE_BYTES)
        diagnose_error(lowerer->diagnostics, node->span, "these arguments take more than %d bytes",
                       LIMIT_VALUE_BYTES);
    event.span = node->span;
    event.payload = type_deep_copy(&program->arena, event.payload, false);
    arena_push(&program->arena, &program->events, event);
    return program->events.count - 1;
}

struct record event_open(struct lowerer *lowerer, const struct node *node, struct event event)
{
    struct ir_function *function = lowerer->function;
    uint32_t size = WORD_SIZE + event.payload->size, number = register_event(lowerer, node, event);
    ir_label lost = ir_label_new(function), reserved = ir_label_new(function),
             done = ir_label_new(function);
    note_volume(lowerer, event.kind, size);
    if (!is_order(event.kind) &&
        (lowerer->tree->has_orders || lowerer->targets->items[0]->family->phase == PHASE_END)) {
        struct operand fill =
            ir_helper(function, ringbuf_query, ir_map(MAP_RING), ir_constant(BPF_RB_AVAIL_DATA));
        ir_branch(function, BPF_JGT, ir_arithmetic(function, BPF_ADD, fill, ir_constant(size)),
                  ir_load(function, control_field(ring_budget), WORD_SIZE), lost);
    }
    struct operand start = ir_pointer_helper(function, ringbuf_reserve, ir_map(MAP_RING),
                                             ir_constant(size), ir_constant(0));
    ir_branch(function, BPF_JNE, start, ir_constant(0), reserved);
    ir_place(function, lost);
    if (event.kind != EVENT_EXIT)
        memory_increment(lowerer, is_order(event.kind) ? control_field(lost_orders)
                                                       : control_field(lost_events));
    /*
     * The verifier saves a state only eight instructions after the last, and in Linux 6.1 one that
     * holds a record matches no other. Unless this way is long enough for it to save one where the
     * two ways meet, each event can double its work.
     */
    ir_atomic(function, BPF_ADD, control_field(lost_events), ir_constant(0));
    ir_jump(function, done);
    ir_place(function, reserved);
    ir_store(function, start, ir_constant(number), WORD_SIZE);
    return (struct record){ir_at(start, WORD_SIZE), done};
}

/* With no flags, the kernel wakes the runtime only for the first event since it last drained. */
void event_close(struct lowerer *lowerer, struct record record)
{
    ir_helper(lowerer->function, ringbuf_submit, ir_at(record.payload, -WORD_SIZE), ir_constant(0));
    ir_place(lowerer->function, record.done);
}

void event_send(struct lowerer *lowerer, const struct node *node, struct event event,
                const struct value *values, size_t count)
{
    struct field *fields = arena_array(lowerer->arena, struct field, count);
    for (size_t i = 0; i < count; i++)
        fields[i].type = values[i].type;
    event.payload = type_composite(lowerer->arena, TYPE_TUPLE, fields, count);
    struct record record = event_open(lowerer, node, event);
    value_store(lowerer, (struct value){VALUE_MEMBERS, event.payload, .members = values},
                (struct destination){record.payload, event.payload, false});
    event_close(lowerer, record);
}
