#include "jobs/hosts/host_list.h"

#include "base/file.h"
#include "base/numeral.h"
#include "base/text.h"
#include "base/units.h"
#include "import/text/decode.h"
#include "wire/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

#define BLANKS " \t"
#define NAME_PUNCTUATION "._-:@%/+"
#define LONGEST_NAME 255
#define MAX_DIGITS 9

const char *host_without_user(const char *name)
{
    const char *at_sign = strrchr(name, '@');
    return at_sign ? at_sign + 1 : name;
}

bool host_address_is_port(const char *address)
{
    return address[0] == ':' && address[1] != ':';
}

char *host_substitute(const char *pattern, const char *host)
{
    char *text = text_copy(pattern);
    text_replace(&text, "{host}", host);
    return text;
}

static int refuse_too_many(struct error *error)
{
    return REFUSE(error, "that is more than %d hosts. Split them over several runs.", MAX_HOSTS);
}

// "01-03" or "7". A leading zero sets the width.
static int expand_span(const char *span, struct text_list *numbers, struct error *error)
{
    const size_t width = strspn(span, DIGITS);
    const char *upper = span[width] == '-' ? span + width + 1 : span;
    const size_t upper_width = strspn(upper, DIGITS);
    const unsigned long first = strtoul(span, NULL, 10);
    const unsigned long last = strtoul(upper, NULL, 10);
    if (!width || !upper_width || upper[upper_width] || upper_width > MAX_DIGITS || last < first)
        return REFUSE(error, "[%s] is not a rising range. Write it like [01-14] or [1,3,5-8].",
                      span);
    if (last - first + numbers->count >= MAX_HOSTS)
        return refuse_too_many(error);
    for (unsigned long number = first; number <= last; number++)
        LIST_PUSH(*numbers, text_format("%0*lu", span[0] == '0' ? (int)width : 1, number));
    return 0;
}

static int expand_brackets(const char *inside, size_t length, struct text_list *numbers,
                           struct error *error)
{
    struct text_list spans = {0};
    char *text = text_copy_part(inside, length);
    text_split(text, ", ", &spans);
    int status = spans.count ? 0 : REFUSE(error, "[] names no host. Write it like [01-14].");
    for (size_t i = 0; status == 0 && i < spans.count; i++)
        status = expand_span(spans.items[i], numbers, error);
    text_list_free(&spans);
    free(text);
    return status;
}

// Every name so far, followed by each of the endings.
static int extend(struct text_list *names, const struct text_list *endings, struct error *error)
{
    if (names->count * endings->count > MAX_HOSTS)
        return refuse_too_many(error);
    struct text_list longer = {0};
    FOR_EACH (name, *names)
        FOR_EACH (ending, *endings)
            LIST_PUSH(longer, text_format("%s%s", name, ending));
    text_list_free(names);
    *names = longer;
    return 0;
}

// Brackets around an IPv6 address are not a range.
static int expand(const char *pattern, struct text_list *names, struct error *error)
{
    text_list_add(names, "");
    int status = strlen(pattern) > 16 * (size_t)LONGEST_NAME
                     ? REFUSE(error, "'%.40s...' is too long for a host.", pattern)
                     : 0;
    for (const char *at = pattern; status == 0 && *at;) {
        struct text_list endings = {0};
        const size_t length = *at == '[' ? strcspn(at, "]") + 1 : strcspn(at, "[");
        if (*at == '[' && at[length - 1] != ']')
            return REFUSE(error, "'%s' has a [ without a ]. Write it like node[01-14].", pattern);
        if (*at == '[' && !memchr(at, ':', length))
            status = expand_brackets(at + 1, length - 2, &endings, error);
        else
            LIST_PUSH(endings, text_copy_part(at, length));
        if (status == 0)
            status = extend(names, &endings, error);
        text_list_free(&endings);
        at += length;
    }
    return status;
}

// A launcher may hand the name to a shell, or read it as an option, so it must be fit for neither.
static int check_name(const char *name, struct error *error)
{
    bool plain = name[0] && name[0] != '-' && strlen(name) <= LONGEST_NAME;
    for (const char *at = name; *at; at++)
        plain &= isascii(*at) && (isalnum(*at) || strchr(NAME_PUNCTUATION, *at));
    if (plain)
        return 0;
    return REFUSE(error,
                  "'%.80s' is not a host's name. Use letters, digits and %s, and no - in front.",
                  name, NAME_PUNCTUATION);
}

static int add_host(struct host_list *list, const char *name, const char *address,
                    struct error *error)
{
    if (check_name(name, error) < 0)
        return -1;
    if (list->count == MAX_HOSTS)
        return refuse_too_many(error);
    FOR_EACH (earlier, *list)
        if (text_equal(earlier.name, name))
            return REFUSE(error, "%s is listed twice. List each host once.", name);
    char *own = address ? host_substitute(address, host_without_user(name)) : NULL;
    LIST_PUSH(*list, {text_copy(name), own});
    if (!own)
        return 0;
    struct address parsed;
    char *whole = text_format("%s%s", host_address_is_port(own) ? "localhost" : "", own);
    const int status = address_parse(whole, DEFAULT_PORT, &parsed, error);
    free(whole);
    if (status < 0)
        error_prefix(error, "the data address of %s", name);
    return status;
}

