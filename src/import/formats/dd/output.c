#include "import/formats/dd/dd.h"

#include "base/text.h"

#include <string.h>

#define LONGEST_BRACKET 48
#define LONGEST_RECORDS_LINE 100

// Past the unit of a rate, such as " MB/s", "MB/秒" or " МБ/с", whose worth goes to *worth.
static const char *scan_rate_unit(const char *at, double *worth)
{
    static const char *const cyrillic[] = {"к", "М", "Г", "Т"};
    // BusyBox writes no space, and toybox no B; both count in 1024s.
    bool binary = *at != ' ';
    at = scan_spaces(at);
    int power = prefix_power(*at);
    at += power > 0;
    for (size_t i = 0; i < COUNT_OF(cyrillic) && !power; i++) {
        if (text_starts(at, cyrillic[i])) {
            power = (int)i + 1;
            at += strlen(cyrillic[i]);
        }
    }
    binary |= *at == 'i' || *at == '/';
    at += *at == 'i';
    if (text_starts(at, "Б") || text_starts(at, "bytes"))
        at += *at == 'b' ? strlen("bytes") : strlen("Б");
    else if (*at == 'B' || *at == 'o')
        at++;
    else if (!power)
        return NULL;
    if (*at != '/' || !at[1] || at[1] == ' ' || is_digit(at[1]))
        return NULL;
    *worth = pow(binary ? 1024 : 1000, power);
    return at + strcspn(at, " \t,.;)|`*\"'");
}

// dd's count is always of bytes, in one of the languages of coreutils.
static bool means_bytes(const char *word, bool spaced)
{
    char stem[4] = {0};
    memcpy(stem, word, strnlen(word, sizeof stem - 1));
    // Only scripts without spaces join the word to the count.
    return (unsigned char)*word >= 0x80 ||
           (spaced &&
            (text_is_any(stem, "byt|bai|baj|bay|bá|bea|oct|okt|tav") || text_starts(word, "bito")));
}

// Other tools print a size, a time and a rate too. These agree, in dd's words or in its layout.
static bool is_plausible(const struct dd_statistics *statistics, const char *after_bytes)
{
    const char *word = scan_spaces(after_bytes);
    char head[LONGEST_BRACKET * 2] = {0};
    memcpy(head, word, strnlen(word, sizeof head - 1));
    if (text_starts(word, "bytes") && text_has_any(head, "copied|transferred in"))
        return true;
    if (!means_bytes(word, word > after_bytes))
        return false;
    const double slow = statistics->bytes / (statistics->seconds.value + statistics->seconds.step);
    const double fast =
        statistics->bytes / fmax(statistics->seconds.value - statistics->seconds.step, 0);
    const double rate = statistics->rate.value;
    const double step = statistics->rate.step;
    return (rate + step) * 1.08 >= slow && rate - 0.75 * step <= fast &&
           (statistics->bytes < 1024 || text_has_any(head, "(|（|cop|kop"));
}

// Past a size in brackets, "(1.1 GB)" or Chinese "（1.1 GB）"; otherwise past one byte.
static const char *past_aside(const char *at)
{
    const char *closing = *at == '(' ? ")" : text_starts(at, "（") ? "）" : NULL;
    const char *close =
        closing ? memmem(at, strnlen(at, LONGEST_BRACKET), closing, strlen(closing)) : NULL;
    return close && !memchr(at, '/', (size_t)(close - at)) ? close + strlen(closing) : at + 1;
}

