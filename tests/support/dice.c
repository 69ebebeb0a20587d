#include "support/dice.h"

#include "base/sys.h"

#include <stdio.h>
#include <stdlib.h>

struct dice dice_new(void)
{
	const char *given = getenv("SHEEN_SEED");
	uint32_t seed = given ? strtoul(given, NULL, 10) : getenv("SHEEN_SOAK") ? random_u64() : 1;

	printf("SHEEN_SEED=%u\n", seed);
	fflush(stdout);
	return (struct dice){{0x330e, seed & 0xffff, seed >> 16}};
}

uint32_t dice_roll(struct dice *d, uint32_t sides)
{
	return (uint32_t)(erand48(d->state) * sides);
}
