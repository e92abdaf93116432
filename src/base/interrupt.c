#include "base/interrupt.h"

#include "base/alloc.h"

#include <signal.h>
#include <stdatomic.h>

static atomic_int caught;

static void remember(int number)
{
    int none = 0;
    atomic_compare_exchange_strong(&caught, &none, number);
}

void interrupt_catch(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction action = {.sa_handler = remember};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction inherited;
        sigaction(numbers[i], NULL, &inherited);
        const bool under_nohup = numbers[i] == SIGHUP && inherited.sa_handler == SIG_IGN;
        if (!under_nohup)
            sigaction(numbers[i], &action, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); // a file size limit then gives EFBIG, which gets a message
}

int interrupt_signal(void)
{
    return caught;
}
