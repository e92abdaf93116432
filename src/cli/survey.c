#include "base/text.h"
#include "cli/command.h"
#include "cli/measuring.h"
#include "cli/token_option.h"
#include "jobs/hosts/job.h"
#include "jobs/net/request.h"
#include "jobs/survey/job.h"
#include "model/test.h"

#define OPTIONS_OF struct survey
static const struct option_spec options[] = {
    SWITCH("all", all, "Take every mounted partition that has a writable directory, once each."),
    OPTION("peer", "HOST", read_text, peer,
           "Measure the link to `ioceil serve` on HOST[:PORT], and not loopback."),
    OPTION_TOKEN_FILE,
    OPTION_TEST(survey_test_names,
                "Run only these of seq-write, seq-read, rand-read, rand-write, commit and stream."),
    OPTION_TIME("Measure each test for this long (default: until it is steady, at most 3s)."),
    OPTION_PER_CORE("Take every core on every partition, and not a sample on the fastest."),
    OPTION("size", "S", read_size, size, "Fill and use scratch files of exactly this size.",
           .least = MIB),
    OPTION_CPUS,
    OPTION_WORKERS,
    OPTION_ENGINE,
    OPTION_DRY_RUN,
    {0},
};

static int run(const struct invocation *invocation, struct result *result, struct error *error)
{
    return survey_run(invocation->options, invocation->operands.items, invocation->operands.count,
                      result, error);
}

static int choose_rounds(const struct invocation *invocation, struct hosts_job *job,
                         struct error *error)
{
    (void)error;
    const struct survey *given = invocation->options;
    const struct choice_list *tests = &given->request.tests;
    for (int test = 0; survey_test_names[test]; test++) {
        const char *name = survey_test_names[test];
        if (tests->count && !choice_list_has(tests, test))
            continue;
        // The stream runs between the hosts, unless it has a peer to go to.
        if (test_named(name) == TEST_STREAM && !given->peer && job->hosts.count > 1)
            job->net_tests = (struct choice_list){1, {NET_STREAM}};
        else
            text_append(&job->other_tests, "%s%s", job->other_tests ? "," : "", name);
    }
    job->seconds = given->request.seconds;
    job->disks = job->other_tests != NULL;
    job->net_is_part = job->net_tests.count > 0;
    return 0;
}

const struct command survey_command = {
    .name = "survey",
    .operands = "[DIR...]",
    .summary = "Ceilings for each partition, each core and the network, in one table.",
    .description =
        "Measures the partition of each DIR (default: the current directory) with direct I/O "
        "to a nameless scratch file, then what each core can drive, then a TCP stream. One "
        "partition takes under a minute, at full load.",
    .examples =
        (const char *const[]){"ioceil survey", "ioceil survey /var/lib /mnt/data -o survey.json",
                              "ioceil survey --all --peer vm-4", NULL},
    .options = options,
    .options_size = sizeof(struct survey),
    .on_hosts = true,
    .choose_rounds = choose_rounds,
    .run = run,
};
