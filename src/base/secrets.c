#include "base/secrets.h"

#include "base/numeral.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define MASK "***"
#define SPACES " \t\n"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_CHARACTERS LETTERS "0123456789_.-"
#define ORACLE_DRIVER "jdbc:oracle:thin:"
#define LONGEST_NAME 128
#define SHORTEST_TOKEN 20 // a user name this long, with no password, is itself the secret
#define MAX_NESTING 4
#define MAX_LEARNT 1000 // each is looked for in every text

// Patterns for a name in lower case, with "-" for each separator and at both ends.
static const char secret_names[] =
    "*password*|*passwd*|*passphrase*|*secret*|*credential*|*authorization*|*apikey*|*accesskey*|"
    "*accountkey*|*privatekey*|*requirepass*|*masterauth*|*signature*|*token-|*pwd-|*sshpass-|"
    "*dbpass-|*storepass-|*keypass-|*cookie-|*-pass-|*-passin-|*-passout-|*-pw-|*-auth-|*-key-|"
    "*-sig-|*-sas-|*-bearer-|*-creds-";
// These say where a secret is, or how to ask for it.
static const char harmless_names[] =
    "*-file-|*-path-|*-dir-|*-command-|*-cmd-|*-stdin-|*-fd-|*-env-|*-prompt-|*-id-|*-name-|"
    "*-length-|*-size-|*-type-|*-version-|-no-*|-ask-*|-pwd-|-oldpwd-";

// Programs that take a secret after a letter. MySQL's clients prompt unless it is joined to it.
static const struct custom {
    const char *programs, *options;
    bool joined_only;
} customs[] = {
    {"mysql*|mariadb*|mydumper|myloader|xtrabackup|7z*|rar|unrar", "p", true},
    {"sshpass|mongo*|cqlsh|nodetool|influx*|login|rabbitmqadmin|mosquitto_*", "p"},
    {"redis-cli|redis-benchmark|valkey-cli|valkey-benchmark|memtier_benchmark", "a"},
    {"zip|unzip|sqlcmd|bcp|ipmitool|mosquitto_*", "P"},
    {"ldap*", "w"},
    {"openssl", "kK"},
};

// Programs that take a user and a password as one word, and what stands between the two.
static const struct login {
    const char *programs, *options, *separator;
} logins[] = {
    {"smbclient|smbget|rpcclient", "-U|--user", "%"},
    {"lftp", "-u", ","},
    {"ab|http|https", "-A|-P|-a", ":"},
    {"curl|etcdctl", "-u|-U|--user|--proxy-user", ":"},
};

// Patterns are separated by "|", and each may start or end with "*". A command can have a hundred
// thousand words, for which fnmatch and memmem are too slow.
static bool matches(const char *patterns, const char *text)
{
    const size_t length = strlen(text);
    for (const char *at = patterns; *at; at += *at == '|') {
        const size_t whole = strcspn(at, "|");
        const bool any_start = *at == '*';
        const bool any_end = at[whole - 1] == '*';
        const size_t fixed = whole - any_start - any_end;
        for (size_t i = 0; i + fixed <= length && (any_start || i == 0); i++)
            if (text[i] == at[any_start] && (any_end || i + fixed == length) &&
                memcmp(text + i, at + any_start, fixed) == 0)
                return true;
        at += whole;
    }
    return false;
}

static bool is_secret_name(const char *name, size_t length)
{
    for (; length > 0 && *name == '-'; length--)
        name++;
    if (length == 0 || length > LONGEST_NAME)
        return false;
    char plain[2 * LONGEST_NAME + 3] = "-";
    size_t end = 1;
    for (size_t i = 0; i < length; i++) {
        const unsigned char c = (unsigned char)name[i];
        if (i > 0 && isupper(c) && islower((unsigned char)name[i - 1]))
            plain[end++] = '-';
        plain[end++] = (char)(isalnum(c) ? tolower(c) : '-');
    }
    plain[end] = '-';
    return matches(secret_names, plain) && !matches(harmless_names, plain);
}

