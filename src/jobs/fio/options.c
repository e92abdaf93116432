#include "jobs/fio/options.h"

#include "base/cpu_list.h"
#include "base/text.h"
#include "base/units.h"
#include "run/request.h"

#include <string.h>
#include <sys/uio.h>

struct option;

struct option_reading {
    const struct option *option;
    struct fio_job *job;
    void *member;
    const char *value;
    struct error *error;
};

struct option {
    const char *names; // with its aliases: "bs|blocksize"
    int (*read)(const struct option_reading *reading);
    size_t offset;
    uint64_t least, most;
    bool flag; // it may stand without a value
    // For one that is not read: the values that ask for what ioceil does anyway, and what it does
    // in place of any other. Without that, any other is refused.
    const char *harmless, *instead;
};

static int read_text(const struct option_reading *reading)
{
    *(const char **)reading->member = reading->value;
    return 0;
}

static int read_bounded(const struct option_reading *reading, const char *text, uint64_t *number)
{
    const struct option *option = reading->option;
    if (fio_read_number(text, reading->job->kb_base, number, reading->error) < 0)
        return -1;
    if (*number < option->least || (option->most && *number > option->most))
        return REFUSE(reading->error, "it must be from %ju to %ju.", (uintmax_t)option->least,
                      (uintmax_t)(option->most ? option->most : INT64_MAX));
    return 0;
}

static int read_number(const struct option_reading *reading)
{
    return read_bounded(reading, reading->value, reading->member);
}

static int read_flag(const struct option_reading *reading)
{
    if (!text_is_any(reading->value, "0|1"))
        return REFUSE(reading->error, "it must be 0 or 1.");
    *(bool *)reading->member = *reading->value == '1';
    return 0;
}

static int read_opposite_flag(const struct option_reading *reading)
{
    const int status = read_flag(reading);
    *(bool *)reading->member ^= true;
    return status;
}

static int read_time(const struct option_reading *reading)
{
    return fio_read_time(reading->value, reading->member, reading->error);
}

static int read_amount(const struct option_reading *reading)
{
    struct fio_amount *amount = reading->member;
    const char *text = reading->value;
    *amount = (struct fio_amount){0};
    if (text[strlen(text) - 1] != '%')
        return read_bounded(reading, text, &amount->bytes);
    return parse_percent(text, &amount->share, reading->error);
}

// "A,B" is for reads and writes, and "A" for both. An empty place keeps its default.
static int read_sides(const struct option_reading *reading)
{
    uint64_t *sides = reading->member;
    const char *at = reading->value;
    for (enum disk_side side = 0; side < DISK_SIDES; side++) {
        const size_t length = strcspn(at, ",");
        char *own = text_copy_part(at, length);
        const int status = length ? read_bounded(reading, own, &sides[side]) : 0;
        free(own);
        if (status < 0)
            return -1;
        at += at[length] ? length + 1 : 0;
    }
    return 0;
}

static int read_write_percent(const struct option_reading *reading)
{
    const int status = read_number(reading);
    reading->job->read_percent = 100 - reading->job->read_percent;
    return status;
}

static int read_kb_base(const struct option_reading *reading)
{
    if (!text_is_any(reading->value, "1000|1024"))
        return REFUSE(reading->error, "it must be 1000 or 1024.");
    return read_number(reading);
}

static int read_pattern(const struct option_reading *reading)
{
    struct fio_job *job = reading->job;
    const char *value = reading->value;
    job->random = text_is_any(value, "randread|randwrite|randrw");
    job->reads = text_is_any(value, "read|randread|rw|readwrite|randrw");
    job->writes = text_is_any(value, "write|randwrite|rw|readwrite|randrw");
    if (!job->reads && !job->writes)
        return REFUSE(reading->error,
                      "ioceil runs read, write, rw, randread, randwrite and randrw, with no trims "
                      "and no offset after a colon.");
    return 0;
}

static int read_engine(const struct option_reading *reading)
{
    if (text_is_any(reading->value, "sync|psync|pvsync|pvsync2"))
        reading->job->engine = FIO_SYNC;
    else if (text_is_any(reading->value, "libaio|aio"))
        reading->job->engine = FIO_LIBAIO;
    else if (text_is_any(reading->value, "io_uring"))
        reading->job->engine = FIO_IO_URING;
    else
        return REFUSE(reading->error,
                      "ioceil runs jobs for libaio, io_uring, sync, psync, pvsync and pvsync2.");
    return 0;
}