bool dd_read_statistics(const char *line, struct dd_statistics *statistics)
{
    if (!strchr(line, '/'))
        return false;
    struct figure bytes = {NAN, 0};
    struct figure seconds = {NAN, 0};
    const char *after_bytes = line;
    const char *after_seconds = line;
    for (const char *at = line; *(at += strcspn(at, DIGITS "(（"));) {
        if (!is_digit(*at)) {
            at = past_aside(at);
            continue;
        }
        struct figure figure;
        const char *end = scan_figure(at, &figure);
        if (!end)
            return false;
        double worth;
        const char *unit_end = bytes.step == 1 ? scan_rate_unit(end, &worth) : NULL;
        if (unit_end) {
            // BSD's rate is a whole number, so a comma in it groups thousands.
            if (scan_word(end, "bytes/") && end - at > 4 && end[-4] == ',' && figure.step < 1)
                figure = (struct figure){round(figure.value * 1000), 1};
            figure = (struct figure){figure.value * worth, figure.step * worth};
            *statistics = (struct dd_statistics){bytes.value, seconds, figure, at, unit_end};
            return is_plausible(statistics, after_bytes);
        }
        bytes = seconds;
        after_bytes = after_seconds;
        seconds = figure;
        at = after_seconds = end;
    }
    return false;
}

bool dd_read_records(const char *line, double *whole, double *partial)
{
    const char *first = line + strcspn(line, DIGITS);
    const char *plus = first + strspn(first, DIGITS);
    if (*plus != '+' || !is_digit(plus[1]) || strlen(line) > LONGEST_RECORDS_LINE)
        return false;
    const char *rest = plus + 1 + strspn(plus + 1, DIGITS);
    *whole = scan_number(first);
    *partial = scan_number(plus + 1);
    return !strpbrk(rest, DIGITS ",;=\t|") && (*rest || first > line) && !strpbrk(line, ",;");
}

enum dd_message dd_read_message(const char *line)
{
    const char *colon = strstr(line, "dd:");
    if (!colon || (colon > line && !text_starts(line, "gdd:") && line[0] != '/') ||
        memchr(line, ' ', (size_t)(colon - line)))
        return DD_NO_MESSAGE;
    if (scan_has_full_disk(line))
        return DD_FULL;
    // Nothing can be lost by a sync that /dev/null or a pipe does not support.
    if (strstr(line, "sync") &&
        text_has_any(line, "/dev/null|/dev/zero|/dev/stdout|'standard output': Invalid"))
        return DD_WARNING;
    if (text_has_any(line, "warning|Warnung|Achtung|avertissement|attention|atención|aviso|"
                           "attenzione|waarschuwing|uwaga|предупреждение|警告|경고|short write"))
        return DD_WARNING;
    return DD_ERROR;
}

enum direction dd_message_direction(const char *message)
{
    char *words = scan_copy(message, "/'\"");
    enum direction direction = DIRECTION_ABSENT;
    if (text_has_any(words, "writ|schreib|écri|escri|scri|grava|schrijv|zapis|запис|写|寫|書き"))
        direction = DIRECTION_WRITE;
    else if (text_has_any(words, "read|lesen|lect|leer|legg|lett|leit|lezen|czyt|чтени|读|讀|読み"))
        direction = DIRECTION_READ;
    free(words);
    return direction;
}

char *dd_message_path(const char *message)
{
    const char *quote = strpbrk(message, "'`");
    // In "erreur d'écriture de 'f'", the first mark is an apostrophe.
    while (quote && quote > message && quote[-1] != ' ' && (unsigned char)quote[-1] < 0x80)
        quote = strpbrk(quote + 1, "'`");
    return quote && strchr(quote + 1, '\'') ? scan_copy(quote + 1, "'") : NULL;
}

double dd_operand_number(const char *text)
{
    double product = 1;
    for (;; text++) {
        struct figure figure;
        if (!(text = scan_figure(text, &figure)))
            return NAN;
        const int power = prefix_power(*text);
        if (power)
            product *= pow(text[1] == 'B' ? 1000 : 1024, power);
        else if (*text == 'b' || *text == 'w')
            product *= *text == 'b' ? 512 : 2;
        product *= figure.value;
        text += strspn(text, "kKmMgGtTpPiBbwc");
        if (*text != 'x')
            return *text ? NAN : product;
    }
}
