#include "cli/inputs.h"

#include "base/text.h"
#include "cli/output.h"
#include "import/load.h"
#include "report/formats.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static bool is_same_file(const char *path, const char *other)
{
    struct stat one;
    struct stat two;
    return other && stat(path, &one) == 0 && stat(other, &two) == 0 && S_ISREG(one.st_mode) &&
           one.st_dev == two.st_dev && one.st_ino == two.st_ino;
}

static int inputs_check_spared(const struct words *paths, const char *option, const char *file,
                               struct error *error)
{
    bool is_input = is_same_file("/dev/stdin", file);
    for (size_t i = 0; i < paths->count; i++)
        is_input |= is_same_file(paths->items[i], file);
    return is_input
               ? REFUSE(error, "%s would overwrite %s, which is an input. Choose another name.",
                        option, file)
               : 0;
}

int inputs_check_all_spared(const struct words *paths, const struct output_options *output,
                            struct error *error)
{
    for (enum output_file file = 0; file < OUTPUT_FILES; file++)
        if (inputs_check_spared(paths, output_flags[file], output->files[file], error) < 0)
            return -1;
    return 0;
}

int inputs_check_loaded(const struct result_files *loaded, const struct output_options *output,
                        const char *saved, struct error *error)
{
    const struct words paths = {(const char *const *)loaded->files.items, loaded->files.count};
    if (inputs_check_spared(&paths, "--save", saved, error) < 0)
        return -1;
    return inputs_check_all_spared(&paths, output, error);
}

void inputs_drop_shared(struct result_files *side, const struct result_files *other)
{
    for (size_t i = side->files.count; i-- > 0 && side->files.count > 1;) {
        bool shared = false;
        FOR_EACH (file, other->files)
            shared |= is_same_file(file, side->files.items[i]);
        if (!shared)
            continue;
        result_free(side->results.items[i]);
        free(side->files.items[i]);
        for (size_t later = i + 1; later < side->files.count; later++) {
            side->results.items[later - 1] = side->results.items[later];
            side->files.items[later - 1] = side->files.items[later];
        }
        side->results.count = --side->files.count;
    }
}

static bool names_a_file(const struct option_spec *option)
{
    return text_equal(option->value_name, "FILE") || text_equal(option->value_name, "PATH") ||
           text_equal(option->name, "profile");
}

int inputs_check_outputs(const struct invocation *invocation, struct error *error)
{
    LIST(const char *) paths = {0};
    for (size_t i = 0; i < invocation->operands.count && invocation->command != &net_command; i++)
        LIST_PUSH(paths, invocation->operands.items[i]);
    for (size_t i = 0; i < invocation->program.count; i++) {
        const char *word = invocation->program.items[i];
        if (i > 0 || strchr(word, '/'))
            LIST_PUSH(paths, word);
        if (strchr(word, '='))
            LIST_PUSH(paths, strchr(word, '=') + 1);
    }
    FOR_EACH (given, invocation->given)
        if (names_a_file(given.option))
            LIST_PUSH(paths, given.value);
    if (invocation->hosts.hosts && *invocation->hosts.hosts == '@')
        LIST_PUSH(paths, invocation->hosts.hosts + 1);
    const struct words words = {paths.items, paths.count};
    const int status = inputs_check_all_spared(&words, &invocation->output, error);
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
    result_mask_secrets(result);
    LIST_PUSH(loaded->results, result);
    text_list_add(&loaded->files, path);
    return 0;
}

// Reports that were saved beside the results are not results themselves.
static int is_input(const struct dirent *entry)
{
    const char *extension = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && !text_equal(extension, ".html") &&
           !text_equal(extension, ".htm") && !text_equal(extension, ".md") &&
           !text_equal(extension, ".prom");
}

static bool is_csv_report(const char *path)
{
    char start[sizeof CSV_FIRST_COLUMNS] = {0};
    FILE *file = fopen(path, "re");
    const bool read = file && fgets(start, sizeof start, file);
    if (file)
        fclose(file);
    return read && text_equal(start, CSV_FIRST_COLUMNS);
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
        if (status == 0 && stat(file, &about) == 0 && S_ISREG(about.st_mode) &&
            !is_csv_report(file))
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
