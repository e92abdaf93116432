#include "cli/ingest.h"

#include "base/text.h"
#include "cli/measuring.h"
#include "cli/token_option.h"
#include "jobs/ingest/protocol.h"
#include "kernels/object_send.h"
#include "topo/describe.h"

#include <limits.h>

#define GZIP_DEFAULT_COMPRESSIBILITY 0.5

#define OPTIONS_OF struct ingest_options
static const struct option_spec options[] = {
    OPTION("objects", "N", read_count, objects,
           "Store N objects (default: 100, or fewer where space is short).",
           .most = WORKLOAD_MAX_OBJECTS),
    OPTION("object-size", "S,...", read_sizes, object_sizes,
           "The size of each (default: 50MiB). A list gives one measurement for each size."),
    OPTION("sizes-from", "PATH", read_text, sizes_from,
           "Store one object for each file of a tree, or each line of a list of sizes."),
    OPTION("stage", "A,B", read_choices, stages,
           "Add a rung for each of md5, sha1, sha256, sha512, gzip and aes, in the order given.",
           .choices = stage_names),
    OPTION("layout", "NAME", read_choice, layout,
           "Store each object as one file (flat, the default) or as an OCFL object (ocfl).",
           .choices = layout_names),
    OPTION("compressibility", "P", read_text, compressibility,
           "The share of the data that gzip removes (default: 50% with --stage gzip, or else 0)."),
    OPTION("sample", "FILE", read_text, sample, "Make the objects from the first 8 MiB of FILE."),
    OPTION("peer", "HOST,...", read_repeated, peers,
           "Store at `ioceil serve --dir` on each HOST[:PORT], instead of in DIR.",
           .repeats = true),
    OPTION("replicas", "N", read_count, replicas,
           "Add a rung on which each object goes to N of the peers.", .most = OBJECT_MAX_PEERS),
    OPTION("url", "URL", read_repeated, urls,
           "Put the objects into this WebDAV or Fedora repository, or s3://BUCKET/PREFIX, instead. "
           "Repeat it to compare several.",
           .repeats = true),
    OPTION("pid", "PID", read_count, pid,
           "With --url: watch its server, measure the floor on the server's mount or in DIR, and "
           "explain the gap.",
           .most = INT_MAX),
    OPTION("workers", "N,...", read_counts, workers,
           "Keep N objects in flight (default: one for each CPU, from 4 to 16, for each peer). A "
           "list shows where more stop helping.",
           .most = INGEST_MAX_WORKERS),
    SWITCH("read-back", reads_back, "Also read the objects back, and check their contents."),
    OPTION_TIME("The window of each rung below the top one (default: 2s)."),
    OPTION_CPUS,
    OPTION_ENGINE,
    OPTION_TOKEN_FILE,
    OPTION_DRY_RUN,
    {0},
};

static int read_compressibility(const struct ingest_options *given, struct ingest_job *job,
                                struct error *error)
{
    double *share = &job->workload.compressibility;
    *share = stage_list_has(&job->stages, STAGE_GZIP) ? GZIP_DEFAULT_COMPRESSIBILITY : 0;
    if (!given->compressibility)
        return 0;
    if (given->sample)
        return REFUSE(
            error, "--sample decides how well the data compresses. Leave out --compressibility.");
    if (parse_percent(given->compressibility, share, error) < 0) {
        error_prefix(error, "--compressibility");
        return -1;
    }
    if (*share > CONTENT_MAX_COMPRESSIBLE + 1e-9)
        return REFUSE(error, "--compressibility can be at most %s. For more, give a --sample.",
                      format_percent(CONTENT_MAX_COMPRESSIBLE).text);
    return 0;
}

int ingest_options_read(const struct ingest_options *given, struct ingest_job *job,
                        struct error *error)
{
    if (given->sizes_from && (given->objects || given->object_sizes.count))
        return REFUSE(error, "--sizes-from gives the number of objects and their sizes. Leave out "
                             "--objects and --object-size.");
    *job = (struct ingest_job){
        .request = given->request,
        .workload = {given->objects, given->object_sizes.items[0], given->sizes_from, given->sample,
                     .layout = given->layout},
        .object_sizes = given->object_sizes,
        .workers = given->workers,
        .reads_back = given->reads_back,
        .replicas = given->replicas,
        .pid = given->pid,
    };
    for (size_t i = 0; i < given->stages.count; i++)
        job->stages.items[job->stages.count++] = (enum stage)given->stages.items[i];
    if (given->layout == LAYOUT_OCFL && !stage_list_has(&job->stages, STAGE_SHA512))
        job->stages.items[job->stages.count++] = STAGE_SHA512;
    if (given->layout == LAYOUT_OCFL && !stage_list_ends_in_sha512(&job->stages))
        return REFUSE(error, "an OCFL inventory holds the digest of what is stored. In --stage, "
                             "name sha512 after gzip and aes.");
    return read_compressibility(given, job, error);
}