static int read_sync(const struct option_reading *reading)
{
    if (!text_is_any(reading->value, "0|none|1|sync|dsync"))
        return REFUSE(reading->error, "it must be none, sync or dsync.");
    reading->job->write_flags = text_is_any(reading->value, "0|none")  ? 0
                                : text_is_any(reading->value, "dsync") ? RWF_DSYNC
                                                                       : RWF_SYNC;
    return 0;
}

static int read_fallocate(const struct option_reading *reading)
{
    if (!text_is_any(reading->value, "0|none|1|posix|native"))
        return REFUSE(reading->error, "ioceil follows none, native and posix.");
    reading->job->no_fallocate = text_is_any(reading->value, "0|none");
    return 0;
}

static int read_cpus(const struct option_reading *reading)
{
    struct cpu_list cpus;
    return cpu_list_parse(reading->value, &cpus, reading->error) < 0 ? -1 : read_text(reading);
}

// A colon makes a list, unless a backslash escapes it.
static int read_path(const struct option_reading *reading)
{
    for (const char *at = reading->value; *at; at++)
        if (*at == ':' && (at == reading->value || at[-1] != '\\'))
            return REFUSE(reading->error, "ioceil takes one path for a job. Give each a job of its "
                                          "own, or write a colon in a name as \\:.");
    if (text_equal(reading->value, "-"))
        return REFUSE(reading->error, "ioceil measures files and devices, and no stream.");
    return read_text(reading);
}

// Scratch files have no names, so all that counts is that each clone has its own.
static int read_name_format(const struct option_reading *reading)
{
    const char *format = reading->value;
    if (strstr(format, "$jobname") && strstr(format, "$jobnum") && !strchr(format, '/'))
        return 0;
    return REFUSE(reading->error, "ioceil follows a format with $jobname and $jobnum and no "
                                  "directory. To share a file, give it as filename.");
}

#define AT(member) offsetof(struct fio_job, member)
#define ALWAYS_RANDOM "writes fresh random data, which no layer can compress or deduplicate"
#define OWN_BATCHES "submits and reaps in batches of its own choice, at the same depth"
#define OWN_OUTPUT "prints its own tables; --json, -o and --html give the result"
#define ALWAYS_TIMED "times every operation, and keeps the whole histogram"

