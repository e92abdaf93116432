// fio's syntax: sections, includes, comments and variables, and the same as words of a command.
#include "jobs/fio/jobs.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "import/text/decode.h"
#include "jobs/fio/options.h"

#include <string.h>
#include <unistd.h>

#define MAX_FILE_BYTES MIB
#define MAX_JOBS 1024
#define MAX_INCLUDES 4096
#define MAX_INCLUDE_DEPTH 16
#define MAX_OPTIONS_BYTES (32 * KIB) // of one job
#define BLANKS " \t"
#define COMMAND_LINE "the command line"

struct reader {
    struct fio_jobs *jobs;
    struct error *error;
    struct fio_job global;
    struct text_list wanted; // by --section
    size_t includes;
    bool new_file; // the next job waits for those before it

    // The section being read. Its options apply when it ends, since kb_base may come last.
    const char *section, *section_where;
    LIST(struct fio_setting) settings;
};

const char *fio_jobs_keep(struct fio_jobs *jobs, char *text)
{
    LIST_PUSH(jobs->texts, text);
    return text;
}

static int apply_settings(struct reader *reader, struct fio_job *job)
{
    for (int first = 1; first >= 0; first--)
        FOR_EACH (setting, reader->settings)
            if (text_equal(setting.name, "kb_base") == first &&
                fio_option_apply(reader->jobs, job, &setting, reader->error) < 0)
                return -1;
    char *lines = text_copy(job->options);
    FOR_EACH (setting, reader->settings)
        if (strlen(lines) <= MAX_OPTIONS_BYTES)
            text_append(&lines, "%s%s%s\n", setting.name, setting.value ? "=" : "",
                        setting.value ? setting.value : "");
    job->options = fio_jobs_keep(reader->jobs, lines);
    if (strlen(lines) > MAX_OPTIONS_BYTES)
        return REFUSE(reader->error, "%s: a job may have at most %s of options.",
                      reader->section_where, format_size(MAX_OPTIONS_BYTES).text);
    return 0;
}

static int add_job(struct reader *reader)
{
    struct fio_jobs *jobs = reader->jobs;
    struct fio_job job = reader->global;
    job.where = reader->section_where;
    if (jobs->count == MAX_JOBS)
        return REFUSE(reader->error, "%s: ioceil runs at most %d jobs.", job.where, MAX_JOBS);
    if (apply_settings(reader, &job) < 0)
        return -1;
    job.name = job.name ? job.name : reader->section;
    job.size_where = job.size_where ? job.size_where : job.where;
    job.stonewall |= reader->new_file;
    reader->new_file = false;
    if (fio_job_settle(jobs, &job, reader->error) < 0)
        return -1;
    LIST_PUSH(*jobs, job);
    return 0;
}

// Ends the section being read, and begins the one named, if any.
static int next_section(struct reader *reader, const char *name, const char *where)
{
    int status = 0;
    if (text_equal(reader->section, "global"))
        status = reader->settings.count ? apply_settings(reader, &reader->global) : 0;
    else if (reader->section &&
             (reader->wanted.count == 0 || text_list_has(&reader->wanted, reader->section)))
        status = add_job(reader);
    reader->settings.count = 0;
    reader->section = name;
    reader->section_where = where;
    return status;
}

// A variable that is not set is empty, as in fio.
static char *with_variables(const char *text)
{
    char *expanded = text_copy("");
    for (const char *start, *end; (start = strstr(text, "${")) && (end = strchr(start, '}')) &&
                                  strlen(expanded) <= MAX_OPTIONS_BYTES;
         text = end + 1) {
        char *name = text_copy_part(start + 2, (size_t)(end - start - 2));
        const char *value = getenv(name);
        text_append(&expanded, "%.*s%s", (int)(start - text), text, value ? value : "");
        free(name);
    }
    text_append(&expanded, "%s", text);
    return expanded;
}

static char *trimmed(const char *text, size_t length)
{
    const size_t blanks = MIN(strspn(text, BLANKS), length);
    while (length > blanks && strchr(BLANKS, text[length - 1]))
        length--;
    return text_copy_part(text + blanks, length - blanks);
}

