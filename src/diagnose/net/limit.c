// The rules are tried in order, and the first that applies names the limit.
#include "diagnose/net/net.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/rule.h"
#include "diagnose/thresholds.h"

#define NEARLY_SATURATED 0.75 // a worker this busy is the limit if no queue built up
#define LIGHTLY_LOADED 0.25
#define FULL_LINK 0.85    // of its nominal speed; TCP over Ethernet can reach 0.94
#define BYPASSED_LINK 1.1 // no burst or rounding takes a link this far past its speed
#define REAL_GAIN 0.1     // from more flows; less is the noise of a short trial
#define UNWAVERING 0.003  // only a shaper holds a rate this still
// A request that takes this many idle round trips has spent most of its time in a queue.
#define QUEUED_ROUND_TRIPS 3
// Ends that take turns with a few requests are, between them, busy all of the time.
#define TAKING_TURNS 0.85
#define MANY_CLIENTS 16
#define ETHERNET_MTU 1500

struct facts {
    struct measurement *measurement;
    const struct net_detail *net;
    const struct net_end *sender, *receiver, *busier;
    double busiest; // NAN if neither end's CPU is known
    double running; // the same without the time spent waiting to run
    double on_path; // see share_on_path
    bool rr, udp;
};

static const char *end_name(const struct facts *facts, const struct net_end *end)
{
    if (facts->rr || facts->net->bidirectional)
        return end == &facts->net->local ? "client" : "server";
    return end == facts->sender ? "sender" : "receiver";
}

static const char *load_unit(const struct facts *facts)
{
    return facts->rr ? "clients" : "flows";
}

double net_share_of_offered(const struct measurement *measurement)
{
    const double of_bytes =
        measurement->bytes_per_second / measurement->net->offered_bytes_per_second;
    return known(of_bytes) ? of_bytes
                           : measurement->ops_per_second / measurement->offered_ops_per_second;
}

static bool cut_short(const struct facts *facts)
{
    return facts->measurement->incomplete &&
           name_limit(facts->measurement, CAUSE_UNKNOWN, "The run was cut short.");
}

static bool kept_to_rate(const struct facts *facts)
{
    return net_share_of_offered(facts->measurement) >= NET_RATE_MET &&
           !net_is_lossy(facts->measurement) &&
           name_limit(facts->measurement, CAUSE_NONE, "It kept to the rate that was set.");
}

static bool cpu_quota(const struct facts *facts)
{
    const struct net_detail *net = facts->net;
    const struct net_end *end =
        net->local.cpu.throttled_share >= QUOTA_BINDS_SHARE ? &net->local : &net->remote;
    return end->cpu.throttled_share >= QUOTA_BINDS_SHARE &&
           name_limit(facts->measurement, CAUSE_THROTTLE,
                      "A cgroup's CPU quota held the %s back for %s of the time.",
                      end_name(facts, end), format_percent(end->cpu.throttled_share).text);
}

static bool full_link(const struct facts *facts)
{
    // A bridge also carries traffic between its own ports, which its hardware never sees.
    return facts->net->nominal_share >= FULL_LINK && facts->net->nominal_share <= BYPASSED_LINK &&
           name_limit(facts->measurement, CAUSE_NETWORK,
                      "The payload alone is %s of the interface's speed.",
                      format_percent(facts->net->nominal_share).text);
}

// A core's rate wanders, and changes with the clients that share each wake-up. Only a link or a
// shaper holds one still, and shaping can itself fill a core with timers.
static bool paced_requests(const struct facts *facts)
{
    return facts->rr && !facts->net->loopback && fabs(facts->net->more_load_gain) <= UNWAVERING &&
           facts->measurement->margin <= UNWAVERING &&
           name_limit(facts->measurement, CAUSE_NETWORK,
                      "The rate was paced: it stayed within %s over time and with more clients, "
                      "which a full core does not. The busier core was %s busy.",
                      format_percent(UNWAVERING).text, format_percent(facts->busiest).text);
}

