/*
 * differ [--tours] SEED STEPS LOCAL MOUNT...
 *
 * Does random operations in a local directory and in one directory seen through several mounts, and
 * compares every result. At the end, or at once if STEPS is 0, it compares the trees through each mount.
 *
 * It works in scenes, each in a new directory that its maker owns until another mount looks in.
 * Open files outlive their scene, and its removal. With --tours, each step is one of differ_tours.h.
 */
#include "differ_tours.h"

#include <signal.h>

#define MOUNTS_MAX 8
#define KEPT_PER_MOUNT 3
#define SCENE_STEPS 400
#define TOURS_KEPT 40
#define HISTORY 80
#define NOISE_SIZE (LENGTH_MAX + MIB)
#define STEP_SECONDS 60

enum side { LOCAL, MOUNTED, SIDES };

static unsigned short dice[3];
static int local_root, mount_roots[MOUNTS_MAX];
static unsigned mount_count;
static struct handle kept[MOUNTS_MAX][KEPT_PER_MOUNT][SIDES];
static struct seen seen[SIDES];
static uint8_t *noise;
static char history[HISTORY][512], heading[80];
static unsigned long calls, worked[COUNT_OF(operations)];

static uint32_t roll(uint32_t sides)
{
	return (uint32_t)(erand48(dice) * sides);
}

static unsigned any_mount(void)
{
	return roll(mount_count);
}

static unsigned mount_after(unsigned mount)
{
	return (mount + 1) % mount_count;
}

static const uint8_t *some_noise(void)
{
	return noise + roll(MIB);
}

/* Safe in a signal handler. */
static void say(const char *text)
{
	if (write(STDERR_FILENO, text, strlen(text)) < 0)
		_exit(1);
}

static void say_history(void)
{
	for (unsigned long i = calls < HISTORY ? 0 : calls - HISTORY; i < calls; i++) {
		say(history[i % HISTORY]);
		say("\n");
	}
	say(heading);
}

static void on_signal(int number)
{
	say_history();
	say(number == SIGALRM ? "the last operation hangs\n" : "the last operation raised SIGBUS\n");
	_exit(1);
}

static void say_seen(const char *who, const struct seen *s, size_t from)
{
	fprintf(stderr, "%s saw %zu bytes; from byte %zu: ", who, s->length, from);
	for (size_t i = from; i < s->length && i < from + 96; i++)
		fprintf(stderr, s->bytes[i] >= ' ' && s->bytes[i] <= '~' ? "%c" : "\\x%02x", s->bytes[i]);
	fputc('\n', stderr);
}

static void compare(const long result[SIDES])
{
	const struct seen *a = &seen[LOCAL], *b = &seen[MOUNTED];
	size_t same = 0;

	if (result[LOCAL] == result[MOUNTED] && a->length == b->length &&
	    memcmp(a->bytes, b->bytes, a->length) == 0)
		return;
	while (same < a->length && same < b->length && a->bytes[same] == b->bytes[same])
		same++;
	say_history();
	fprintf(stderr, "the local directory gave %ld, and the mount %ld (%s); the first %zu bytes agree\n",
		result[LOCAL], result[MOUNTED], strerror(result[MOUNTED] < 0 ? (int)-result[MOUNTED] : 0),
		same);
	say_seen("the local directory", a, same < 32 ? 0 : same - 32);
	say_seen("the mount", b, same < 32 ? 0 : same - 32);
	_exit(1);
}

/* Returns a count or a negative errno. */
static long run_once(const struct operation *op, struct call c)
{
	struct handle brief = {0};

	c.seen->length = 0;
	if (!c.handle && (op->traits & OPENS)) {
		if (handle_open(&c, &brief, op->flags) < 0)
			return -errno;
		c.handle = &brief;
	}
	long rc = op->run(&c);

	if (rc < 0)
		rc = -errno;
	return handle_close(&brief) < 0 ? -errno : rc;
}