static int add_entry(struct host_list *list, const char *entry, struct error *error)
{
    const char *equals = strchr(entry, '=');
    char *pattern = text_copy_part(entry, strcspn(entry, "="));
    struct text_list names = {0};
    struct text_list addresses = {0};
    int status = expand(pattern, &names, error);
    if (status == 0 && equals)
        status = expand(equals + 1, &addresses, error);
    const bool fits_all = equals && addresses.count == 1 &&
                          (strstr(equals, "{host}") || host_address_is_port(equals + 1));
    if (status == 0 && equals && !fits_all && addresses.count != names.count)
        status = REFUSE(error,
                        "'%s' has %zu host%s and %zu data address%s. Give one for each, such as "
                        "node[1-4]=10.1.0.[1-4] or node[1-4]={host}-ib.",
                        entry, names.count, plural((double)names.count), addresses.count,
                        addresses.count == 1 ? "" : "es");
    for (size_t i = 0; status == 0 && i < names.count; i++)
        status = add_host(list, names.items[i], equals ? addresses.items[fits_all ? 0 : i] : NULL,
                          error);
    text_list_free(&names);
    text_list_free(&addresses);
    free(pattern);
    return status;
}

// Like text_split, but not inside brackets.
static void split_entries(const char *text, const char *separators, struct text_list *entries)
{
    bool bracketed = false;
    for (const char *at = text, *start = text;; at++) {
        bracketed = *at == '[' || (bracketed && *at != ']');
        if (*at && (bracketed || !strchr(separators, *at)))
            continue;
        if (at > start)
            LIST_PUSH(*entries, text_copy_part(start, (size_t)(at - start)));
        if (!*at)
            return;
        start = at + 1;
    }
}

static bool is_numeric(const char *word)
{
    struct in6_addr unused;
    return inet_pton(AF_INET, word, &unused) == 1 || inet_pton(AF_INET6, word, &unused) == 1;
}

// MPI's host files say how many processes a host takes.
static bool is_slot_count(const char *word)
{
    return text_starts(word, "slots=") || text_starts(word, "max_slots=") ||
           text_starts(word, "max-slots=");
}

// A name beside a number is one machine in most people's files, and must not be read as two.
static int add_line(struct host_list *list, char *line, struct error *error)
{
    struct text_list words = {0};
    line[strcspn(line, "#")] = '\0';
    split_entries(line, BLANKS ",", &words);
    while (words.count > 1 && is_slot_count(words.items[words.count - 1]))
        free(words.items[--words.count]);
    int status = 0;
    if (words.count > 1 && is_numeric(words.items[0]) != is_numeric(words.items[1]))
        status = REFUSE(error,
                        "'%s' and '%s' could be one host or two. Write HOST=DATA-ADDRESS for one, "
                        "or give each its own line.",
                        words.items[0], words.items[1]);
    for (size_t i = 0; status == 0 && i < words.count; i++)
        status = add_entry(list, words.items[i], error);
    text_list_free(&words);
    return status;
}

static int add_file(struct host_list *list, const char *path, struct error *error)
{
    size_t length;
    char *bytes = file_read(path, 4 * MIB, &length, error);
    if (!bytes)
        return -1;
    char *text = decode_text(bytes, length, error);
    if (!text) {
        error_prefix(error, "%s", path);
        return -1;
    }
    int status = 0;
    size_t number = 0;
    for (char *rest = text; status == 0 && rest; number++)
        status = add_line(list, strsep(&rest, "\n"), error);
    if (status < 0)
        error_prefix(error, "%s, line %zu", path, number);
    free(text);
    return status;
}

int host_list_parse(const char *text, struct host_list *list, struct error *error)
{
    *list = (struct host_list){0};
    struct text_list entries = {0};
    // A file's name may have spaces in it.
    split_entries(text, text[0] == '@' ? "," : BLANKS ",\r\n", &entries);
    int status = 0;
    for (size_t i = 0; status == 0 && i < entries.count; i++) {
        const char *entry = entries.items[i];
        status = entry[0] == '@' ? add_file(list, entry + 1, error) : add_entry(list, entry, error);
    }
    text_list_free(&entries);
    if (status == 0 && list->count == 0)
        return REFUSE(error, "'%s' names no host. Write it like a,b,c or node[01-14] or @FILE.",
                      text);
    return status;
}

void host_list_free(struct host_list *list)
{
    FOR_EACH (host, *list) {
        free(host.name);
        free(host.address);
    }
    free(list->items);
    *list = (struct host_list){0};
}