// Returns the offset just past the mask.
static size_t mask(char **text, size_t start, size_t length)
{
    if (length == 0)
        return start;
    if (length != strlen(MASK) || !text_starts(*text + start, MASK))
        text_set(text, "%.*s" MASK "%s", (int)start, *text, *text + start + length);
    return start + strlen(MASK);
}

// USER:PASSWORD@HOST, here or in a later URL of the same word. People leave "@" and "/" in a
// password unescaped, so it runs to the last "@".
static void mask_user(char **text, size_t start)
{
    const char *last = memrchr(*text + start, '@', strcspn(*text + start, SPACES));
    for (size_t end = last ? (size_t)(last - *text) : 0; start < end;) {
        const size_t name = strcspn(*text + start, ":/@");
        if ((*text)[start + name] == '@' && name >= SHORTEST_TOKEN)
            end -= start + name - mask(text, start, name);
        const size_t colon = start + strcspn(*text + start, ":/");
        if (colon < end && (*text)[colon] == ':' && (*text)[start] != '[') {
            const size_t digits = strspn(*text + colon + 1, DIGITS);
            const bool port = digits > 0 && (*text)[colon + 1 + digits] == '/';
            if (!port) {
                mask(text, colon + 1, end - colon - 1);
                return;
            }
        }
        const char *next = memmem(*text + start, end - start, "://", strlen("://"));
        start = next ? (size_t)(next - *text) + strlen("://") : end;
    }
}

// NAME=VALUE, and JSON's "NAME": "VALUE", from an offset up to any of `enders`.
static void mask_settings(char **text, size_t at, const char *enders, const char *value_enders)
{
    while ((*text)[at] && !strchr(enders, (*text)[at])) {
        const char *name = *text + at;
        const size_t length = strspn(name, NAME_CHARACTERS);
        const char *value = name + length + 1;
        const bool json = text_starts(name + length, "\":") || text_starts(name + length, "':");
        at += MAX(length, 1);
        if ((name[length] != '=' && !json) || !is_secret_name(name, length))
            continue;
        if (json)
            value += 1 + strspn(value + 1, " ");
        const char quote[] = {(char)(*value == '"' || *value == '\'' ? *value : 0), 0};
        value += strlen(quote);
        at = mask(text, (size_t)(value - *text), strcspn(value, *quote ? quote : value_enders));
    }
}

static void mask_urls(char **text)
{
    for (const char *found = strstr(*text, "://"); found;) {
        const size_t start = (size_t)(found - *text) + strlen("://");
        mask_user(text, start);
        mask_settings(text, start, SPACES, SPACES "&;'\"");
        // What follows in the same word has been seen to.
        found = strstr(*text + start + strcspn(*text + start, SPACES), "://");
    }
}

// What the words so far say about the next.
struct secret_scan {
    char letters[2 * COUNT_OF(customs) + 1], joined_letters[2];
    const struct login *login;
    bool oracle, secret_next, login_next, after_secret_name;
    int nesting;
};

static void notice_program(struct secret_scan *reading, const char *word)
{
    const char *name = word + strlen(word);
    while (name > word && !strchr("/;|&(`", name[-1]))
        name--;
    for (size_t i = 0; i < COUNT_OF(customs); i++) {
        char *letters = customs[i].joined_only ? reading->joined_letters : reading->letters;
        if (matches(customs[i].programs, name) && !strstr(letters, customs[i].options))
            memcpy(letters + strlen(letters), customs[i].options, strlen(customs[i].options));
    }
    for (size_t i = 0; i < COUNT_OF(logins); i++)
        if (matches(logins[i].programs, name))
            reading->login = &logins[i];
    reading->oracle |= matches("sqlplus|sqlldr|rman|expdp|impdp", name);
}

static void mask_from(char **word, size_t start)
{
    mask(word, start, strlen(*word + start));
}

