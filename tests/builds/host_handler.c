/* A handler with flags and a mask, which a round trip through signal() would lose. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "host_handler.h"

#include <signal.h>
#include <string.h>

static volatile sig_atomic_t handled;

static void handle(int signo, siginfo_t *info, void *context)
{
    handled = info->si_signo == signo && context;
}

void install_host_handler(int signo)
{
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_sigaction = handle;
    action.sa_flags = SA_SIGINFO;
    sigaddset(&action.sa_mask, SIGTERM);
    sigaction(signo, &action, NULL);
}

int host_handler_is_intact(int signo)
{
    struct sigaction action;
    return sigaction(signo, NULL, &action) == 0 && action.sa_flags & SA_SIGINFO &&
           sigismember(&action.sa_mask, SIGTERM) && raise(signo) == 0 && handled;
}
