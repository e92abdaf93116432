#include "jobs/check/profile.h"

#include "base/file.h"
#include "base/text.h"
#include "import/text/decode.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define LARGEST_PROFILE MIB

static char *trim(char *text)
{
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, " \t");
}

static int add_requirement(char *text, const struct profile *profile,
                           struct requirement_list *requirements, struct error *error)
{
    text[strcspn(text, "#")] = '\0';
    if (requirement_parse(text, requirements, error) < 0)
        return -1;
    requirements->items[requirements->count - 1]->profile = text_copy(profile->name);
    return 0;
}

static int parse_line(char *line, struct profile *profile, struct requirement_list *requirements,
                      struct error *error)
{
    if (!*line || *line == '#')
        return 0;
    char *colon = line + strcspn(line, ":#");
    if (*colon != ':')
        return add_requirement(line, profile, requirements, error);
    *colon = '\0';
    const char *key = trim(line);
    char *value = trim(colon + 1);
    if (strcasecmp(key, "require") == 0)
        return add_requirement(value, profile, requirements, error);
    if (strcasecmp(key, "summary") == 0)
        text_set(&profile->summary, "%s", value);
    else if (strcasecmp(key, "source") == 0)
        text_list_add(&profile->sources, value);
    else if (strcasecmp(key, "assumes") == 0)
        text_list_add(&profile->assumptions, value);
    else
        return REFUSE(error,
                      "'%s:' is not a key. Use require, summary, source or assumes, or start a "
                      "comment with #.",
                      key);
    return 0;
}

int profile_parse(const char *name, const char *text, struct profile_list *profiles,
                  struct requirement_list *requirements, struct error *error)
{
    struct profile *profile = schema_append(&profile_schema, profiles);
    profile->name = text_copy(name);
    const size_t before = requirements->count;
    char *copy = text_copy(text);
    char *rest = copy;
    int status = 0;
    for (size_t number = 1; status == 0 && rest; number++) {
        status = parse_line(trim(strsep(&rest, "\n")), profile, requirements, error);
        if (status < 0)
            error_prefix(error, "%s, line %zu", name, number);
    }
    free(copy);
    if (status == 0 && requirements->count == before)
        return REFUSE(
            error, "%s has no requirement. Add a line like 'require: seq-write >= 100MB/s'.", name);
    return status;
}

static int refuse_unknown(const char *name, struct error *error)
{
    struct text_list names = {0};
    for (const struct builtin_profile *builtin = builtin_profiles; builtin->name; builtin++)
        text_list_add(&names, builtin->name);
    char *all = text_join(&names, ", ");
    error_set(error, ERROR_REFUSED, "there is no profile '%s'. Name a file, or one of %s.", name,
              all);
    free(all);
    text_list_free(&names);
    return -1;
}

int profile_load(const char *name, struct profile_list *profiles,
                 struct requirement_list *requirements, struct error *error)
{
    for (const struct builtin_profile *builtin = builtin_profiles; builtin->name; builtin++)
        if (strcasecmp(name, builtin->name) == 0)
            return profile_parse(builtin->name, builtin->text, profiles, requirements, error);
    if (!text_equal(name, "-") && !strchr(name, '/') && access(name, F_OK) < 0)
        return refuse_unknown(name, error);
    size_t length;
    char *data = file_read(name, LARGEST_PROFILE, &length, error);
    if (!data)
        return -1;
    char *text = decode_text(data, length, error);
    if (!text) {
        error_prefix(error, "cannot read the profile %s", name);
        return -1;
    }
    const int status = profile_parse(name, text, profiles, requirements, error);
    free(text);
    return status;
}