static const struct option options[] = {
    {"name", read_text, AT(name)},
    {"rw|readwrite", read_pattern},
    {"rwmixread", read_number, AT(read_percent), .most = 100},
    {"rwmixwrite", read_write_percent, AT(read_percent), .most = 100},
    {"bs|blocksize", read_sides, AT(block_bytes), 1, GIB},
    {"iodepth", read_number, AT(depth), 1, DISK_MAX_DEPTH},
    {"numjobs", read_number, AT(clones), 1, MAX_WORKERS},
    {"ioengine", read_engine},
    {"direct", read_flag, AT(direct), .flag = true},
    {"buffered", read_opposite_flag, AT(direct), .flag = true},
    {"hipri", read_flag, AT(polled), .flag = true},
    {"sqthread_poll", read_flag, AT(sqpoll), .flag = true},
    {"cpus_allowed", read_cpus, AT(cpus)},
    {"kb_base", read_kb_base, AT(kb_base)},

    {"directory", read_path, AT(directory)},
    {"filename", read_path, AT(filename)},
    {"filename_format", read_name_format},
    {"size", read_amount, AT(size)},
    {"filesize", read_number, AT(file_bytes)},
    {"io_size|io_limit", read_amount, AT(io_size)},
    {"offset|fileoffset", read_amount, AT(offset)},
    {"offset_increment", read_amount, AT(offset_increment)},
    {"overwrite", read_flag, AT(overwrite), .flag = true},
    {"fallocate", read_fallocate},
    {"invalidate", read_opposite_flag, AT(keeps_cache), .flag = true},
    {"create_only", read_flag, AT(create_only), .flag = true},
    {"norandommap", read_flag, AT(no_random_map), .flag = true},

    {"runtime|timeout", read_time, AT(seconds)},
    {"time_based", read_flag, AT(time_based), .flag = true},
    {"ramp_time", read_time, AT(ramp_seconds)},
    {"startdelay", read_time, AT(delay_seconds)},
    {"number_ios", read_number, AT(max_ops)},
    {"loops", read_number, AT(loops), 1, UINT32_MAX},
    {"rate", read_sides, AT(byte_caps)},
    {"rate_iops", read_sides, AT(op_caps)},
    {"stonewall|wait_for_previous", read_flag, AT(stonewall), .flag = true},
    {"new_group", read_flag, AT(new_group), .flag = true},

    {"fsync", read_number, AT(fsync_every)},
    {"fdatasync", read_number, AT(fdatasync_every)},
    {"end_fsync|fsync_on_close", read_flag, AT(end_fsync), .flag = true},
    {"sync", read_sync},

    // Each job gets its figures, and so does each group.
    {"group_reporting", .flag = true, .harmless = "0|1"},
    {"thread|fixedbufs|registerfiles|softrandommap", .flag = true, .harmless = "0|1"},
    {"do_verify|verify_fatal|allow_mounted_write", .flag = true, .harmless = "0|1"},
    {"verify", .harmless = "0|none"},
    {"nrfiles|nr_files", .harmless = "1"},
    {"random_distribution", .harmless = "random"},
    {"rate_process", .harmless = "linear"},
    {"cpus_allowed_policy", .harmless = "shared|split"},

    {"zero_buffers", .flag = true, .harmless = "0", .instead = ALWAYS_RANDOM},
    {"refill_buffers|scramble_buffers", .flag = true, .harmless = "1", .instead = ALWAYS_RANDOM},
    {"buffer_compress_percentage|dedupe_percentage", .harmless = "0", .instead = ALWAYS_RANDOM},
    {"buffer_pattern", .instead = ALWAYS_RANDOM},
    {"randrepeat|allrandrepeat", .flag = true, .harmless = "0",
     .instead = "draws new offsets in each run, which no cache can have learnt"},
    {"randseed|random_generator", .instead = "draws offsets with its own generator"},
    {"iodepth_batch|iodepth_batch_submit|iodepth_batch_complete|iodepth_batch_complete_min|"
     "iodepth_batch_complete_max",
     .instead = OWN_BATCHES},
    {"gtod_reduce|disable_lat|disable_clat|disable_slat|disable_bw|disable_bw_measurement",
     .flag = true, .harmless = "0", .instead = ALWAYS_TIMED},
    {"lat_percentiles|clat_percentiles|slat_percentiles", .flag = true, .harmless = "0|1"},
    {"percentile_list", .instead = "gives its usual percentiles, and the histogram in its JSON"},
    {"unlink", .flag = true, .harmless = "1", .instead = "leaves no file behind"},
    {"write_bw_log|write_lat_log|write_iops_log", .flag = true,
     .instead = "writes no logs; the result has the rate over time"},
    {"minimal|append-terse", .flag = true, .instead = OWN_OUTPUT},
    {"output|output-format|terse-version|eta|eta-newline|eta-interval|status-interval|"
     "log_avg_msec|description|unified_rw_reporting",
     .instead = OWN_OUTPUT},
};

struct fio_job fio_job_new(void)
{
    return (struct fio_job){.reads = true,
                            .read_percent = 50,
                            .block_bytes = {4 * KIB, 4 * KIB},
                            .depth = 1,
                            .clones = 1,
                            .loops = 1,
                            .kb_base = 1024,
                            .options = ""};
}

static const struct option *find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (*name && text_is_any(name, options[i].names))
            return &options[i];
    return NULL;
}

bool fio_option_needs_value(const char *name)
{
    return find(name) && !find(name)->flag;
}

void fio_override(struct fio_jobs *jobs, const char *option, const char *where, const char *instead)
{
    FOR_EACH (earlier, jobs->overrides)
        if (text_equal(earlier.option, option))
            return;
    LIST_PUSH(jobs->overrides, {option, where, instead});
}

