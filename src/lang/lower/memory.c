/* The frame, and moving bytes: within the program's memory, and into it from outside. */
#include "base/memory.h"
#include "lang/limits.h"
#include "lang/lower/lowerer.h"

/* Up to these sizes a row of stores beats a call of a helper. */
enum { MOST_INLINE_ZEROS = 256, MOST_INLINE_COPY = 128 };

struct operand frame_allocate(struct lowerer *lowerer, uint32_t size)
{
    struct operand address = ir_frame(lowerer->frame_used);
    lowerer->frame_used += round_up(size, WORD_SIZE);
    if (lowerer->frame_used > LIMIT_FRAME_BYTES)
        diagnose_error(lowerer->diagnostics, *(const struct span *)lowerer->function->origin,
                       "the values that are in use here take more than %d MiB; a smaller "
                       "max_strlen makes each string smaller",
                       LIMIT_FRAME_BYTES >> 20);
    if (lowerer->frame_used > lowerer->root->frame_size)
        lowerer->root->frame_size = lowerer->frame_used;
    return address;
}

void memory_copy(struct lowerer *lowerer, struct operand to, struct operand from, uint32_t size)
{
    struct ir_function *function = lowerer->function;
    if (size > MOST_INLINE_COPY)
        ir_helper(function, probe_read_kernel, to, ir_constant(size), from);
    else
        for (uint32_t at = 0; at < size; at += WORD_SIZE)
            ir_store(function, ir_at(to, at), ir_load(function, ir_at(from, at), WORD_SIZE),
                     WORD_SIZE);
}

void memory_zero(struct lowerer *lowerer, struct operand address, uint32_t size)
{
    /* This helper fills its buffer with zeros when it is refused, as a null address always is. */
    if (size > MOST_INLINE_ZEROS)
        ir_helper(lowerer->function, probe_read_kernel, address, ir_constant(size), ir_constant(0));
    else
        for (uint32_t at = 0; at < size; at += WORD_SIZE)
            ir_store(lowerer->function, ir_at(address, at), ir_constant(0), WORD_SIZE);
}

void memory_increment(struct lowerer *lowerer, struct operand address)
{
    ir_atomic(lowerer->function, BPF_ADD, address, ir_constant(1));
}

static struct operand call_reader(struct lowerer *lowerer, const struct foreign_read *read,
                                  bool is_kernel)
{
    static const enum bpf_func_id helpers[2][2] = {
        {BPF_FUNC_probe_read_user, BPF_FUNC_probe_read_user_str},
        {BPF_FUNC_probe_read_kernel, BPF_FUNC_probe_read_kernel_str}};
    struct helper_call call = {helpers[is_kernel][read->is_string],
                               {read->to, read->size, read->from},
                               .size_limit = read->size_limit};
    return ir_helper_call(lowerer->function, &call);
}

/* The address itself says whose memory it is, so no script can pick the wrong space. */
static struct operand read_either_space(struct lowerer *lowerer, const struct foreign_read *read)
{
    struct ir_function *function = lowerer->function;
    struct operand result = ir_register(function);
    ir_label in_kernel = ir_label_new(function), done = ir_label_new(function);
    ir_branch(function, BPF_JSLT, read->from, ir_constant(0), in_kernel);
    ir_move(function, result, call_reader(lowerer, read, false));
    ir_jump(function, done);
    ir_place(function, in_kernel);
    ir_move(function, result, call_reader(lowerer, read, true));
    ir_place(function, done);
    return result;
}

struct operand memory_read(struct lowerer *lowerer, struct foreign_read read)
{
    struct ir_function *function = lowerer->function;
    if (read.is_kernel)
        return call_reader(lowerer, &read, true);
    struct operand result = read_either_space(lowerer, &read);
    ir_label done = ir_label_new(function);
    ir_branch(function, BPF_JSGE, result, ir_constant(0), done);
    memory_increment(lowerer, globals_fault(lowerer, FAULT_READ, read.node));
    if (lowerer->options->reports_each_failure) {
        struct value values[] = {value_scalar(&type_int64, result),
                                 value_scalar(&type_int64, read.from)};
        struct event event = {EVENT_FAILED_READ, .text = read.is_string ? "_str" : ""};
        event_send(lowerer, read.node, event, values, COUNT_OF(values));
    }
    ir_place(function, done);
    return result;
}
