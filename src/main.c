#include "cli/command.h"

const struct command *const commands[] = {
    &survey_command, &topo_command,  &disk_command,    &net_command,    &serve_command,
    &ingest_command, &watch_command, &explain_command, &check_command,  &contention_command,
    &import_command, &fio_command,   &compare_command, &report_command, NULL,
};

int main(int argc, char **argv)
{
    return command_main((struct words){(const char *const *)argv, (size_t)argc});
}