/* A rename cannot move the kernel's entry for a directory that is in use: see docs/posix.md. */
static bool mended_by_lookups(const struct operation *op, const struct step *step, unsigned mount)
{
	bool in_use = false;
	struct stat st;

	for (int slot = 0; slot < KEPT_PER_MOUNT; slot++)
		in_use |= kept[mount][slot][LOCAL].open;
	if (!in_use || (op->run != op_rename && op->run != op_noreplace && op->run != op_exchange))
		return false;
	bool is_dir =
		fstatat(mount_roots[mount], step->path, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(st.st_mode);

	return (fstatat(mount_roots[mount], step->other, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
		S_ISDIR(st.st_mode)) ||
	       is_dir;
}

/* Runs op on both sides, on the kept handle in this slot unless that is -1, and returns what both gave. */
static long perform(const struct operation *op, const struct step *step, unsigned mount, int slot)
{
	char *line = history[calls % HISTORY];
	long result[SIDES];
	int length =
		snprintf(line, sizeof(*history) - 32,
			 "%6lu mount %u slot %2d %-12s %.60s %.60s offset %jd length %zu choice %u", calls,
			 mount, slot, op->name, slot >= 0 && (op->traits & OPENS) ? "-" : step->path,
			 step->other, (intmax_t)step->offset, step->length, step->choice);

	calls++;
	alarm(STEP_SECONDS);
	for (int side = LOCAL; side < SIDES; side++) {
		struct call c = {step, side == LOCAL, side == LOCAL ? local_root : mount_roots[mount],
				 slot < 0 ? NULL : &kept[mount][slot][side], &seen[side]};

		result[side] = run_once(op, c);
		if (result[side] == -ESTALE && side != LOCAL && mended_by_lookups(op, step, mount))
			result[side] = run_once(op, c);
	}
	snprintf(line + length, 32, " = %ld", result[LOCAL]);
	compare(result);
	worked[op - operations] += result[LOCAL] >= (op->traits & MOVES ? 1 : 0);
	return result[LOCAL];
}

static long perform_in_slot(const char *name, const struct step *step, unsigned mount, int slot)
{
	const struct operation *op = operations;

	while (strcmp(op->name, name) != 0)
		CHECK(++op < operations + COUNT_OF(operations));
	return perform(op, step, mount, slot);
}

static long perform_named(const char *name, const struct step *step, unsigned mount)
{
	return perform_in_slot(name, step, mount, -1);
}

/* There are few names, so that operations meet. */
static void draw_path(char *path, size_t size, unsigned scene, unsigned traits)
{
	bool dir = traits & DIRS ? roll(10) != 0 : traits & MIXED ? roll(3) == 0 : roll(30) == 0;
	int at = snprintf(path, size, "scene%u/", scene);

	for (unsigned depth = roll(2) ? 0 : 1 + (roll(4) == 0); depth > 0; depth--)
		at += snprintf(path + at, size - at, "d%u/", roll(2));
	if (roll(100) == 0)
		snprintf(path + at, size - at, "%0*d", NAME_MAX, 0);
	else
		snprintf(path + at, size - at, dir ? "d%u" : "f%u", roll(dir ? 3 : 4));
}

/* Often at or beside an edge: of a block, an inline flush or piece, a stripe, a pack or a frame. */
static long draw_size(bool large)
{
	static const long edges[] = {4 * KIB, 16 * KIB, 32 * KIB, 64 * KIB, 128 * KIB, MIB, 4 * MIB};
	long edge = edges[roll(COUNT_OF(edges) - (large ? 0 : 2))];

	switch (roll(4)) {
	case 0:
		return edge;
	case 1:
		return edge - 2 + roll(5);
	case 2:
		return edge - roll(4 * KIB);
	default:
		return 1 + roll(roll(2) ? 200 : edge);
	}
}

static void take_step(unsigned scene, unsigned mount)
{
	const struct operation *op = operations;
	struct step step = {0};
	unsigned total = 0;

	for (size_t i = 0; i < COUNT_OF(operations); i++)
		total += operations[i].weight;
	for (unsigned pick = roll(total); pick >= op->weight; op++)
		pick -= op->weight;
	draw_path(step.path, sizeof(step.path), scene, op->traits);
	draw_path(step.other, sizeof(step.other), scene, op->traits);
	step.offset = roll(3) == 0 ? 0 : draw_size(roll(2));
	step.offset += roll(40) == 0 ? 4 * MIB : 0;
	step.length = draw_size(roll(op->run == op_read ? 2 : 6) == 0);
	step.data = some_noise();
	step.choice = roll(UINT32_MAX);
	if ((op->flags & O_DIRECT) && roll(2)) {
		step.offset &= ~(4 * KIB - 1);
		step.length = (step.length + 4 * KIB - 1) & ~(4 * KIB - 1);
		step.data = noise + 4 * KIB * roll(MIB / (4 * KIB));
	}
	int slot = (int)roll(KEPT_PER_MOUNT);

	if (!(op->traits & KEPT) || ((op->traits & OPENS) && (!kept[mount][slot][LOCAL].open || roll(2))))
		slot = -1;
	perform(op, &step, mount, slot);
}

/* Compares all that is at and under path, and perhaps removes it. */
static void walk(const char *path, unsigned mount, bool removing)
{
	struct step step = {.length = LENGTH_MAX, .choice = 1};
	mode_t mode = stat_in(local_root, path).st_mode;
	struct dirent **entries;

	snprintf(step.path, sizeof(step.path), "%s", path);
	perform_named("stat", &step, mount);
	if (S_ISLNK(mode))
		perform_named("readlink", &step, mount);
	else
		perform_named("getxattrs", &step, mount);
	while (S_ISREG(mode) && perform_named("read", &step, mount) == LENGTH_MAX)
		step.offset += LENGTH_MAX;
	if (S_ISDIR(mode)) {
		int count = scandirat(local_root, path, &entries, not_dots, alphasort);

		CHECK(count >= 0);
		perform_named("readdir", &step, mount);
		for (int i = 0; i < count; i++) {
			char below[sizeof(step.path)];

			if (snprintf(below, sizeof(below), "%s/%s", path, entries[i]->d_name) <
			    (int)sizeof(below))
				walk(below, mount, removing);
			free(entries[i]);
		}
		free(entries);
	}
	if (removing)
		perform_named(S_ISDIR(mode) ? "rmdir" : "unlink", &step, mount);
}

static void play_scene(unsigned scene)
{
	unsigned mount = roll(mount_count), stay = roll(SCENE_STEPS);
	struct step step = {0};

	if (scene >= 2) {
		snprintf(step.path, sizeof(step.path), "scene%u", scene - 2);
		walk(step.path, roll(mount_count), true);
	}
	snprintf(step.path, sizeof(step.path), "scene%u", scene);
	CHECK(perform_named("mkdir", &step, mount) == 0);
	for (unsigned i = 0; i < SCENE_STEPS; i++) {
		if (stay-- == 0) {
			mount = roll(mount_count);
			stay = roll(8) ? roll(3) : roll(60);
		}
		take_step(scene, mount);
	}
}

static void make_tour(unsigned long tour)
{
	struct step step = {0};

	if (tour >= TOURS_KEPT) {
		snprintf(step.path, sizeof(step.path), "tour%lu", tour - TOURS_KEPT);
		walk(step.path, any_mount(), true);
	}
	snprintf(step.path, sizeof(step.path), "tour%lu", tour);
	CHECK(perform_named("mkdir", &step, any_mount()) == 0);
	tours[tour % COUNT_OF(tours)](step.path);
}

static void set_up(unsigned long seed)
{
	struct sigaction action = {.sa_handler = on_signal};

	dice[0] = 0x330e, dice[1] = seed, dice[2] = seed >> 16;
	snprintf(heading, sizeof(heading), "SHEEN_SEED=%lu repeats this run\n", seed);
	noise = aligned_alloc(4 * KIB, NOISE_SIZE);
	seen[LOCAL].bytes = aligned_alloc(4 * KIB, LENGTH_MAX);
	seen[MOUNTED].bytes = aligned_alloc(4 * KIB, LENGTH_MAX);
	CHECK(noise && seen[LOCAL].bytes && seen[MOUNTED].bytes);
	for (size_t i = 0; i < NOISE_SIZE; i++)
		noise[i] = 1 + roll(255); /* never 0, so that no byte passes for a hole */
	CHECK(sigaction(SIGALRM, &action, NULL) == 0 && sigaction(SIGBUS, &action, NULL) == 0);
}

int main(int argc, char **argv)
{
	bool touring = argc > 1 && strcmp(argv[1], "--tours") == 0;

	argc -= touring, argv += touring;
	if (argc < 5 || argc > 4 + MOUNTS_MAX) {
		fprintf(stderr, "usage: differ [--tours] SEED STEPS LOCAL MOUNT...\n");
		return 2;
	}
	unsigned long steps = strtoul(argv[2], NULL, 10);

	set_up(strtoul(argv[1], NULL, 10));
	local_root = open_in(AT_FDCWD, argv[3], O_DIRECTORY);
	for (int i = 4; i < argc; i++)
		mount_roots[mount_count++] = open_in(AT_FDCWD, argv[i], O_DIRECTORY);
	for (unsigned long tour = 0; touring && tour < steps; tour++)
		make_tour(tour);
	for (unsigned scene = 0; !touring && (unsigned long)scene * SCENE_STEPS < steps; scene++)
		play_scene(scene);
	for (unsigned mount = 0; mount < mount_count; mount++) {
		for (int slot = 0; slot < KEPT_PER_MOUNT; slot++)
			for (int side = LOCAL; side < SIDES; side++)
				CHECK(handle_close(&kept[mount][slot][side]) == 0);
		walk(".", mount, false);
	}
	/* Two sides that refuse everything would agree too. */
	for (size_t i = 0; !touring && steps >= 10UL * SCENE_STEPS && i < COUNT_OF(operations); i++)
		check(worked[i] > 0, operations[i].name, __FILE__, __LINE__);
	printf("%lu operations agree\n", calls);
	return 0;
}