static bool blame_cpu(const struct facts *facts)
{
    const struct cpu_cost *cpu = &facts->busier->cpu;
    char **evidence = &facts->measurement->limit_evidence;
    const struct net_detail *net = facts->net;
    if (cpu->busiest_cpu < 0)
        return name_limit(facts->measurement, CAUSE_CPU, "The %s used %s of a core.",
                          end_name(facts, facts->busier), format_percent(cpu->busiest_share).text);
    const bool shared =
        net->same_machine && net->local.cpu.busiest_cpu == net->remote.cpu.busiest_cpu;
    if (shared)
        name_limit(facts->measurement, CAUSE_CPU, "Core %d, which ran both ends,",
                   cpu->busiest_cpu);
    else
        name_limit(facts->measurement, CAUSE_CPU, "The %s's core %d",
                   end_name(facts, facts->busier), cpu->busiest_cpu);
    text_append(evidence, " was %s busy, %s in softirq", format_percent(cpu->busiest_share).text,
                format_percent(cpu->interrupt_share).text);
    if (cpu->wait_share >= LIGHTLY_LOADED && !shared)
        text_append(evidence, "; other threads had it for %s",
                    format_percent(cpu->wait_share).text);
    text_append(evidence, ".");
    return true;
}

// A worker that waits for its core is no limit if the socket buffers cover its absences: TCP then
// always has data to send, and room to send it.
static bool buffers_hide_waits(const struct facts *facts)
{
    const struct tcp_evidence *tcp = &facts->sender->tcp;
    return !facts->rr && !facts->net->loopback && facts->running < MAJORITY_SHARE &&
           tcp->busy_share >= FULL_SHARE &&
           fmax(tcp->receive_window_share, tcp->send_buffer_share) < LIGHTLY_LOADED;
}

static double request_cycle_ns(const struct measurement *measurement)
{
    return (double)measurement->clients * 1e9 / measurement->ops_per_second;
}

// Likewise for requests that spend most of their time queued on the path.
static bool path_hides_waits(const struct facts *facts)
{
    return facts->on_path >= MAJORITY_SHARE && facts->running < MAJORITY_SHARE &&
           request_cycle_ns(facts->measurement) >= QUEUED_ROUND_TRIPS * facts->net->idle_rtt_ns.p50;
}

static bool saturated_core(const struct facts *facts)
{
    return facts->busiest >= FULL_SHARE && !buffers_hide_waits(facts) && !path_hides_waits(facts) &&
           blame_cpu(facts);
}

// Packets queue for such a core as they would for a link, so TCP cannot tell the two apart.
static bool saturated_packet_core(const struct facts *facts)
{
    const struct net_detail *net = facts->net;
    const struct net_end *end =
        net->remote.packet_softirq_share > fmax(net->local.packet_softirq_share, 0) ? &net->remote
                                                                                    : &net->local;
    return !net->loopback && end->packet_busy_share >= FULL_SHARE &&
           end->packet_softirq_share >= MAJORITY_SHARE &&
           name_limit(facts->measurement, CAUSE_CPU,
                      "The %s's core %d has no worker, but takes the packets: it was %s busy, %s "
                      "in softirq. "
                      "Spread them over more queues or cores, or look at the firewall rules.",
                      end_name(facts, end), end->packet_cpu,
                      format_percent(end->packet_busy_share).text,
                      format_percent(end->packet_softirq_share).text);
}

// Before the cores are looked at, because a flood fills the sender's whatever the path does.
static bool lost_datagrams(const struct facts *facts)
{
    const struct udp_evidence *udp = &facts->net->udp;
    if (!net_is_lossy(facts->measurement))
        return false;
    // The kernel counts a batch that it drops as one.
    const double drops = fmax(udp->receiver_drops, facts->receiver->interface_drops);
    if (drops * (double)MAX(udp->batch, 1) >= udp->lost * MAJORITY_SHARE)
        return name_limit(
            facts->measurement, CAUSE_CPU,
            "The receiver did not keep up: its socket or interface overflowed %.0f times.", drops);
    return !facts->net->loopback &&
           name_limit(facts->measurement, CAUSE_NETWORK, "The path dropped %s of the datagrams.",
                      format_percent(udp->loss_share).text);
}

static bool more_load_helped(const struct facts *facts)
{
    return facts->net->more_load_gain >= REAL_GAIN &&
           name_limit(facts->measurement, CAUSE_CONCURRENCY, "More %s added %s.", load_unit(facts),
                      format_percent(facts->net->more_load_gain).text);
}

static bool is_queued(const struct net_detail *net)
{
    return net->loaded_rtt_ns.p50 > 2 * net->idle_rtt_ns.p50 + 300e3;
}

static bool nearly_saturated_core(const struct facts *facts)
{
    const struct net_detail *net = facts->net;
    return (net->loopback ? facts->busiest : facts->running) >= NEARLY_SATURATED &&
           (net->loopback || !is_queued(net)) && blame_cpu(facts);
}

