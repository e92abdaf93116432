// The privacy marks in the model's tables say which texts to replace. Sentences are then cleaned of
// those same values, and of anything else that looks like a path or an address.
#include "report/redact.h"

#include "base/text.h"
#include "model/mount_option.h"
#include "model/text_map.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <fnmatch.h>
#include <net/if.h>
#include <string.h>

#define SHORTEST_ARGUMENT 3
#define MAC_NAME_LENGTH 15 // such as enx001122aabbcc

enum alias_kind {
    ALIAS_HOST,
    ALIAS_DIRECTORY,
    ALIAS_COMMAND,
    ALIAS_NAME,
    ALIAS_KINDS,
};

struct secret {
    char *value, *alias;
    size_t length;
};

struct redactor {
    struct text_map public_words;
    struct text_map aliases[ALIAS_KINDS]; // the position of a value is the number in its alias
    struct text_map secret_positions;
    LIST(struct secret) secrets;
    enum privacy collecting;
};

static char *alias_for(struct redactor *redactor, enum alias_kind kind, const char *text,
                       size_t length)
{
    static const char *const stems[] = {"host", "path", "command", "name"};
    char *value = text_copy_part(text, length);
    const size_t position = text_map_place(&redactor->aliases[kind], value);
    free(value);
    return text_format("%s%zu", stems[kind], position + 1);
}

// Each name in a path is replaced by itself, so a directory still lies below its mount point.
static char *path_alias(struct redactor *redactor, const char *path, size_t length)
{
    char *alias = text_copy("");
    for (size_t at = 0; at < length;) {
        const size_t dots = MIN(strspn(path + at, "."), length - at);
        const size_t name = MIN(strcspn(path + at, "/"), length - at);
        char *piece = name == dots ? text_copy_part(path + at, name)
                                   : alias_for(redactor, ALIAS_DIRECTORY, path + at, name);
        text_append(&alias, "%s%s", piece, at + name < length ? "/" : "");
        free(piece);
        at += name + 1;
    }
    return alias;
}

static const struct secret *find_secret(const struct redactor *redactor, const char *value)
{
    const size_t position = text_map_find(&redactor->secret_positions, value);
    return position < redactor->secrets.count ? &redactor->secrets.items[position] : NULL;
}

static bool gives_nothing_away(const char *value)
{
    return !value[strspn(value, "./- ")] || !value[1] || text_equal(value, "loopback") ||
           text_equal(value, "localhost") || text_equal(value, "127.0.0.1") ||
           text_equal(value, "::1") || text_equal(value, "ioceil");
}

static void add_secret(struct redactor *redactor, enum alias_kind kind, const char *value)
{
    if (gives_nothing_away(value) || find_secret(redactor, value))
        return;
    const size_t length = strlen(value);
    const bool path = kind == ALIAS_DIRECTORY || (kind == ALIAS_NAME && *value == '/');
    char *alias =
        path ? path_alias(redactor, value, length) : alias_for(redactor, kind, value, length);
    text_map_place(&redactor->secret_positions, value);
    LIST_PUSH(redactor->secrets, {text_copy(value), alias, length});
}

// Such as "tmpfs" as a mount's source, "/dev/vda1", or a test's name as a subject.
static bool is_public(const struct redactor *redactor, const char *text)
{
    return text_map_has(&redactor->public_words, text + (text_starts(text, "/dev/") ? 5 : 0));
}

// A sentence may quote only a piece: the host of user@host:port, or one argument of a command.
static void add_pieces(struct redactor *redactor, enum alias_kind kind, const char *value,
                       const char *separators)
{
    struct text_list pieces = {0};
    text_split(value, separators, &pieces);
    FOR_EACH (piece, pieces) {
        const bool figure = isdigit((unsigned char)*piece) && strlen(piece) < 8;
        if (*piece != '-' && !figure && strlen(piece) >= SHORTEST_ARGUMENT &&
            !is_public(redactor, piece))
            add_secret(redactor, *piece == '/' ? ALIAS_DIRECTORY : kind, piece);
    }
    text_list_free(&pieces);
}

