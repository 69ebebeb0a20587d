#include "base/units.h"

#include "base/sys.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char suffixes[] = "KMGTPE";

/* digits / divisor, followed by unit. */
struct decimal {
	uint64_t digits, divisor;
	const char *unit;
};

static bool parse_decimal(const char *text, struct decimal *out)
{
	bool fraction = false;

	*out = (struct decimal){.divisor = 1};
	if (!isdigit((unsigned char)*text))
		return false;
	for (; isdigit((unsigned char)*text); text++) {
		if (__builtin_mul_overflow(out->digits, 10, &out->digits) ||
		    __builtin_add_overflow(out->digits, *text - '0', &out->digits) ||
		    (fraction && __builtin_mul_overflow(out->divisor, 10, &out->divisor)))
			return false;
		if (!fraction && text[1] == '.' && isdigit((unsigned char)text[2])) {
			fraction = true;
			text++;
		}
	}
	out->unit = text;
	return true;
}

static bool scale(const struct decimal *d, uint64_t unit, int64_t *out)
{
	unsigned __int128 value = (unsigned __int128)d->digits * unit / d->divisor;

	*out = (int64_t)value;
	return value <= INT64_MAX;
}

bool units_parse_number(const char *text, int64_t min, int64_t max, int64_t *out)
{
	char *end;

	if (!isdigit((unsigned char)text[text[0] == '-']))
		return false;
	errno = 0;
	*out = strtoll(text, &end, 10);
	return errno == 0 && *end == '\0' && *out >= min && *out <= max;
}

bool units_parse_size(const char *text, bool blocks, uint64_t *out)
{
	struct decimal d;
	uint64_t unit = 0;

	if (!parse_decimal(text, &d) || strlen(d.unit) > 1)
		return false;

	int letter = toupper((unsigned char)d.unit[0]);
	const char *suffix = strchr(suffixes, letter);

	if (letter == '\0')
		unit = d.divisor == 1;
	else if (suffix)
		unit = UINT64_C(1024) << 10 * (suffix - suffixes);
	else if (letter == 'B' && blocks)
		unit = 512;
	return unit != 0 && scale(&d, unit, (int64_t *)out);
}

bool units_parse_time(const char *text, int64_t *out)
{
	struct decimal d;

	if (!parse_decimal(text, &d))
		return false;
	if (strcmp(d.unit, "ms") == 0)
		return scale(&d, MILLISECOND, out);
	return (d.unit[0] == '\0' || strcmp(d.unit, "s") == 0) && scale(&d, SECOND, out);
}

bool units_parse_period(const char *text, int64_t *out)
{
	static const struct {
		const char *unit;
		int64_t seconds;
	} longer[] = {{"m", 60}, {"h", 3600}, {"d", 86400}};
	struct decimal d;

	for (size_t i = 0; i < sizeof(longer) / sizeof(*longer); i++)
		if (parse_decimal(text, &d) && strcmp(d.unit, longer[i].unit) == 0)
			return scale(&d, longer[i].seconds * SECOND, out);
	return units_parse_time(text, out);
}

const char *units_round(uint64_t value, unsigned base, char text[UNITS_TEXT_SIZE])
{
	double scaled = (double)value;
	int steps = 0;

	for (; scaled > base; steps++)
		scaled /= base;
	if (steps == 0)
		snprintf(text, UNITS_TEXT_SIZE, "%" PRIu64, value);
	else
		snprintf(text, UNITS_TEXT_SIZE, "%.1f%c", scaled, suffixes[steps - 1]);
	return text;
}

const char *units_exact(uint64_t size, char text[UNITS_TEXT_SIZE])
{
	int steps = 0;

	for (; size > 0 && size % 1024 == 0; steps++)
		size /= 1024;
	if (steps == 0)
		snprintf(text, UNITS_TEXT_SIZE, "%" PRIu64, size);
	else
		snprintf(text, UNITS_TEXT_SIZE, "%" PRIu64 "%c", size, suffixes[steps - 1]);
	return text;
}
