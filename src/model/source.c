#include "model/source.h"

#define SCHEMA_OF struct source
static const struct field source_fields[] = {
    FIELD(tool, TEXT, "What printed it, such as dd, fio or iperf3; or table or notes."),
    FIELD(version, TEXT, "The tool's version, when its output shows it."),
    FIELD(file, TEXT, "The file, as written.", .privacy = PRIVATE_PATH),
    FIELD(line, SETTING, "The line that holds the figure, or on which its JSON starts."),
    FIELD(command, TEXT, "The command line, when the file shows it.", .privacy = PRIVATE_COMMAND),
    FIELD(note, TEXT, "The author's remark on the run.", .privacy = PRIVATE_NAME),
    FIELD(printed, TEXT, "The rate as the tool or the author wrote it."),
    FIELD(printed_bytes_per_second, FIGURE, "That rate, in the units that its writer meant."),
    FIELD(basis, TEXT, "How the measurement's rate was worked out."),
    FIELD(unnamed, FLAG, "The run had no name, and was given that of its file and line."),
    FIELD(from_json, FLAG, "It was read from the tool's JSON, not from its text."),
    FIELD(cached, FLAG, "The run may have measured the page cache."),
    FIELD(paced, FLAG, "The rate was set, held back or only observed, so it is no ceiling."),
    FIELD(synced, FLAG, "Each write waited until it was durable."),
    FIELD(copied, FLAG, "It wrote what it read from a file, so the rate may be the source's."),
    FIELD(loss_share, FIGURE, "The share of UDP datagrams that were lost."),
};
DEFINE_SCHEMA(source);
