#include "mount/source.h"

#include "base/mem.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"

static bool name_valid(const char *name)
{
	for (const char *c = name; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr(".-_", *c))
			return false;
	return name[0] != '\0' && name[0] != '-';
}

/* A link-local address may end in %INTERFACE. */
static bool ipv6_valid(const char *host)
{
	size_t len = strcspn(host, "%");
	char bare[INET6_ADDRSTRLEN];
	struct in6_addr parsed;

	if (len >= sizeof(bare) || (host[len] == '%' && !name_valid(host + len + 1)))
		return false;
	snprintf(bare, sizeof(bare), "%.*s", (int)len, host);
	return inet_pton(AF_INET6, bare, &parsed) == 1;
}

int source_parse_host(const char *text, size_t len, struct address *out, struct fault *f)
{
	bool bracketed = len >= 2 && text[0] == '[' && text[len - 1] == ']';

	if (len < sizeof(out->host)) {
		snprintf(out->host, sizeof(out->host), "%.*s", (int)len - 2 * bracketed, text + bracketed);
		/* The resolver would take a bare number for an address. */
		bool number = strspn(out->host, DIGITS) == strlen(out->host);

		if (bracketed ? ipv6_valid(out->host) : name_valid(out->host) && !number)
			return 0;
	}
	return fault_set(f, -EINVAL,
			 "'%.*s' is not a host; give a name, an IPv4 address, or an IPv6 address in brackets",
			 (int)MIN(len, 300), text);
}

bool source_parse_port(const char *text, uint16_t *out)
{
	size_t len = strlen(text);

	if (len == 0 || len > 5 || strspn(text, DIGITS) != len || strtoul(text, NULL, 10) > UINT16_MAX)
		return false;
	*out = (uint16_t)strtoul(text, NULL, 10);
	return true;
}

const char *source_address_text(const struct address *a, char text[ADDRESS_TEXT_SIZE])
{
	snprintf(text, ADDRESS_TEXT_SIZE, strchr(a->host, ':') ? "[%s]:%u" : "%s:%u", a->host, a->port);
	return text;
}

/* Consumes HOST[@NET] and the separator after it. shown receives them, with the network spelt out. */
static int parse_server(const char **cursor, struct address *out, struct buf *shown, struct fault *f)
{
	const char *host = *cursor;
	size_t len = host[0] == '[' ? strcspn(host, "]/") : 0;

	len += strcspn(host + len, "@:,");
	const char *net = host + len;
	size_t net_len = strcspn(net, ":,");

	if (len > 0 && strspn(host, DIGITS) == len && shown->len > 0)
		return fault_set(f, -EINVAL,
				 "'%.*s' is not a host; give a port as -o port=N, and put IPv6 in brackets",
				 (int)len, host);
	if (source_parse_host(host, len, out, f) < 0)
		return -EINVAL;
	if (net_len > 0 && (strncmp(net, "@tcp", 4) != 0 || 4 + strspn(net + 4, DIGITS) != net_len))
		return fault_set(f, -EINVAL, "the network '%.*s' is not supported; use @tcp", (int)net_len,
				 net);
	buf_append(shown, host, len);
	if (net_len == 0)
		buf_append(shown, "@tcp", 4);
	buf_append(shown, net, net_len + 1);
	*cursor = net + net_len + 1;
	return 0;
}

static int parse_path(const char *path, struct mount_source *out, struct fault *f)
{
	size_t len = strcspn(path, "/"), used = 0;

	snprintf(out->fs_name, sizeof(out->fs_name), "%.*s", (int)len, path);
	if (len >= sizeof(out->fs_name) || !fs_name_valid(out->fs_name))
		return fault_set(
			f, -EINVAL,
			"'%.*s' is not a file system's name; that is 1 to 32 letters, digits, - and _",
			(int)len, path);
	for (path += len; *(path += strspn(path, "/")); path += len) {
		len = strcspn(path, "/");
		if (name_check((struct slice){(const uint8_t *)path, len}) < 0)
			return fault_set(f, -EINVAL,
					 "'%.*s' cannot be part of a subdirectory; name it from the root",
					 (int)MIN(len, 300), path);
		used += (size_t)snprintf(out->subdir + used, sizeof(out->subdir) - used, "%s%.*s",
					 used ? "/" : "", (int)len, path);
	}
	return 0;
}

int source_parse(const char *text, uint16_t port, struct mount_source *out, struct fault *f)
{
	const char *path = strstr(text, ":/");
	struct buf shown = {0};
	int rc = 0;

	*out = (struct mount_source){0};
	if (!path)
		return fault_set(f, -EINVAL, "'%s' names no file system; write it as HOST@tcp:/FS", text);
	if (strlen(text) + CLIENT_SERVERS_MAX * strlen("@tcp") >= sizeof(out->text))
		return fault_set(f, -EINVAL, "the source is too long; mount a directory nearer the root");
	while (rc == 0 && text <= path) {
		if (out->server_count == CLIENT_SERVERS_MAX) {
			rc = fault_set(f, -EINVAL, "too many servers; name at most %d", CLIENT_SERVERS_MAX);
			break;
		}
		out->servers[out->server_count].port = port;
		rc = parse_server(&text, &out->servers[out->server_count++], &shown, f);
	}
	if (rc == 0)
		rc = parse_path(path + 2, out, f);
	if (rc == 0 && snprintf(out->text, sizeof(out->text), "%.*s/%s%s%s", (int)shown.len, shown.data,
				out->fs_name, out->subdir[0] ? "/" : "", out->subdir) < 0)
		rc = fault_set(f, -EINVAL, "the source cannot be written out");
	buf_free(&shown);
	return rc;
}
