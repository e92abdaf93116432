#include "import/text/shell.h"

#include "base/text.h"
#include "import/text/scan.h"

#include <ctype.h>
#include <string.h>

#define LONGEST_PROMPT 120
#define WRAPPERS                                                                                   \
    "sudo|doas|env|nice|ionice|nohup|stdbuf|taskset|timeout|command|exec|busybox|do|then"
#define SHELLS "sh|bash|zsh|dash|ash|ksh|su"

static bool looks_like_prompt(const char *line, size_t length)
{
    if (length == 0)
        return true;
    const bool spaced = memchr(line, ' ', length) != NULL;
    const char *at = memchr(line, '@', length);
    if (at)
        return !memchr(line, ',', length);
    if (line[length] == '%' && is_digit(line[length - 1]))
        return false;
    return strchr("/~", line[0]) || text_starts(line, "PS ") || text_starts(line + 1, ":\\") ||
           (line[0] == '[' && line[length - 1] == ']') ||
           (line[length] == '$' && memchr(line, ':', length) && line[length - 1] != ' ') ||
           (!spaced && line[length] != '>' && isalpha((unsigned char)line[0]));
}

static const char *after_prompt(const char *line)
{
    const size_t length = strcspn(line, "$#%>");
    if (!line[length] || length > LONGEST_PROMPT || !looks_like_prompt(line, length))
        return NULL;
    const bool tight = length > 0 && strchr("$#", line[length]) && memchr(line, '@', length);
    if (line[length + 1] && line[length + 1] != ' ' && !tight)
        return NULL;
    const char *command = scan_spaces(line + length + 1);
    // A lone # also starts a heading, a comment or commented output, none with a command's look.
    if (*line == '#' && *command && strchr(DIGITS "[-", *command))
        return NULL;
    const bool worded = !strpbrk(command, "-/=|<.") && !text_starts(command, "time ") &&
                        !text_equal(command, "purge");
    return *line == '#' && (worded || isupper((unsigned char)*command)) && !strchr(command, '=')
               ? NULL
               : command;
}

// Starship's "~/src ❯", Kali's "└─$", and oh-my-zsh's "➜  src git:(main) ✗".
static const char *after_themed_prompt(const char *line)
{
    const char *at = scan_word(line, "➜");
    if (!at) {
        at = text_starts(line, "└─$") ? scan_past(line, "$") : scan_past(line, "❯");
        return at && at - line <= LONGEST_PROMPT ? scan_spaces(at) : NULL;
    }
    at = scan_spaces(at);
    do
        at = scan_spaces(at + strcspn(at, " "));
    while (text_starts(at, "git:(") || text_starts(at, "✗"));
    return at;
}

static bool calls_known_tool(const char *line)
{
    const char *dd = strstr(line, "dd ");
    // zsh's `time` and GNU's repeat the command in their output.
    if (dd && (strstr(dd, " of=") || strstr(dd, " if=")) && !strstr(line, "% cpu") &&
        !text_starts(line, "Command being timed:"))
        return true;
    if (text_starts(line, "sudo "))
        line += strlen("sudo ");
    const size_t length = strcspn(line, " ");
    const char *slash = memrchr(line, '/', length);
    const char *name = slash ? slash + 1 : line;
    const char *rest = line + length;
    if (text_starts(name, "time "))
        return !is_digit(rest[1]) && !strchr(":= ", rest[1]) && strpbrk(rest, "-/<|.(");
    if (text_starts(name, "fio "))
        return strstr(rest, " --") || strstr(rest, ".fio");
    if (text_starts(name, "java "))
        return strcasestr(rest, "bench");
    return text_starts(name, "iperf") && name + strcspn(name, ": ") == rest &&
           text_starts(rest, " -");
}

const char *shell_find_command(const char *line)
{
    const char *command = after_themed_prompt(line);
    if (!command)
        command = after_prompt(line);
    if (command)
        return command;
    if (calls_known_tool(line))
        return line;
    // Its options make a call of fio unmistakable, even inside a sentence.
    command = strstr(line, "fio -");
    const bool own_word = command && (command == line || strchr(" *`'\"(:/", command[-1]));
    return own_word && strchr(command, '=') && !strstr(line, "% cpu") ? command : NULL;
}

