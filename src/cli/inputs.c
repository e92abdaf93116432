#include "cli/inputs.h"

#include "base/text.h"
#include "import/load.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

int inputs_check_spared(const struct words *paths, const char *option, const char *file,
                        struct error *error)
{
    struct stat output;
    struct stat input;
    if (!file || stat(file, &output) < 0 || !S_ISREG(output.st_mode))
        return 0;
    for (size_t i = 0; i < paths->count; i++)
        if (stat(paths->items[i], &input) == 0 && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            return REFUSE(error, "%s would overwrite %s, which is an input. Choose another name.",
                          option, file);
    return 0;
}

static bool names_a_file(const struct option_spec *option)
{
    return text_equal(option->value_name, "FILE") || text_equal(option->value_name, "PATH") ||
           text_equal(option->name, "profile");
}

int inputs_check_outputs(const struct invocation *invocation, struct error *error)
{
    LIST(const char *) paths = {0};
    LIST_PUSH(paths, "/dev/stdin");
    for (size_t i = 0; i < invocation->operands.count && invocation->command != &net_command; i++)
        LIST_PUSH(paths, invocation->operands.items[i]);
    for (size_t i = 0; i < invocation->program.count; i++)
        LIST_PUSH(paths, invocation->program.items[i]);
    FOR_EACH (given, invocation->given)
        if (names_a_file(given.option))
            LIST_PUSH(paths, given.value);
    if (invocation->hosts.hosts && *invocation->hosts.hosts == '@')
        LIST_PUSH(paths, invocation->hosts.hosts + 1);
    const struct words words = {paths.items, paths.count};
    int status = inputs_check_spared(&words, "-o", invocation->output.json_file, error);
    if (status == 0)
        status = inputs_check_spared(&words, "--html", invocation->output.html_file, error);
    free((void *)paths.items);
    return status;
}

int inputs_check(const struct words *paths, struct error *error)
{
    size_t from_stdin = 0;
    for (size_t i = 0; i < paths->count; i++)
        from_stdin += text_equal(paths->items[i], "-");
    if (from_stdin > 1)
        return REFUSE(error, "standard input can be read only once. Give - for one file at most.");
    return 0;
}

static int load_file(const char *path, struct result_files *loaded, struct error *error)
{
    struct result *result = load_result(path, NULL, error);
    if (!result)
        return -1;
    LIST_PUSH(loaded->results, result);
    text_list_add(&loaded->files, path);
    return 0;
}

// Reports that were saved beside the results are not results themselves.
static int is_input(const struct dirent *entry)
{
    const char *extension = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && !text_equal(extension, ".html") &&
           !text_equal(extension, ".md") && !text_equal(extension, ".prom");
}

static int load_directory(const char *path, struct result_files *loaded, struct error *error)
{
    struct dirent **entries = NULL;
    const int count = scandir(path, &entries, is_input, versionsort);
    if (count < 0)
        return REFUSE(error, "cannot list %s: %s.", path, strerror(errno));
    const size_t before = loaded->results.count;
    int status = 0;
    for (int i = 0; i < count; i++) {
        char *file = text_format("%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/",
                                 entries[i]->d_name);
        struct stat about;
        if (status == 0 && stat(file, &about) == 0 && S_ISREG(about.st_mode))
            status = load_file(file, loaded, error);
        free(file);
        free(entries[i]);
    }
    free((void *)entries);
    if (status == 0 && loaded->results.count == before)
        return REFUSE(error, "the directory %s holds no results. Save some there with -o.", path);
    return status;
}

int inputs_load(const struct words *paths, struct result_files *loaded, struct error *error)
{
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        struct stat about;
        const bool directory =
            !text_equal(path, "-") && stat(path, &about) == 0 && S_ISDIR(about.st_mode);
        if ((directory ? load_directory : load_file)(path, loaded, error) < 0)
            return -1;
    }
    return 0;
}