static void collect_host(struct redactor *redactor, const char *host)
{
    add_secret(redactor, ALIAS_HOST, host);
    add_pieces(redactor, ALIAS_HOST, host, "@:/[]");
    char *short_name = text_copy_part(host, strcspn(host, "."));
    add_pieces(redactor, ALIAS_HOST, short_name, "@:/[]");
    free(short_name);
}

static bool holds_mount_options(const struct field *field)
{
    return field->privacy == PRIVATE_PATH && strstr(field->name, "options");
}

// A command that we suggest is made of our own words and of values that other fields hold.
static bool is_our_command(const struct field *field)
{
    return text_equal(field->name, "equivalent") || text_equal(field->name, "commands");
}

// The names that the kernel and udev give, but for those that spell out a hardware address.
static bool is_plain_interface(const char *name)
{
    return strlen(name) < IF_NAMESIZE &&
           fnmatch("@(lo|@(eth|em|ib|bond|team|br|virbr|docker|tun|tap|wlan|wg)+([0-9])|"
                   "@(en|ib|wl|ww)+([oPpsfndXv]+([0-9])|np+([0-9])))?(.+([0-9]))",
                   name, FNM_EXTMATCH) == 0;
}

static void collect(char **text, const struct field *field, void *context)
{
    struct redactor *redactor = context;
    enum privacy privacy = field->privacy;
    if (privacy == PRIVATE_INTERFACE)
        privacy = is_plain_interface(*text) ? PRIVATE_NOT : PRIVATE_NAME;
    if (privacy != redactor->collecting || holds_mount_options(field) || is_our_command(field) ||
        (privacy > PRIVATE_HOST && is_public(redactor, *text)))
        return;
    if (privacy == PRIVATE_NOT)
        text_map_place(&redactor->public_words, *text);
    else if (privacy == PRIVATE_HOST)
        collect_host(redactor, *text);
    else if (privacy == PRIVATE_PATH)
        add_secret(redactor, ALIAS_DIRECTORY, *text);
    else if (privacy == PRIVATE_COMMAND && field->kind == FIELD_TEXT)
        add_secret(redactor, ALIAS_COMMAND, *text);
    else if (privacy == PRIVATE_NAME)
        add_secret(redactor, ALIAS_NAME, *text);
}

static void collect_arguments(char **text, const struct field *field, void *context)
{
    if (field->privacy == PRIVATE_COMMAND && !is_our_command(field))
        add_pieces(context, ALIAS_NAME, *text, " ,=:@[]'\"");
}

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

// The length of the run of characters up to a delimiter, less any punctuation that ends it.
static size_t run_length(const char *text)
{
    size_t length = strcspn(text, " ,;\"'`()");
    while (length > 0 && strchr(".:", text[length - 1]))
        length--;
    return length;
}

// Advice names files that every Linux machine has.
static bool is_kernel_path(const char *path)
{
    static const char *const roots[] = {"/proc/",        "/sys/block/",  "/sys/class/",
                                        "/sys/devices/", "/sys/kernel/", "/etc/fstab"};
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        if (text_starts(path, roots[i]))
            return true;
    return false;
}

static size_t numeric_address_length(const char *text, int family, const char *characters)
{
    char address[INET6_ADDRSTRLEN] = {0};
    struct in6_addr parsed;
    size_t length = MIN(strspn(text, characters), sizeof address - 1);
    if (is_word_character(text[length]) || (text[length] == '-' && isalpha(text[length + 1] & 127)))
        return 0; // a word, or a version such as 5.15.90.1-generic
    memcpy(address, text, length);
    for (; length > 2; address[--length] = '\0') {
        if (inet_pton(family, address, &parsed) == 1)
            return gives_nothing_away(address) ? 0 : length;
        if (!strchr(".:", address[length - 1]))
            break;
    }
    return 0;
}

