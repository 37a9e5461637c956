#include "trace/printer.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"

void printer_flush(struct printer *printer)
{
    if (printer->is_held)
        return;
    if (!printer->write_error &&
        !file_write_all(printer->descriptor, printer->out.bytes, printer->out.length))
        printer->write_error = errno;
    printer->out.length = 0;
}

void printer_free(struct printer *printer)
{
    text_free(&printer->out);
    text_free(&printer->work);
    arena_free(&printer->arena);
}

void printer_diagnose(struct printer *printer, const struct diagnostic *diagnostic)
{
    if (diagnostic->severity == SEVERITY_WARNING && !printer->shows_warnings)
        return;
    AUTO_TEXT struct text message = {0};
    diagnostic_write(&message, diagnostic, printer->pointer);
    printer_flush(printer);
    file_write_all(STDERR_FILENO, message.bytes, message.length);
}

struct json printer_begin_json(struct printer *printer, const char *type)
{
    text_append(&printer->out, "{\"type\": \"");
    text_append(&printer->out, type);
    text_append_char(&printer->out, '"');
    return (struct json){&printer->out, true};
}

void printer_end_json(struct json *json)
{
    text_append_bytes(json->out, "}\n", 2);
}
