/*
 * meter.h: the CPU time that a timed phase costs, in user and system mode together.
 *
 * BENCH_CLIENTS and BENCH_SERVERS list the process ids of the file system's clients and servers.
 * The caller is this process, with its children that have ended.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

struct meter {
	double wall, clients, servers, caller; /* seconds */
};

static inline double meter_clock(clockid_t clock)
{
	struct timespec t = {0};

	clock_gettime(clock, &t);
	return t.tv_sec + t.tv_nsec / 1e9;
}

static inline double meter_processes(const char *variable)
{
	char *list = getenv(variable);
	double sum = 0;
	clockid_t clock;

	for (long pid; list && (pid = strtol(list, &list, 10)) > 0;)
		if (clock_getcpuclockid(pid, &clock) == 0)
			sum += meter_clock(clock);
	return sum;
}

static inline struct meter meter_read(void)
{
	struct rusage ended;

	getrusage(RUSAGE_CHILDREN, &ended);
	return (struct meter){
		.wall = meter_clock(CLOCK_MONOTONIC),
		.clients = meter_processes("BENCH_CLIENTS"),
		.servers = meter_processes("BENCH_SERVERS"),
		.caller = meter_clock(CLOCK_PROCESS_CPUTIME_ID) + ended.ru_utime.tv_sec +
			  ended.ru_stime.tv_sec + (ended.ru_utime.tv_usec + ended.ru_stime.tv_usec) / 1e6,
	};
}

static inline struct meter meter_since(struct meter start)
{
	struct meter end = meter_read();

	return (struct meter){end.wall - start.wall, end.clients - start.clients, end.servers - start.servers,
			      end.caller - start.caller};
}

/* Prints three columns: seconds per GB if rate is in MB/s, and otherwise per thousand of what it counts. */
static inline void meter_print(struct meter spent, double rate)
{
	double thousands = rate * spent.wall / 1000;

	if (thousands > 0)
		printf(" %.4f %.4f %.4f", spent.clients / thousands, spent.servers / thousands,
		       spent.caller / thousands);
}