// A watch of several loads would explain none of them.
static int check_watch(const struct ingest_options *given, struct error *error)
{
    if (given->urls.count != 1 || given->peers.count)
        return REFUSE(error, "--pid is the server of one repository, on this machine. Give one "
                             "--url, and no --peer.");
    const char *second = given->workers.count > 1        ? "a list in --workers"
                         : given->object_sizes.count > 1 ? "a list in --object-size"
                         : given->reads_back             ? "--read-back"
                                                         : NULL;
    return second ? REFUSE(error, "--pid explains one load, and %s adds another. Run that apart.",
                           second)
                  : 0;
}

static int check_destination(const struct invocation *invocation, struct error *error)
{
    const struct ingest_options *given = invocation->options;
    if (given->pid && invocation->operands.count <= 1 && !given->replicas)
        return check_watch(given, error);
    const size_t ways =
        invocation->operands.count + (given->peers.count > 0) + (given->urls.count > 0);
    if (ways != 1)
        return REFUSE(error,
                      "ingest needs %s place to store objects. Give one directory, or --peer HOST, "
                      "or --url URL.",
                      ways ? "only one" : "a");
    const char *ladder_only = given->stages.count          ? "--stage"
                              : given->layout              ? "--layout"
                              : given->replicas            ? "--replicas"
                              : given->request.seconds > 0 ? "--time"
                              : given->request.engine      ? "--engine"
                                                           : NULL;
    if (given->urls.count && ladder_only)
        return REFUSE(
            error, "%s is for the ladder, and --url measures a repository as it is. Leave it out.",
            ladder_only);
    return 0;
}

static int run(const struct invocation *invocation, struct result *result, struct error *error)
{
    const struct ingest_options *given = invocation->options;
    struct ingest_job job;
    struct token token;
    if (check_destination(invocation, error) < 0 || ingest_options_read(given, &job, error) < 0 ||
        (given->peers.count && token_load(given->token_file, &token, error) < 0))
        return -1;
    job.directory = invocation->operands.count ? invocation->operands.items[0] : NULL;
    job.token = given->peers.count ? &token : NULL;
    job.senders = invocation->senders;
    for (size_t i = 0; i < given->peers.count; i++)
        text_split(given->peers.items[i], ", ", &job.peers);
    if (given->peers.count && !job.peers.count)
        return REFUSE(error, "--peer names no host. Write it like vm-4 or vm-4:7801.");
    describe_machine(result);
    for (size_t i = 0; i < given->urls.count; i++)
        text_list_add(&job.urls, given->urls.items[i]);
    const int status = ingest_job_run(&job, result, error);
    text_list_free(&job.urls);
    text_list_free(&job.peers);
    return status;
}

static const char *const examples[] = {
    "ioceil ingest /mnt/data",
    "ioceil ingest --peer vm-4 --objects 1000 --object-size 1M --stage sha256,gzip",
    "ioceil ingest --peer vm-4,vm-5,vm-6 --replicas 2 --sizes-from /srv/archive",
    "ioceil ingest --url http://node-1:8080/rest/ --url http://balancer/rest/",
    "ioceil ingest --url s3://archive/trial --workers 1,4,16,64 --read-back",
    "ioceil ingest --url http://localhost:8080/rest/ --pid 812",
    NULL,
};

const struct command ingest_command = {
    .name = "ingest",
    .operands = "[DIR]",
    .summary = "Measure the least time in which objects can be received and stored.",
    .description =
        "Sends objects over a socket into one file each, durable before it is acknowledged, and "
        "shows what each step costs: the network, the disk, commits, each --stage and replicas. "
        "The files live in a new private directory, take at most half of the free space, and are "
        "always removed. With --url, the same workload goes to a real repository, at most 512 MiB "
        "of it at a time unless --objects is given.",
    .examples = examples,
    .options = options,
    .options_size = sizeof(struct ingest_options),
    .on_hosts = true,
    .run = run,
};