static bool too_few_requests(const struct facts *facts)
{
    const struct measurement *measurement = facts->measurement;
    return name_limit(facts->measurement, CAUSE_CONCURRENCY,
                      "With %ju request%s in flight the ends wait for each other; the busier core "
                      "was %s busy. Try more --clients.",
                      (uintmax_t)measurement->clients, plural((double)measurement->clients),
                      format_percent(facts->busiest).text);
}

// There is no link to blame.
static bool over_loopback(const struct facts *facts)
{
    if (!facts->net->loopback)
        return false;
    if (facts->rr)
        return too_few_requests(facts);
    const char *congestion = facts->sender->tcp.congestion;
    if (facts->udp || !(facts->busiest >= LIGHTLY_LOADED))
        return name_limit(
            facts->measurement, CAUSE_UNKNOWN,
            "No core was full, and there is no link. Look for traffic shaping on lo.");
    return name_limit(facts->measurement, CAUSE_CONCURRENCY,
                      "TCP (%s) kept too little in flight to fill a core; the busier was %s busy.",
                      congestion ? congestion : "at the far end",
                      format_percent(facts->busiest).text);
}

// The path stood idle while a worker waited for its core. More clients would make up for such
// waits, so they do not explain a plateau.
static bool crowded_core(const struct facts *facts)
{
    const bool path_idle =
        facts->rr ? facts->on_path < LIGHTLY_LOADED && !known(facts->net->more_load_gain)
                  : facts->sender->tcp.busy_share < NEARLY_SATURATED;
    return path_idle && facts->busier->cpu.wait_share >= LIGHTLY_LOADED && blame_cpu(facts);
}

static bool requests_on_path(const struct facts *facts)
{
    return facts->busiest - facts->running >= LIGHTLY_LOADED && path_hides_waits(facts) &&
           name_limit(facts->measurement, CAUSE_NETWORK,
                      "Requests spent %s of their time on the path; the busier worker ran for %s "
                      "of the time.",
                      format_percent(facts->on_path).text, format_percent(facts->running).text);
}

static bool requests(const struct facts *facts)
{
    if (!facts->rr)
        return false;
    const struct measurement *measurement = facts->measurement;
    const struct net_detail *net = facts->net;
    const bool plateau = known(net->more_load_gain);
    const double cycle_ns = request_cycle_ns(measurement);
    const bool taking_turns =
        measurement->clients < MANY_CLIENTS &&
        net->local.cpu.busiest_share + net->remote.cpu.busiest_share >= TAKING_TURNS;
    if (!plateau && (taking_turns || !(cycle_ns >= QUEUED_ROUND_TRIPS * net->idle_rtt_ns.p50)))
        return too_few_requests(facts);
    // Waits for a core make a few requests very slow, where a queue on the path slows them all.
    const bool all_slow = measurement->latency_ns.p50 >= QUEUED_ROUND_TRIPS * net->idle_rtt_ns.p50;
    if (facts->busiest >= NEARLY_SATURATED ||
        (taking_turns && (facts->running >= MAJORITY_SHARE || !all_slow)))
        return name_limit(facts->measurement, CAUSE_UNKNOWN,
                          "Requests queued, but with a core %s busy that may have been for CPU. "
                          "Compare with --test stream.",
                          format_percent(facts->busiest).text);
    if (plateau)
        return name_limit(facts->measurement, CAUSE_NETWORK,
                          "More clients only waited longer, and the busier core was %s busy.",
                          format_percent(facts->busiest).text);
    return name_limit(
        facts->measurement, CAUSE_NETWORK,
        "Each client got an answer every %s, where an idle round trip takes %s, and the "
        "busier core was %s busy.",
        format_ns(cycle_ns).text, format_ns(net->idle_rtt_ns.p50).text,
        format_percent(facts->busiest).text);
}

static bool datagrams(const struct facts *facts)
{
    return facts->udp &&
           name_limit(facts->measurement, CAUSE_NETWORK,
                      "The sender waited for its interface; the busier core was %s busy.",
                      format_percent(facts->busiest).text);
}

