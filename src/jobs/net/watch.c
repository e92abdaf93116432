#include "jobs/net/watch.h"

#include "base/clock.h"
#include "base/text.h"
#include "topo/describe.h"
#include "wire/address.h"

#define SAMPLE_NS (20 * NS_PER_MS)

void net_watch_start(struct net_watch *watch, const int *fds, size_t count, bool datagrams)
{
    *watch = (struct net_watch){
        .fds = fds,
        .count = count,
        .datagrams = datagrams,
        .interface = socket_interface(fds[0]),
        .cpus = alloc_zeroed(MAX_CPUS, sizeof *watch->cpus),
        .rtt = alloc_zeroed(1, sizeof *watch->rtt),
    };
    if (!watch->interface)
        return;
    watch->nic = nic_counters_read(0, watch->interface);
    watch->provider = provider_nics_read(&(struct text_list){&watch->interface, 1});
}

void net_watch_open(struct net_watch *watch)
{
    watch->opened_ns = clock_ns();
    cpu_times_read(watch->cpus, MAX_CPUS);
    if (watch->datagrams)
        watch->drops = socket_drops_read(watch->fds, watch->count);
    else
        watch->tcp = tcp_counters_read(watch->fds, watch->count);
}

void net_watch_sample(struct net_watch *watch)
{
    if (watch->datagrams || clock_ns() - watch->sampled_ns < SAMPLE_NS)
        return;
    watch->sampled_ns = clock_ns();
    const double rtt_ns = tcp_counters_read(watch->fds, 1).rtt_ns;
    if (rtt_ns > 0)
        histogram_add(watch->rtt, (uint64_t)rtt_ns, 1);
}

static void close_tcp(const struct net_watch *watch, struct net_report *report)
{
    const struct tcp_counters now = tcp_counters_read(watch->fds, watch->count);
    const struct tcp_counters *before = &watch->tcp;
    const double all = report->end.seconds * (double)watch->count;
    latency_from_histogram(&report->rtt_ns, watch->rtt);
    report->acknowledged_bytes = now.acknowledged_bytes - before->acknowledged_bytes;
    report->end.tcp = (struct tcp_evidence){
        .congestion = now.congestion[0] ? text_copy(now.congestion) : NULL,
        .busy_share = MIN(1, (now.busy_seconds - before->busy_seconds) / all),
        .receive_window_share =
            MIN(1, (now.receive_window_seconds - before->receive_window_seconds) / all),
        .send_buffer_share = MIN(1, (now.send_buffer_seconds - before->send_buffer_seconds) / all),
        .segments = round(now.segments - before->segments),
        .retransmits = round(now.retransmits - before->retransmits),
        .least_rtt_ns = now.least_rtt_ns,
        .rtt_ns = report->rtt_ns.mean,
        .window_bytes = round(now.window_bytes),
    };
}

// The CPU meter takes the machine's interrupts for its own run's. With both ends on one machine
// each would count them all, so an end's cost is capped by how busy its own cores were.
static void cap_cpu(const struct net_watch *watch, const struct cpu_times *now, struct net_end *end)
{
    const double seconds = end->seconds;
    double busy_seconds = 0;
    FOR_EACH (number, end->cpus) {
        const int cpu = (int)number;
        const struct cpu_times times = cpu_times_since(&now[cpu], &watch->cpus[cpu]);
        const double busy = MAX(0, seconds - cpu_idle_seconds(&times));
        busy_seconds += busy;
        if (cpu == end->cpu.busiest_cpu && busy / seconds < end->cpu.busiest_share)
            end->cpu.busiest_share = busy / seconds;
    }
    if (busy_seconds > 0 && busy_seconds < end->cpu.seconds)
        end->cpu.seconds = busy_seconds;
}

static bool has_worker(const struct net_end *end, int cpu)
{
    FOR_EACH (number, end->cpus)
        if ((int)number == cpu)
            return true;
    return false;
}

// The NIC's interrupt or RPS decides where packets are processed, whatever the workers' cores.
static void find_packet_cpu(const struct net_watch *watch, const struct cpu_times *now,
                            struct net_end *end)
{
    for (size_t i = 0; i < watch->count; i++) {
        int cpu = -1;
        getsockopt(watch->fds[i], SOL_SOCKET, SO_INCOMING_CPU, &cpu, &(socklen_t){sizeof cpu});
        if (cpu < 0 || cpu >= MAX_CPUS || has_worker(end, cpu))
            continue;
        const struct cpu_times times = cpu_times_since(&now[cpu], &watch->cpus[cpu]);
        const double softirq = MIN(1, cpu_interrupt_seconds(&times) / end->seconds);
        if (softirq > fmax(end->packet_softirq_share, 0)) {
            end->packet_cpu = cpu;
            end->packet_softirq_share = softirq;
            end->packet_busy_share = MAX(0, 1 - cpu_idle_seconds(&times) / end->seconds);
        }
    }
}

void net_watch_close(struct net_watch *watch, bool same_machine, struct net_report *report)
{
    report->end.seconds = seconds_since(watch->opened_ns);
    struct cpu_times *now = alloc_zeroed(MAX_CPUS, sizeof *now);
    cpu_times_read(now, MAX_CPUS);
    if (same_machine)
        cap_cpu(watch, now, &report->end);
    find_packet_cpu(watch, now, &report->end);
    free(now);
    if (watch->datagrams)
        report->udp.receiver_drops = socket_drops_read(watch->fds, watch->count) - watch->drops;
    else
        close_tcp(watch, report);
}

void net_watch_finish(struct net_watch *watch, struct net_end *end)
{
    if (!watch->interface)
        return;
    const struct nic_counters now = nic_counters_read(0, watch->interface);
    end->interface = text_copy(watch->interface);
    end->interface_sent_bytes = now.sent_bytes - watch->nic.sent_bytes;
    end->interface_received_bytes = now.received_bytes - watch->nic.received_bytes;
    end->interface_drops = now.drops - watch->nic.drops;
    const struct provider_counters provider =
        provider_nics_read(&(struct text_list){&watch->interface, 1});
    const struct provider_excess excess = provider_excess_since(&provider, &watch->provider);
    end->provider_limit = text_copy(excess.limit);
    end->over_limit_packets = provider.reported ? excess.packets : NAN;
    struct nic *nic = describe_nic(watch->interface);
    if (nic) {
        end->virtual_interface = nic->is_virtual;
        end->nominal_bits_per_second = nic->bits_per_second;
        end->mtu = nic->mtu;
    }
    schema_free(&nic_schema, nic);
}

void net_watch_free(struct net_watch *watch)
{
    free(watch->interface);
    free(watch->cpus);
    free(watch->rtt);
}
