/* The stress run is a series of rounds, each in a new process with a profile of its own. */
#ifndef STRESS_H
#define STRESS_H

#include "../support/counters.h"
#include "../support/process.h"

/* What a round of churn adds to short threads, short processes, signals and scrapes. */
enum { KILLS = 1, FLIPS = 2, FULL_ARENA = 4 };

void churn(unsigned hazards);
void scribble(unsigned hazards);

bool time_is_up(void);

/* Draws on the calling thread's generator. A thread or child is first given a seed of its own. */
uint64_t draw_below(uint64_t bound);
uint64_t draw_seed(void);
void use_seed(uint64_t seed);

/* As start_child, but the child is seeded, and does not outlive a parent that fails. */
pid_t start_actor(void (*run)(void));

/* The pages, as the menu lists them. */
size_t page_count(void);

/* A request for one of them, with random options. Valid until the next call. */
const char *random_request(size_t page_number);

#endif