// The length of the URL, user@host, IP address or hardware address that starts here, or 0.
static size_t address_length(const char *text)
{
    const char *after_word = text;
    while (is_word_character(*after_word))
        after_word++;
    if (after_word > text && (text_starts(after_word, "://") || *after_word == '@'))
        return run_length(text);
    if (after_word - text == MAC_NAME_LENGTH && strspn(text + 3, "0123456789abcdef") == 12 &&
        (text_starts(text, "enx") || text_starts(text, "wlx") || text_starts(text, "wwx")))
        return MAC_NAME_LENGTH;
    const size_t length = numeric_address_length(text, AF_INET, "0123456789.");
    return length ? length : numeric_address_length(text, AF_INET6, "0123456789abcdefABCDEF:.");
}

static const struct secret *longest_secret_at(const struct redactor *redactor, const char *text)
{
    const struct secret *longest = NULL;
    for (size_t i = 0; i < redactor->secrets.count; i++) {
        const struct secret *secret = &redactor->secrets.items[i];
        if (*secret->value == *text && strncmp(secret->value, text, secret->length) == 0 &&
            !(is_word_character(text[secret->length]) &&
              is_word_character(text[secret->length - 1])) &&
            (!longest || secret->length > longest->length))
            longest = secret;
    }
    return longest;
}

// The alias of whatever private text starts at `at`, and its length; or NULL.
static char *alias_at(struct redactor *redactor, const char *at, size_t *length)
{
    const struct secret *secret = longest_secret_at(redactor, at);
    const size_t known_length = secret ? secret->length : 0;
    const size_t address = address_length(at);
    if (address > known_length) {
        *length = address;
        return alias_for(redactor, ALIAS_HOST, at, address);
    }
    // A path goes on to its end, also where only its beginning is known.
    const bool path = *at == '/' || text_starts(at, "./") || text_starts(at, "../") ||
                      (secret && at[known_length] == '/');
    *length = known_length + (path ? run_length(at + known_length) : 0);
    if (*length > known_length)
        return is_kernel_path(at) ? text_copy_part(at, *length) : path_alias(redactor, at, *length);
    return secret ? text_copy(secret->alias) : NULL;
}

static char *cleaned(struct redactor *redactor, const char *text)
{
    char *clean = text_copy("");
    const char *copied = text;
    for (const char *at = text; *at;) {
        size_t length = 0;
        const bool starts_word = at == text || !is_word_character(at[-1]);
        char *alias = starts_word ? alias_at(redactor, at, &length) : NULL;
        if (alias) {
            text_append(&clean, "%.*s%s", (int)(at - copied), copied, alias);
            copied = at + length;
        }
        at += alias ? length : 1;
        free(alias);
    }
    text_append(&clean, "%s", copied);
    return clean;
}

static char *cleaned_options(const char *text)
{
    struct text_list options = {0};
    text_split(text, ",", &options);
    for (size_t i = 0; i < options.count; i++) {
        char **option = &options.items[i];
        const char *equals = strchr(*option, '=');
        if (mount_option_is_private(*option))
            text_set(option, "%.*s...", equals ? (int)(equals - *option) + 1 : 0, *option);
    }
    char *clean = text_join(&options, ",");
    text_list_free(&options);
    return clean;
}

static void replace(char **text, const struct field *field, void *context)
{
    struct redactor *redactor = context;
    if (field->privacy == PRIVATE_NOT || gives_nothing_away(*text))
        return;
    const struct secret *secret = find_secret(redactor, *text);
    char *fresh = NULL;
    if (secret)
        fresh = text_copy(secret->alias);
    else if (is_public(redactor, *text))
        return;
    else if (holds_mount_options(field))
        fresh = cleaned_options(*text);
    else if (field->privacy == PRIVATE_COMMAND && !is_our_command(field))
        fresh = text_copy("...");
    else
        fresh = cleaned(redactor, *text);
    free(*text);
    *text = fresh;
}

