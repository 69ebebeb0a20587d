/* A source tree, unpacked by tar through one mount and read in listing order through the other. */
#include "work.h"

#include "base/hash.h"

#include <dirent.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#define FILES 3000
#define FILES_PER_DIR 15
#define SIZE_MEDIAN 4500.0
#define SIZE_SIGMA 1.5 /* of the logarithm, which puts the mean near 14 KB */

static double uniform(uint64_t seed)
{
	return ((pattern_mix(seed) >> 11) + 1) / 0x1p53;
}

/* A file's name gives its contents and its size, so that a reader needs no list. */
static uint64_t key_of(const char *name)
{
	return hash_keyed(0, name, strlen(name));
}

static size_t size_of(uint64_t key)
{
	double normal = sqrt(-2 * log(uniform(key))) * cos(2 * M_PI * uniform(key + 1));

	return MIN(SIZE_MEDIAN * exp(SIZE_SIGMA * normal), 2.0 * MIB);
}

/* Each directory hangs from an earlier one. Early ones get more, of files too: a few are large and most
 * small. */
static long pick_dir(uint64_t seed, long count)
{
	return MIN(pow(uniform(seed), 2) * count, count - 1);
}

static void generate(char **dirs, long dir_count, long files)
{
	static const char *const endings[] = {".c", ".c", ".c", ".h", ".h", ".py", ".md", ""};

	for (long i = 0; i < dir_count; i++) {
		dirs[i] = mem_strdup(i ? path_of("%s/part%ld", dirs[pick_dir(i, i)], i) : "tree");
		must_mkdir(path_of("%s/%s", LOCAL, dirs[i]));
	}
	for (long i = 0; i < files; i++) {
		const char *name = path_of("unit_%ld%s", i, endings[i % COUNT_OF(endings)]);
		uint64_t key = key_of(name);

		put_file(path_of("%s/%s/%s", LOCAL, dirs[pick_dir(key + 2, dir_count)], name), key,
			 size_of(key), false);
	}
}

static long read_tree(const char *path)
{
	DIR *dir = opendir(path);
	long files = 0;
	struct stat st;

	if (!dir)
		err(1, "list %s", path);
	for (struct dirent *e; (e = readdir(dir));) {
		if (e->d_name[0] == '.')
			continue;
		char *child = mem_strdup(path_of("%s/%s", path, e->d_name));

		if (lstat(child, &st) < 0)
			err(1, "stat %s", child);
		if (S_ISDIR(st.st_mode)) {
			files += read_tree(child);
		} else {
			get_file(child, key_of(e->d_name), size_of(key_of(e->d_name)));
			files++;
		}
		free(child);
	}
	closedir(dir);
	return files;
}

void row_tree(void)
{
	long files = scaled(FILES), dir_count = files / FILES_PER_DIR + 1;
	char **dirs = mem_resize(NULL, dir_count, sizeof(*dirs));
	char *archive = mem_strdup(path_of("%s/tree.tar", LOCAL));

	generate(dirs, dir_count, files);
	run_program((char *[]){"tar", "--sort=name", "-cf", archive, "-C", LOCAL, "tree", NULL});
	settle();

	struct meter start = meter_read();

	run_program((char *[]){"tar", "--no-same-owner", "-xf", archive, "-C", A, NULL});
	for (long i = 0; i < dir_count; i++) {
		sync_dir(path_of("%s/%s", A, dirs[i]));
		free(dirs[i]);
	}
	report_rate("tree_unpack", files, "files/s", start);
	settle();

	char *root = mem_strdup(path_of("%s/tree", B));

	start = meter_read();
	if (read_tree(root) != files)
		errx(1, "%s does not hold %ld files", root, files);
	report_rate("tree_read", files, "files/s", start);
	free(root);
	free(archive);
	free(dirs);
}