char *shell_prompt_directory(const char *line, const char *command)
{
    const char *end = line + strcspn(line, "$#%>");
    if (end >= command)
        return NULL;
    // "ann@box:/srv$", "[ann@box /srv]$" and "/srv #". The second often shows only the last part.
    const char *start = line + strcspn(line, "/~");
    while (end > start && strchr(" ]", end[-1]))
        end--;
    return start < end && (start == line || strchr(": ", start[-1])) &&
                   !memchr(start, '(', (size_t)(end - start))
               ? text_copy_part(start, (size_t)(end - start))
               : NULL;
}

// The first " #" outside quotation marks, or the end.
static const char *find_hash(const char *at)
{
    for (; *at && !text_starts(at, " #"); at++) {
        const char *close = strchr("'\"", *at) ? strchr(at + 1, *at) : NULL;
        if (close)
            at = close;
    }
    return at;
}

size_t shell_command_length(const char *line, const char *command)
{
    const char *close =
        command > line && strchr("*`'\"", command[-1]) && strstr(command, "fio -") == command
            ? strchr(command, command[-1])
            : NULL;
    if (close)
        return (size_t)(close - command);
    const char *at = find_hash(command);
    // A prompt that was not recognised may end in # too, but the tool then comes after it.
    char *before = text_copy_part(command, (size_t)(at - command));
    if (*at && !calls_known_tool(before) && calls_known_tool(scan_spaces(at + 2)))
        at = find_hash(at + 2);
    free(before);
    while (*at && at > command && at[-1] == ' ')
        at--;
    return (size_t)(at - command);
}

struct parser {
    struct shell_line *line;
    struct shell_step step;
    int depth;       // of brackets, and of the quotes around a shell's script
    char quote;      // what closes that script
    bool wrapped;    // the step began with a wrapper, whose options may follow
    int timers;      // how many `time` words there were
    int timer_depth; // where the latest one stood, or -1 once its command has ended
};

static void end_step(struct parser *parser, bool piped)
{
    if (parser->step.words.count > 0) {
        parser->step.piped = piped;
        parser->step.repeats = parser->line->loops;
        parser->step.timer = parser->timer_depth >= 0 ? parser->timers : 0;
        LIST_PUSH(parser->line->steps, parser->step);
    }
    parser->step = (struct shell_step){0};
    parser->wrapped = false;
}

// Whether a word before the program's name is only part of what launches it.
static bool is_preamble(struct parser *parser, const char *word)
{
    const char *name = basename(word);
    if (text_is_any(name, "time|gtime")) {
        parser->timers++;
        parser->timer_depth = parser->depth;
    } else if (!text_is_any(name, WRAPPERS "|" SHELLS)) {
        return strchr(word, '=') || (parser->wrapped && (strchr("-%", *word) || is_digit(*word)));
    }
    parser->wrapped = true;
    return true;
}

static void add_word(struct parser *parser, const char *word)
{
    struct text_list *words = &parser->step.words;
    if (words->count == 0 && is_preamble(parser, word))
        return;
    if (words->count == 0 && text_is_any(word, "for|while|until|repeat"))
        parser->line->loops = true;
    // Whatever came before a dd with operands was a prompt, prose, or a launcher such as ssh.
    if (words->count > 1 && strchr(word, '=') &&
        text_equal(basename(words->items[words->count - 1]), "dd")) {
        text_list_free(words);
        text_list_add(words, "dd");
    }
    text_list_add(words, word);
}

static const char *take_word(struct parser *parser, const char *at, char *word)
{
    char *end = word;
    while (*at && !strchr(" \t;&|()<>`", *at) && *at != parser->quote) {
        const char *close = strchr("'\"", *at) && at[1] ? strchr(at + 1, *at) : NULL;
        if (close) {
            end = mempcpy(end, at + 1, (size_t)(close - at - 1));
            at = close + 1;
        } else {
            at += at[0] == '\\' && at[1] == ' ';
            *end++ = *at++;
        }
    }
    *end = '\0';
    add_word(parser, word);
    return at;
}

// Past the redirection at `at`, or NULL. That of errors is kept as ">2", and where they go.
static const char *take_redirection(struct parser *parser, const char *at)
{
    static const struct {
        const char *written, *words;
    } forms[] = {
        {"2>&1", ">2 &1"}, {"2>", ">2"}, {"&>", ">2 &> >"}, {">&", ""}, {">", ">"}, {"<", "<"},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (!text_starts(at, forms[i].written))
            continue;
        if (parser->step.words.count > 0 && *forms[i].words)
            text_split(forms[i].words, " ", &parser->step.words);
        at += strlen(forms[i].written);
        return at + strspn(at, *forms[i].words ? "<>" : DIGITS);
    }
    return NULL;
}

