#include "jobs/hosts/protocol.h"

#include "base/text.h"

#include <ctype.h>

#define SCHEMA_OF struct agent_alias
static const struct field agent_alias_fields[] = {
    FIELD(used, TEXT, "The word in the request."),
    FIELD(shown, TEXT, "What the user wrote."),
    FIELD(content, TEXT, "The text of a file."),
};
DEFINE_SCHEMA(agent_alias);
#undef SCHEMA_OF

#define SCHEMA_OF struct agent_request
static const struct field agent_request_fields[] = {
    FIELD(words, TEXTS, "The command."),
    FIELD(token, TEXT, "For the servers that it names."),
    FIELD(aliases, LIST, "Words that stand for others.", .schema = &agent_alias_schema),
    FIELD(gate_first, FLAG, "Wait for the common start before the command."),
    FIELD(brief, FLAG, "Leave out the machine and the searches."),
    FIELD(hosts, SETTING, "Hosts that run at once."),
    FIELD(senders, SETTING, "Hosts that store at each peer at once."),
};
DEFINE_SCHEMA(agent_request);
#undef SCHEMA_OF

#define SCHEMA_OF struct agent_service
static const struct field agent_service_fields[] = {
    FIELD(name, TEXT, "The host, as the user wrote it."),
    FIELD(address, TEXT, "Its data address, if the user gave one."),
    FIELD(directory, TEXT, "Where ingest may store, packed."),
    FIELD(token, TEXT, "The token of this run."),
};
DEFINE_SCHEMA(agent_service);
#undef SCHEMA_OF

#define SCHEMA_OF struct agent_note
static const struct field agent_note_fields[] = {
    FIELD(protocol, SETTING, "The version of these messages."),
    FIELD(version, TEXT, "The version of ioceil."),
    FIELD(sent, MOMENT, "When the ping left, by the coordinator's monotonic clock."),
    FIELD(at, MOMENT, "A reading of the agent's monotonic clock."),
    FIELD(epoch, MOMENT, "The agent's date at that reading."),
    FIELD(delays, FIGURES, "How late each start was, in seconds."),
    FIELD(address, TEXT, "Where the server listens."),
    FIELD(trouble, TEXT, "Why it could not be done."),
    FIELD(room_bytes, FIGURE, "What an ingest may store."),
};
DEFINE_SCHEMA(agent_note);

char *word_pack(const char *word)
{
    char *packed = text_copy("");
    for (const unsigned char *at = (const unsigned char *)word; *at; at++)
        text_append(&packed, *at == '%' || !isascii(*at) ? "%%%02X" : "%c", *at);
    return packed;
}

void word_unpack(char *word)
{
    const char *from = word;
    while (*from) {
        if (from[0] == '%' && isxdigit((unsigned char)from[1]) &&
            isxdigit((unsigned char)from[2])) {
            *word++ = (char)strtoul((const char[]){from[1], from[2], '\0'}, NULL, 16);
            from += 3;
        } else {
            *word++ = *from++;
        }
    }
    *word = '\0';
}

struct agent_request *agent_request_new(const char *command)
{
    struct agent_request *request = schema_new(&agent_request_schema);
    text_list_add(&request->words, command);
    return request;
}

void request_option(struct agent_request *request, const char *name, const char *value)
{
    char *word = text_format("--%s%s%s", name, value ? "=" : "", value ? value : "");
    LIST_PUSH(request->words, word_pack(word));
    free(word);
}

void request_number(struct agent_request *request, const char *name, double value, const char *unit)
{
    char *text = text_format("%.*f%s", value == round(value) ? 0 : 6, value, unit);
    request_option(request, name, text);
    free(text);
}

void request_operand(struct agent_request *request, const char *operand)
{
    text_list_add_new(&request->words, "--");
    LIST_PUSH(request->words, word_pack(operand));
}

void request_alias(struct agent_request *request, const char *used, const char *shown)
{
    struct agent_alias *alias = schema_append(&agent_alias_schema, &request->aliases);
    alias->used = text_copy(used);
    alias->shown = text_copy(shown);
}

void request_file(struct agent_request *request, const char *option, const char *name,
                  const char *content)
{
    char *used = text_format("{file %zu}", request->aliases.count);
    if (option)
        request_option(request, option, used);
    else
        request_operand(request, used);
    request_alias(request, used, name);
    request->aliases.items[request->aliases.count - 1]->content = text_copy(content);
    free(used);
}