// A window can also fill because a queue on the path has stretched the round trip.
static bool small_window(const struct facts *facts)
{
    const struct tcp_evidence *tcp = &facts->sender->tcp;
    if (!(fmax(tcp->receive_window_share, tcp->send_buffer_share) >= MAJORITY_SHARE) ||
        is_queued(facts->net) || known(facts->net->more_load_gain))
        return false;
    const bool far = tcp->receive_window_share >= MAJORITY_SHARE;
    return name_limit(facts->measurement, CAUSE_CONCURRENCY,
                      "The %s was full for %s of the time. Use more --streams, or raise "
                      "net.ipv4.%s there.",
                      far ? "receiver's window" : "sender's buffer",
                      format_percent(far ? tcp->receive_window_share : tcp->send_buffer_share).text,
                      far ? "tcp_rmem" : "tcp_wmem");
}

static bool held_by_path(const struct facts *facts)
{
    const struct net_detail *net = facts->net;
    const struct tcp_evidence *tcp = &facts->sender->tcp;
    const bool congested = is_queued(net) || tcp->retransmits > 0;
    // Between namespaces or guests of one machine, the "link" may be nothing but CPU.
    if (tcp->busy_share < NEARLY_SATURATED || (facts->running >= MAJORITY_SHARE && !congested))
        return false;
    char **evidence = &facts->measurement->limit_evidence;
    name_limit(facts->measurement, CAUSE_NETWORK, "%s; the busier worker ran for %s of the time",
               known(tcp->busy_share) ? "Data was always waiting for the path" : "No end was full",
               format_percent(facts->running).text);
    if (known(net->more_load_gain))
        text_append(evidence, ", and more flows carried no more");
    text_append(evidence, ".");
    return true;
}

static bool undecided(const struct facts *facts)
{
    return name_limit(facts->measurement, CAUSE_UNKNOWN,
                      "No core, window or queue was full; the busier core was %s busy. Try more "
                      "--streams, or another --congestion.",
                      format_percent(facts->busiest).text);
}

static RULES_OF(const struct facts) rules[] = {
    {"cut-short", cut_short},
    {"kept-to-rate", kept_to_rate},
    {"cpu-quota", cpu_quota},
    {"full-link", full_link},
    {"paced-requests", paced_requests},
    {"lost-datagrams", lost_datagrams},
    {"saturated-core", saturated_core},
    {"saturated-packet-core", saturated_packet_core},
    {"more-load-helped", more_load_helped},
    {"nearly-saturated-core", nearly_saturated_core},
    {"over-loopback", over_loopback},
    {"crowded-core", crowded_core},
    {"requests-on-path", requests_on_path},
    {"requests", requests},
    {"datagrams", datagrams},
    {"small-window", small_window},
    {"held-by-path", held_by_path},
    {"undecided", undecided},
};

static double running_share(const struct net_end *end)
{
    return end->cpu.busiest_share - fmax(end->cpu.wait_share, 0);
}

// The share of a request's time that its larger message was unacknowledged, or NAN. The kernel
// acknowledges several packets at once by itself, but fewer only with the application's answer.
static double share_on_path(const struct measurement *measurement)
{
    const struct net_detail *net = measurement->net;
    const struct net_end *end =
        net->response_bytes >= net->request_bytes ? &net->remote : &net->local;
    const bool prompt =
        MAX(net->request_bytes, net->response_bytes) > 2 * MAX(end->mtu, ETHERNET_MTU);
    return prompt && !net->loopback ? end->tcp.busy_share : NAN;
}

void diagnose_net_limit(struct measurement *measurement, const struct measurement *overload)
{
    const struct net_detail *net = measurement->net;
    const bool far = net->remote.cpu.busiest_share > net->local.cpu.busiest_share ||
                     !known(net->local.cpu.busiest_share);
    const struct net_end *busier = far ? &net->remote : &net->local;
    const struct facts facts = {
        .measurement = measurement,
        .net = net,
        .sender = net_sender(measurement),
        .receiver = net_receiver(measurement),
        .busier = busier,
        .busiest = busier->cpu.busiest_share,
        .running = fmax(running_share(&net->local), running_share(&net->remote)),
        .on_path = share_on_path(measurement),
        .rr = test_of(measurement) == TEST_RR,
        .udp = test_of(measurement) == TEST_UDP,
    };
    FIRST_RULE(rules, &facts);
    if (!overload || measurement->limit != CAUSE_NONE)
        return;
    const double offered = overload->net->offered_bytes_per_second;
    name_limit(measurement, overload->limit, "A faster run, %s%s, lost too much. %s",
               known(offered) ? "at " : "flat out",
               known(offered) ? format_bit_rate(offered).text : "", overload->limit_evidence);
}