static struct fio_setting setting_of(struct fio_jobs *jobs, const char *text, const char *where)
{
    const size_t length = strcspn(text, "=");
    struct fio_setting setting = {fio_jobs_keep(jobs, trimmed(text, length)), NULL, where};
    if (text[length]) {
        const char *value = text + length + 1;
        setting.value = fio_jobs_keep(jobs, with_variables(value + strspn(value, BLANKS)));
    }
    return setting;
}

// NOLINTBEGIN(misc-no-recursion): bounded by MAX_INCLUDE_DEPTH

static int read_file(struct reader *reader, const char *path, unsigned depth);

// As fio does, it looks in the current directory first, and then beside the file that includes it.
static int include(struct reader *reader, const char *file, const char *name, unsigned depth)
{
    if (depth == MAX_INCLUDE_DEPTH || ++reader->includes > MAX_INCLUDES)
        return REFUSE(reader->error, "includes may go %d deep, and number %d. Look for a loop.",
                      MAX_INCLUDE_DEPTH, MAX_INCLUDES);
    const char *slash = strrchr(file, '/');
    const bool beside = slash && *name != '/' && access(name, F_OK) < 0;
    char *path = text_format("%.*s%s", beside ? (int)(slash + 1 - file) : 0, file, name);
    const int status = read_file(reader, path, depth + 1);
    free(path);
    return status;
}

static int read_line(struct reader *reader, const char *file, const char *line, const char *where,
                     unsigned depth)
{
    const size_t length = strlen(line);
    if (*line == '[') {
        if (line[length - 1] != ']' || length == 2 || depth > 0)
            return REFUSE(reader->error, "%s: %s", where,
                          depth ? "an included file cannot have sections."
                                : "write a section as [name].");
        return next_section(reader, fio_jobs_keep(reader->jobs, trimmed(line + 1, length - 2)),
                            where);
    }
    if (!reader->section)
        return REFUSE(reader->error,
                      "%s: '%.60s' is in no section. Put [global] or a job's [name] above it.",
                      where, line);
    const size_t word = strcspn(line, BLANKS);
    if (word != strlen("include") || !text_starts(line, "include") || !line[word]) {
        LIST_PUSH(reader->settings, setting_of(reader->jobs, line, where));
        return 0;
    }
    if (include(reader, file, line + word + strspn(line + word, BLANKS), depth) == 0)
        return 0;
    if (depth == 0)
        error_prefix(reader->error, "%s", where);
    return -1;
}

static int read_lines(struct reader *reader, const char *file, const char *text, unsigned depth)
{
    int status = 0;
    for (size_t number = 1; *text && status == 0; number++) {
        char *line = trimmed(text, strcspn(text, ";#\n"));
        if (reader->settings.count > MAX_OPTIONS_BYTES)
            status = REFUSE(reader->error, "%s has too many options in one section.", file);
        else if (*line)
            status = read_line(
                reader, file, line,
                fio_jobs_keep(reader->jobs, text_format("%s, line %zu", file, number)), depth);
        free(line);
        text += strcspn(text, "\n");
        text += *text == '\n';
    }
    return status < 0 || depth > 0 ? status : next_section(reader, NULL, NULL);
}

static int read_file(struct reader *reader, const char *path, unsigned depth)
{
    text_list_add(&reader->jobs->sources, path);
    size_t length;
    char *bytes = file_read(path, MAX_FILE_BYTES, &length, reader->error);
    char *text = bytes ? decode_text(bytes, length, reader->error) : NULL;
    if (bytes && !text)
        error_prefix(reader->error, "%s", path);
    const int status = text ? read_lines(reader, path, text, depth) : -1;
    free(text);
    return status;
}

// NOLINTEND(misc-no-recursion)

