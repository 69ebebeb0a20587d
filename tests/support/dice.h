/* dice.h: random numbers that a seed replays. */
#pragma once

#include <stdint.h>

struct dice {
	unsigned short state[3];
};

/* Seeded by $SHEEN_SEED, else at random under $SHEEN_SOAK, else by 1. Prints the seed. */
struct dice dice_new(void);
/* In [0, sides). */
uint32_t dice_roll(struct dice *d, uint32_t sides);