static bool opens_quote(const char *text, const char *at)
{
    return *at == '\'' && (at == text || at[-1] == ' ');
}

// The quoted words may hold quotation marks, so only one that our own words follow closes them.
static const char *quote_end(const char *open)
{
    static const char *const sequels[] = {"': ",    "' under '", "' after '",
                                          "' was ", "' is not ", "' could mean "};
    for (const char *at = open + 1; *at; at++)
        for (size_t i = 0; i < COUNT_OF(sequels); i++)
            if (text_starts(at, sequels[i]))
                return at;
    const char *last = strrchr(open + 1, '\'');
    return last ? last : strchr(open, '\0');
}

static void replace_quotes(struct redactor *redactor, char **text)
{
    if (!*text)
        return;
    char *clean = NULL;
    const char *copied = *text;
    for (const char *at = *text; *at; at++) {
        if (!opens_quote(*text, at))
            continue;
        const char *end = quote_end(at);
        char *words = text_copy_part(at + 1, (size_t)(end - at - 1));
        if (!gives_nothing_away(words) && !find_secret(redactor, words)) {
            char *alias = alias_for(redactor, ALIAS_NAME, words, strlen(words));
            text_append(&clean, "%.*s%s", (int)(at + 1 - copied), copied, alias);
            copied = end;
            free(alias);
        }
        free(words);
        at = end - !*end;
    }
    text_append(&clean, "%s", copied);
    free(*text);
    *text = clean;
}

// These quote words that no field holds, such as the name of a skipped run or of a certificate.
static void replace_imported_words(struct redactor *redactor, const struct result *result)
{
    static const char *const quoting[] = {"skipped-run", "ambiguous-value", "upload-failed",
                                          "unfinished"};
    FOR_EACH (finding, result->findings)
        for (size_t i = 0; i < COUNT_OF(quoting); i++)
            if (text_equal(finding->id, quoting[i]))
                replace_quotes(redactor, &finding->message);
}

static void visit_all(struct result *const *results, size_t count, text_visitor *visit,
                      struct redactor *redactor)
{
    for (size_t i = 0; i < count; i++)
        schema_visit_texts(&result_schema, results[i], visit, redactor);
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is that of the tables
static void add_choices(struct text_map *words, const struct schema *schema)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        for (const char *const *choice = field->choices; choice && *choice; choice++)
            text_map_place(words, *choice);
        if (field->schema)
            add_choices(words, field->schema);
    }
}

void redact_results(struct result *const *results, size_t count)
{
    // A name may be any of the kinds before it, and then takes that alias.
    static const enum privacy order[] = {PRIVATE_NOT, PRIVATE_HOST, PRIVATE_PATH, PRIVATE_COMMAND,
                                         PRIVATE_NAME};
    struct redactor redactor = {0};
    add_choices(&redactor.public_words, &result_schema);
    // Subjects that ioceil names itself.
    text_map_place(&redactor.public_words, "CPUs");
    text_map_place(&redactor.public_words, "application");
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        redactor.collecting = order[i];
        visit_all(results, count, collect, &redactor);
    }
    visit_all(results, count, collect_arguments, &redactor);
    for (size_t i = 0; i < count; i++) {
        text_list_free(&results[i]->command_line);
        redact_foreign_words(results[i]);
        replace_imported_words(&redactor, results[i]);
    }
    visit_all(results, count, replace, &redactor);

    FOR_EACH (secret, redactor.secrets) {
        free(secret.value);
        free(secret.alias);
    }
    free(redactor.secrets.items);
    text_map_free(&redactor.secret_positions);
    text_map_free(&redactor.public_words);
    for (size_t i = 0; i < ALIAS_KINDS; i++)
        text_map_free(&redactor.aliases[i]);
}
