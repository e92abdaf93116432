// What the coordinator and an agent say to each other. The agent opens with "hello".
//
//   coordinator "ping"    agent "pong"      the clocks, and a sign of life each second
//   coordinator "serve"   agent "serving"   start a server for the other hosts
//   coordinator "run"                       a request: one ordinary command
//                         agent "waiting"   its workers are ready, at the gate
//   coordinator "go"                        when to start, by the agent's own clock
//                         agent "result"    in the ordinary format
//                         agent "ended"
//   coordinator "stop"                      as Ctrl-C would
//
// The agent cleans up and exits when its input ends, or stays silent for too long.
#pragma once

#include "base/error.h"
#include "model/schema.h"

#define AGENT_PROTOCOL 1
#define PING_SECONDS 1.0
#define AGENT_PATIENCE_SECONDS 7.0

// A word of a request that stands for something else.
struct agent_alias {
    char *used, *shown;
    char *content; // makes it a file from the coordinator, which `used` names
};

struct agent_request {
    struct text_list words; // from the command's name on, each through word_pack
    char *token;
    LIST(struct agent_alias *) aliases;
    bool gate_first;  // the command has no gate of its own, so wait before it
    bool brief;       // leave out the machine, and the steps of searches
    uint64_t hosts;   // that run at once, and may draw on the same space
    uint64_t senders; // for ingest: how many hosts store at each peer at once
};

struct agent_service {
    char *name, *address, *directory, *token;
};

// The body of every other message.
struct agent_note {
    uint64_t protocol;
    char *version;
    double sent, at, epoch;    // seconds: the coordinator's clock_ns(), the agent's, and its date
    struct number_list delays; // how late it left each gate
    char *address, *trouble;
    double room_bytes;
};

extern const struct schema agent_request_schema, agent_alias_schema, agent_service_schema,
    agent_note_schema;

// JSON holds only UTF-8 and a path may be any bytes, so words travel with %XX for the rest.
char *word_pack(const char *word);
void word_unpack(char *word);

struct agent_request *agent_request_new(const char *command);
// Options go in first. A NULL value is a switch.
void request_option(struct agent_request *request, const char *name, const char *value);
void request_number(struct agent_request *request, const char *name, double value,
                    const char *unit);
void request_operand(struct agent_request *request, const char *operand);

// The result will say `shown` wherever it would say `used`.
void request_alias(struct agent_request *request, const char *used, const char *shown);
// An option whose value is a file, or for NULL an operand that is one, with this text in it.
void request_file(struct agent_request *request, const char *option, const char *name,
                  const char *content);