static int refuse_unknown(const char *name, struct error *error)
{
    struct text_list names = {0};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        text_split(options[i].names, "|", &names);
    const char *nearest = text_nearest(name, (const char *const *)names.items, names.count);
    error_set(error, ERROR_REFUSED,
              "ioceil does not support this option, and will not run another load in its place. "
              "Leave it out, or run the job with fio and import its output.%s%s%s",
              nearest ? " Or did you mean " : "", nearest ? nearest : "", nearest ? "?" : "");
    text_list_free(&names);
    return -1;
}

static int apply(struct fio_jobs *jobs, struct fio_job *job, const struct fio_setting *setting,
                 struct error *error)
{
    const struct option *option = find(setting->name);
    if (!option)
        return refuse_unknown(setting->name, error);
    const char *value = setting->value ? setting->value : option->flag ? "1" : "";
    if (!*value)
        return REFUSE(error, "it has no value. If that is a ${VARIABLE}, set the variable.");
    if (option->read)
        return option->read(
            &(struct option_reading){option, job, (char *)job + option->offset, value, error});
    if (option->harmless && text_is_any(value, option->harmless))
        return 0;
    if (option->harmless && !option->instead)
        return REFUSE(error,
                      "ioceil supports only %.*s here, and will not run another load in its place.",
                      (int)strcspn(option->harmless, "|"), option->harmless);
    fio_override(jobs, setting->name, setting->where, option->instead);
    return 0;
}

int fio_option_apply(struct fio_jobs *jobs, struct fio_job *job, const struct fio_setting *setting,
                     struct error *error)
{
    if (text_is_any(setting->name, "size|filesize"))
        job->size_where = setting->where;
    if (apply(jobs, job, setting, error) == 0)
        return 0;
    error_prefix(error, "%s: %.60s%s%.100s", setting->where, setting->name,
                 setting->value ? "=" : "", setting->value ? setting->value : "");
    return -1;
}

static const char *contradiction_in(const struct fio_jobs *jobs, const struct fio_job *job)
{
    if (job->time_based && !(job->seconds > 0))
        return "time_based needs a runtime. Add one, as with --runtime=60.";
    if (job->writes && jobs->read_only)
        return "it writes, and --readonly forbids that.";
    if (job->reads && job->writes && job->block_bytes[DISK_READS] != job->block_bytes[DISK_WRITES])
        return "ioceil takes one bs for the reads and writes of a job. Give each a job of its own.";
    if (job->fsync_every && job->fdatasync_every)
        return "ioceil follows fsync or fdatasync, and not both. Leave one out.";
    if ((job->polled || job->sqpoll) && job->engine != FIO_IO_URING)
        return "hipri and sqthread_poll need ioengine=io_uring.";
    if (job->polled && !job->direct)
        return "hipri needs direct=1.";
    for (enum disk_side side = 0; side < DISK_SIDES; side++)
        if (job->byte_caps[side] && job->op_caps[side])
            return "it has both rate and rate_iops. Leave one out.";
    return NULL;
}

int fio_blame(const struct fio_job *job, const char *where, struct error *error)
{
    error_prefix(error, "%s: cannot run the job %.100s", where, job->name);
    return -1;
}

int fio_job_settle(struct fio_jobs *jobs, struct fio_job *job, struct error *error)
{
    if (job->reads && job->writes) {
        job->reads = job->read_percent > 0;
        job->writes = job->read_percent < 100;
    }
    const char *contradiction = contradiction_in(jobs, job);
    if (contradiction) {
        error_set(error, ERROR_REFUSED, "%s", contradiction);
        return fio_blame(job, job->where, error);
    }
    // fio's own depth is 1 in these cases, whatever the job says.
    if (job->depth > 1 && (job->engine == FIO_SYNC || (job->engine == FIO_LIBAIO && !job->direct)))
        fio_override(jobs, "iodepth", job->where,
                     "keeps one operation in flight, as fio does with a sync engine, or with "
                     "libaio and without direct=1");
    if (job->engine == FIO_LIBAIO && !job->direct)
        job->engine = FIO_SYNC;
    if (job->engine == FIO_SYNC)
        job->depth = 1;
    if (job->engine == FIO_IO_URING && job->depth > 1 && job->writes && fio_sync_every(job))
        fio_override(jobs, job->fsync_every ? "fsync" : "fdatasync", job->where,
                     "makes each sync once and by a plain call, as fio does with libaio");
    return 0;
}
