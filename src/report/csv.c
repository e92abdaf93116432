#include "report/formats.h"

#include "base/cpu_list.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

static void put_text(FILE *stream, const char *raw)
{
    char *text = text_as_printable(raw ? raw : "");
    // A spreadsheet runs a cell that starts like a formula; an apostrophe makes it text.
    const char first = text[strspn(text, " ")];
    const bool formula = first && strchr("=+-@", first);
    const bool quoted = formula || strpbrk(text, "\",; ");
    fprintf(stream, "%s%s", quoted ? "\"" : "", formula ? "'" : "");
    for (const char *at = text; *at; at++)
        fprintf(stream, "%s%c", *at == '"' ? "\"" : "", *at);
    fputs(quoted ? "\"" : "", stream);
    free(text);
}

static void put_list(FILE *stream, const struct field *field, const void *member)
{
    const struct number_list *cpus = member;
    char *text = field->kind == FIELD_TEXTS ? text_join(member, " ")
                                            : cpu_list_format(cpus->items, cpus->count);
    put_text(stream, text);
    free(text);
}

static void put_value(FILE *stream, const struct field *field, const void *member)
{
    switch (field->kind) {
    case FIELD_FIGURE:
    case FIELD_MOMENT:
        if (isfinite(*(const double *)member))
            fprintf(stream, "%.15g", *(const double *)member);
        break;
    case FIELD_SETTING:
        if (*(const uint64_t *)member)
            fprintf(stream, "%" PRIu64, *(const uint64_t *)member);
        break;
    case FIELD_INDEX:
        if (*(const int *)member >= 0)
            fprintf(stream, "%d", *(const int *)member);
        break;
    case FIELD_FLAG:
    case FIELD_BOOL:
        fputs(*(const bool *)member ? "true" : "false", stream);
        break;
    case FIELD_TEXT:
        put_text(stream, *(char *const *)member);
        break;
    case FIELD_CHOICE:
        fputs(field->choices[*(const int *)member], stream);
        break;
    default:
        put_list(stream, field, member);
    }
}

// Series, histograms and lists of objects do not fit in a cell.
static bool has_column(const struct field *field)
{
    return field->kind == FIELD_FIGURES ? text_equal(field->name, "cpus")
                                        : field->kind != FIELD_LIST;
}

// Writes the names of the columns if there is a `prefix`, and otherwise the object's values.
// NOLINTNEXTLINE(misc-no-recursion): the depth is that of the tables
static void put_columns(FILE *stream, const struct schema *schema, const void *object,
                        const char *prefix)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        const void *member = object ? field_in(field, object) : NULL;
        if (field->kind == FIELD_PART || field->kind == FIELD_SECTION) {
            if (member && field->kind == FIELD_SECTION)
                member = *(void *const *)member;
            char *longer = prefix ? text_format("%s%s_", prefix, field->name) : NULL;
            put_columns(stream, field->schema, member, longer);
            free(longer);
        } else if (has_column(field)) {
            fputc(',', stream);
            if (prefix)
                fprintf(stream, "%s%s", prefix, field->name);
            else if (member)
                put_value(stream, field, member);
        }
    }
}

void csv_write(FILE *stream, const struct result *const *results, size_t count)
{
    fputs(CSV_FIRST_COLUMNS, stream);
    put_columns(stream, &measurement_schema, NULL, "");
    fputc('\n', stream);
    for (size_t i = 0; i < count; i++) {
        FOR_EACH (measurement, results[i]->measurements) {
            fprintf(stream, "%zu,", i + 1);
            put_text(stream, results[i]->command);
            fputc(',', stream);
            put_text(stream, results[i]->started);
            put_columns(stream, &measurement_schema, measurement, NULL);
            fputc('\n', stream);
        }
    }
}
