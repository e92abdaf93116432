#include "import/formats/fio/setup.h"

#include "base/text.h"
#include "import/text/scan.h"

#include <stdio.h>
#include <string.h>

void fio_setup_forget(struct fio_setup *setup)
{
    setup->global = (struct fio_options){0};
    setup->section[0] = '\0';
    setup->has_command = false;
    setup->job_count = 0;
}

static size_t find_job(const struct fio_setup *setup, const char *name)
{
    size_t index = 0;
    while (index < setup->job_count && !text_equal(setup->jobs[index].name, name))
        index++;
    return index;
}

static void enter_section(struct fio_setup *setup, const char *name, size_t length)
{
    snprintf(setup->section, sizeof setup->section, "%.*s", (int)length, name);
    if (text_equal(setup->section, "global"))
        setup->section[0] = '\0';
}

// A job exists from its first option on, so that "[snip]" in a page is none.
static void set_option(struct fio_setup *setup, const char *name, const char *value)
{
    const size_t index = find_job(setup, setup->section);
    if (!setup->section[0])
        fio_set_option(&setup->global, name, value);
    if (!setup->section[0] || index == MAX_FIO_JOBS)
        return;
    struct fio_job *job = &setup->jobs[index];
    if (index == setup->job_count) {
        memcpy(job->name, setup->section, sizeof job->name);
        job->options = setup->global;
        setup->job_count++;
    }
    fio_set_option(&job->options, name, value);
    if (text_equal(name, "name")) {
        enter_section(setup, value, strlen(value));
        memcpy(job->name, setup->section, sizeof job->name);
    }
}

void fio_setup_read_command(struct fio_setup *setup, const struct shell_step *step)
{
    const size_t jobs_of_file = setup->job_count;
    setup->section[0] = '\0';
    setup->has_command = true;
    for (size_t i = 1; i < step->words.count; i++) {
        const char *word = step->words.items[i];
        const char *next = i + 1 < step->words.count ? step->words.items[i + 1] : "-";
        char *name = *word == '-' ? scan_copy(word + strspn(word, "-"), "=") : NULL;
        const char *value = strchr(word, '=') ? strchr(word, '=') + 1 : *next == '-' ? "1" : next;
        if (text_equal(name, "name")) {
            // The whole job is in sight, so an option that is not there is off.
            if (setup->global.direct == FIO_UNSEEN)
                setup->global.direct = FIO_OFF;
            enter_section(setup, value, strlen(value));
        } else if (name) {
            set_option(setup, name, value);
            for (size_t job = 0; job < jobs_of_file && !setup->section[0]; job++)
                fio_set_option(&setup->jobs[job].options, name, value);
        }
        free(name);
    }
}

void fio_setup_read_line(struct fio_setup *setup, const char *line)
{
    const size_t length = strspn(line, "abcdefghijklmnopqrstuvwxyz_");
    if (length > 0 && line[length] == '=' && !strchr(line, ' ')) {
        char *name = text_copy_part(line, length);
        set_option(setup, name, line + length + 1);
        free(name);
    } else if (*line == '[' && text_equal(strchr(line, ']'), "]")) {
        enter_section(setup, line + 1, strlen(line) - strlen("[]"));
    }
}

const struct fio_options *fio_setup_options(const struct fio_setup *setup, const char *name)
{
    const size_t index = setup->job_count == 1 ? 0 : find_job(setup, name);
    return index < setup->job_count ? &setup->jobs[index].options : &setup->global;
}
