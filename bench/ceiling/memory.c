#include "memory.h"

#include "base/hash.h"
#include "base/mem.h"
#include "base/sys.h"

#include <string.h>
#include <sys/stat.h>

static struct lock lock = {PTHREAD_MUTEX_INITIALIZER};
static struct table names;
static struct node root = {.attr = {.ino = FUSE_ROOT_ID, .mode = S_IFDIR | 0755, .nlink = 1}};

struct node *node_of(uint64_t ino)
{
	return ino == FUSE_ROOT_ID ? &root : (struct node *)(uintptr_t)ino;
}

static uint64_t key_of(const struct node *dir, const char *name)
{
	return hash_keyed(0, name, strlen(name)) + dir->attr.ino;
}

struct node *node_find(struct node *dir, const char *name)
{
	lock_take(&lock);
	struct table_link *link = table_find(&names, key_of(dir, name));

	lock_drop(&lock);
	return link ? CONTAINER_OF(link, struct node, link) : NULL;
}

struct node *node_make(struct node *dir, const char *name, uint32_t mode)
{
	struct node *n = mem_zalloc(sizeof(*n) + strlen(name) + 1);

	n->attr = (struct fuse_attr){.ino = (uintptr_t)n, .mode = mode, .nlink = 1};
	memcpy(n->name, name, strlen(name) + 1);
	lock_take(&lock);
	table_add(&names, &n->link, key_of(dir, name));
	dir->children = mem_resize(dir->children, dir->child_count + 1, sizeof(struct node *));
	dir->children[dir->child_count++] = n;
	lock_drop(&lock);
	return n;
}

void node_write(struct node *file, uint64_t offset, const void *bytes, size_t length)
{
	if (offset + length > file->attr.size) {
		file->attr.size = offset + length;
		file->bytes = mem_resize(file->bytes, file->attr.size, 1);
	}
	memcpy(file->bytes + offset, bytes, length);
}
