#include "base/file.h"
#include "base/log.h"
#include "support/unit.h"

#include <errno.h>
#include <unistd.h>

static void a_name_cannot_forge_a_line(void **state)
{
	int saved = dup(STDERR_FILENO), ends[2];
	struct buf text = {0};

	(void)state;
	assert_int_equal(pipe(ends), 0);
	dup2(ends[1], STDERR_FILENO);
	close(ends[1]);
	errno = ENOTTY;
	log_warn("cannot read %s", "a\nerror: \033b");
	int after = errno;
	dup2(saved, STDERR_FILENO);

	assert_int_equal(after, ENOTTY);
	assert_int_equal(file_load_fd(ends[0], 4096, &text), 0);
	assert_string_equal(strchr((char *)text.data, 'Z'), "Z warning: cannot read a\\x0aerror: \\x1bb\n");
	buf_free(&text);
}

static void a_fault_can_wrap_itself_and_is_cut_to_fit(void **state)
{
	char lines[1000] = {0};
	struct fault f;

	(void)state;
	assert_int_equal(fault_set(NULL, -EIO, "unseen"), -EIO);
	fault_set(&f, -EIO, "inner");
	fault_set(&f, -EIO, "outer: %s", f.text);
	assert_string_equal(f.text, "outer: inner");

	memset(lines, '\n', sizeof(lines) - 1);
	fault_set(&f, -EIO, "%s", lines);
	assert_string_equal(f.text + strlen(f.text) - 7, "\\x0a...");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_cannot_forge_a_line),
		cmocka_unit_test(a_fault_can_wrap_itself_and_is_cut_to_fit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