static void mask_after(char **word, const char *separator)
{
    const char *found = strstr(*word, separator);
    if (found)
        mask_from(word, (size_t)(found - *word) + 1);
}

// True if the word is an option that is secret for the program in hand.
static bool mask_by_custom(struct secret_scan *reading, char **word)
{
    const char *text = *word;
    const char letter = (char)(text[0] == '-' && text[1] != '-' ? text[1] : 0);
    if (letter && (strchr(reading->letters, letter) || strchr(reading->joined_letters, letter))) {
        reading->secret_next = !text[2] && strchr(reading->letters, letter);
        mask_from(word, 2);
        return true;
    }
    // The last of several letters, as in unzip -qP or curl -sSu.
    const bool cluster = letter && !text[1 + strspn(text + 1, LETTERS)];
    if (cluster && strchr(reading->letters, text[strlen(text) - 1])) {
        reading->secret_next = true;
        return true;
    }
    char *option = text_copy_part(text, letter ? 2 : strcspn(text, "="));
    const bool logs_in = reading->login && matches(reading->login->options, option);
    reading->login_next = logs_in && text_equal(option, text);
    free(option);
    if (logs_in)
        mask_after(word, reading->login->separator);
    else if (reading->login && cluster)
        reading->login_next =
            matches(reading->login->options, (char[]){'-', text[strlen(text) - 1], '\0'});
    return logs_in;
}

// NAME=VALUE, NAME: VALUE or "--NAME VALUE" from an offset to the word's end. True if it is secret.
static bool mask_setting(struct secret_scan *reading, char **word, size_t start)
{
    const char *name = *word + start;
    const size_t length = strspn(name, NAME_CHARACTERS);
    const char after = name[length];
    const bool option = start > 0 && *name == '-' && after == ' ';
    if ((after != '=' && after != ':' && !option) || !is_secret_name(name, length))
        return false;
    reading->secret_next = after == ':' && !name[length + 1];
    mask_from(word, start + length + 1 + strspn(name + length + 1, " "));
    return true;
}

// USER/PASSWORD@SERVICE
static void mask_oracle_login(char **word, size_t start)
{
    const char *user = *word + start;
    const size_t length = strspn(user, NAME_CHARACTERS);
    if (isalpha((unsigned char)*user) && user[length] == '/')
        mask(word, start + length + 1, strcspn(user + length + 1, "@"));
}

static void mask_line(char **line, int nesting);

// NOLINTNEXTLINE(misc-no-recursion): a word can be a script, to MAX_NESTING
static void mask_word(struct secret_scan *reading, char **word)
{
    const bool secret = reading->secret_next && !text_starts(*word, "--");
    const bool login = reading->login_next;
    const bool assigned = reading->after_secret_name && text_equal(*word, "=");
    reading->secret_next = assigned;
    reading->login_next = reading->after_secret_name = false;
    if (assigned)
        return;
    if (secret) {
        // Unquoted, as in the command line of a running process, a header is several words.
        reading->secret_next = matches("Bearer|Basic|Token", *word);
        mask_from(word, reading->secret_next ? strlen(*word) : 0);
        return;
    }
    if (login) {
        mask_after(word, reading->login->separator);
        return;
    }
    const size_t name = strspn(*word, NAME_CHARACTERS);
    const char after = (*word)[name];
    // A setting can also be an option's value, as in --header=Authorization: or --env=TOKEN=.
    if (mask_setting(reading, word, 0) || (after == '=' && mask_setting(reading, word, name + 1)))
        return;
    if (!after && is_secret_name(*word, name)) {
        reading->after_secret_name = true;
        // A bare "token" or "secrets.db" is more likely a subcommand or a file than a setting.
        reading->secret_next = **word == '-' || strcasecmp(*word, "password") == 0 ||
                               (strchr(*word, '_') && !strchr(*word, '.'));
        if (reading->secret_next)
            return;
    }
    if (mask_by_custom(reading, word))
        return;
    mask_urls(word);
    if (strpbrk(*word, SPACES) && **word != '{' && reading->nesting < MAX_NESTING)
        mask_line(word, reading->nesting + 1);
    mask_settings(word, 0, "", SPACES "&;,");
    // Go's USER:PASSWORD@tcp(HOST).
    const char *equals = strchr(*word, '=');
    const char *socket = strstr(*word, "@tcp(");
    if (socket)
        mask_user(word, equals && equals < socket ? (size_t)(equals + 1 - *word) : 0);
    const char *driver = strstr(*word, ORACLE_DRIVER);
    if (driver || reading->oracle)
        mask_oracle_login(word, driver ? (size_t)(driver - *word) + strlen(ORACLE_DRIVER) : 0);
    notice_program(reading, *word);
}

