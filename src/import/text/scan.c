#include "import/text/scan.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

const char *scan_spaces(const char *at)
{
    while (at && (*at == ' ' || *at == '\t'))
        at++;
    return at;
}

const char *scan_word(const char *at, const char *word)
{
    at = scan_spaces(at);
    return at && *at == *word && text_starts(at, word) ? at + strlen(word) : NULL;
}

const char *scan_past(const char *at, const char *marker)
{
    at = at ? strstr(at, marker) : NULL;
    return at ? at + strlen(marker) : NULL;
}

const char *scan_figure(const char *at, struct figure *figure)
{
    struct numeral numeral;
    at = scan_spaces(at);
    if (!at || !numeral_read(at, NUMERAL_PRINTED, &numeral))
        return NULL;
    // Of two readings, the smaller takes the mark for a decimal one.
    *figure = (struct figure){(double)fminl(numeral.with_point, numeral.with_comma), numeral.step};
    return numeral.end;
}

double scan_number(const char *at)
{
    struct figure figure;
    return scan_figure(at, &figure) ? figure.value : NAN;
}

double scan_scaled(const char *at, double base)
{
    struct figure figure;
    const char *unit = scan_figure(at, &figure);
    return unit ? figure.value * pow(base, prefix_power(*unit)) : NAN;
}

// Past a unit of time, whose worth goes to *seconds; NULL if none comes next.
static const char *scan_clock_unit(const char *at, double *seconds)
{
    char word[10] = {0};
    at = scan_spaces(at);
    for (size_t i = 0; i + 1 < sizeof word && isalpha((unsigned char)*at); i++)
        word[i] = *at++;
    *seconds = seconds_in(word);
    return *word && *seconds > 0 ? at : NULL;
}

// Past the rest of 1:02:03.5, whose first part is already in *seconds.
static const char *scan_colons(const char *at, double *seconds)
{
    struct figure part = {0};
    for (int i = 0; i < 2 && at && *at == ':'; i++) {
        at = scan_figure(at + 1, &part);
        *seconds = *seconds * 60 + part.value;
    }
    return at;
}

static const char *past_any_word(const char *at, const char *word)
{
    const char *past = scan_word(at, word);
    return past ? past : at;
}

const char *scan_clock(const char *at, double *seconds)
{
    struct figure part;
    at = scan_figure(at, &part);
    if (!at)
        return NULL;
    *seconds = part.value;
    if (*at == ':')
        return scan_colons(at, seconds);
    const char *end = at;
    double unit;
    double total = 0;
    for (double larger = INFINITY; at && (at = scan_clock_unit(at, &unit)) && unit < larger;) {
        total += part.value * unit;
        *seconds = total;
        larger = unit;
        end = at;
        at = scan_figure(past_any_word(past_any_word(at, ","), "and"), &part);
        // "1 h 30" and "6 min 29" leave the next unit unsaid.
        if (at && !*at && (unit == 3600 || unit == 60) && part.value < 60) {
            *seconds += part.value * unit / 60;
            return at;
        }
        const char *colon = at && *at == ':' && unit == 86400 ? at : NULL;
        if (colon && (at = scan_colons(colon, &part.value))) {
            *seconds += part.value * (memchr(colon + 1, ':', (size_t)(at - colon - 1)) ? 1 : 60);
            return at;
        }
    }
    return end;
}

char *scan_copy(const char *at, const char *stops)
{
    at = scan_spaces(at);
    const size_t length = at ? strcspn(at, stops) : 0;
    return length ? text_copy_part(at, length) : NULL;
}

bool scan_has_full_disk(const char *text)
{
    static const char words[] =
        "No space left|end of device|quota exceeded|kein Speicherplatz|espace disponible|"
        "No queda espacio|No resta espai|Non hai espacio|Spazio esaurito|há espaço|Sem espaço|"
        "Geen ruimte|Ikke mere plads|Ikke mer plass|Enheten är full|ei ole tilaa|Brak miejsca|"
        "není volné místo|žiadne miesto|ni več prostora|više prostora|Nincs több hely|"
        "neliko vietos|boş yer yok|plu da spaco|ruang lagi|đủ chỗ trống|καθόλου χώρος|"
        "не осталось свободного|Недостатньо місця|Няма месца|свободно място|преостало простора|"
        "没有空间|沒有空間|已無多餘空間|空き領域がありません|남은 공간이 없음";
    return text_has_any(text, words);
}

uint64_t setting_of(double figure)
{
    return figure > 0 && figure < 0x1p62 ? (uint64_t)round(figure) : 0;
}
