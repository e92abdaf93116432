#include "report/redact.h"

#include "base/text.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>

// They are known by their wording, because saved results carry no other mark of them. The foreign
// words start after `opening` and the next `start`, and run to `end`, or without one to the very
// end.
static const struct quotation {
    const char *opening, *start, *end;
} quotations[] = {
    {"The run failed", ": "},
    {"Cannot reach ", ": "},
    {"Cannot run ioceil on ", ": "},
    {"Cannot use the ioceil on ", ": "},
    {"Lost ", ": "},
    {"Check that `", "", "` works"},
    {"HTTP ", ", saying \"", "\""},
};

static void prefer_longer(const char *words, const char *message, const char **best)
{
    if (strstr(words, message) && strlen(message) > strlen(*best))
        *best = message;
}

static const char *system_message_in(const char *words)
{
    const char *best = "";
    for (int number = 1; number <= EHWPOISON; number++)
        if (!text_starts(strerror(number), "Unknown"))
            prefer_longer(words, strerror(number), &best);
    for (int number = EAI_BADFLAGS; number >= EAI_SYSTEM; number--)
        prefer_longer(words, gai_strerror(number), &best);
    return best;
}

static void replace_quotation(char **text, const struct field *field, void *context)
{
    (void)context;
    for (size_t i = 0; i < COUNT_OF(quotations) && field->privacy == PRIVATE_PROSE; i++) {
        const struct quotation *quotation = &quotations[i];
        const char *opening = strstr(*text, quotation->opening);
        const char *start =
            opening ? strstr(opening + strlen(quotation->opening), quotation->start) : NULL;
        if (!start)
            continue;
        start += strlen(quotation->start);
        const char *end = quotation->end ? strstr(start, quotation->end) : NULL;
        const char *message = end ? "" : system_message_in(start);
        text_set(text, "%.*s...%s%s%s", (int)(start - *text), *text, *message ? " " : "", message,
                 end        ? end
                 : *message ? "."
                            : "");
    }
}

void redact_foreign_words(struct result *result)
{
    schema_visit_texts(&result_schema, result, replace_quotation, NULL);
}