// fio takes its long options with one dash or two.
static void sort_words(struct reader *reader, const char *const *words, size_t count,
                       struct text_list *files)
{
    for (size_t i = 0; i < count; i++) {
        const char *word = words[i];
        if (word[0] != '-' || !word[1]) {
            text_list_add(files, word);
            continue;
        }
        struct fio_setting setting =
            setting_of(reader->jobs, word + 1 + (word[1] == '-'), COMMAND_LINE);
        const bool section = text_equal(setting.name, "section");
        if (!setting.value && i + 1 < count && (section || fio_option_needs_value(setting.name)))
            setting.value = words[++i];
        if (section && setting.value)
            text_list_add(&reader->wanted, setting.value);
        else if (text_equal(setting.name, "readonly"))
            reader->jobs->read_only = true;
        else
            LIST_PUSH(reader->settings, setting);
    }
}

// --name begins a section, and the options before the first are global.
static int read_settings(struct reader *reader)
{
    __typeof__(reader->settings) all = reader->settings;
    reader->settings = (__typeof__(all)){0};
    int status = next_section(reader, "global", COMMAND_LINE);
    for (size_t i = 0; i < all.count && status == 0; i++) {
        const struct fio_setting setting = all.items[i];
        if (text_equal(setting.name, "name") && setting.value && *setting.value)
            status = next_section(reader, setting.value, COMMAND_LINE);
        else
            LIST_PUSH(reader->settings, setting);
    }
    free(all.items);
    return status < 0 ? -1 : next_section(reader, NULL, NULL);
}

static int finish(struct reader *reader, int status)
{
    if (status == 0 && reader->jobs->count == 0)
        status = REFUSE(reader->error, "there is no job to run. %s",
                        reader->wanted.count
                            ? "No section has a name that --section gives."
                            : "Name a job file with a [section] beside [global], or give --name.");
    free(reader->settings.items);
    text_list_free(&reader->wanted);
    return status;
}

int fio_jobs_read(struct fio_jobs *jobs, const char *const *words, size_t count,
                  struct error *error)
{
    struct reader reader = {jobs, error, fio_job_new()};
    struct text_list files = {0};
    sort_words(&reader, words, count, &files);
    int status = read_settings(&reader);
    const struct fio_job of_command_line = reader.global;
    for (size_t i = 0; i < files.count && status == 0; i++) {
        reader.global = of_command_line;
        reader.new_file = i > 0;
        status = read_file(&reader, files.items[i], 0);
    }
    text_list_free(&files);
    return finish(&reader, status);
}

int fio_jobs_read_text(struct fio_jobs *jobs, const char *file, const char *text,
                       struct error *error)
{
    struct reader reader = {jobs, error, fio_job_new()};
    return finish(&reader, read_lines(&reader, file, text, 0));
}

char *fio_jobs_as_text(const struct fio_jobs *jobs, struct error *error)
{
    char *text = text_copy("");
    FOR_EACH (job, *jobs) {
        char *own =
            text_format("[job]\n%sname=%s\nstonewall=%d\n", job.options, job.name, job.stonewall);
        const bool fits = !strpbrk(own, ";#") && !strstr(own, "${");
        text_append(&text, "%s", own);
        free(own);
        if (fits)
            continue;
        free(text);
        error_set(error, ERROR_REFUSED,
                  "%s: a value with ;, # or ${ in it cannot be sent to other hosts.", job.where);
        return NULL;
    }
    return text;
}

void fio_jobs_free(struct fio_jobs *jobs)
{
    free(jobs->items);
    free(jobs->overrides.items);
    text_list_free(&jobs->sources);
    text_list_free(&jobs->texts);
}

char *fio_file_name(const struct fio_job *job)
{
    char *name = job->directory ? text_format("%s/%s", job->directory, job->filename)
                                : text_copy(job->filename);
    text_replace(&name, "\\:", ":");
    return name;
}

enum test fio_test(const struct fio_job *job)
{
    if (job->reads && job->writes)
        return job->random ? TEST_RAND_MIXED : TEST_SEQ_MIXED;
    if (job->reads)
        return job->random ? TEST_RAND_READ : TEST_SEQ_READ;
    if (fio_sync_every(job) == 1)
        return TEST_COMMIT;
    return job->random ? TEST_RAND_WRITE : TEST_SEQ_WRITE;
}