// Past the operator, bracket or script quote at `at`, or NULL if a word starts there.
static const char *take_operator(struct parser *parser, const char *at)
{
    const bool opens_script = strchr("'\"", *at) && !parser->quote &&
                              (parser->step.words.count == 0 || shell_runs(&parser->step, "ssh"));
    if (opens_script || *at == '(' || text_starts(at, "{ ")) {
        end_step(parser, false);
        parser->depth++;
        if (opens_script)
            parser->quote = *at;
    } else if (*at == parser->quote || *at == ')' || *at == '}') {
        end_step(parser, false);
        parser->depth -= parser->depth > 0;
        if (*at == parser->quote)
            parser->quote = '\0';
    } else if (strchr(";&|`", *at) && !text_starts(at, "&>")) {
        const bool piped = at[0] == '|' && at[1] != '|';
        parser->step.background = at[0] == '&' && at[1] != '&';
        end_step(parser, piped);
        if (!piped && parser->depth <= parser->timer_depth)
            parser->timer_depth = -1;
        return at + 1 + (at[1] == at[0]);
    } else {
        return take_redirection(parser, at);
    }
    return at + 1;
}

void shell_parse(struct shell_line *line, const char *text)
{
    char *copy = text_copy(text);
    shell_free(line);
    line->text = copy;
    struct parser parser = {.line = line, .timer_depth = -1};
    char *word = alloc_zeroed(strlen(copy) + 1, 1);
    for (const char *at = scan_spaces(copy); *at; at = scan_spaces(at)) {
        const char *next = take_operator(&parser, at);
        at = next ? next : take_word(&parser, at, word);
    }
    end_step(&parser, false);
    free(word);
}

void shell_free(struct shell_line *line)
{
    for (size_t i = 0; i < line->steps.count; i++)
        text_list_free(&line->steps.items[i].words);
    free(line->steps.items);
    free(line->text);
    *line = (struct shell_line){0};
}

bool shell_runs(const struct shell_step *step, const char *programs)
{
    return step && text_is_any(basename(step->words.items[0]), programs);
}

const struct shell_step *shell_step_that(const struct shell_line *line, const char *programs,
                                         shell_step_test *passes, size_t index)
{
    size_t count = 0;
    for (size_t i = 0; i < line->steps.count; i++)
        count += passes(&line->steps.items[i], programs);
    if (line->loops && count > 0)
        index %= count;
    for (size_t i = 0; i < line->steps.count; i++)
        if (passes(&line->steps.items[i], programs) && index-- == 0)
            return &line->steps.items[i];
    return NULL;
}

const struct shell_step *shell_step(const struct shell_line *line, const char *programs,
                                    size_t index)
{
    return shell_step_that(line, programs, shell_runs, index);
}

bool shell_hides_errors(const struct shell_step *step)
{
    const char *output = NULL;
    const char *errors = NULL;
    for (size_t i = 1; i + 1 < step->words.count; i++) {
        const char *next = step->words.items[i + 1];
        if (text_equal(step->words.items[i], ">"))
            output = next;
        else if (text_equal(step->words.items[i], ">2"))
            errors = text_equal(next, "&1") ? output : next;
    }
    return text_equal(text_equal(errors, "&>") ? output : errors, "/dev/null");
}

const char *shell_value(const struct shell_step *step, const char *prefix)
{
    for (size_t i = step ? step->words.count : 0; i > 1; i--)
        if (text_starts(step->words.items[i - 1], prefix))
            return step->words.items[i - 1] + strlen(prefix);
    return NULL;
}

bool shell_has_letter(const struct shell_step *step, char letter)
{
    for (size_t i = 1; step && i < step->words.count; i++) {
        const char *word = step->words.items[i];
        if (word[0] == '-' && word[1] != '-' && strchr(word, letter))
            return true;
    }
    return false;
}

const char *shell_word_after(const struct shell_step *step, const char *word)
{
    for (size_t i = 1; step && i + 1 < step->words.count; i++)
        if (text_equal(step->words.items[i], word))
            return step->words.items[i + 1];
    return NULL;
}
