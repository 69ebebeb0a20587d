/* command_line.h: turns a string into arguments, and readies getopt to read them. */
#pragma once

#include <getopt.h>
#include <stdio.h>
#include <string.h>

struct command_line {
	char text[1024];
	char *argv[128];
	int argc;
};

/* Splits at spaces. The result lasts until the next call. */
static inline struct command_line *command_line(const char *arguments)
{
	static struct command_line c;
	char *rest;

	snprintf(c.text, sizeof(c.text), "command %s", arguments);
	c.argc = 0;
	while ((c.argv[c.argc] = strtok_r(c.argc ? NULL : c.text, " ", &rest)))
		c.argc++;
	optind = 0;
	return &c;
}