void secrets_mask_words(struct text_list *words)
{
    struct secret_scan reading = {0};
    for (size_t i = 0; i < words->count; i++)
        mask_word(&reading, &words->items[i]);
}

// NOLINTNEXTLINE(misc-no-recursion): a word can be a script, to MAX_NESTING
static void mask_line(char **line, int nesting)
{
    struct secret_scan reading = {.nesting = nesting};
    struct text_list pieces = {0};
    const char *copied = *line;
    size_t length = 0;
    for (const char *at = *line; *(at += strspn(at, SPACES)); at += length) {
        char *word = text_read_shell_word(at, &length, NULL);
        char *before = text_copy(word);
        mask_word(&reading, &word);
        if (!text_equal(word, before)) {
            LIST_PUSH(pieces, text_copy_part(copied, (size_t)(at - copied)));
            LIST_PUSH(pieces,
                      length == strlen(before) ? text_copy(word) : text_as_shell_word(word));
            copied = at + length;
        }
        free(before);
        free(word);
    }
    text_list_add(&pieces, copied);
    free(*line);
    *line = text_join(&pieces, "");
    text_list_free(&pieces);
}

void secrets_mask_command(char **line)
{
    mask_line(line, 0);
}

// Each phrase is followed by its masked form.
static struct text_list learnt;

void secrets_learn(const char *const *words, size_t count)
{
    struct text_list masked = {0};
    for (size_t i = 0; i < count; i++)
        text_list_add(&masked, words[i]);
    secrets_mask_words(&masked);
    for (size_t i = 0; i < count && learnt.count < MAX_LEARNT; i++) {
        if (text_equal(words[i], masked.items[i]))
            continue;
        // On its own a password may be an everyday word, or the name of the program.
        const bool bare = i > 0 && text_equal(masked.items[i], MASK);
        const char *before = bare ? masked.items[i - 1] : "";
        LIST_PUSH(learnt, text_format("%s%s%s", before, bare ? " " : "", words[i]));
        LIST_PUSH(learnt, text_format("%s%s%s", before, bare ? " " : "", masked.items[i]));
    }
    text_list_free(&masked);
}

// A sentence gives a command in quotation marks.
static void mask_quoted(char **text)
{
    for (const char *open = strstr(*text, " '"); open;) {
        const size_t start = (size_t)(open - *text) + 2;
        const size_t length = strcspn(*text + start, "'");
        char *line = text_copy_part(*text + start, length);
        mask_line(&line, 0);
        if (strstr(line, MASK))
            text_set(text, "%.*s%s%s", (int)start, *text, line, *text + start + length);
        open = strstr(*text + start + strlen(line), " '");
        free(line);
    }
}

void secrets_mask_text(char **text)
{
    for (size_t i = 0; i < learnt.count; i += 2)
        text_replace(text, learnt.items[i], learnt.items[i + 1]);
    mask_urls(text);
    mask_quoted(text);
    for (const char *option = strstr(*text, " --"); option;) {
        const size_t start = (size_t)(option - *text) + 1;
        mask_settings(text, start, SPACES, SPACES "'`");
        option = strstr(*text + start, " --");
    }
}
