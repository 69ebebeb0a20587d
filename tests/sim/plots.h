/*
 * plots.h: short scripts that bring about what chance seldom does. The seed still decides the timing,
 * the model judges the calls, and the random workload goes on from where a plot ends.
 */
#pragma once

/* Runs one, on mounts whose programs have not started. */
void plot_run(void);
